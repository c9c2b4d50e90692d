"""Problems for 50 to 80 evaluations, in five rows. Each row has families to tune on, and others to report on.

The formulas are the published ones: Jamil and Yang (2013) for the classic functions, Liang and others (2006) for
g04 to g24, and Tanabe and Ishibuchi (2020) for the four-bar truss and the car's crash.
"""

import functools
import math
import warnings
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import metaopt
from metaopt import Choice, Integer, Real


class Case(NamedTuple):
    space: dict
    true: Callable  # from a list of the variables' values to the objectives and the constraints; None for a failure
    objectives: int = 1
    noise: float = 0.0  # its deviation, as a share of a typical point's gap


def box(*bounds):
    return {f"x{i}": Real(*ends) for i, ends in enumerate(bounds)}


# Classic functions, each with its bounds.

_HARTMANN = {
    3: (
        [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
    ),
    6: (
        [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]],
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ],
    ),
}


def hartmann(x):
    steepness, centres = map(np.array, _HARTMANN[len(x)])
    return -np.array([1, 1.2, 3, 3.2]) @ np.exp(-(steepness * (x - centres / 1e4) ** 2).sum(axis=1))


def branin(x):
    return (x[1] - 0.129185 * x[0] ** 2 + 1.591549 * x[0] - 6) ** 2 + 9.602113 * math.cos(x[0]) + 10


def ackley(x):
    return 20 + math.e - 20 * math.exp(-0.2 * math.sqrt(np.mean(x**2))) - math.exp(np.cos(2 * np.pi * x).mean())


def levy(x):
    w = 1 + (x - 1) / 4
    middle = ((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)).sum()
    return math.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + math.sin(2 * np.pi * w[-1]) ** 2)


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def shekel(x):
    centres = np.array([[4, 4, 4, 4], [1, 1, 1, 1], [8, 8, 8, 8], [6, 6, 6, 6], [3, 7, 3, 7]])
    return -(1 / (((x - centres) ** 2).sum(axis=1) + np.array([0.1, 0.2, 0.2, 0.4, 0.4]))).sum()


def michalewicz(x):
    return -(np.sin(x) * np.sin(np.arange(1, len(x) + 1) * x**2 / np.pi) ** 20).sum()


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum()


def styblinski_tang(x):
    return (x**4 - 16 * x**2 + 5 * x).sum() / 2


def griewank(x):
    return 1 + x @ x / 4000 - np.cos(x / np.sqrt(np.arange(1, len(x) + 1))).prod()


def camel(x):
    return (4 - 2.1 * x[0] ** 2 + x[0] ** 4 / 3) * x[0] ** 2 + x[0] * x[1] + (4 * x[1] ** 2 - 4) * x[1] ** 2


def schwefel(x):
    return -(x * np.sin(np.sqrt(np.abs(x)))).sum()


def alpine(x):
    return np.abs(x * np.sin(x) + 0.1 * x).sum()


def zakharov(x):
    slope = np.arange(1, len(x) + 1) @ x / 2
    return x @ x + slope**2 + slope**4


def hills(x):
    """Five rotated Gaussian wells of different depths."""
    rng = np.random.default_rng(len(x))
    offsets = x - rng.uniform(0.15, 0.85, (5, len(x)))
    turned = np.einsum("wij,wj->wi", rng.normal(0, 1.6, (5, len(x), len(x))), offsets)
    return -np.linspace(1, 0.5, 5) @ np.exp(-(turned**2).sum(axis=1) - 3 * (offsets**2).sum(axis=1))


