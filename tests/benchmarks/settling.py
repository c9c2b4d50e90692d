"""What `auto` spends where no budget is stated, and what it loses beside a run that spends the default budget.

    python tests/benchmarks/settling.py [nist] [odes] [designs] [cec2006] [bbob] [--first-seed 1000]

A run is lost if the whole budget solves the problem and it does not: to 1e-4 on NIST's sets and the designs, 1% on an
ODE and 1e-3 on CEC 2006. On BBOB the loss is in the share of targets. The exit status is 1 if a target is missed.
"""

import argparse
import functools
import sys
import warnings

import environment

environment.enter("settling", ["ioh", "pygmo==2.20.0"])

import cec2006  # noqa: E402
import fits  # noqa: E402
import numpy as np  # noqa: E402
import pygmo  # noqa: E402
from nist_sets import datasets  # noqa: E402

import metaopt  # noqa: E402

EVALS_PER_DIM = 2000
TARGETS = np.logspace(2, -8, 51)


def within(best, gap):
    return lambda result: float(result.feasible and result.fun <= best + gap)


def nist(seed):
    for data in datasets():
        for start in data.starts:
            run = functools.partial(metaopt.least_squares, data.residuals, start, seed=seed)
            yield run, EVALS_PER_DIM * len(start), within(data.sum_of_squares, 1e-4 * data.sum_of_squares)


def odes(seed):
    space = {name: metaopt.Real(*fits.RATES, log=True) for name in ("birth", "eaten", "death", "fed")}
    for instance in range(10 * seed, 10 * seed + 10):
        residuals, rates = fits.predators(instance)
        best = 2 * fits.optimize.least_squares(residuals, rates).cost

        def by_name(residuals=residuals, **named):
            return residuals(list(named.values()))

        run = functools.partial(metaopt.least_squares, by_name, None, space, seed=instance)
        yield run, EVALS_PER_DIM * len(space), within(best, 0.01 * best)


def designs(seed):
    for name in ("welded-beam", "pressure-vessel", "tension-spring"):
        problem = metaopt.make_problem(name)
        run = functools.partial(metaopt.solve, problem, seed=seed)
        yield run, problem.max_evals, within(problem.optimum, 1e-4 * problem.optimum)


def cec(seed):
    """Problems with equalities are left out, as `auto` never stops early on them."""
    for number in cec2006.PROBLEMS:
        source = pygmo.cec2006(number)
        problem = pygmo.problem(source)
        if not problem.get_nec():
            best, bounds = problem.fitness(source.best_known())[0], np.transpose(problem.get_bounds()).tolist()
            options = {"constraints": lambda x, problem=problem: problem.fitness(x)[1:], "seed": seed}
            run = functools.partial(metaopt.minimize, lambda x, p=problem: p.fitness(x)[0], bounds, **options)
            yield run, EVALS_PER_DIM * len(bounds), within(best, 1e-3 * max(abs(best), 1))


def bbob(seed):
    for dim in (2, 5, 10):
        for number in range(1, 25):
            problem = metaopt.make_problem(f"bbob-f{number}", dim=dim, instance=seed + 1)

            def share(result, best=problem.optimum):
                return np.mean(result.fun - best <= TARGETS)

            yield functools.partial(metaopt.solve, problem, seed=seed), EVALS_PER_DIM * dim, share


SECTIONS = {"nist": nist, "odes": odes, "designs": designs, "cec2006": cec, "bbob": bbob}


def measure(run, budget, score):
    """Return the share of the budget that a run spends, its score, and that of a run which spends all."""
    result = run()
    return result.nfev / budget, score(result), score(run(max_evals=budget))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(SECTIONS))
    parser.add_argument("--seeds", type=int, default=3, help="how many")
    parser.add_argument("--first-seed", type=int, default=fits.FIRST_SEED)
    options, is_met = parser.parse_args(), True
    warnings.simplefilter("ignore")
    print("| problems | runs | median share of the budget | within a tenth | score | with all of the budget | lost |")
    for name in options.sections:
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        spent, score, whole = np.transpose([measure(*case) for seed in seeds for case in SECTIONS[name](seed)])
        lost = "" if name == "bbob" else (score < whole).sum()
        cells = (
            len(spent),
            f"{np.median(spent):.1%}",
            (spent <= 0.1).sum(),
            f"{score.mean():.3f}",
            f"{whole.mean():.3f}",
        )
        print("|", " | ".join(map(str, [name, *cells, lost])), "|", flush=True)
        is_met &= score.mean() >= whole.mean() - 0.01 and not lost
        is_met &= name not in ("nist", "designs") or spent.max() <= 0.1
    return not is_met


if __name__ == "__main__":
    sys.exit(main())
