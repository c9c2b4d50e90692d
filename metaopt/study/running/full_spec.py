"""A strategy with nothing left to its defaults, as a paper must state it."""

import attrs

from metaopt.strategy.algebra import Chain, Layered, Operator, Part, Stages, Strategy, population_of
from metaopt.strategy.component import Component, write_call
from metaopt.study.running.external import ExternalOptimizer


def with_populations(strategy: Strategy, dim: int) -> Strategy:
    """Return an equal search in which each part states the members that it starts with."""
    if isinstance(strategy, Part) and strategy.population is not None:
        return strategy
    if isinstance(strategy, Part) and _has_one_population(strategy.strategy):
        return attrs.evolve(strategy, population=population_of(strategy.strategy, dim))
    if _has_one_population(strategy):
        return Part(strategy, population=population_of(strategy, dim))
    if isinstance(strategy, Stages | Layered | Operator) and not _is_islands(strategy):
        # A population stated around islands would be each island's, so only the islands state theirs.
        return strategy.map(lambda inner: with_populations(inner, dim) if _has_islands(inner) else inner)
    return strategy.map(lambda inner: with_populations(inner, dim))


def populations(strategy: Strategy) -> list[int]:
    """Return the populations that a strategy states, in reading order. One further out overrides those inside."""
    if isinstance(strategy, Part) and strategy.population is not None:
        return [strategy.population]
    return [size for inner in strategy.children() for size in populations(inner)]


def spec_with_defaults(value: object) -> str:
    """Return a spec that also writes the options that are at their defaults."""
    for kind, sign in ((Stages, " + "), (Layered, " @ "), (Chain, " >> ")):
        if isinstance(value, kind):
            return sign.join(map(spec_with_defaults, value.children()))
    if isinstance(value, ExternalOptimizer):
        return value.spec
    if isinstance(value, Part):  # a limit that it does not have is no setting
        return write_call(value, spec_with_defaults, shows=lambda option, default: option is not None)
    if isinstance(value, Component):
        return write_call(value, spec_with_defaults, shows=lambda option, default: True)
    return repr(value)


def _has_one_population(strategy: Strategy) -> bool:
    return isinstance(strategy, Stages | Layered | Operator) and not _has_islands(strategy)


def _has_islands(strategy: Strategy) -> bool:
    return any(_is_islands(inner) for inner in strategy.walk())


def _is_islands(strategy: Strategy) -> bool:
    """Return whether the strategies directly inside this one each have a population of their own."""
    return getattr(strategy, "side_by_side", False)