CLASSIC = {
    "tuning": {
        "branin": (branin, [(-5, 10), (0, 15)]),
        "hartmann6": (hartmann, [(0, 1)] * 6),
        "ackley5": (ackley, [(-32, 32)] * 5),
        "levy6": (levy, [(-10, 10)] * 6),
        "rosenbrock4": (rosenbrock, [(-2, 2)] * 4),
        "shekel4": (shekel, [(2.5, 10)] * 4),
        "ackley10": (ackley, [(-15, 30)] * 10),
        "rastrigin6": (rastrigin, [(-3, 6)] * 6),
        "michalewicz5": (michalewicz, [(0, np.pi)] * 5),
        "michalewicz3": (michalewicz, [(0, np.pi)] * 3),
        "rastrigin3": (rastrigin, [(-5, 5)] * 3),
    },
    "held out": {
        "hartmann3": (hartmann, [(0, 1)] * 3),
        "styblinski_tang5": (styblinski_tang, [(-5, 5)] * 5),
        "griewank8": (griewank, [(-600, 600)] * 8),
        "camel": (camel, [(-3, 3), (-2, 2)]),
        "schwefel3": (schwefel, [(-420, 440)] * 3),
        "alpine4": (alpine, [(-10, 10)] * 4),
        "zakharov6": (zakharov, [(-5, 10)] * 6),
        "hills5": (hills, [(0, 1)] * 5),
    },
}


def classic(function, bounds, rng):
    """The function in a box that is moved at random, by up to a fifth of its width if its optimum is central."""
    low, high = np.array(bounds, float).T
    most = 0.2 if function in (ackley, levy, rastrigin, griewank, alpine, rosenbrock, styblinski_tang) else 0.02
    shift = rng.uniform(-most, most, len(low)) * (high - low)
    return Case(box(*zip(low + shift, high + shift, strict=True)), lambda x: ([function(np.array(x))], []))


def noisy(function, bounds, rng):
    return classic(function, bounds, rng)._replace(noise=10 ** rng.uniform(-1.7, -0.7))


# Constrained problems give their cost, and figures that must be at most 0.


def welded_beam(h, length, t, b):
    radius = math.hypot(length, h + t) / 2
    inertia = 2 * math.sqrt(2) * h * length * (length**2 / 12 + (h + t) ** 2 / 4)
    first, second = 6000 / (math.sqrt(2) * h * length), 6000 * (14 + length / 2) * radius / inertia
    shear = math.sqrt(first**2 + first * second * length / radius + second**2)
    buckling = 102372.4 * t * b**3 * (1 - 0.0282346 * t)
    limits = [shear - 13600, 504000 / (b * t**2) - 30000, h - b, 2.1952 / (t**3 * b) - 0.25, 6000 - buckling]
    return 1.10471 * h**2 * length + 0.04811 * t * b * (14 + length), limits


def spring(wire, coil, turns):
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4) + 1e-12) + 1 / (5108 * wire**2) - 1
    limits = [1 - coil**3 * turns / (71785 * wire**4), shear, 1 - 140.45 * wire / (coil**2 * turns)]
    return (turns + 2) * coil * wire**2, [*limits, (wire + coil) / 1.5 - 1]


def vessel(shell, head, radius, length):
    cost = 0.6224 * shell * radius * length + 1.7781 * head * radius**2 + shell**2 * (3.1661 * length + 19.84 * radius)
    volume = math.pi * radius**2 * (length + 4 * radius / 3)
    return cost, [0.0193 * radius - shell, 0.00954 * radius - head, 1296000 - volume]


def g04(a, b, c, d, e):
    u = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
    v = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c**2
    w = 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d
    return 5.3578547 * c**2 + 0.8356891 * a * e + 37.293239 * a - 40792.141, [
        u - 92,
        -u,
        v - 110,
        90 - v,
        w - 25,
        20 - w,
    ]


def g06(a, b):
    return (a - 10) ** 3 + (b - 20) ** 3, [100 - (a - 5) ** 2 - (b - 5) ** 2, (a - 6) ** 2 + (b - 5) ** 2 - 82.81]


def waves(a, b):
    return a + b, [1.5 - a - 2 * b - 0.5 * math.sin(2 * math.pi * (a**2 - 2 * b)), a**2 + b**2 - 1.5]


