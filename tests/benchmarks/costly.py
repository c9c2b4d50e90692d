"""`auto` beside Optuna's GPSampler and TPE and SciPy's COBYQA, at 50 to 80 evaluations.

    python tests/benchmarks/costly.py [SPEC ...] [--rows ROW ...] [--tuning] [--by-family]

Regret is the gap to the best known value, at most 1: as a share of that value under constraints, of the best known
hypervolume on a front, and else of a typical point's gap. Under noise it is the true gap of the answer.
The best known values and the peers' regrets are kept in costly.json. What is missing there is computed, and for the
peers that installs Optuna and PyTorch. The exit status is 1 if a target is missed.
"""

import argparse
import json
import math
import sys
import time
from pathlib import Path

import costly_cases
import environment
import moocore
import numpy as np

import metaopt

STORE = Path(__file__).with_suffix(".json")
PEERS = ["GPSampler", "TPE", "COBYQA"]
CASES = {"fronts": 16, "constraints": 32, "noise": 64, "smooth": 32, "tuning": 32}
LONG_RUN = 20_000
MOST_SECONDS = 3


class Evaluator:
    """A case as a solver meets it, with a record of the true outcomes."""

    def __init__(self, case, deviation=0.0, seed=0):
        self.case = case
        self.outcomes = []
        self.seconds = 0.0
        self._deviation = deviation
        self._rng = np.random.default_rng([seed, 1])

    def __call__(self, values):
        """Return the objectives and the constraints, or None for a failure."""
        started = time.process_time()
        outcome = self.case.true(list(values))
        self.seconds += time.process_time() - started
        self.outcomes.append(outcome)
        if outcome is None or not self._deviation:
            return outcome
        return [outcome[0][0] + self._deviation * self._rng.normal()], outcome[1]

    def feasible(self):
        """Return the objectives of the feasible points, a row each."""
        rows = [one[0] for one in self.outcomes if one is not None and max(one[1], default=0) <= 0]
        return np.reshape(rows, (len(rows), self.case.objectives))


def run_ours(spec, evaluator, budget, seed):
    """Return the answer's variables. The strategy is not told of noise."""
    case = evaluator.case
    names = [f"f{i}" for i in range(case.objectives)]
    has_limits = any(one and len(one[1]) for one in sampled(case, 10))

    def simulate(**values):
        outcome = evaluator(values.values())
        if outcome is None:
            raise RuntimeError("no value")
        return dict(zip(names, outcome[0], strict=True)) | ({"limits": np.array(outcome[1])} if has_limits else {})

    result = metaopt.minimize(
        simulate,
        case.space,
        spec,
        objectives=names if len(names) > 1 else names[0],
        limits={"limits": (None, 0)} if has_limits else None,
        max_evals=budget,
        seed=seed,
        on_error="skip",
    )
    return list(result.x.values())


def sampled(case, count):
    """Return the outcomes of random points."""
    outcomes = []

    def note(**values):
        outcomes.append(case.true(list(values.values())))
        return 0

    metaopt.minimize(note, case.space, "random", max_evals=count, seed=0)
    return outcomes


def best_known(row, case):
    """Return what a regret is measured against, from long runs."""
    evaluator = Evaluator(case)
    for spec in ["random", "lshade"] if row == "tuning" else ["auto", "nsga2" if row == "fronts" else "lshade"]:
        run_ours(spec, evaluator, 400 if row == "tuning" else LONG_RUN, seed=99)
    feasible = evaluator.feasible()
    if row == "fronts":
        front = moocore.filter_dominated(feasible)
        ideal, nadir = front.min(axis=0), front.max(axis=0)
        corner = nadir + 0.1 * (nadir - ideal)
        return {"corner": corner.tolist(), "volume": moocore.hypervolume(front, ref=corner)}
    best = feasible.min()
    if row == "constraints":
        return {"best": best, "unit": abs(best)}
    return {"best": best, "unit": np.median([outcome[0][0] for outcome in sampled(case, 200)]) - best}


