"""Holds this checkout against an earlier commit: are seeded runs the same bit for bit, and is it as fast?

python tests/benchmarks/regression.py COMMIT [runs] [speed]

Exits 1 if a run differs, or if a row of the speed benchmark is over 5% slower.
"""

import compileall
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from environment import ONE_THREAD, ROOT
from seeded_runs import GROUPS, cases, digest
from speed_peers import HIGH, LOW, Sphere

SLOWEST = 1.05
SMALL, LARGE = (30, 50, 25_000), (1000, 1000, 30_000)  # dimensions, population, evaluations
COMMANDS = ["--help", "list", "solve --problem sphere --dim 2 --max-evals 100 --seed 1"]
TIMED = {
    f"{strategy}, {calls}, {name}": (strategy, calls == "vectorized", *case)
    for name, case in (("small", SMALL), ("large", LARGE))
    for strategy, calls in [*itertools.product(("pso", "cs_yang", "psocs"), ["vectorized"]), ("pso", "per point")]
}
TIMED |= {
    f"psocs, {dim:,} variables, {size:,} members": ("psocs", True, dim, size, 200 * size)
    for dim, size in ((100, 100), (100, 1000), (1000, 100))
}
ROUNDS = {**dict.fromkeys(TIMED, 41), "pso, fnn-iris": 41, **{f"metaopt {line}": 41 for line in COMMANDS}}


def seconds(row):
    import metaopt

    if row.startswith("metaopt "):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", *row.split()], check=True, capture_output=True)
        return time.perf_counter() - start
    if row in TIMED:
        strategy, vectorized, dim, size, evals = TIMED[row]
        sphere = Sphere(dim)
        problem = metaopt.Problem(
            sphere.rows if vectorized else sphere.point, [(LOW, HIGH)] * dim, vectorized=vectorized
        )
    else:
        problem, strategy, size, evals = "fnn-iris(hidden=14)", "pso", 50, 25_000
    start = time.process_time()
    metaopt.solve(problem, strategy, population=size, max_evals=evals, seed=1)
    return time.process_time() - start


def serve():
    """Answer each line of stdin, in whichever metaopt is on the path."""
    for line in sys.stdin:
        if line.strip() in ROUNDS:
            print(seconds(line.strip()), flush=True)
            continue
        strategy, problem, seed = line.strip().split("\t")
        print(digest(strategy, problem, int(seed)), flush=True)


class Checkout:
    def __init__(self, root, folder):
        sources = [root, root / "plugins", root / "problems"]
        for package in (root / "metaopt", *sources[1:]):
            compileall.compile_dir(package, quiet=1)
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sources))}
        self.process = subprocess.Popen(
            [sys.executable, os.path.abspath(__file__)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            cwd=folder,
        )

    def send(self, question):
        self.process.stdin.write(f"{question}\n".encode())
        self.process.stdin.flush()

    def receive(self):
        answer = self.process.stdout.readline()
        assert answer, "the process has ended"
        return answer

    def ask(self, question):
        self.send(question)
        return self.receive()


def agree(then, now, case):
    for side in (then, now):
        side.send("\t".join(map(str, case)))
    return then.receive() == now.receive()


def runs(then, now):
    totals, all_same = [], True
    for group in GROUPS:
        listed = cases(group)
        different = [case for case in listed if not agree(then, now, case)]
        for case in different:
            print(*case, sep="\t", flush=True)
        totals.append(f"{group}: {len(listed) - len(different)} of {len(listed)} seeded runs are the same bit for bit")
        all_same = all_same and not different
    print(*totals, sep="\n")
    return all_same


def speed(then, now):
    print("| row | then, ms | now, ms | median ratio |\n|---|--:|--:|--:|")
    ratios = []
    for row, rounds in ROUNDS.items():
        times = np.array([[float(side.ask(row)) for side in (then, now)] for _ in range(rounds + 1)])[1:]
        ratios.append(statistics.median(times[:, 1] / times[:, 0]))
        before, after = 1000 * np.median(times, axis=0)
        print(f"| {row} | {before:.1f} | {after:.1f} | {ratios[-1]:.2f} |", flush=True)
    return max(ratios) <= SLOWEST


def main(commit, *sections):
    with tempfile.TemporaryDirectory() as folder:
        old = Path(folder, "old")
        subprocess.run(["git", "clone", "-q", ROOT, old], check=True)
        subprocess.run(["git", "checkout", "-q", commit], cwd=old, check=True)
        sides = Checkout(old, folder), Checkout(ROOT, folder)
        passed = [{"runs": runs, "speed": speed}[name](*sides) for name in sections or ("runs", "speed")]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else serve())
