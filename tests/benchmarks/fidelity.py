"""Designs with coarse levels that cost 1/64 and 1/16, beside `auto` with whole evaluations alone.

    python tests/benchmarks/fidelity.py [--first-seed N] [--seeds N]

Each seed is another instance. With a level that informs, `auto` gets a third of the cost; with one that misleads,
the run without looks gets four fifths. The exit status is 1 if the median is worse with looks on any task.
"""

import argparse
import multiprocessing
import sys

import numpy as np
from scipy import linalg

import metaopt

MESH = metaopt.Fidelity([8, 16, 128], costs=[1, 4, 64])
SPACE = dict.fromkeys("abcde", (0.0, 1.0))


def fin(seed):
    """The temperature at the root of a cooling fin with five thicknesses, by finite volumes, plus its weight."""
    loss, price = np.random.default_rng(seed).uniform([1, 0.5], [4, 2])

    def cost(x, mesh):
        thickness = np.interp(np.linspace(0, 1, mesh + 1), np.linspace(0, 1, 5), 0.01 + x**2)
        links = thickness[1:-1] * mesh
        diagonal = np.append(links, 0) + np.append(0, links) + loss / mesh
        heat = linalg.solveh_banded([np.append(0, -links), diagonal], np.eye(mesh)[0])
        return heat[0] + 0.5 / mesh / thickness[0] + price * thickness.mean()

    return cost


def throw(seed):
    """How far a cart under five forces in turn misses a place and a speed, by Euler's method, plus the effort."""
    place, speed, drag = np.random.default_rng(seed).uniform([0.3, -0.5, 0.5], [1, 0.5, 2])

    def cost(x, mesh):
        at = moving = 0.0
        for force in np.interp(np.arange(mesh) / mesh, np.linspace(0, 1, 5), 12 * x - 6):
            at, moving = at + moving / mesh, moving + (force - drag * moving * abs(moving) - np.sin(3 * at)) / mesh
        return (at - place) ** 2 + (moving - speed) ** 2 + 0.2 * np.mean((x - 0.5) ** 2)

    return cost


def valley(seed):
    """Return a bent valley with a few ripples, whose lowest point is near a random place."""
    rng = np.random.default_rng(seed)
    centre, turn = rng.uniform(0.2, 0.8, 5), np.linalg.qr(rng.normal(size=(5, 5)))[0]

    def height(x):
        z = 3 * turn @ (x - centre)
        return float(np.sum(3 * (z[1:] - z[:-1] ** 2) ** 2) + z @ z + 0.3 * np.sum(1 - np.cos(4 * z)))

    return height


def biased(seed):
    true, tilt = valley(seed), np.random.default_rng(seed).normal(size=5)
    return lambda x, mesh: true(x) * (1 - 2 / mesh) + 8 / mesh * np.sin(3 * x) @ tilt


def elsewhere(seed):
    true, other = valley(seed), valley(seed + 10**6)
    return lambda x, mesh: (true if mesh == 128 else other)(x)


def upside_down(seed):
    true = valley(seed)
    return lambda x, mesh: true(x) * (1 if mesh == 128 else -1)


# Each with the costs of the run with looks, and of the one without.
TASKS = {fin: (15, 45), throw: (15, 45), biased: (15, 45), elsewhere: (40, 32), upside_down: (40, 32)}


def best(task, seed, cost, has_looks):
    fun = task(seed)
    space = SPACE | {"mesh": MESH} if has_looks else SPACE
    budget = {"max_cost" if has_looks else "max_evals": cost}
    return metaopt.minimize(lambda mesh=128, **x: fun(np.array([*x.values()]), mesh), space, seed=seed, **budget).fun


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    is_met = True
    print("| task | cost | median with looks | cost | median without | runs no worse | than at 2/3 of that cost |")
    with multiprocessing.Pool(2) as pool:
        for task, (cost, plain_cost) in TASKS.items():
            ours = np.array(pool.starmap(best, [(task, seed, cost, True) for seed in seeds], 1))
            plain = np.array(pool.starmap(best, [(task, seed, plain_cost, False) for seed in seeds], 1))
            is_met &= np.median(ours) <= np.median(plain)
            cells = task.__name__, cost, f"{np.median(ours):.5g}", plain_cost, f"{np.median(plain):.5g}"
            less = np.array(pool.starmap(best, [(task, seed, plain_cost * 2 // 3, False) for seed in seeds], 1))
            print("|", " | ".join(map(str, [*cells, (ours <= plain).sum(), (ours <= less).sum()])), "|", flush=True)
    return not is_met


if __name__ == "__main__":
    sys.exit(main())
