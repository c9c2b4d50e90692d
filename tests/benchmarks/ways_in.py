"""The CPU time of each way into metaopt, over that of the tool which a user would otherwise call.

    python tests/benchmarks/ways_in.py [ROW ...]

The objectives cost next to nothing. Each time is the least of five turns. The exit status is 1 if a target is missed.
"""

import contextlib
import itertools
import math
import os
import random
import subprocess
import sys
import tempfile
import time
import warnings

import environment

environment.enter("ways_in", ["cma", "pygmo==2.20.0"])

import cma  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import pygmo  # noqa: E402
from scipy import optimize  # noqa: E402
from sklearn import datasets, model_selection, neural_network, preprocessing  # noqa: E402

import metaopt  # noqa: E402
from metaopt_problems.fnn import FNNClassifier  # noqa: E402

DIM, TURNS = 12, 5
BOX = [(-4, 6)] * DIM
OPTIMUM = np.random.default_rng(2027).uniform(-1, 3, DIM)
SCALES = np.logspace(0, 3, DIM)


class SpentError(Exception):
    pass


def rugged(x):
    offsets = x - OPTIMUM
    return float(np.sum(offsets * offsets + 4 * np.sin(2 * offsets) ** 2))


def smooth(x):
    return float(SCALES @ np.cumsum(x - OPTIMUM) ** 2)


def restarting(search, fun, evals):
    """Return a function that calls `search` with the objective again and again, for so many evaluations in all."""

    def run():
        count = itertools.count(1)

        def limited(x):
            if next(count) > evals:
                raise SpentError
            return fun(x)

        with contextlib.suppress(SpentError):
            while True:
                search(limited)

    return run


def beside_dual_annealing(spec):
    def ours():
        metaopt.minimize(rugged, BOX, spec, max_evals=12_000, seed=7)

    return ours, restarting(lambda fun: optimize.dual_annealing(fun, BOX, seed=7), rugged, 12_000)


def nelder_mead():
    start = np.ones(DIM)
    searches = (
        lambda fun: metaopt.minimize(fun, BOX, "nelder_mead", x0=start, max_evals=4000, seed=7),
        lambda fun: optimize.minimize(fun, start, method="Nelder-Mead", bounds=BOX),
    )
    return [restarting(search, smooth, 3500) for search in searches]


def lbfgs():
    options = {"x0": np.full(100, 0.2), "bounds": [(-4, 6)] * 100, "jac": optimize.rosen_der}
    return (
        lambda: metaopt.minimize(optimize.rosen, strategy="lbfgs", target=1e-8, seed=7, **options),
        lambda: optimize.minimize(optimize.rosen, tol=1e-12, **options),
    )


def constrained():
    rng = np.random.default_rng(7)
    centres = rng.uniform(-1, 3, (4, DIM))
    balls = optimize.NonlinearConstraint(lambda x: ((x - centres) ** 2).sum(axis=1), -np.inf, 18)

    def slsqp(fun):
        optimize.minimize(fun, rng.uniform(-4, 6, DIM), method="SLSQP", bounds=BOX, constraints=balls)

    def ours():
        metaopt.minimize(rugged, BOX, constraints=balls, max_evals=2500, seed=7)

    return ours, restarting(slsqp, rugged, 2500)


def tour():
    towns = np.random.default_rng(7).random((50, 2))
    distances = np.linalg.norm(towns[:, None] - towns, axis=2).tolist()

    def length(order):
        return sum(distances[order[at - 1]][town] for at, town in enumerate(order))

    def by_hand():
        rng, order = random.Random(7), list(range(50))
        current, temperature = length(order), 0.3
        for _ in range(8000):
            first, last = sorted(rng.sample(range(51), 2))
            trial = [*order[:first], *reversed(order[first:last]), *order[last:]]
            value, temperature = length(trial), temperature * 0.9994
            if value < current or rng.random() < math.exp((current - value) / temperature):
                order, current = trial, value

    return lambda: metaopt.minimize(length, metaopt.Permutation(range(50)), max_evals=8000, seed=7), by_hand


def ask_and_tell():
    def ours():
        search = metaopt.Optimizer(BOX, "ipop_cmaes", max_evals=2200, seed=7)
        while not search.done:
            for x in search.ask():
                search.tell([smooth(x)], [x])

    def pycma():
        search = cma.CMAEvolutionStrategy(np.ones(DIM), 2, {"bounds": BOX[0], "seed": 7, "verbose": -9})
        while search.countevals < 2200:
            points = search.ask()
            search.tell(points, list(map(smooth, points)))

    return ours, pycma


