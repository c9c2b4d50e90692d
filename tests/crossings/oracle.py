"""Random problems of every kind, which log each call and know the truth about any point."""

import math
from typing import NamedTuple

import numpy as np

from metaopt import Choice, Integer, Permutation, Real

SPACES = {
    "box": [(-2.0, 3.0)] * 3,
    "mixed": {"rate": Real(0.1, 3, log=True), "count": Integer(-2, 3), "flag": Choice(["-O2", None, "off"])},
    "grid": {"a": Integer(-2, 2), "b": Integer(0, 3), "c": Choice([0.5, 1.5])},
    "conditional": {"kind": Choice(["p", "q"]), "u": Real(-2, 3), "v": Real(-2, 3, when={"kind": "q"})},
    "order": Permutation(range(5)),
}
WORDS = {"-O2": 0.3, None: 1.1, "off": -0.7, "p": 0.2, "q": 0.9}


class Call(NamedTuple):
    place: tuple
    objectives: tuple  # NaN for a failure
    load: float


class Oracle:
    """An objective and a limit on `load`. Noise and passing failures come from a generator of its own."""

    def __init__(self, rng):
        self.rng = rng
        self.space = self.pick(*SPACES)
        self.form = self.pick("bare", "named", "front", "named front", *["fit"] * (self.space in ("box", "mixed")))
        self.limit = self.pick(None, "output" if "named" in self.form else "function", "function", "told")
        self.limit = "function" if (self.form, self.limit) == ("fit", "told") else self.limit
        self.noise = self.pick(None, None, None, "objective", "load" if self.limit in ("output", "told") else None)
        self.sign = -1 if self.form != "fit" and rng.random() < 0.3 else 1
        self.failure_rate = self.pick(0, 0, 0.08)
        self.has_hole = rng.random() < 0.2  # where the value is NaN
        self.centre, self.slope = rng.uniform(-1, 2, 3), rng.uniform(0.3, 1, 3)
        self.most = rng.uniform(0.5, 2.5)
        self.calls = []
        self.interrupt_at = math.inf

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def place(self, point):
        """Three numbers that tell the point from all others. One outside the bounds is an error."""
        if self.space == "order":
            assert sorted(point) == list(range(5))
            return (point[0] / 2 + point[3] / 16, point[1] / 2, point[2] / 2)
        numbers = [WORDS.get(one, one) for one in (point.values() if isinstance(point, dict) else point)]
        assert all(-2 <= number <= 3 for number in numbers)
        return tuple(map(float, [*numbers, 0.0][:3]))

    def truth(self, place):
        x = np.array(place)
        objectives = [1 + np.sum((x - self.centre) ** 2), 1 + np.sum((x + self.centre[::-1]) ** 2)]
        objectives = np.array(objectives[: 1 + ("front" in self.form)]) * (
            math.nan if self.has_hole and x[1] > 1.7 else 1
        )
        return Call(place, tuple(self.sign * objectives), float(self.slope @ x))

    def is_feasible(self, call):
        return not math.isnan(call.objectives[0]) and (self.limit is None or call.load <= self.most)

    def constraint(self, point=None, **named):
        return self.truth(self.place(named or point)).load - self.most

    def __call__(self, point=None, **named):
        if len(self.calls) >= self.interrupt_at:
            self.interrupt_at = math.inf
            raise KeyboardInterrupt
        call = self.truth(self.place(named or point))
        if self.rng.random() < self.failure_rate:
            self.calls.append(call._replace(objectives=(math.nan,) * len(call.objectives), load=math.nan))
            raise OSError("no licence")
        if self.noise == "objective":
            call = call._replace(objectives=tuple(one * self.rng.uniform(0.7, 1.3) for one in call.objectives))
        if self.noise == "load":
            call = call._replace(load=call.load + self.rng.normal(0, 0.3))
        self.calls.append(call)
        return self._returned(call)

    def _returned(self, call):
        if self.form == "fit":
            parts = np.append(np.array(call.place) - self.centre, 1)
            return parts * math.sqrt(call.objectives[0] / (parts @ parts))
        if "named" in self.form:
            return dict(zip(("cost", "mass"), call.objectives, strict=False)) | {"load": call.load}
        return call.objectives if self.form == "front" else call.objectives[0]

    def statement(self):
        """The arguments that state the problem."""
        objectives = {"named": "cost", "front": 2, "named front": ["cost", "mass"]}.get(self.form)
        return {
            "bounds": SPACES[self.space],
            "objectives": objectives,
            "limits": {"load": (None, self.most)} if self.limit == "output" else None,
            "constraints": self.constraint if self.limit == "function" else (),
        }
