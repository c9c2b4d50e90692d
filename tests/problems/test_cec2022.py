import pickle
from importlib import resources

import numpy as np
import pytest
from scipy.optimize import rosen

import metaopt

OPTIMA = [300, 400, 600, 800, 900, 1800, 2000, 2200, 2300, 2400, 2600, 2700]  # as the competition's code adds them


@pytest.mark.parametrize("dim", [10, 20])
@pytest.mark.parametrize(("number", "optimum"), list(enumerate(OPTIMA, 1)))
def test_box_and_optimum_are_the_competitions(number, optimum, dim):
    problem = metaopt.make_problem(f"cec2022-f{number}", dim=dim)
    assert (problem.bounds.tolist(), problem.optimum) == ([[-100, 100]] * dim, optimum)
    assert problem.fun(problem.optimum_x[None]) == pytest.approx([optimum], abs=1e-8)
    points = np.random.default_rng(number).uniform(-100, 100, (3, dim))
    assert pickle.loads(pickle.dumps(problem.fun))(points).min() > optimum


def table(name):
    return np.loadtxt(str(resources.files("ioh") / f"static/cec_transformations/2022/{name}.txt"), ndmin=2)


def zakharov(z):
    weighted = 0.5 * np.arange(1, 11) @ z
    return z @ z + weighted**2 + weighted**4


def rosenbrock(z):
    return rosen(z * 2.048 / 100 + 1)


def rastrigin(z):
    z = z * 5.12 / 100
    return np.sum(z**2 - 10 * np.cos(2 * np.pi * z) + 10)


def levy(z):
    w = 1 + z * 5.12 / 100 / 4
    inner = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + inner.sum() + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def bent_cigar(z):
    return z[0] ** 2 + 1e6 * z[1:] @ z[1:]


def first_hybrid(z):
    cigar, bat, rest = np.split(z[table("shuffle_data_6_D10")[0].astype(int) - 1], [4, 8])
    bat = bat * 5 / 100 - 1
    hgbat = abs((bat @ bat) ** 2 - bat.sum() ** 2) ** 0.5 + (0.5 * bat @ bat + bat.sum()) / 4 + 0.5
    return bent_cigar(cigar) + hgbat + rastrigin(rest)


@pytest.mark.parametrize(
    ("number", "formula"), [(1, zakharov), (2, rosenbrock), (4, rastrigin), (5, levy), (6, first_hybrid)]
)
def test_values_by_their_formulas(number, formula):
    x = np.linspace(-60, 70, 10)
    z = table(f"M_{number}_D10") @ (x - table(f"shift_data_{number}")[0, :10])
    assert metaopt.make_problem(f"cec2022-f{number}").fun(x[None]) == pytest.approx(
        [OPTIMA[number - 1] + formula(z)], 1e-12
    )


def test_the_first_composition_by_its_formula():
    x = np.linspace(-60, 70, 10)
    steps, squeeze = x - table("shift_data_9")[:5, :10], 10 ** np.linspace(0, 6, 10)
    z = [matrix @ step for matrix, step in zip(table("M_9_D10").reshape(-1, 10, 10), steps, strict=False)]
    discus = 1e6 * z[3][0] ** 2 + z[3][1:] @ z[3][1:]
    parts = [
        rosenbrock(z[0]),
        1e-6 * squeeze @ steps[1] ** 2,  # some copies of the competition's code rotate this one
        1e-26 * bent_cigar(z[2]),
        1e-6 * discus,
        1e-6 * squeeze @ steps[4] ** 2,
    ]
    squares = (steps**2).sum(axis=1)
    weights = np.exp(-squares / (20 * np.arange(10, 60, 10) ** 2)) / np.sqrt(squares)
    value = 2300 + np.average(np.add(parts, [0, 200, 300, 100, 400]), weights=weights)
    assert metaopt.make_problem("cec2022-f9").fun(x[None]) == pytest.approx([value])


def test_the_nine_functions_in_two_variables_are_a_suite():
    with pytest.raises(metaopt.UsageError, match="the suite cec2022-2d"):
        metaopt.compare("random", "cec2022", dim=2)
    assert metaopt.compare("random", "cec2022-2d", dim=2, runs=1, max_evals=1).runs.dim.tolist() == [2] * 9


@pytest.mark.parametrize(("spec", "sizes"), [("cec2022-f1(dim=5)", "2, 10 or 20"), ("cec2022-f6(dim=2)", "10 or 20")])
def test_sizes_without_data_are_refused(spec, sizes):
    with pytest.raises(metaopt.UsageError, match=f"dim must be {sizes}, got"):
        metaopt.make_problem(spec)


def test_a_study_says_that_the_optimum_does_not_move():
    study = metaopt.compare("random", "cec2022", dim=[10, 20], runs=2, max_evals=3)
    assert study.runs.groupby("dim").problem.nunique().to_dict() == {10: 12, 20: 12}
    assert study.runs.instance.isna().all()
    assert "The optimum does not move on 24 problems" in study.verdict
