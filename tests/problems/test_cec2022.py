import pickle
from importlib import resources

import numpy as np
import pytest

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


def test_zakharov_by_its_formula():
    problem, step = metaopt.make_problem("cec2022-f1"), np.linspace(-1, 2, 10)
    z = np.loadtxt(str(resources.files("ioh") / "static/cec_transformations/2022/M_1_D10.txt")) @ step
    weighted = 0.5 * np.arange(1, 11) @ z
    assert problem.fun((problem.optimum_x + step)[None]) == pytest.approx([300 + z @ z + weighted**2 + weighted**4])


@pytest.mark.parametrize(("spec", "sizes"), [("cec2022-f1(dim=5)", "2, 10 or 20"), ("cec2022-f6(dim=2)", "10 or 20")])
def test_sizes_without_data_are_refused(spec, sizes):
    with pytest.raises(metaopt.UsageError, match=f"dim must be {sizes}, got"):
        metaopt.make_problem(spec)


def test_a_study_says_that_the_optimum_does_not_move():
    study = metaopt.compare("random", "cec2022", dim=[10, 20], runs=2, max_evals=3)
    assert study.runs.groupby("dim").problem.nunique().to_dict() == {10: 12, 20: 12}
    assert study.runs.instance.isna().all()
    assert "The optimum does not move on 24 problems" in study.verdict
