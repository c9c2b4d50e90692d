import attrs

from metaopt import Brief, Strategy, parse_strategy


def widen(strategy: str | Strategy) -> Strategy:
    """A strategy with batches that fill `parallel` workers, as each of its operators knows how.

    `lbfgs`, `trust_region`, `flips` and `bayes` get a `batch`, and `coordinate` looks ahead. `cmaes`, `umda` and a
    stated population get at least `parallel` members. Other operators stay as they are, unless they define `widened`.
    """
    return Widen(parse_strategy(strategy))


@attrs.frozen
class Widen(Strategy):
    """What `widen` builds. It takes its form once `parallel` is known."""

    strategy: Strategy

    def resolve(self, brief: Brief) -> Strategy:
        return (self.strategy.widened(brief) if brief.parallel > 1 else self.strategy).resolve(brief)
