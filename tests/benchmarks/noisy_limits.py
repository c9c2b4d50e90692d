"""Under noisy limits, is an answer that is called feasible truly so, and what does it cost?

    python tests/benchmarks/noisy_limits.py [SPEC] [--tuning]

Each problem has a formula for its true means, which judges the answer and gives the best true cost. `auto` is not told
of the noise. The method was tuned on the problems of `--tuning` alone.
The exit status is 1 unless 90% of the answers called feasible are, and most runs end feasible within 5% of the best.
"""

import argparse
import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

import metaopt


class Case(NamedTuple):
    bounds: list
    true: Callable  # from a point to its cost and its limited outputs, each of which must be at most 0
    noisy: Callable  # the same, from a point and a generator
    whole: bool = False


def with_normal_noise(bounds, true, of_limits, of_cost=0.0):
    def noisy(x, rng):
        cost, limits = true(x)
        return cost * (1 + of_cost * rng.normal()), limits + np.multiply(of_limits, rng.normal(size=len(limits)))

    return Case(bounds, true, noisy)


def ball(rng, dim, of_cost=0.0):
    centre, prices = rng.uniform(3, 6, dim), rng.uniform(1, 3, dim)
    return with_normal_noise(
        [(0, 10)] * dim, lambda x: (prices @ x, np.array([np.sum((x - centre) ** 2) / 4 - 1])), 0.2, of_cost
    )


def cantilever(rng):
    loads = np.array([61, 37, 19, 7, 1]) * rng.uniform(0.7, 1.3, 5)
    return with_normal_noise([(1, 20)] * 5, lambda x: (x.sum(), np.array([np.sum(loads / x**3) - 1])), 0.1)


def two_planes(rng):
    goal, planes = rng.uniform(1, 2, 4), rng.uniform(0.2, 1, (2, 4))
    return with_normal_noise([(-3, 4)] * 4, lambda x: (5 + np.sum((x - goal) ** 2), planes @ x - 1), 0.3)


def servers(rng):
    """Whole servers at four sites, and the share of 300 calls that are lost."""
    loads = rng.uniform(3, 9, 4)

    def lost(x):
        return np.average(stats.poisson.pmf(x, loads) / stats.poisson.cdf(x, loads), weights=loads)

    return Case(
        [(1, 20)] * 4,
        lambda x: (x.sum(), np.array([lost(x) - 0.08])),
        lambda x, rng: (x.sum(), np.array([rng.binomial(300, lost(x)) / 300 - 0.08])),
        whole=True,
    )


def passes(rng):
    """One trial that passes or fails, and must pass four times in five."""
    weights = rng.uniform(0.5, 1.5, 2)

    def fails(x):
        return 1 / (1 + math.exp(weights @ np.sqrt(x) * 3 - 9))

    return Case(
        [(0, 10)] * 2,
        lambda x: (10 + x.sum(), np.array([fails(x) - 0.2])),
        lambda x, rng: (10 + x.sum(), np.array([float(rng.random() < fails(x)) - 0.2])),
    )


def stock(rng):
    """Stock of four goods, and the share of 30 days' demand that it cannot meet."""
    demands, prices = rng.uniform(20, 80, 4), rng.uniform(1, 4, 4)
    spreads = 0.3 * demands

    def true(x):
        z = (x - demands) / spreads
        unmet = spreads * (stats.norm.pdf(z) - z * stats.norm.sf(z))
        return prices @ x, np.array([unmet.sum() / demands.sum() - 0.05])

    def noisy(x, rng):
        unmet = np.maximum(rng.normal(demands, spreads, (30, 4)) - x, 0).mean(axis=0)
        return prices @ x, np.array([unmet.sum() / demands.sum() - 0.05])

    return Case([(0, 200)] * 4, true, noisy)


def redundancy(rng):
    """Spare parts for five units in a row, and the share of 500 missions that fail."""
    failures, prices = rng.uniform(0.15, 0.4, 5), rng.uniform(1, 5, 5)

    def fails(x):
        return 1 - np.prod(1 - failures**x)

    return Case(
        [(1, 8)] * 5,
        lambda x: (prices @ x, np.array([fails(x) - 0.1])),
        lambda x, rng: (prices @ x, np.array([rng.binomial(500, fails(x)) / 500 - 0.1])),
        whole=True,
    )


def column(rng):
    """A tube whose stress and buckling load are each measured to within 5%."""
    load, length = rng.uniform(2000, 3000), rng.uniform(200, 300)

    def ratios(x):
        diameter, wall = x
        stress = load / (math.pi * diameter * wall)
        return stress / np.array([500, math.pi**2 * 0.85e6 * (diameter**2 + wall**2) / (8 * length**2)])

    def cost(x):
        return 9.82 * x[0] * x[1] + 2 * x[0]

    return Case(
        [(2, 14), (0.2, 0.8)],
        lambda x: (cost(x), ratios(x) - 1),
        lambda x, rng: (cost(x), ratios(x) * (1 + 0.05 * rng.normal(size=2)) - 1),
    )


