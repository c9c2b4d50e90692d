"""Under noise, does a front have the hypervolume that it claims?

    python tests/benchmarks/noisy_fronts.py

Each hypervolume is a share of that of a run without noise, and a mean over the seeds. `auto` is not told of the noise,
and beside it stands `noisy=False`, which takes the values as exact.
The exit status is 1 if a claim of `auto` is more than 5% above the truth.
"""

import sys

import moocore
import numpy as np

import metaopt

SEEDS = range(10, 20)


def spheres(x):
    return np.array([x @ x, (x - 1) @ (x - 1)])


def zdt1(x):
    distance = 1 + 9 * np.abs(x[1:] - 0.3).mean()
    return np.array([x[0], distance * (1 - np.sqrt(x[0] / distance))])


def three_spheres(x):
    return ((x - np.eye(4)[:3]) ** 2).sum(axis=1)


PROBLEMS = [  # with bounds, the noise's deviation, and the reference point
    (spheres, [(-2, 2)] * 3, 0.3, [3.3] * 2),
    (zdt1, [(0, 1)] * 6, 0.05, [1.1] * 2),
    (three_spheres, [(-2, 2)] * 4, 0.1, [2.2] * 3),
]


def volumes(fun, bounds, deviation, reference, seed, **options):
    """The hypervolume that a run claims, and the one that its points have."""
    rng, count = np.random.default_rng(seed), len(reference)
    result = metaopt.minimize(
        lambda x: fun(x) + rng.normal(0, deviation, count), bounds, objectives=count, seed=seed, **options
    )
    points, claimed = np.hsplit(result.front.to_numpy(), [len(bounds)])
    return [moocore.hypervolume(table, ref=reference) for table in (claimed, np.array(list(map(fun, points))))]


def main():
    print("| problem | evaluations | `auto` claims | has | `noisy=False` claims | has |\n|---|---|---|---|---|---|")
    met = True
    for fun, bounds, deviation, reference in PROBLEMS:
        best, _ = volumes(fun, bounds, 0, reference, 0, max_evals=5000)
        for budget in (300, 1500, 5000):
            shares = []
            for noisy in (None, False):
                runs = [volumes(fun, bounds, deviation, reference, s, max_evals=budget, noisy=noisy) for s in SEEDS]
                shares += list(np.mean(runs, axis=0) / best)
            print(f"| {fun.__name__} | {budget} |", " | ".join(f"{share:.2f}" for share in shares), "|", flush=True)
            met &= shares[0] <= 1.05 * shares[1]
    return not met


if __name__ == "__main__":
    sys.exit(main())
