"""A strategy with nothing left to its defaults, as a paper must state it."""

import attrs

from metaopt.strategy.algebra import Chain, Layered, Operator, Part, Stages, Strategy, population_of
from metaopt.strategy.component import Component, write_call
from metaopt.study.running.external import ExternalOptimizer


def with_populations(strategy: Strategy, dim: int) -> Strategy:
    """An equal search in which each part states the members that it starts with."""
    if isinstance(strategy, Part) and strategy.population is not None:
        return strategy
    if isinstance(strategy, Part) and _shares_one(strategy.strategy):
        return attrs.evolve(strategy, population=population_of(strategy.strategy, dim))
    if _shares_one(strategy):
        return Part(strategy, population=population_of(strategy, dim))
    if isinstance(strategy, Stages | Layered | Operator) and not getattr(strategy, "side_by_side", False):
        return strategy.map(lambda inner: with_populations(inner, dim) if _has_islands(inner) else inner)
    return strategy.map(lambda inner: with_populations(inner, dim))


def populations(strategy: Strategy) -> list[int]:
    """Those that it states, in reading order. One further out overrides those inside."""
    if isinstance(strategy, Part) and strategy.population is not None:
        return [strategy.population]
    return [size for inner in strategy.children() for size in populations(inner)]


def with_defaults(value: object) -> str:
    """A spec that also writes the options that are at their defaults."""
    if isinstance(value, Stages | Layered | Chain):
        joint = " + " if isinstance(value, Stages) else " @ " if isinstance(value, Layered) else " >> "
        return joint.join(map(with_defaults, value.children()))
    if isinstance(value, ExternalOptimizer):
        return value.spec
    if not isinstance(value, Component):
        return repr(value)
    return write_call(value, with_defaults, lambda option, _: option is not None or not isinstance(value, Part))


def _shares_one(strategy: Strategy) -> bool:
    return isinstance(strategy, Stages | Layered | Operator) and not _has_islands(strategy)


def _has_islands(strategy: Strategy) -> bool:
    """A population stated around islands would be each island's."""
    return any(getattr(inner, "side_by_side", False) for inner in strategy.walk())
