"""A hybrid with one of its stages left out."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import cast

import attrs

from metaopt.strategy.algebra import Chain, Layered, Operator, Part, Stages, Strategy, population_of, proposes, share_of
from metaopt.strategy.component import name_of


def variants(strategy: Strategy, dim: int) -> dict[str, Strategy]:
    """The strategy without each of its stages, layers, alternatives and `>>` parts, by the name of what is missing.

    All else stays: the population, and the share of the budget. What could no longer search is left out.
    """
    found = list(_removals(strategy, dim, sized=False))
    repeated = Counter(name for name, _ in found)
    seen: Counter[str] = Counter()
    result = {}
    for name, variant in found:
        seen[name] += 1
        result[f"{name} #{seen[name]}" if repeated[name] > 1 else name] = variant
    return result


def _removals(strategy: Strategy, dim: int, sized: bool) -> Iterator[tuple[str, Strategy]]:
    """`sized` says that a population is stated further out, or that this is a stage among others."""
    children = strategy.children()
    is_plain = _is_plain(strategy)
    inner_sized = sized or is_plain or (isinstance(strategy, Part) and strategy.population is not None)
    for position, child in enumerate(children):
        rest = children[:position] + children[position + 1 :]
        has_own_members = isinstance(strategy, Operator) and not _is_plain(child)
        lesser = _removals(child, dim, inner_sized and not has_own_members)
        found = [(name, _replaced(strategy, position, less)) for name, less in lesser]
        # Layers have nothing to wrap without the first operator.
        if rest and (isinstance(strategy, Stages | Chain) or (isinstance(strategy, Layered) and position > 0)):
            found.insert(0, (_name(child), _joined(strategy, rest)))
        elif isinstance(strategy, Operator) and (less := strategy.without(position)) is not None:
            found.insert(0, (_name(child), less))
        for name, variant in found:
            if proposes(strategy) and not proposes(variant):
                continue
            if is_plain and not sized and population_of(variant, dim) != population_of(strategy, dim):
                variant = Part(variant, population=population_of(strategy, dim))
            yield name, variant


def _is_plain(strategy: Strategy) -> bool:
    return isinstance(strategy, Stages | Layered | Operator)


def _joined(whole: Strategy, rest: list[Strategy]) -> Strategy:
    if isinstance(whole, Chain):
        rest = _sharing(rest, whole)
    return rest[0] if len(rest) == 1 else attrs.evolve(whole, **{attrs.fields(type(whole))[0].name: tuple(rest)})


def _sharing(rest: list[Strategy], whole: Chain) -> list[Strategy]:
    """The parts that remain, with the budget of the whole, or the variant would lose for spending less."""
    if isinstance(last := rest[-1], Part) and last.evals and last is not whole.parts[-1]:
        uncapped = attrs.evolve(last, evals=None)
        rest = [*rest[:-1], last.strategy if uncapped == Part(last.strategy) else uncapped]
    shares = [share_of(part) or 0 for part in rest]
    if not all(shares):
        return rest
    before = [share_of(part) or 0 for part in whole.parts]
    total = sum(before) if all(before) else 1.0
    scaled: list[float | None] = [round(share * total / sum(shares), 6) for share in shares]
    if math.isclose(total, 1):
        scaled[-1] = None
    parts = [attrs.evolve(cast(Part, part), share=share) for part, share in zip(rest, scaled, strict=True)]
    return [part.strategy if part == Part(part.strategy) else part for part in parts]


def _replaced(strategy: Strategy, position: int, variant: Strategy) -> Strategy:
    if isinstance(strategy, Chain) and isinstance(variant, Chain):
        variant = Part(variant)
    counter = itertools.count()
    return strategy.map(lambda child: variant if next(counter) == position else child)


def _name(strategy: Strategy) -> str:
    leaves = [inner for inner in strategy.walk() if isinstance(inner, Operator) and not inner.children()]
    return "+".join(name_of(type(leaf)) for leaf in leaves) or strategy.spec