def ten_bars(*areas):
    """It fails where the structure sags by more than twice its limit."""
    nodes = 360 * np.array([[2, 1], [2, 0], [1, 1], [1, 0], [0, 1], [0, 0]])
    starts, ends = np.array([(4, 2), (2, 0), (5, 3), (3, 1), (2, 3), (0, 1), (4, 3), (5, 2), (2, 1), (3, 0)]).T
    lengths = np.linalg.norm(nodes[ends] - nodes[starts], axis=1)
    strains = np.zeros((10, 6, 2))
    strains[np.arange(10), ends] = (nodes[ends] - nodes[starts]) / lengths[:, None] ** 2
    strains[np.arange(10), starts] = -strains[np.arange(10), ends]
    strains = strains[:, :4].reshape(10, 8)
    moves = np.linalg.solve(strains.T * (1e4 * lengths * areas) @ strains, [0, 0, 0, -100, 0, 0, 0, -100])
    stresses = 1e4 * strains @ moves
    limits = [*(stresses - 25), *(-25 - stresses), *(moves[1::2] - 2), *(-2 - moves[1::2])]
    return None if np.abs(moves).max() > 4 else (0.1 * lengths @ areas, limits)


def hartmann_in_ball(*x):
    return hartmann(np.array(x)), [np.linalg.norm(x) - 1]


def speed_reducer(b, m, z, l1, l2, d1, d2):
    gears = 0.7854 * b * m**2 * (3.3333 * z**2 + 14.9334 * z - 43.0934) - 1.508 * b * (d1**2 + d2**2)
    shafts = 7.4777 * (d1**3 + d2**3) + 0.7854 * (l1 * d1**2 + l2 * d2**2)
    ratios = [
        *(27 / (b * m**2 * z), 397.5 / (b * m**2 * z**2), 1.93 * l1**3 / (m * z * d1**4)),
        *(1.93 * l2**3 / (m * z * d2**4), math.sqrt((745 * l1 / (m * z)) ** 2 + 16.9e6) / (110 * d1**3)),
        *(math.sqrt((745 * l2 / (m * z)) ** 2 + 157.5e6) / (85 * d2**3), m * z / 40, 5 * m / b, b / (12 * m)),
        *((1.5 * d1 + 1.9) / l1, (1.1 * d2 + 1.9) / l2),
    ]
    return gears + shafts, [ratio - 1 for ratio in ratios]


def g09(a, b, c, d, e, f, g):
    cost = (a - 10) ** 2 + 5 * (b - 12) ** 2 + c**4 + 3 * (d - 11) ** 2 + 10 * e**6 + 7 * f**2 + g**4
    return cost - 4 * f * g - 10 * f - 8 * g, [
        2 * a**2 + 3 * b**4 + c + 4 * d**2 + 5 * e - 127,
        7 * a + 3 * b + 10 * c**2 + d - e - 282,
        23 * a + b**2 + 6 * f**2 - 8 * g - 196,
        4 * a**2 + b**2 - 3 * a * b + 2 * c**2 + 5 * f - 11 * g,
    ]


def g10(a, b, c, d, e, f, g, h):
    linear = [0.0025 * (d + f) - 1, 0.0025 * (e + g - d) - 1, 0.01 * (h - e) - 1]
    first = 833.33252 * d + 100 * a - a * f - 83333.333
    return a + b + c, [*linear, first, 1250 * (e - d) + b * (d - g), 1250000 + c * (e - h) - 2500 * e]


def g24(a, b):
    first = b - 2 * a**4 + 8 * a**3 - 8 * a**2 - 2
    return -a - b, [first, b - 4 * a**4 + 32 * a**3 - 88 * a**2 + 96 * a - 36]


def three_bars(a, b):
    stiffness = math.sqrt(2) * a**2 + 2 * a * b
    stresses = [(math.sqrt(2) * a + b) / stiffness, b / stiffness, 1 / (a + math.sqrt(2) * b)]
    return 100 * (2 * math.sqrt(2) * a + b), [2 * stress - 2 for stress in stresses]


