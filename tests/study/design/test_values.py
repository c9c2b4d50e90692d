import attrs
import numpy as np
import pytest

import metaopt
from metaopt import Linear, Operator, Schedule, UsageError, option
from metaopt.study.design.operators import OperatorSet
from metaopt.study.design.values import SearchRange, tunable_options


def tunable_of(field):
    (tunable,) = tunable_options(attrs.make_class("Own", {"x": field}, bases=(Operator,), frozen=True))
    return tunable


@pytest.mark.parametrize(
    ("field", "ends"),
    [
        (option(0.3, above=0, search=(0.001, 2)), (0.001, 2)),
        (option(0.25, at_least=0, at_most=1), (0, 1)),
        (option(0.1, above=0), (0.01, 1)),
        (option(1e-3, above=0, at_most=1), (1e-4, 1e-2)),
        (option(-2.0), (-20, -0.2)),
        (option(6, at_least=1, at_most=10_000, integer=True), (1, 60)),
        (option(0.5, above=0, below=1), (0.01, 0.99)),
        (option(None, at_least=1, integer=True), (1, 11)),
        (option(0.0, at_least=0), (0, 1)),
        (option(0.0), (-1, 1)),
        (option(Linear(2, 0), at_least=0), (0.2, 20)),
        (attrs.field(default=4), (1, 40)),
    ],
)
def test_the_range_that_is_searched(field, ends):
    assert tunable_of(field).search_range[:2] == pytest.approx(ends)


def test_an_option_may_be_kept_out_of_the_search():
    fields = {"a": option(1.0, search=False), "b": attrs.field(default="text"), "c": option(True)}
    kind = attrs.make_class("Own", fields, bases=(Operator,), frozen=True)
    assert [tunable.name for tunable in tunable_options(kind)] == ["c"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"default": 1.0, "search": (2, 1)}, "from low to high"),
        ({"default": 1.0, "above": 0, "search": (0, 1)}, "each end of search must be above 0"),
        ({"default": 1.0, "search": 3}, r"\(low, high\)"),
        ({"default": "a", "choices": "ab", "search": (0, 1)}, "an option that is a number"),
    ],
)
def test_a_bad_search_range_is_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        option(**options)


def test_a_wide_range_is_searched_by_factors_and_a_narrow_one_by_steps():
    assert [SearchRange(0.01, 1).at(fraction) for fraction in (0, 0.5, 1)] == [0.01, 0.1, 1]
    assert [SearchRange(0, 3).at(fraction) for fraction in (0, 0.1234, 1)] == [0, 0.37, 3]


def test_every_value_tried_for_our_operators_is_valid_and_inside_its_range():
    rng = np.random.default_rng(0)
    numeric = [tunable for kind in OperatorSet().roles for tunable in tunable_options(kind) if tunable.search_range]
    for tunable in numeric:
        low, high, _ = tunable.search_range
        value = tunable.default
        for _ in range(30):
            value = tunable.mutated(value, rng)
            if value not in (None, tunable.default):
                ends = (value(0), value(1)) if isinstance(value, Schedule) else (value,)
                assert all(low <= end <= high and tunable.domain.limits.admits(end) for end in ends)
                assert tunable.domain.schedule or not isinstance(value, Schedule)


def test_describe_shows_the_range(cli):
    assert "design tries 0.01 to 0.6" in cli("describe", "cmaes").out
    with pytest.raises(UsageError, match="k must be a whole number, at least 1"):
        metaopt.parse_strategy("every(0, de)")