def measure(solver, row, case, known, seed):
    """Return a run's regret, whether it found a feasible point, and the solver's CPU seconds."""
    evaluator = Evaluator(case, case.noise * known.get("unit", 0), seed)
    started = time.process_time()
    if solver in PEERS:
        import costly_peers

        answer = costly_peers.run(solver, evaluator, costly_cases.BUDGETS[row], seed)
    else:
        answer = run_ours(solver, evaluator, costly_cases.BUDGETS[row], seed)
    seconds = time.process_time() - started - evaluator.seconds
    feasible = evaluator.feasible()
    if not len(feasible):
        regret = 1.0
    elif row == "fronts":
        regret = 1 - moocore.hypervolume(feasible, ref=known["corner"]) / known["volume"]
    else:
        value = case.true(answer)[0][0] if case.noise else feasible.min()
        regret = (value - known["best"]) / known["unit"]
    return [round(float(np.clip(regret, 0, 1)), 5), bool(len(feasible)), round(seconds, 2)]


def stored(key, name, compute):
    """Return an entry of the store, which is computed and kept if it is missing."""
    if name not in json.loads(STORE.read_text()).get(key, {}):
        if name in PEERS:
            environment.enter("costly", ["optuna==5.1.0", "torch==2.13.0", "greenlet"])
        entry = compute()
        store = json.loads(STORE.read_text())
        store.setdefault(key, {})[name] = entry
        lines = [f"{json.dumps(key)}: {json.dumps(entries)}" for key, entries in sorted(store.items())]
        STORE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return json.loads(STORE.read_text())[key][name]


def measure_case(row, family, instance, solvers):
    case, key = costly_cases.make(row, family, instance), f"{row} {family} {instance}"
    known = stored(key, "known", lambda: best_known(row, case))
    results = []
    for solver in solvers:

        def compute(solver=solver):
            return measure(solver, row, case, known, seed=instance)

        if solver == "COBYQA" and row in ("fronts", "tuning"):
            results.append([math.nan] * 3)
        else:
            results.append(stored(key, solver, compute) if solver in PEERS else compute())
    return results


def misses(row, ours, peers):
    """Return the targets that are missed. Each argument has a row for each case."""
    ratio = 2 / 3 if row == "tuning" else 1 / 2
    regret = ours[:, 0].mean()
    checks = {
        f"at most {ratio:.2g} of GPSampler's regret": regret <= ratio * peers[:, 0, 0].mean(),
        "no more regret than any peer": regret <= np.nanmin(peers[:, :, 0].mean(axis=0)),
        "feasible wherever a peer is": (ours[:, 1] >= np.nanmax(peers[:, :, 1], axis=1)).all(),
        f"at most {MOST_SECONDS} CPU seconds": ours[:, 2].max() <= MOST_SECONDS,
    }
    return [f"{row}: {target}" for target, is_met in checks.items() if not is_met]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("specs", nargs="*", default=["auto"])
    parser.add_argument("--rows", nargs="+", choices=costly_cases.BUDGETS, default=list(costly_cases.BUDGETS))
    parser.add_argument("--tuning", action="store_true", help="the families to tune on, without peers")
    parser.add_argument("--by-family", action="store_true")
    options = parser.parse_args()
    solvers = options.specs if options.tuning else options.specs + PEERS
    missed = []
    print("| regret (CPU seconds) |", " | ".join(solvers), "|")
    for row in options.rows:
        families = costly_cases.FAMILIES[row]["tuning" if options.tuning else "held out"]
        instances = range(1, 1 + math.ceil(CASES[row] / len(families)))
        table = np.array([[measure_case(row, family, i, solvers) for i in instances] for family in families], float)
        everything = table.reshape(-1, len(solvers), 3)
        for name, cases in [*(zip(families, table, strict=True) if options.by_family else []), (row, everything)]:
            cells = [f"{regret:.4f} ({seconds:.1f})" for regret, _, seconds in cases.mean(axis=0)]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
        if not options.tuning:
            missed += misses(row, everything[:, 0], everything[:, -len(PEERS) :])
    for target in missed:
        print("Missed in", target)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
