"""A strategy as a tree: its places, its size, and its simpler forms."""

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import attrs

from metaopt.errors import UsageError
from metaopt.specs import strategy_fields
from metaopt.strategy.algebra import Chain, Layered, Operator, Part, Stages, Strategy, proposes, share_of
from metaopt.study.design.operators import operator_classes
from metaopt.study.running.ablation import variants

_JOINS: dict[type, Callable[[Any, Any], Strategy]] = {Stages: operator.add, Layered: operator.matmul}


class Subtree(NamedTuple):
    node: Strategy
    parent: Strategy | None
    put: Callable[[Strategy], Strategy]  # the whole, with another node here; it may raise a UsageError

    @property
    def is_stage(self) -> bool:
        return isinstance(self.node, Operator | Layered) and not isinstance(self.parent, Layered)

    @property
    def is_iteration(self) -> bool:
        """Whether it is all the stages that take turns on some population."""
        return isinstance(self.node, Operator | Layered | Stages) and not isinstance(self.parent, Layered | Stages)


def places(whole: Strategy) -> list[Subtree]:
    found = [Subtree(whole, None, lambda new: new)]
    for place in found:
        for position, child in enumerate(place.node.children()):
            found.append(Subtree(child, place.node, functools.partial(_put_child, place, position)))
    return found


def _put_child(place: Subtree, position: int, new: Strategy) -> Strategy:
    counter = itertools.count()
    changed = place.node.map(lambda child: new if next(counter) == position else child)
    join = _JOINS.get(type(changed))
    return place.put(functools.reduce(join, changed.children()) if join else changed)


def settings_of(node: Strategy) -> dict[str, Any]:
    """Its options that are not at their defaults."""
    fields = [field for field in attrs.fields(type(node)) if field.default is not attrs.NOTHING]
    return {field.name: getattr(node, field.name) for field in fields if getattr(node, field.name) != field.default}


def tidied(strategy: Strategy, in_chain: bool = False) -> Strategy:
    """The same search in one spelling, with no `part` that says nothing and no share that would waste the budget."""
    node = strategy.map(lambda child: tidied(child, isinstance(strategy, Chain)))
    if isinstance(node, Chain):
        parts = list(node.parts)
        if all(map(share_of, parts)) and isinstance(last := parts[-1], Part):
            parts[-1] = tidied(attrs.evolve(last, share=None))
        chain = functools.reduce(operator.rshift, parts)
        return chain if isinstance(chain, Chain) else tidied(chain, in_chain)
    if not isinstance(node, Part):
        return node
    share = max(round(node.share, 3), 0.001) if node.share and in_chain else None
    outer, inner = settings_of(attrs.evolve(node, share=share)), node.strategy
    if isinstance(inner, Part):  # a setting that is stated further out wins
        outer, inner = settings_of(inner) | outer, inner.strategy
    return Part(inner, **outer) if outer else inner


def with_part(strategy: Strategy, **settings: Any) -> Strategy:
    return attrs.evolve(strategy, **settings) if isinstance(strategy, Part) else Part(strategy, **settings)


def complexity(strategy: Strategy) -> int:
    """Three for each operator, and one for each option that is set."""
    return 3 * len(operator_classes(strategy)) + sum(len(settings_of(node)) for node in strategy.walk())


def resets(whole: Strategy) -> Iterator[Strategy]:
    """The strategy with one option back at its default, or all the options of one operator."""
    for place in places(whole):
        fields = attrs.fields_dict(type(place.node))
        names = [name for name in settings_of(place.node) if fields[name] not in strategy_fields(type(place.node))]
        for group in [names] * (len(names) > 1) + [[name] for name in names]:
            with contextlib.suppress(Exception):  # the options may depend on each other
                yield tidied(
                    place.put(attrs.evolve(place.node, **{str(fields[n].alias): fields[n].default for n in group}))
                )


def removals(whole: Strategy, dim: int) -> Iterator[Strategy]:
    """The strategy with one piece less: those of an ablation, a wrapper or combinator, or an optional strategy."""
    yield from map(tidied, variants(whole, dim).values())
    for place in places(whole):
        node = place.node
        if isinstance(node, Stages | Layered | Part):
            continue
        optional = [
            field.name for field in strategy_fields(type(node)) if field.default is None and getattr(node, field.name)
        ]
        for less in [*node.children(), *(attrs.evolve(node, **{name: None}) for name in optional)]:
            with contextlib.suppress(UsageError):
                if proposes(less):
                    yield tidied(place.put(less))
