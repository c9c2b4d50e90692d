"""The expected figures are what R prints for the examples of Hollander and Wolfe (1973) in its help pages."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from metaopt.study.analysis import statistics
from metaopt.study.analysis.statistics import PairTest

# Times to round first base, of 22 players in three ways: ?friedman.test.
ROUNDING = np.fromstring(
    """5.40 5.50 5.55  5.85 5.70 5.75  5.20 5.60 5.50  5.55 5.50 5.40  5.90 5.85 5.70  5.45 5.55 5.60
       5.40 5.40 5.35  5.45 5.50 5.35  5.25 5.15 5.00  5.85 5.80 5.70  5.25 5.20 5.10  5.65 5.55 5.45
       5.60 5.35 5.45  5.05 5.00 4.95  5.50 5.50 5.40  5.45 5.55 5.50  5.55 5.55 5.35  5.45 5.50 5.55
       5.50 5.45 5.25  5.65 5.60 5.40  5.70 5.65 5.55  6.30 6.30 6.25""",
    sep=" ",
).reshape(22, 3)
# A depression scale of 9 patients at two visits: ?wilcox.test.
FIRST = np.array([1.83, 0.50, 1.62, 2.48, 1.68, 1.88, 1.55, 3.06, 1.30])
SECOND = np.array([0.878, 0.647, 0.598, 2.05, 1.06, 1.29, 1.06, 3.14, 1.29])


def test_friedman_with_ties_agrees_with_r():
    assert statistics.friedman(ROUNDING) == pytest.approx((11.143, 0.003805), rel=2e-4)


def test_signed_rank_agrees_with_r():
    (test,) = statistics.pair_tests({("second", "first"): FIRST - SECOND})
    # R gives V = 40 of a possible 45, and a one-sided p of 0.01953.
    assert statistics.signed_rank(FIRST - SECOND)[0] == 40 - 5
    assert test.p == test.p_holm == pytest.approx(2 * 0.01953, rel=1e-3)
    assert (test.won, test.lost, test.effect, test.finding) == (7, 2, 7 / 9, "better")
    assert test.flipped()[:6] == pytest.approx(("first", "second", 2, 0, 7, 2 / 9))


def test_holm_agrees_with_the_example_of_stdlib_padjust():
    assert statistics.holm([0.319, 0.201, 0.4, 0.374, 0.113]) == pytest.approx([0.957, 0.804, 0.957, 0.957, 0.565])
    assert statistics.holm([0.6, 0.9]).tolist() == [1, 1]


def test_holm_decides_a_family():
    tests = statistics.pair_tests({("a", "b"): FIRST - SECOND, ("a", "c"): FIRST - FIRST[::-1]})
    assert [test.finding for test in tests] == ["not shown", "not shown"]
    assert tests[0].p < 0.05 < tests[0].p_holm


@given(st.lists(st.sampled_from([-np.inf, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0, np.inf]), min_size=1, max_size=8))
def test_p_with_ties_and_failures_is_the_share_of_sign_patterns_as_extreme(leads):
    sizes = [abs(lead) for lead in leads if lead]
    ranks = np.array([sum(s < size for s in sizes) + (sizes.count(size) + 1) / 2 for size in sizes])
    seen = abs(ranks @ np.sign([lead for lead in leads if lead]))
    extreme = [abs(ranks @ signs) >= seen for signs in itertools.product([-1, 1], repeat=len(ranks))]
    assert statistics.signed_rank(np.array(leads))[1] == pytest.approx(np.mean(extreme))


@pytest.mark.parametrize(("tests", "needed"), [(1, 6), (3, 7), (6, 8), (28, 11)])
def test_too_few_is_said_exactly_when_a_clean_sweep_would_not_do(tests, needed):
    for size, finding in ((needed - 1, "too few"), (needed, "better")):
        first, *_ = statistics.pair_tests({("a", str(other)): np.arange(1.0, size + 1) for other in range(tests)})
        assert first.finding == finding
        assert (first.p_holm < 0.05) == (finding == "better")


def test_all_ties():
    assert statistics.friedman(np.ones((5, 3))) == (0, 1)
    assert statistics.pair_tests({("a", "b"): np.zeros(9)}) == [("a", "b", 0, 9, 0, 0.5, 1, 1, "not shown")]


@given(st.sets(st.sampled_from(list(itertools.combinations("abcde", 2)))))
def test_two_strategies_share_a_group_exactly_if_no_test_parts_them(differing):
    groups = statistics.groups("abcde", [PairTest(*pair, 0, 0, 0, 0, 0, 0, "better") for pair in differing])
    together = {pair for group in groups for pair in itertools.combinations(group, 2)}
    assert together == set(itertools.combinations("abcde", 2)) - differing
    assert not any(set(one) < set(other) for one in groups for other in groups)


def test_quartiles():
    assert statistics.quartiles(np.array([4.0, 1, 3, 2])).tolist() == [1.75, 2.5, 3.25]
    assert statistics.quartiles(np.array([1, 2, np.inf])).tolist() == [1.5, 2, np.inf]


@pytest.mark.parametrize(("won", "lost"), [(11, 3), (17, 8), (60, 40), (5100, 4900)])
def test_equal_leads_give_the_sign_test(won, lost):
    p = statistics.signed_rank(np.repeat([7.0, -7.0], [won, lost]))[1]
    assert p == pytest.approx(stats.binomtest(won, won + lost).pvalue)


def test_many_pairs_without_ties_agree_with_scipy():
    for count, method in ((40, "exact"), (2000, "approx")):
        leads = np.random.default_rng(1).normal(0.05, 1, count)
        assert statistics.signed_rank(leads)[1] == pytest.approx(stats.wilcoxon(leads, method=method).pvalue, rel=1e-3)
