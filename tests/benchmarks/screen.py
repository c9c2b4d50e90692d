"""What `screen` saves `pso`, `de` and `cmaes`, on smooth and on rugged BBOB functions.

    python tests/benchmarks/screen.py [--tuning] [--by-function]

The plain strategy gets 100 evaluations a variable. Its mean log error over the instances is the target. A cell is the
evaluations that the screened one needs for the same mean, over those of the plain one: a geometric mean over functions
in 4 and 10 variables. A run that does not get there counts as 1.5. The exit status is 1 if a target is missed.
"""

import argparse
import sys

import numpy as np

import metaopt

STRATEGIES = ["pso", "de", "cmaes"]
FUNCTIONS = {
    "tuning": {"smooth": [1, 8, 10], "rugged": [3, 17, 21, 24]},
    "held out": {"smooth": [2, 9, 11, 12, 14], "rugged": [4, 15, 16, 18, 19, 20, 22, 23]},
}
TARGETS = {"smooth": 0.5, "rugged": 1.1}
DIMS = 4, 10
EVALS_PER_DIM = 100
LONGEST = 1.5  # of the plain strategy's budget
LEAST_ERROR = 1e-8


def mean_curve(spec, number, dim, budget, instances):
    """Return the mean log error after each evaluation."""
    curves = []
    for instance in instances:
        problem = metaopt.make_problem(f"bbob-f{number}(instance={instance})", dim=dim)
        values = metaopt.solve(problem, spec, max_evals=budget, seed=instance).evaluations["value"]
        errors = np.maximum(values.cummin().to_numpy() - problem.optimum, LEAST_ERROR)
        curves.append(np.log(np.pad(errors, (0, budget - len(errors)), "edge")))
    return np.mean(curves, axis=0)


def ratio(strategy, number, dim, instances):
    """Schedules follow the budget, so the screened strategy is tried with two, and the first that suffices counts."""
    budget = EVALS_PER_DIM * dim
    plain = mean_curve(strategy, number, dim, budget, instances)
    needed = np.argmax(plain <= plain[-1]) + 1
    for share in (0.5, LONGEST):
        curve = mean_curve(f"{strategy} @ screen", number, dim, round(share * needed), instances)
        if curve[-1] <= plain[-1]:
            return (np.argmax(curve <= plain[-1]) + 1) / needed
    return LONGEST


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("strategies", nargs="*", default=STRATEGIES)
    parser.add_argument("--tuning", action="store_true", help="the functions and instances to tune on")
    parser.add_argument("--by-function", action="store_true")
    options = parser.parse_args()
    instances = range(1, 5) if options.tuning else range(101, 106)
    is_met = True
    print("| strategy |", " | ".join(TARGETS), "|")
    for strategy in options.strategies:
        cells = []
        for kind, numbers in FUNCTIONS["tuning" if options.tuning else "held out"].items():
            ratios = np.array([[ratio(strategy, number, dim, instances) for dim in DIMS] for number in numbers])
            mean = np.exp(np.log(ratios).mean())
            is_met &= mean <= TARGETS[kind]
            cells.append(f"{mean:.2f} {ratios.round(2).tolist() if options.by_function else ''}".strip())
        print(f"| {strategy} |", " | ".join(cells), "|", flush=True)
    return not is_met


if __name__ == "__main__":
    sys.exit(main())
