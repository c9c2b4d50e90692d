import zlib

import numpy as np
import pytest
from scipy import optimize, stats

import metaopt
from metaopt import Real, UsageError, least_squares
from metaopt_plugins.levenberg_marquardt.horizon import Horizon
from metaopt_plugins.levenberg_marquardt.steps import Steps

TIMES = np.linspace(0, 10, 40)
NOISE = 0.05 * np.random.default_rng(0).standard_normal(40)
DATA = 5 * np.exp(-0.7 * TIMES) + 2 + NOISE


def model(times, height, rate, floor):
    return height * np.exp(-rate * times) + floor


def named(height, rate, floor):
    with np.errstate(all="ignore"):
        return model(TIMES, height, rate, floor) - DATA


def decay(p):
    return named(*p)


def slopes(p):
    with np.errstate(all="ignore"):
        return np.column_stack([np.exp(-p[1] * TIMES), -p[0] * TIMES * np.exp(-p[1] * TIMES), np.ones(40)])


BEST, COVARIANCE = optimize.curve_fit(model, TIMES, DATA, [5, 1, 2], ftol=1e-14, xtol=1e-14)
ERRORS = np.sqrt(COVARIANCE.diagonal())


@pytest.mark.parametrize(
    "given",
    [
        {"x0": [1, 1, 1]},
        {"x0": [1, 1, 1], "jac": slopes},
        {"bounds": [(0, 1e6)] * 3},
        {"x0": [1, 1, 1], "bounds": [(0, 10)] * 3, "strategy": "levenberg_marquardt"},
        {"bounds": [(0, 10)] * 3, "strategy": "cmaes"},
    ],
)
def test_the_fit_and_its_errors_agree_with_curve_fit(given):
    fit = least_squares(decay, **given, max_evals=2000, seed=0)
    assert fit.x == pytest.approx(BEST, rel=1e-5)
    assert fit.fun == pytest.approx(decay(BEST) @ decay(BEST))
    assert fit.x_stderr == pytest.approx(ERRORS, rel=1e-3)
    assert fit.doubt is None
    assert fit.nfev + fit.njev <= 2000


def test_a_line_has_the_errors_of_the_textbook():
    line = stats.linregress(TIMES, DATA)
    fit = least_squares(lambda p: p[0] + p[1] * TIMES - DATA, [0, 0], max_evals=40, seed=0)
    assert fit.x == pytest.approx([line.intercept, line.slope])
    assert fit.x_stderr == pytest.approx([line.intercept_stderr, line.stderr])


def test_named_and_log_variables_have_errors_in_their_own_units():
    fit = least_squares(named, bounds={"height": (0, 99), "rate": Real(1e-4, 1e2, log=True), "floor": (2, 2)}, seed=0)
    best, covariance = optimize.curve_fit(lambda t, a, b: model(t, a, b, 2), TIMES, DATA, [5, 1])
    assert list(fit.x.values()) == pytest.approx([*best, 2], rel=1e-5)
    assert list(fit.x_stderr) == ["height", "rate", "floor"]
    assert list(fit.x_stderr.values()) == pytest.approx([*np.sqrt(covariance.diagonal()), 0], rel=1e-3)


def test_parameters_that_the_data_do_not_determine_are_named():
    space = dict.fromkeys(["a", "b", "rate", "floor", "unused"], (0.1, 9))
    fit = least_squares(lambda a, b, rate, floor, unused: named(a * b, rate, floor), None, space, max_evals=500, seed=0)
    assert "the data do not determine a, b, unused" in fit.doubt
    assert [fit.x_stderr[name] for name in space] == pytest.approx([np.inf, np.inf, *ERRORS[1:], np.inf], rel=1e-3)


def test_the_fit_keeps_to_bounds_and_constraints():
    best = optimize.least_squares(decay, [1, 0.1, 1], bounds=([0, 0, 0], [9, 0.5, 9])).x
    bounded = least_squares(decay, [1, 0.1, 1], [(0, 9), (0, 0.5), (0, 9)], "levenberg_marquardt")
    limited = least_squares(decay, [1, 0.1, 1], constraints=lambda p: p[1] - 0.5, max_evals=600, seed=0)
    assert bounded.x == pytest.approx(best, rel=1e-5)
    assert bounded.doubt == "the answer lies on a bound of x[1]"
    assert limited.x == pytest.approx(best, rel=1e-4)


