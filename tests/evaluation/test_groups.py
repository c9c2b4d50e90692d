"""Points that are evaluated one by one and told together give what each would alone."""

import math
import pickle

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

import metaopt
from metaopt.problem.compiled import compile_problem
from metaopt.problem.objective import Objective

BOX = [(-1, 1)] * 2
ROWS = np.array([[0.5, 0.25], [-0.5, 1.0], [0.25, -1.0]])


def outcomes(fun, with_gradients=False, **statement):
    problem = compile_problem(metaopt.Problem(fun, BOX, **statement), None, 1e-4)
    return Objective(problem).outcomes(ROWS, with_gradients)


def into_one_buffer(fun):
    buffer = np.zeros(2)

    def reusing(x):
        buffer[:] = fun(x)
        return buffer

    return reusing


def test_functions_may_return_the_same_array_each_time():
    doubled = into_one_buffer(lambda x: 2 * x)
    assert np.array_equal(outcomes(doubled, residuals=True).details["residuals"], 2 * ROWS)
    assert np.array_equal(outcomes(doubled, objectives=2).details["objectives"], 2 * ROWS)
    assert np.array_equal(outcomes(lambda x: x @ x, True, jac=doubled).details["gradients"], 2 * ROWS)
    assert outcomes(sum, constraints=doubled).violations.tolist() == [1.5, 2.0, 0.5]
    assert outcomes(sum, constraints=NonlinearConstraint(doubled, -np.inf, 0)).violations.tolist() == [1.5, 2.0, 0.5]


def test_points_may_have_different_numbers_of_residuals_and_of_constraints():
    def ragged(x):
        return x if x[0] > 0 else x[1:]

    assert outcomes(ragged, residuals=True).values.tolist() == [0.3125, 1.0, 1.0625]
    assert outcomes(sum, constraints=ragged).violations.tolist() == [0.75, 1.0, 0.25]


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_an_error_in_a_batch_loses_none_of_the_points_before_it(error, tmp_path):
    seen = []

    def breaking(a, b):
        if len(seen) == 7:
            raise error
        seen.append(a + b)
        return a + b

    options = {"population": 10, "constraints": lambda a, b: -math.inf, "checkpoint": tmp_path / "run.db"}
    with pytest.raises(error) as caught:
        metaopt.minimize(breaking, {"a": (0, 1), "b": (0, 1)}, "de", **options)
    assert caught.value.result.evaluations.value.tolist() == seen
    with metaopt.Optimizer({"a": (0, 1), "b": (0, 1)}, warm_start=tmp_path / "run.db", max_evals=5) as search:
        assert "gave 7 points" in search.result.message


def test_a_long_sum_of_squares_does_not_depend_on_its_neighbours():
    data = np.random.default_rng(0).normal(size=30_000)
    problem = compile_problem(metaopt.Problem(lambda x: data * x[0] - x[1], BOX, residuals=True))
    rows = np.random.default_rng(1).random((20, 2))
    objective = Objective(problem)
    assert objective.outcomes(rows).values.tolist() == [objective.value(row) for row in rows]


def test_an_early_result_does_not_pickle_the_later_run():
    results = []
    metaopt.minimize(sum, BOX, "de", population=5, max_evals=500, seed=0, callback=results.append)
    assert len(pickle.dumps(results[0])) < len(pickle.dumps(results[-1])) / 3


def test_a_result_keeps_the_evaluations_of_its_time():
    results = []
    last = metaopt.minimize(sum, BOX, "de", population=5, max_evals=20, seed=0, callback=results.append)
    assert [len(result.evaluations) for result in results] == [10, 15, 20]
    assert results[0].evaluations.equals(last.evaluations.head(10))
