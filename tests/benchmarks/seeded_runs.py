"""The seeded runs that regression.py repeats in two checkouts: every kind of strategy on every kind of problem."""

import hashlib
import itertools
import math

import numpy as np

GROUPS = {
    "recipes": [
        *("bipop_cmaes", "cs", "cs_yang", "ipop_cmaes", "lshade", "pso", "psocs", "random", "nsga2", "sms_emoa"),
        *("pso + cs", "lshade + pso", "psocs >> lshade", "cs(share=0.3) >> pso(population=7) >> ipop_cmaes"),
        *("restart(pso >> cs, patience=3)", "restart(part(pso, evals=150), local=cs_yang, winning_share=0.8)"),
        "restart(restart(cs, patience=2, inherit=false) >> random, growth=2, patience=4)",
    ],
    "operators": [
        *("abandon", "bayes", "cmaes", "coordinate", "de", "discover", "lbfgs", "levy", "nelder_mead", "shade"),
        *("anneal", "sqp", "sobol @ opposition + de", "de(base=best) + shrink", "levy(beta=linear(1.1, 1.9))"),
        *("velocity(c1=linear(2.5, 0.5), vmax=None)", "psocs >> lbfgs", "restart(de >> nelder_mead, patience=5)"),
        *("restart(cmaes + lbfgs, growth=2)", "rescale(cmaes)", "weighted(lbfgs) >> ga", "distinct(de)"),
    ],
    "combinators": [
        *("on(de, best=0.5) + on(levy, worst=0.5)", "choose(de, velocity, levy)", "on(lshade, best=0.5)"),
        *("de + every(3, lbfgs, evals=20, best=2)", "de + every(2, restart(cmaes), evals=25)"),
        "choose(de(population=12) >> cs, on(velocity, random=0.5)) @ project",
    ],
    "islands": [
        "islands(de(population=5), psocs(population=4), restart(cmaes), migrate=2)",
        "islands(cmaes, pso) + levy",
        "islands(de, islands(cmaes, cs), migrate=3) >> de",
    ],
    "auto": ["auto"],
}
BUDGETS = (150, 700, 2500)  # for each seed
MODEL_BUDGET = 60
BOX = [(-3, 5), (0, 1), (2, 2), (-10, 10)]
FIELDS = (
    *("x", "fun", "fun_stderr", "x_stderr", "front", "outputs", "violation"),
    *("nfev", "njev", "nit", "history", "evals_by_stage", "stop"),
)


def rugged(x):
    return float(((x - 0.7) ** 2 + np.sin(5 * x)).sum())


def stepped(x):
    return math.floor(rugged(x))


def mixed(**values):
    return rugged(np.array(list(values.values())))


def slopes(x):
    return np.array([rugged(row) for row in x]), 2 * (x - 0.7) + 5 * np.cos(5 * x)


def pair(x):
    return rugged(x), rugged(1 - x)


def misfit(x):
    t = np.linspace(0, 2, 15)
    return x[0] * np.exp(-x[1] * t) + x[3] - np.cos(t)


def tour(order):
    return float(np.abs(np.diff(np.sin(np.array(order) * 1.7))).sum())


def problems():
    """Each problem by name, with the options of its run. A noisy one starts its random numbers anew."""
    from metaopt import Choice, Integer, Permutation, Problem, Real

    named = {"a": Real(1e-3, 10, log=True), "b": Integer(-2, 6), "c": Choice([3, 1, 2]), "d": (-1, 1)}
    branches = {"a": Choice([0, 1]), "b": Real(-1, 1, when={"a": 0}), "c": Integer(0, 5, when={"a": 1}), "d": (0, 2)}
    limits = [lambda x: 1.5 - x[0], {"type": "eq", "fun": lambda x: x[0] + x[3] - 1}]
    rng = np.random.default_rng(0)
    earlier = rng.uniform(*np.transpose(BOX), (40, 4))
    plain, noisy = Problem(rugged, BOX), Problem(lambda x: rugged(x) + rng.normal(), BOX)
    integers = Problem(rugged, BOX, integrality=[1, 0, 0, 1], constraints=limits[0])
    return {
        "plain": (plain, {}),
        "maximised": (Problem(rugged, BOX, maximize=True), {"boundary": "reflect", "x0": [1, 0.5, 2, 3]}),
        "stepped": (Problem(stepped, BOX), {"boundary": "resample"}),
        "partly NaN": (Problem(lambda x: math.nan if x[0] < 1.5 else rugged(x), BOX), {}),
        "gradients": (Problem(rugged, BOX, value_and_gradient=slopes), {}),
        "constrained": (Problem(rugged, BOX, constraints=limits), {}),
        "stepped, constrained": (Problem(stepped, BOX, constraints=limits), {}),
        "integers": (integers, {}),
        "small grid": (Problem(rugged, [(0, 4)] * 3, integrality=True), {}),
        "mixed": (Problem(mixed, named), {"x0": {"a": 0.3, "b": 1, "c": 2, "d": 0.1}}),
        "mixed, constrained": (Problem(mixed, named, constraints=lambda a, b, c, d: 3 - a - b), {}),
        "many variables": (Problem(rugged, [(-3, 5)] * 400), {}),
        "open": (Problem(rugged, None), {"x0": [30, 0.01, -2]}),
        "iterations": (Problem(rugged, BOX, constraints=limits[0]), {"max_iters": 12}),
        "target and stall": (plain, {"target": -0.5, "stall": 8}),
        "front": (Problem(pair, BOX, objectives=2), {}),
        "front, constrained": (Problem(pair, BOX, objectives=2, constraints=limits), {"stall": 20}),
        "noise, stated": (noisy, {"noisy": True}),
        "noise, unstated": (noisy, {}),
        "fit": (Problem(misfit, BOX, residuals=True), {}),
        "permutation": (Problem(tour, Permutation(range(9))), {}),
        "conditions": (Problem(mixed, branches), {}),
        "several x0": (plain, {"x0": earlier[:3]}),
        "warm start": (plain, {"warm_start": (earlier, [rugged(x) for x in earlier])}),
        "warm start, integers": (integers, {"warm_start": (earlier.round(), [rugged(x) for x in earlier.round()])}),
        "warm start, front": (Problem(pair, BOX, objectives=2), {"warm_start": (earlier, [pair(x) for x in earlier])}),
        "parallel": (plain, {"parallel": 8}),
        "parallel, integers": (integers, {"parallel": 16}),
    }


def cases(group):
    """Triples of a strategy, a problem's name and a seed."""
    return list(itertools.product(GROUPS[group], problems(), range(len(BUDGETS))))


def digest(strategy, name, seed):
    """A digest of every point of a run and of its result, or the message by which it is refused."""
    import metaopt

    seen = hashlib.sha256()

    class Watch:
        @metaopt.hookimpl(wrapper=True)
        def evaluate(self, batch):
            done = yield
            seen.update(batch.points.tobytes())
            return done

    problem, options = problems()[name]
    budget = MODEL_BUDGET if strategy == "bayes" else BUDGETS[seed]
    try:
        result = metaopt.solve(problem, strategy, seed=seed, max_evals=budget, plugins=[Watch()], **options)
    except metaopt.UsageError as error:
        return str(error)
    fields = result.to_dict()
    seen.update(repr([fields.get(field) for field in FIELDS]).encode())
    return seen.hexdigest()
