"""Five rounds of eight noisy experiments, with a tenth of the results a round late, beside Optuna's TPE.

    python tests/benchmarks/by_hand.py [--first-seed N] [--seeds N]

Each seed is another reaction. The regret is the true yield lost at the experiment that a tool calls its best.
The exit status is 1 unless metaopt wins most seeds against each form of TPE.
"""

import argparse
import sys
import time

import environment

environment.enter("by_hand", ["optuna==5.1.0"])

import numpy as np  # noqa: E402
import optuna  # noqa: E402
from scipy import optimize  # noqa: E402

import metaopt  # noqa: E402

SPACE = {"heat": (40.0, 120.0), "minutes": (5.0, 90.0), "catalyst": (0.5, 5.0), "ratio": (1.0, 3.0)}
LOW, HIGH = np.transpose(list(SPACE.values()))
ROUNDS, EACH, LATE, NOISE = 5, 8, 0.1, 2.0


def reaction(rng):
    """Return the yield in percent of A -> B -> waste, with Arrhenius rates and a best ratio of the reagents."""
    forward, waste = rng.uniform(-4, -2.5), rng.uniform(-6, -4.5)
    energies, order, best_ratio = rng.uniform([4000, 7000], [6000, 10_000]), rng.uniform(0.5, 1), rng.uniform(1.2, 2.8)

    def true_yield(heat, minutes, catalyst, ratio):
        cold = 1 / (heat + 273) - 1 / 353
        gain = np.exp(forward - energies[0] * cold) * catalyst**order
        loss = np.exp(waste - energies[1] * cold) * (1 + catalyst**2 / 4)
        share = gain / (loss - gain) * (np.exp(-gain * minutes) - np.exp(-loss * minutes))
        return 100 * share * np.exp(-((ratio - best_ratio) ** 2))

    return true_yield


def hill(rng):
    """Return a yield with one tilted peak, away from the centre."""
    peak, widths = rng.uniform(0.1, 0.9, 4), rng.uniform(0.25, 0.7, 4)
    turn = np.linalg.qr(rng.normal(size=(4, 4)))[0]

    def true_yield(**point):
        offsets = (np.array(list(point.values())) - LOW) / (HIGH - LOW) - peak
        return 90 * np.exp(-np.sum((turn @ offsets / widths) ** 2))

    return true_yield


class Ours:
    def __init__(self, seed, **options):
        self.search = metaopt.Optimizer(SPACE, maximize=True, max_evals=ROUNDS * EACH, seed=seed, **options)
        self.suggest, self.tell = self.search.suggest, self.search.tell

    def best(self):
        return self.search.result.x


class TPE:
    def __init__(self, seed, **options):
        sampler = optuna.samplers.TPESampler(seed=seed, **options)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)

    def suggest(self, count):
        space = {name: optuna.distributions.FloatDistribution(*ends) for name, ends in SPACE.items()}
        return {trial.number: trial.params for trial in (self.study.ask(space) for _ in range(count))}

    def tell(self, values):
        for number, value in values.items():
            self.study.tell(number, value)

    def best(self):
        return self.study.best_params


TOOLS = {
    "metaopt": Ours,
    "metaopt, noisy=True": lambda seed: Ours(seed, noisy=True),
    "TPE": TPE,
    "TPE, 8 first points, multivariate, constant liar": lambda seed: TPE(
        seed, n_startup_trials=EACH - 1, multivariate=True, constant_liar=True
    ),
}


def regret(tool, family, seed):
    rng = np.random.default_rng(seed)
    true_yield, search, late = family(rng), tool(seed), {}
    for _ in range(ROUNDS):
        values = {key: true_yield(**point) + NOISE * rng.normal() for key, point in search.suggest(EACH).items()}
        arrived, late = late, {key: value for key, value in values.items() if rng.random() < LATE}
        search.tell(arrived | {key: value for key, value in values.items() if key not in late})
    search.tell(late)
    return most(true_yield) - true_yield(**search.best())


def most(true_yield):
    found = optimize.differential_evolution(
        lambda x: -true_yield(**dict(zip(SPACE, x, strict=True))), list(SPACE.values()), seed=0, popsize=8
    )
    return -found.fun


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    is_met = True
    print("| yield | tool | median regret | mean | seeds that metaopt wins | CPU seconds a run |")
    for family in (reaction, hill):
        regrets = {}
        for name, tool in TOOLS.items():
            started = time.process_time()
            own = regrets[name] = np.array([regret(tool, family, seed) for seed in seeds])
            seconds, wins = (time.process_time() - started) / len(seeds), (regrets["metaopt"] < own).sum()
            is_met &= name.startswith("metaopt") or wins > len(seeds) / 2
            print(f"| {family.__name__} | {name} | {np.median(own):.2f} | {own.mean():.2f} | {wins} | {seconds:.2f} |")
    return not is_met


if __name__ == "__main__":
    sys.exit(main())