def test_workers_and_a_resumed_journal_give_the_same_fit(tmp_path):
    options = {"x0": [1, 1, 1], "max_evals": 150, "seed": 1}
    whole = least_squares(decay, **options)
    with pytest.raises(ZeroDivisionError):
        least_squares(decay, **options, checkpoint=tmp_path / "fit.db", callback=lambda so_far: 0 / (so_far.nit - 6))
    for workers in (2, 1):  # the second time, all is in the journal
        again = least_squares(decay, **options, checkpoint=tmp_path / "fit.db", workers=workers)
        assert (again.history, again.x_stderr.tolist()) == (whole.history, whole.x_stderr.tolist())
    assert again.resumed == 150


def test_vectorized_residuals_have_a_row_for_each_point():
    fit = least_squares(lambda rows: [decay(p) for p in rows], [1, 1, 1], vectorized=True, max_evals=200, seed=0)
    assert fit.x == pytest.approx(BEST, rel=1e-5)


def test_residuals_of_single_precision():
    fit = least_squares(lambda p: model(TIMES, *p).astype("f4") - DATA, [1, 1, 1], [(0, 9)] * 3, max_evals=300, seed=0)
    assert fit.x == pytest.approx(BEST, rel=1e-3)
    assert fit.x_stderr == pytest.approx(ERRORS, rel=0.02)


def test_fitting_the_first_residuals_first_finds_a_frequency():
    times = np.linspace(0, 20, 200)

    def found(gradual, seed):
        strategy = f"restart(levenberg_marquardt(gradual={gradual}), patience=none)"
        wave = lambda p: np.sin(p[0] * times) - np.sin(2.3 * times)  # noqa: E731
        return least_squares(wave, None, [(0, 10)], strategy, max_evals=200, seed=seed).fun < 1e-9

    assert sum(found(1, seed) for seed in range(20)) >= sum(found(0, seed) for seed in range(20)) + 6


@pytest.mark.parametrize(("order", "rows"), [("C", [0, 1, 2, 3]), ("F", [0, 1, 16, 17])])
def test_the_first_residuals_are_the_earliest_in_either_layout(order, rows):
    horizon = Horizon(is_gradual=True)
    horizon.choose_rows(np.outer(np.arange(16.0), [1, 3]).ravel(order)[:, None])  # 16 times, 2 species
    assert np.flatnonzero(horizon.rows).tolist() == rows


def test_a_step_solves_the_damped_normal_equations():
    steps = Steps(np.diag([3.0, 4.0]), np.full(2, -9.0), np.full(2, 9.0))
    assert steps.step(np.array([3.0, 8.0]), 9) == pytest.approx([-1, -2])
    short = steps.step(np.array([3.0, 8.0]), 1)
    assert np.linalg.norm(short) == pytest.approx(1, abs=0.05)
    assert -9 / short[0] - 9 == pytest.approx(-32 / short[1] - 16)  # (J'J + damping) p = -J'r


def test_misuse_is_named():
    with pytest.raises(UsageError, match="needs the residuals of a fit"):
        metaopt.minimize(np.sum, [(0, 1)], "levenberg_marquardt")
    with pytest.raises(UsageError, match="equally many"):
        least_squares(lambda p: np.ones(2 if p[0] == 1 else 3) * p[0], [1.0])
    with pytest.raises(UsageError, match="residuals"):
        least_squares(lambda p: "text", [1.0])


def test_a_linear_model_far_from_its_start_takes_few_steps():
    years = 1980 + 4 * TIMES
    best = np.polyval(np.polyfit(years, DATA, 2), years) - DATA
    fit = least_squares(lambda p: np.polyval(p, years) - DATA, [1, 1, 1], max_evals=120, seed=0)
    assert fit.fun == pytest.approx(best @ best)


