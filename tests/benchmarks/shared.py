"""What sharing a run among independent processes costs and gains.

    python tests/benchmarks/shared.py

The objective sleeps. Times are wall time from the first evaluation's start to the last one's end.
"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import metaopt

CASES = (1, 0.0, 2000), (8, 0.0, 2000), (8, 0.0, 8000), (8, 0.1, 800)  # processes, seconds, evaluations


def take_part(journal, seconds, evals, workers=1):
    times = []

    def cost(x):
        times.append(time.time())
        time.sleep(seconds)
        times.append(time.time())
        return float(((x - 1.3) ** 2).sum() + np.sin(3 * x).sum())

    metaopt.minimize(
        cost, [(-5, 5)] * 10, max_evals=evals, seed=0, checkpoint=journal, shared=workers == 1, workers=workers
    )
    return times


def main():
    print("| processes | seconds an evaluation | evaluations | wall ms a point | share of the time spent evaluating |")
    for count, seconds, evals in CASES:
        with tempfile.TemporaryDirectory() as folder, multiprocessing.Pool(count) as pool:
            times = np.concatenate(pool.starmap(take_part, [(Path(folder, "run.db"), seconds, evals)] * count, 1))
        show(count, seconds, evals, times)
    with ThreadPoolExecutor(count) as threads:
        print("The last, with one process and threads as its workers:")
        show(count, seconds, evals, take_part(None, seconds, evals, threads))


def show(count, seconds, evals, times):
    wall = np.ptp(times)
    print(f"| {count} | {seconds} | {evals:,} | {1e3 * wall / evals:.1f} | {seconds * evals / count / wall:.0%} |")


if __name__ == "__main__":
    main()