class TwoObjectives:
    def fitness(self, x):
        return rugged(x), rugged(2 - x)

    def get_bounds(self):
        return np.transpose(BOX)

    def get_nobj(self):
        return 2


def nsga2():
    problem = TwoObjectives()
    return (
        lambda: metaopt.minimize(problem.fitness, BOX, "nsga2", objectives=2, max_evals=8000, seed=7),
        lambda: pygmo.algorithm(pygmo.nsga2(gen=79, seed=7)).evolve(pygmo.population(problem, 100, seed=7)),
    )


def journal():
    names = (f"{number}.db" for number in itertools.count())

    def run(checkpoint=None):
        metaopt.minimize(rugged, BOX, "pso", max_evals=12_000, seed=7, checkpoint=checkpoint)

    return lambda: run(next(names)), run


def network():
    x, y = datasets.load_breast_cancer(return_X_y=True)
    x = preprocessing.scale(x)
    mlp = neural_network.MLPClassifier(32, solver="lbfgs", random_state=7)
    grid = model_selection.GridSearchCV(mlp, {"alpha": [0.01, 0.1, 1, 10, 100]}, cv=3)
    return lambda: FNNClassifier(random_state=7).fit(x, y), lambda: grid.fit(x, y)


def predict():
    def python(*arguments):
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    rows = pd.DataFrame(np.random.default_rng(7).gamma(3, 20, (50_000, 25)).round(2)).add_prefix("x")
    rows.to_csv("new.csv", index=False)
    rows.head(80).assign(label=rows.x0 - rows.x1).to_csv("known.csv", index=False)
    python("-m", "metaopt", "train", "known.csv", "--label", "label", "--save", "model.npz")
    script = "import pandas, sklearn.neural_network; print(pandas.read_csv('new.csv').x0.to_csv())"
    return lambda: python("-m", "metaopt", "predict", "model.npz", "new.csv"), lambda: python("-c", script)


def fit():
    doses, start = np.logspace(-2, 2, 150), [0, 8, 2, 1]

    def response(b):
        return b[0] + b[1] / (1 + (abs(b[2]) / doses) ** b[3])

    measured = response([1, 10, 0.7, 1.6]) + np.random.default_rng(7).normal(0, 0.2, len(doses))
    return (
        lambda: metaopt.least_squares(lambda b: response(b) - measured, start, seed=7),
        lambda: optimize.least_squares(lambda b: response(b) - measured, start),
    )


ROWS = {  # what makes the two runs, the peer, and the target
    "auto": (lambda: beside_dual_annealing("auto"), "SciPy's dual annealing", 0.5),
    "anneal": (lambda: beside_dual_annealing("anneal"), "the same", 0.8),
    "nelder_mead": (nelder_mead, "SciPy's", 1.2),
    "lbfgs": (lbfgs, "SciPy's L-BFGS-B, with a gradient in 100-D", 2),
    "constrained": (constrained, "restarted SLSQP", 1.5),
    "tour": (tour, "annealing in plain Python", 4),
    "ask_and_tell": (ask_and_tell, "pycma", 0.5),
    "nsga2": (nsga2, "pygmo's", 1.2),
    "journal": (journal, "the same run without one", 2),
    "network": (network, "scikit-learn's MLP under a grid search", 1),
    "predict": (predict, "pandas reading the rows", 1.1),
    "fit": (fit, "one descent of SciPy's `least_squares`", 25),
}


def seconds(run):
    """Return the CPU seconds of a call, with those of the processes that it starts."""

    def clock():
        return time.process_time() + os.times().children_user + os.times().children_system

    started = clock()
    run()
    return clock() - started


def main(names):
    warnings.simplefilter("ignore")
    is_met = True
    print("| way in | peer | CPU ms: ours | theirs | ratio | target |")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in names:
            make, peer, target = ROWS[name]
            runs = make()
            ours, theirs = np.min([list(map(seconds, runs)) for _ in range(TURNS)], axis=0)
            is_met &= ours <= target * theirs
            print(f"| {name} | {peer} | {1e3 * ours:.0f} | {1e3 * theirs:.0f} | {ours / theirs:.2f} | {target} |")
    return not is_met


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ROWS))