def cantilever(*x):
    return 0.0624 * sum(x), [np.array([61, 37, 19, 7, 1]) @ np.array(x) ** -3.0 - 1]


def i_beam(h, b, web, flange):
    inner = h - 2 * flange
    inertia = web * inner**3 / 12 + b * flange**3 / 6 + 2 * b * flange * ((h - flange) / 2) ** 2
    bending = 180000 * h / (web * inner**3 + 2 * b * flange * (4 * flange**2 + 3 * h * inner))
    stress = bending + 15000 * b / (inner * web**3 + 2 * flange * b**3)
    return 5000 / inertia, [2 * b * flange + web * inner - 300, stress - 16]


def keane(*x):
    cosines = np.cos(x)
    bump = abs((cosines**4).sum() - 2 * (cosines**2).prod()) / math.sqrt(np.arange(1, len(x) + 1) @ np.square(x))
    return -bump, [0.75 - np.prod(x), sum(x) - 7.5 * len(x)]


CONSTRAINED = {
    "tuning": {
        "welded_beam": (welded_beam, [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)]),
        "spring": (spring, [(0.05, 2), (0.25, 1.3), (2, 15)]),
        "vessel": (vessel, [(0.0625, 6), (0.0625, 6), (10, 200), (10, 200)]),
        "g04": (g04, [(78, 102), (33, 45), (27, 45), (27, 45), (27, 45)]),
        "g06": (g06, [(13, 100), (0, 100)]),
        "waves": (waves, [(0, 1)] * 2),
        "ten_bars": (ten_bars, [(0.1, 35)] * 10),
        "hartmann_in_ball": (hartmann_in_ball, [(0, 1)] * 6),
    },
    "held out": {
        "speed_reducer": (speed_reducer, [(2.6, 3.6), (0.7, 0.8), (17, 28), *[(7.3, 8.3)] * 2, (2.9, 3.9), (5, 5.5)]),
        "g09": (g09, [(-10, 10)] * 7),
        "g10": (g10, [(100, 10000), (1000, 10000), (1000, 10000), *[(10, 1000)] * 5]),
        "g24": (g24, [(0, 3), (0, 4)]),
        "three_bars": (three_bars, [(0.001, 1)] * 2),
        "cantilever": (cantilever, [(0.5, 30)] * 5),
        "i_beam": (i_beam, [(10, 80), (10, 50), (0.9, 5), (0.9, 5)]),
        "keane3": (keane, [(0.01, 10)] * 3),
    },
}


def constrained(function, bounds, rng, has_failures):
    """With failures, a random side of the box gives no value: about a quarter of it, and not all that is feasible."""
    low, high = np.array(bounds, float).T
    normal = rng.normal(size=len(low))
    sample = rng.random((2000, len(low)))
    outcomes = [function(*(low + unit * (high - low))) or (0, [math.inf]) for unit in sample]
    safest = sample[np.argmin([max(limits) for _, limits in outcomes])]
    normal *= -np.sign(normal @ (safest - 0.5))

    def true(x):
        side = normal @ ((np.array(x) - low) / (high - low) - 0.5) / np.linalg.norm(normal)
        outcome = None if has_failures and side > 0.2 else function(*x)
        return outcome and ([outcome[0]], outcome[1])

    return Case(box(*bounds), true)


# Problems with several objectives give those, and their constraints.


def branin_currin(a, b):
    currin = (2300 * a**3 + 1900 * a**2 + 2092 * a + 60) / (100 * a**3 + 500 * a**2 + 4 * a + 20)
    return [branin([15 * a - 5, 15 * b]), (1 - math.exp(-0.5 / max(b, 1e-9))) * currin], []


def kursawe(*x):
    x = np.array(x)
    return [-10 * np.exp(-0.2 * np.hypot(x[:-1], x[1:])).sum(), (np.abs(x) ** 0.8 + 5 * np.sin(x**3)).sum()], []