@pytest.mark.parametrize("budgets", [(17, 18), (100, 104)])
def test_standard_errors_never_overspend_a_resumed_budget(budgets, tmp_path):
    for budget in budgets:
        assert least_squares(decay, [1, 1, 1], max_evals=budget, checkpoint=tmp_path / "fit.db").nfev <= budget


def test_one_parameter_may_have_a_flat_jacobian():
    assert least_squares(lambda p: p[0] * TIMES - 2 * TIMES, [1], jac=lambda p: TIMES, max_evals=20).x == pytest.approx(
        [2]
    )


@pytest.mark.parametrize("budget", [20, None])
def test_gaps_in_the_data_are_named_early(budget):
    data = np.where(np.isin(np.arange(40), [3, 17]), np.nan, DATA)
    result = least_squares(lambda p: model(TIMES, *p) - data, [1, 1, 1], max_evals=budget, seed=0)
    assert "2 of the 40 residuals (index 3, 17) gave NaN at every point" in result.message
    assert (result.success, result.nfev < 150) == (False, True)


def test_a_first_residual_that_is_nan_for_most_parameters_stops_no_fit():
    times = np.array([0.0, 20, 40, 60])

    def residuals(p):
        return np.log(np.where(times > p[0], times - p[0], np.nan)) - np.log(times + 0.03)

    assert least_squares(residuals, bounds=[(-0.05, 10)], strategy="random", max_evals=2000, seed=2).success


def test_residuals_that_are_nan_for_most_parameters_are_no_gaps():
    result = least_squares(
        lambda p: np.sqrt(np.where(p[0] > TIMES, p[0] - TIMES, np.nan)) - np.sqrt(10.01 - TIMES),
        bounds=[(0, 10.02)],
        strategy="random",
        max_evals=3000,
        seed=0,
    )
    assert result.success


def printed(values, digits):
    return np.array([float(f"{value:.{digits}g}") for value in values])


def jittered(values, size):
    return values * (1 + size * np.random.default_rng(zlib.crc32(values.tobytes())).standard_normal(len(values)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("spoil", "amount"), [*((printed, digits) for digits in range(4, 9)), (jittered, 1e-5), (jittered, 1e-7)]
)
def test_errors_of_a_model_that_rounds_or_jitters(spoil, amount, seed):
    fit = least_squares(lambda p: spoil(model(TIMES, *p), amount) - DATA, BEST, max_evals=60, seed=seed)
    assert fit.x_stderr == pytest.approx(ERRORS, rel=0.03)
    assert "standard errors" not in (fit.doubt or "")
    assert fit.nfev <= 60


@pytest.mark.parametrize("digits", [4, 5, 6])
def test_errors_of_a_rounded_peak_far_from_zero_on_a_floor_near_zero(digits):
    def peak(places, height, centre, width, floor):
        return height * np.exp(-(((places - centre) / width) ** 2)) + floor

    places = 700 + TIMES
    data = peak(places, 3, 705, 2, 0) + NOISE
    best, covariance = optimize.curve_fit(peak, places, data, [3, 705, 2, 0.1])
    fit = least_squares(lambda p: printed(peak(places, *p), digits) - data, best, max_evals=60, seed=0)
    assert fit.x_stderr == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.05)


@pytest.mark.parametrize(("spoil", "amount"), [(printed, 2), (jittered, 1e-2)])
def test_errors_from_slopes_that_are_too_rough_are_doubted(spoil, amount):
    fit = least_squares(lambda p: spoil(model(TIMES, *p), amount) - DATA, BEST, max_evals=60, seed=0)
    assert "too much to trust the standard errors of" in fit.doubt


def test_a_perfect_fit_has_errors_of_zero_and_no_doubt_of_them():
    exact = model(TIMES, 5, 0.7, 0)
    fit = least_squares(lambda p: model(TIMES, *p) - exact, [4, 1, 1], [(0, 9)] * 3, max_evals=150, seed=1)
    assert fit.x_stderr == pytest.approx(0, abs=1e-9)
    assert "standard errors" not in (fit.doubt or "")
