"""Times metaopt and its peers in turn on the same work, and prints the ratios. Exits 1 if a target is missed.

python tests/benchmarks/speed.py [peers] [scaling] [startup]
"""

import compileall
import statistics
import subprocess
import sys
import time
import tracemalloc
from importlib.metadata import version
from pathlib import Path

import environment

PEERS = ["evosax", "niapy", "pygmo", "pymoo", "pyswarms"]
environment.enter("speed", PEERS)

import speed_peers as peers  # noqa: E402

import metaopt  # noqa: E402

SMALL, LARGE = (30, 50, 25_000), (1000, 1000, 30_000)  # dimensions, population, evaluations


def ours(strategy, vectorized=True):
    def prepare(sphere, size, evals):
        fun, bounds = sphere.rows if vectorized else sphere.point, [(peers.LOW, peers.HIGH)] * sphere.dim
        options = {"vectorized": vectorized, "population": size, "max_evals": evals, "seed": 1}
        return lambda: metaopt.minimize(fun, bounds, strategy, **options).nfev

    return prepare


ROWS = {
    "the vectorized objective alone": peers.objective_alone,
    "evosax PSO, one compiled JAX loop": peers.evosax_pso,
    "pygmo PSO, objective in C++": peers.pygmo_compiled,
    "pso, vectorized": ours("pso"),
    "pyswarms PSO, vectorized": peers.pyswarms_pso,
    "pso, per point": ours("pso", vectorized=False),
    "pygmo PSO, per point": peers.pygmo_python,
    "cs_yang, vectorized": ours("cs_yang"),
    "niapy Cuckoo Search, per point": peers.niapy_cs,
    "psocs, vectorized": ours("psocs"),
    "SciPy differential evolution, vectorized": peers.scipy_de,
    "pymoo PSO, vectorized": peers.pymoo_pso,
}
SMALL_ONLY = {"pymoo PSO, vectorized"}  # its distance matrix takes minutes in the large case


def in_turn(runs, evals, rounds):
    """Median CPU milliseconds of each run, after a round that warms up and checks the work done."""
    for name, run in runs.items():
        made = run()
        assert abs(made - evals[name]) <= 0.02 * evals[name], f"{name} made {made} evaluations"
    times = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            if len(times[name]) >= 3 and sum(times[name]) > 3000:
                continue  # the slowest peers need no more rounds
            start = time.process_time()
            run()
            times[name].append(1000 * (time.process_time() - start))
    return {name: statistics.median(values) for name, values in times.items()}


def against_peers():
    columns = []
    for (dim, size, evals), rounds in ((SMALL, 11), (LARGE, 5)):
        names = [name for name in ROWS if dim == SMALL[0] or name not in SMALL_ONLY]
        runs = {name: ROWS[name](peers.Sphere(dim), size, evals) for name in names}
        columns.append(in_turn(runs, dict.fromkeys(runs, evals), rounds))
    small, large = columns
    print("| CPU ms | small | large |\n|---|---|---|")
    for name in ROWS:
        print(f"| {name} | {small[name]:.1f} | {f'{large[name]:.0f}' if name in large else 'not run'} |")
    runs = {
        "pso": lambda: metaopt.solve("fnn-iris(hidden=14)", "pso", max_evals=25_000, seed=1).nfev,
        "pyswarms": peers.pyswarms_iris(14, 50, 25_000),
    }
    iris = in_turn(runs, dict.fromkeys(runs, 25_000), 5)
    print(f"\nfnn-iris, 25,000 evaluations: pso {iris['pso']:.0f} ms, pyswarms {iris['pyswarms']:.0f} ms\n")
    for case, times, most in (("small", small, 0.5), ("large", large, 0.5)):
        yield f"pso / pyswarms, {case}", times["pso, vectorized"] / times["pyswarms PSO, vectorized"], most
        yield f"pso / pygmo, per point, {case}", times["pso, per point"] / times["pygmo PSO, per point"], 1
    yield "cs_yang / niapy, small", small["cs_yang, vectorized"] / small["niapy Cuckoo Search, per point"], 0.25
    yield "pso / pyswarms, fnn-iris", iris["pso"] / iris["pyswarms"], 1 / 3.5


def peak_bytes(dim, size, evals):
    run = ours("psocs")(peers.Sphere(dim), size, evals)
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling():
    # Ten times the population runs the same iterations, and so ten times the evaluations.
    cases = {
        "base": (100, 100, 20_000),
        "evaluations": (100, 100, 200_000),
        "population": (100, 1000, 200_000),
        "dimension": (1000, 100, 20_000),
    }
    runs = {name: ours("psocs")(peers.Sphere(dim), size, evals) for name, (dim, size, evals) in cases.items()}
    times = in_turn(runs, {name: case[2] for name, case in cases.items()}, 7)
    for name in list(cases)[1:]:
        yield f"psocs time, 10 times the {name}", times[name] / times["base"], 12
    dim, size, evals = LARGE
    short, long = peak_bytes(dim, size, evals), peak_bytes(dim, size, 10 * evals)
    yield "psocs peak memory, 10 times the evaluations", long / short, 1.05
    yield "psocs peak memory / population, large", long / (8 * dim * size), 10


def startup():
    for package in ("metaopt", "plugins", "problems"):
        compileall.compile_dir(environment.ROOT / package, quiet=1)  # as pip does when it installs a wheel
    command = str(Path(sys.executable).with_name("metaopt"))
    lines = {
        "import numpy": [sys.executable, "-c", "import numpy"],
        "--help": [command, "--help"],
        "list": [command, "list"],
        "solve": [command, "solve", "--problem", "sphere", "--dim", "2", "--max-evals", "100", "--seed", "1"],
    }
    times = {name: [] for name in lines}
    for _ in range(21):
        for name, line in lines.items():
            start = time.perf_counter()
            subprocess.run(line, check=True, capture_output=True)
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(values) for name, values in times.items()}
    print(f"import numpy: {1000 * medians['import numpy']:.0f} ms of wall time\n")
    for name in list(lines)[1:]:
        yield f"metaopt {name} / import numpy", medians[name] / medians["import numpy"], 2.5


def main():
    sections = {"peers": against_peers, "scaling": scaling, "startup": startup}
    print(", ".join(f"{name} {version(name)}" for name in ["numpy", "scipy", *PEERS]), end="\n\n")
    ratios = [row for name in sys.argv[1:] or sections for row in sections[name]()]
    print("| ratio | measured | target, at most | |\n|---|---|---|---|")
    for name, ratio, most in ratios:
        print(f"| {name} | {ratio:.2f} | {most:.3g} | {'met' if ratio <= most else 'MISSED'} |")
    return int(any(ratio > most for _, ratio, most in ratios))


if __name__ == "__main__":
    sys.exit(main())