def two_bars(a, b, height):
    first, second = math.sqrt(16 + height**2), math.sqrt(1 + height**2)
    stress = max(20 * first / (height * a), 80 * second / (height * b))
    return [a * first + b * second, stress], [stress - 1e5]


def four_bars(a, b, c, d):
    root = math.sqrt(2)
    return [200 * (2 * a + root * b + math.sqrt(c) + d), 0.02 * (1 / a + root / b - root / c + 1 / d)], []


def crash(a, b, c, d, e):
    mass = 1640.2823 + 2.3573285 * a + 2.3220035 * b + 4.5688768 * c + 7.7213633 * d + 4.4559504 * e
    shock = 6.5856 + 1.15 * a - 1.0427 * b + 0.9738 * c + 0.8364 * d - 0.3695 * a * d + 0.0861 * a * e
    shock += 0.3628 * b * d - 0.1106 * a**2 - 0.3437 * c**2 + 0.1764 * d**2
    dent = -0.0551 + 0.0181 * a + 0.1024 * b + 0.0421 * c - 0.0073 * a * b + 0.024 * b * c - 0.0118 * b * d
    dent += -0.0204 * c * d - 0.008 * c * e - 0.0241 * b**2 + 0.0109 * d**2
    return [mass, shock, dent], []


def fonseca(*x):
    return [1 - math.exp(-((np.array(x) + side / math.sqrt(len(x))) ** 2).sum()) for side in (-1, 1)], []


def osyczka(a, b, c, d, e, f):
    first = -(25 * (a - 2) ** 2 + (b - 2) ** 2 + (c - 1) ** 2 + (d - 4) ** 2 + (e - 1) ** 2)
    limits = [2 - a - b, a + b - 6, b - a - 2, a - 3 * b - 2, (c - 3) ** 2 + d - 4, 4 - (e - 3) ** 2 - f]
    return [first, a**2 + b**2 + c**2 + d**2 + e**2 + f**2], limits


def viennet(a, b):
    square = a**2 + b**2
    second = (3 * a - 2 * b + 4) ** 2 / 8 + (a - b + 1) ** 2 / 27 + 15
    return [square / 2 + math.sin(square), second, 1 / (square + 1) - 1.1 * math.exp(-square)], []


FRONTS = {
    "tuning": {
        "zdt1": ("zdt1", 5),
        "zdt3": ("zdt3", 4),
        "dtlz2": ("dtlz2", 6),
        "branin_currin": (branin_currin, [(0, 1)] * 2),
        "kursawe": (kursawe, [(-5, 5)] * 3),
        "two_bars": (two_bars, [(1e-5, 0.01), (1e-5, 0.01), (1, 3)]),
    },
    "held out": {
        "zdt2": ("zdt2", 6),
        "dtlz5": ("dtlz5", 5),
        "dtlz7": ("dtlz7", 5),
        "four_bars": (four_bars, [(1, 3), (1.4142, 3), (1.4142, 3), (1, 3)]),
        "crash": (crash, [(1, 3)] * 5),
        "fonseca": (fonseca, [(-1.5, 3)] * 4),
        "osyczka": (osyczka, [(0, 10), (0, 10), (1, 5), (0, 6), (1, 5), (0, 10)]),
        "viennet": (viennet, [(-3, 2), (-2, 3)]),
    },
}


def front(source, shape, instance):
    """`source` is a function with its bounds, or the name of a problem of ours with its dimension."""
    if callable(source):
        return Case(box(*shape), lambda x: source(*x), len(source(*np.mean(shape, axis=1))[0]))
    problem = metaopt.make_problem(f"{source}(instance={instance})", dim=shape)

    def true(x):
        return np.ravel(problem.fun(np.array([x]))).tolist(), []

    return Case(box(*problem.bounds), true, len(true(np.mean(problem.bounds, axis=1))[0]))


# Models to tune, by their loss on rows that they were not fitted to.


def _log(low, high):
    return Real(low, high, log=True)