def queues(rng):
    """The speeds of six machines in a line, and the mean time of 50 jobs in it. The cost is noisy too."""
    prices = rng.uniform(1, 4, 6)

    def noisy(x, rng):
        seconds = rng.exponential(1 / (x - 1), (50, 6)).sum(axis=1).mean()
        return prices @ x * (1 + 0.02 * rng.normal()), np.array([seconds - 5])

    return Case([(1.1, 6)] * 6, lambda x: (prices @ x, np.array([np.sum(1 / (x - 1)) - 5])), noisy)


def tolerances(rng):
    """The tolerances of eight parts, and the share of 200 assemblies that do not fit."""
    prices = rng.uniform(0.5, 2, 8)

    def scrap(x):
        return 2 * stats.norm.sf(1 / np.linalg.norm(x))

    def cost(x):
        return np.sum(1 + prices / x)

    return Case(
        [(0.02, 0.6)] * 8,
        lambda x: (cost(x), np.array([scrap(x) - 0.05])),
        lambda x, rng: (cost(x), np.array([rng.binomial(200, scrap(x)) / 200 - 0.05])),
    )


def blend(rng):
    """Five feeds, three nutrients that are assayed to within 4%, and an exact limit on the weight."""
    contents, prices = rng.uniform(0.1, 1, (3, 5)), rng.uniform(1, 3, 5)

    def noisy(x, rng):
        return prices @ x, np.append(1 - contents @ x * (1 + 0.04 * rng.normal(size=3)), x.sum() - 4)

    return Case([(0, 2)] * 5, lambda x: (prices @ x, np.append(1 - contents @ x, x.sum() - 4)), noisy)


TUNING = {
    "ball, 2": lambda rng: ball(rng, 2),
    "ball, 5, noisy cost": lambda rng: ball(rng, 5, 0.03),
    "ball, 10": lambda rng: ball(rng, 10),
    "cantilever": cantilever,
    "two planes": two_planes,
    "servers": servers,
    "passes": passes,
}
REPORTED = {one.__name__: one for one in (stock, redundancy, column, queues, tolerances, blend)}


def solve(case, outputs, strategy, **options):
    def fun(x):
        cost, limits = outputs(x)
        return {"cost": float(cost), "limits": limits}

    whole = [case.whole] * len(case.bounds)
    limits = {"limits": (None, 0)}
    return metaopt.minimize(fun, case.bounds, strategy, objectives="cost", limits=limits, integrality=whole, **options)


def runs(make, strategy, budgets, seed):
    """For each budget: whether the answer is called feasible, whether it is, and its true cost over the best."""
    rng = np.random.default_rng(seed)
    case = make(rng)
    best = solve(case, case.true, "auto", max_evals=3000, seed=seed, noisy=False).fun
    for budget in budgets:
        noisy = None if strategy == "auto" else True
        result = solve(case, lambda x: case.noisy(x, rng), strategy, max_evals=budget, seed=seed, noisy=noisy)
        cost, limits = case.true(result.x)
        yield result.feasible, (limits <= 1e-9).all(), cost / best - 1


def row(name, budget, outcomes):
    called, true, excess = outcomes.T
    called, true = called > 0, true > 0
    honest, near = true[called].mean() if called.any() else math.nan, np.mean(called & true & (excess <= 0.05))
    print(f"| {name} | {budget} | {called.mean():.0%} | {honest:.0%} | {near:.0%} | {np.median(excess):.1%} |")
    return honest >= 0.9 and near > 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("strategy", nargs="?", default="auto")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--budgets", type=int, nargs="+", default=[200, 600, 2000])
    parser.add_argument("--seeds", type=int, default=20, help="how many; each is an instance too")
    options = parser.parse_args()
    print("| problem | evaluations | called feasible | of those, truly | and within 5% | median excess cost |")
    print("|---|---|---|---|---|---|")
    tables = []
    for name, make in (TUNING if options.tuning else REPORTED).items():
        tables.append(np.array([list(runs(make, options.strategy, options.budgets, s)) for s in range(options.seeds)]))
        for at, budget in enumerate(options.budgets):
            row(name, budget, tables[-1][:, at])
    every = np.concatenate(tables)
    return not all([row("all", budget, every[:, at]) for at, budget in enumerate(options.budgets)])  # noqa: C419


if __name__ == "__main__":
    sys.exit(main())
