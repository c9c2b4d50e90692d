"""A warm start from a fit with many residuals."""

import tracemalloc

import numpy as np
import pytest

import metaopt

TIMES = np.linspace(0, 1, 20_000)
DATA = 2 * TIMES + 1 + 0.1 * np.sin(1e3 * TIMES)


def fit(**options):
    return metaopt.least_squares(lambda p: p[0] * TIMES + p[1] - DATA, bounds=[(-5, 5)] * 2, seed=1, **options)


def test_it_does_not_hold_them_all_and_still_has_standard_errors(tmp_path):
    first = fit(max_evals=300, checkpoint=tmp_path / "run.db")
    tracemalloc.start()
    try:
        second = fit(max_evals=20, warm_start=tmp_path / "run.db")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "run.db").stat().st_size / 2
    assert second.x == pytest.approx(first.x)
    assert second.x_stderr == pytest.approx(first.x_stderr, rel=1e-4)