MODELS = {
    "tuning": {
        "svm": ("svm.SVR", "diabetes", {"C": _log(1e-2, 1e3), "gamma": _log(1e-5, 10), "epsilon": _log(1e-3, 2)}),
        "tree": (
            "tree.DecisionTreeRegressor",
            "friedman1",
            {"max_depth": Integer(1, 15), "min_samples_leaf": Integer(1, 40), "ccp_alpha": _log(1e-5, 0.3)},
        ),
        "sgd": (
            "linear_model.SGDRegressor",
            "diabetes",
            {
                "alpha": _log(1e-6, 10),
                "eta0": _log(1e-5, 0.3),
                "power_t": Real(0, 1),
                "penalty": Choice(["l1", "l2", "elasticnet"]),
                "loss": Choice(["squared_error", "huber", "epsilon_insensitive"]),
            },
        ),
        "neighbours": (
            "neighbors.KNeighborsClassifier",
            "breast_cancer",
            {"n_neighbors": Integer(1, 60), "weights": Choice(["uniform", "distance"]), "p": Integer(1, 2)},
        ),
    },
    "held out": {
        "svc": (
            "svm.SVC",
            "digits",
            {"C": _log(1e-2, 1e4), "gamma": _log(1e-6, 1), "kernel": Choice(["rbf", "poly", "sigmoid"])},
        ),
        "kernel_ridge": (
            "kernel_ridge.KernelRidge",
            "friedman1",
            {"alpha": _log(1e-6, 100), "gamma": _log(1e-4, 10), "kernel": Choice(["rbf", "laplacian", "poly"])},
        ),
        "boosting": (
            "ensemble.GradientBoostingRegressor",
            "friedman1",
            {
                "n_estimators": Integer(5, 40),
                "learning_rate": _log(0.01, 1),
                "max_depth": Integer(1, 6),
                "subsample": Real(0.2, 1),
                "min_samples_leaf": Integer(1, 40),
                "max_features": Real(0.1, 1),
            },
        ),
        "network": (
            "neural_network.MLPRegressor",
            "diabetes",
            {
                "hidden_layer_sizes": Integer(2, 40),
                "alpha": _log(1e-5, 30),
                "learning_rate_init": _log(1e-4, 0.5),
                "max_iter": Integer(5, 60),
                "activation": Choice(["relu", "tanh", "logistic"]),
            },
        ),
    },
}


def model(path, data, space, instance):
    import sklearn
    from sklearn import datasets, preprocessing

    if data == "friedman1":
        x, y = datasets.make_friedman1(600, noise=1, random_state=instance)
    else:
        x, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    rows = np.random.default_rng(instance).permutation(len(y))[:600]
    is_regression = data in ("friedman1", "diabetes")
    x, y = preprocessing.scale(x[rows]), preprocessing.scale(y[rows]) if is_regression else y[rows]
    estimator = functools.reduce(getattr, path.split("."), sklearn)()
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)

    def true(values):
        with warnings.catch_warnings(action="ignore"):
            fitted = estimator.set_params(**dict(zip(space, values, strict=True))).fit(x[:200], y[:200])
            return [min(1 - fitted.score(x[200:], y[200:]), 2)], []

    return Case(space, true)


BUDGETS = {"fronts": 80, "constraints": 60, "noise": 80, "smooth": 60, "tuning": 50}
FAMILIES = {"fronts": FRONTS, "constraints": CONSTRAINED, "noise": CLASSIC, "smooth": CLASSIC, "tuning": MODELS}


def make(row, family, instance):
    """Return one case. Even instances of a constrained problem have hidden failures."""
    recipe = (FAMILIES[row]["tuning"] | FAMILIES[row]["held out"])[family]
    rng = np.random.default_rng([zlib.crc32(family.encode()), instance])
    if row == "constraints":
        return constrained(*recipe, rng, has_failures=instance % 2 == 0)
    if row in ("noise", "smooth"):
        return (noisy if row == "noise" else classic)(*recipe, rng)
    return (front if row == "fronts" else model)(*recipe, instance)
