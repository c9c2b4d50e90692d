"""Rank tests, on numbers alone."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.toolkit.arrays import Array

ALPHA = 0.05
_MAX_ADDITIONS = 3e8  # for an exact p; enough for 800 pairs, or many more with ties

# "only in group" is a stage's: it makes a larger piece better, and that piece is not shown to help the hybrid.
Finding = Literal["better", "worse", "not shown", "too few", "only in group"]


class PairTest(NamedTuple):
    """One strategy against another, over paired runs or over problems."""

    strategy: str
    other: str
    won: int
    tied: int
    lost: int
    effect: float  # the share of pairs won, a tie counting half: 0.5 is no effect
    p: float
    p_holm: float
    finding: Finding

    @property
    def is_significant(self) -> bool:
        return self.finding in ("better", "worse")

    def flipped(self) -> "PairTest":
        """Return the same test from the other strategy's side."""
        opposite: dict[Finding, Finding] = {"better": "worse", "worse": "better"}
        return self._replace(
            strategy=self.other,
            other=self.strategy,
            won=self.lost,
            lost=self.won,
            effect=1 - self.effect,
            finding=opposite.get(self.finding, self.finding),
        )


class Friedman(NamedTuple):
    """The result of Friedman's test that all strategies rank alike."""

    statistic: float
    p: float


def signed_rank(differences: Array) -> tuple[float, float]:
    """Return the sum of signed ranks and p of Wilcoxon's two-sided test of paired differences. Zeros are dropped.

    p is the share of all patterns of signs whose sum is as far from 0, so it is exact with ties too.
    """
    from scipy.stats import rankdata

    differences = differences[differences != 0]
    if not len(differences):
        return 0.0, 1.0
    ranks = rankdata(np.abs(differences))
    whole_ranks = np.rint(2 * ranks).astype(int)  # tied ranks may be halves
    whole_ranks //= np.gcd.reduce(whole_ranks)
    smaller_sum = int(min(whole_ranks[differences > 0].sum(), whole_ranks[differences < 0].sum()))
    if len(whole_ranks) * smaller_sum <= _MAX_ADDITIONS:
        p = _exact_p(whole_ranks, smaller_sum)
    else:
        p = _normal_p(whole_ranks, smaller_sum)
    return float(np.sign(differences) @ ranks), min(p, 1.0)


def _exact_p(ranks: NDArray[np.int_], smaller_sum: int) -> float:
    """Return twice the chance that, with random signs, the positive ranks add up to at most `smaller_sum`."""
    chances = np.zeros(smaller_sum + 1)  # of each sum
    chances[0] = 1
    for rank in ranks.tolist():
        chances[rank:] += chances[: max(len(chances) - rank, 0)].copy()
        chances /= 2
    return 2 * float(chances.sum())


def _normal_p(ranks: NDArray[np.int_], smaller_sum: int) -> float:
    """Return the normal approximation of `_exact_p`, with a correction for continuity."""
    mean = ranks.sum() / 2
    return math.erfc((mean - smaller_sum - 0.5) / math.sqrt(float(ranks @ ranks) / 2))


def holm(p_values: Sequence[float]) -> Array:
    """Return the p-values after Holm's step-down adjustment, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def pairs_needed(tests: int) -> int:
    """Return the fewest pairs with which one of so many tests can succeed: winning all of n has p = 2 ** (1 - n)."""
    return math.floor(math.log2(2 * max(tests, 1) / ALPHA)) + 1


def pair_tests(advantages: Mapping[tuple[str, str], Array]) -> list[PairTest]:
    """Return a signed-rank test for each pair of strategies, with Holm's correction over them all.

    An advantage is a paired difference, which is positive where the first of the two strategies did better.
    """
    results = [signed_rank(values) for values in advantages.values()]
    adjusted = holm([p for _, p in results]).tolist()
    tests = []
    for ((strategy, other), values), (rank_sum, p), p_holm in zip(advantages.items(), results, adjusted, strict=True):
        finding: Finding
        if len(values) < pairs_needed(len(advantages)):
            finding = "too few"
        elif p_holm >= ALPHA:
            finding = "not shown"
        else:
            finding = "better" if rank_sum > 0 else "worse"
        won = int((values > 0).sum())
        tied = int((values == 0).sum())
        lost = int((values < 0).sum())
        effect = (won + tied / 2) / len(values)
        tests.append(
            PairTest(strategy, other, won=won, tied=tied, lost=lost, effect=effect, p=p, p_holm=p_holm, finding=finding)
        )
    return tests


def friedman(table: Array) -> Friedman | None:
    """Return Friedman's test of a table with a row for each problem; None with under 3 strategies or 2 problems."""
    from scipy import stats

    problems, strategies = table.shape
    if problems < 2 or strategies < 3:
        return None
    all_tie = (table == table[:, :1]).all()
    if all_tie:
        return Friedman(statistic=0.0, p=1.0)
    statistic, p = stats.friedmanchisquare(*table.T)
    return Friedman(float(statistic), float(p))


def groups(names: Sequence[str], tests: Iterable[PairTest]) -> list[list[str]]:
    """Return the largest sets within which no test found a difference, each in the order of `names`."""
    sets = {frozenset(names)}
    for test in tests:
        if test.is_significant:
            sets = _separated(sets, test.strategy, test.other)
    positions = sorted(sorted(map(names.index, members)) for members in sets)
    return [[names[position] for position in group] for group in positions]


def _separated(sets: set[frozenset[str]], first: str, second: str) -> set[frozenset[str]]:
    """Return the sets with each that holds both names split in two, and without those that lie inside another."""
    split = set()
    for members in sets:
        if first in members and second in members:
            split |= {members - {first}, members - {second}}
        else:
            split.add(members)
    return {members for members in split if not any(members < other for other in split)}


def quartiles(values: Array) -> Array:
    """Return the three quartiles along the first axis. Unlike NumPy's, they stay infinite next to an infinite value."""
    ordered = np.sort(values, axis=0)
    result = []
    for share in (0.25, 0.5, 0.75):
        position = share * (len(ordered) - 1)
        low = ordered[math.floor(position)]
        high = ordered[math.ceil(position)]
        with np.errstate(invalid="ignore"):
            quartile = low + (position % 1) * (high - low)
        quartile = np.where(np.isinf(low), low, quartile)
        quartile = np.where(np.isinf(high), high, quartile)
        result.append(quartile)
    return np.array(result)
