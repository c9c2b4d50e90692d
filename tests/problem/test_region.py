import numpy as np
import pytest

import metaopt
from metaopt import Integer, Real, UsageError

BOUNDS, REGION = [(-100, 100)] * 2, [(-1, 1)] * 2


def points_of(strategy, centre, **options):
    seen = []
    fun = lambda x: seen.append(x) or float(((x - centre) ** 2).sum())  # noqa: E731
    result = metaopt.minimize(fun, BOUNDS, strategy, region=REGION, seed=1, **options)
    return np.array(seen), result


@pytest.mark.parametrize("strategy", ["auto", "psocs", "de", "lshade", "cmaes", "lbfgs", "nelder_mead", "coordinate"])
def test_a_search_starts_in_the_region_and_may_leave_it(strategy):
    seen, result = points_of(strategy, 1.6, population=8, max_evals=2000)
    assert abs(seen[:8]).max() <= 1
    assert result.x.min() > 1.1


@pytest.mark.parametrize("boundary", ["clip", "reflect", "resample"])
def test_the_bounds_still_hold(boundary):
    seen, result = points_of("lbfgs >> cmaes(sigma=1)", 500, boundary=boundary, max_evals=3000, x0=[99, 99])
    assert seen.max() <= 100
    assert result.x.min() > 99.9


def test_named_variables_may_be_left_out_and_keep_their_scale():
    space = {"rate": Real(1e-9, 1, log=True), "n": Integer(0, 9), "w": (0, 50)}
    points = metaopt.Optimizer(space, "random", region={"rate": (1e-4, 1e-2)}, population=400, seed=1).ask()
    rates = [point["rate"] for point in points]
    assert (min(rates), np.median(rates), max(rates)) == pytest.approx((1e-4, 1e-3, 1e-2), rel=0.3)
    assert max(point["w"] for point in points) > 49


@pytest.mark.parametrize(
    ("bounds", "region", "message"),
    [
        (BOUNDS, [(-1, 1)], "needs 2 pairs"),
        (BOUNDS, [(-1, 1), (0, 101)], r"region\[1\] must be a range within"),
        (BOUNDS, [(-1, 1), (0, 0)], r"region\[1\] must be a range within"),
        (BOUNDS, [(1, -1), (0, 1)], r"region\[0\]: bounds are reversed"),
        (BOUNDS, {"a": (0, 1)}, "the form of the bounds"),
        ({"width": (0, 9)}, {"widht": (0, 1)}, "did you mean 'width'"),
        ({"n": Integer(0, 9)}, {"n": (0, 3)}, "cannot narrow an integer"),
    ],
)
def test_bad_regions(bounds, region, message):
    with pytest.raises(UsageError, match=message):
        metaopt.Optimizer(bounds, region=region)
