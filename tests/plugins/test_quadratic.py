import daqp
import numpy as np
import pytest

from metaopt import Linears
from metaopt_plugins.shared.quadratic import minimise

LOW, HIGH = np.zeros(2), np.ones(2)


def nearest_with_first(least):
    """The point of the unit square that is nearest to 0, of those whose first coordinate is at least `least`."""
    return minimise(np.eye(2), np.zeros(2), Linears(np.eye(1, 2), np.array([least]), np.array([np.inf])), LOW, HIGH)


def fail_once(monkeypatch, flag):
    """Make DAQP's next call end with this flag, at a point that misses the rows. Returns the list of its calls."""
    solve, calls = daqp.solve, []

    def failing(*arguments, **settings):
        calls.append(arguments)
        x, value, own_flag, details = solve(*arguments, **settings)
        return (np.zeros_like(x), value, flag, details) if len(calls) == 1 else (x, value, own_flag, details)

    monkeypatch.setattr(daqp, "solve", failing)
    return calls


@pytest.mark.parametrize("flag", [-2, -3, -4, -5, -6, 4])
def test_a_flag_that_decides_nothing_is_not_taken_for_an_answer(monkeypatch, flag):
    fail_once(monkeypatch, flag)
    found = nearest_with_first(0.5)
    assert found.x == pytest.approx([0.5, 0], abs=1e-8)
    assert found.multipliers == pytest.approx([-0.5])


def test_a_contradiction_is_found_after_cycling(monkeypatch):
    fail_once(monkeypatch, -2)
    assert nearest_with_first(1.01) is None


def test_an_infeasible_programme_is_solved_once(monkeypatch):
    calls = fail_once(monkeypatch, -1)
    assert nearest_with_first(2.0) is None
    assert len(calls) == 1


@pytest.mark.parametrize("angle", [1e-6, 1e-7, 1e-9])
def test_equalities_that_nearly_coincide_are_met(angle):
    matrix = np.array([[np.cos(turn), np.sin(turn)] for turn in (0.5, 0.5 + angle)])
    sides = matrix @ [0.1, 0.9]
    found = minimise(np.eye(2), np.zeros(2), Linears(matrix, sides, sides), LOW, HIGH)
    assert matrix @ found.x == pytest.approx(sides, abs=1e-5)


def test_a_hessian_that_is_not_positive_definite_still_gives_a_step_within_the_rows():
    rows = Linears(np.eye(1, 2), np.array([0.5]), np.array([0.75]))
    found = minimise(np.array([[1.0, 2], [2, 1]]), np.ones(2), rows, LOW, HIGH)
    assert found.x == pytest.approx([0.5, 0], abs=1e-6)
