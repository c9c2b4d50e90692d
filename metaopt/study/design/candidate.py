"""A strategy in a search, with all that is known of it."""

from __future__ import annotations

from typing import NamedTuple

import attrs

from metaopt.strategy.algebra import Strategy
from metaopt.study.design.trees import complexity
from metaopt.study.design.trial import DesignTrial
from metaopt.study.running.rows import Row


class Instance(NamedTuple):
    """A problem and a seed, which all candidates of a race meet alike. The seed picks the problem's instance."""

    problem: str
    seed: int


@attrs.define(eq=False, kw_only=True)
class Candidate:
    """A strategy that the search has considered: where it came from, its trials, and what became of it."""

    number: int
    strategy: Strategy
    digest: str  # of its code
    round: int
    origin: str  # the move that made it, or what kind of start it is
    parent: Candidate | None = None
    trials: dict[Instance, DesignTrial] = attrs.Factory(dict)
    fate: str = "dropped"
    detail: str = ""
    spec: str = attrs.Factory(lambda self: self.strategy.spec, takes_self=True)
    complexity: int = attrs.Factory(lambda self: complexity(self.strategy), takes_self=True)

    @property
    def is_faulty(self) -> bool:
        """Whether it is out of the search for crashing or for being too slow."""
        return self.fate in ("crashed", "too slow")

    @property
    def has_run_soundly(self) -> bool:
        """Whether it has run, and is not faulty."""
        return bool(self.trials) and not self.is_faulty

    @property
    def evaluations(self) -> int:
        return sum(trial.record.spent for trial in self.trials.values())

    def disqualify(self, trial: DesignTrial) -> None:
        """Mark it as faulty, because of this trial."""
        self.fate = "too slow" if trial.fault == "too slow" else "crashed"
        self.detail = trial.record.message

    def row(self) -> Row:
        """Return its row of `candidates.csv`."""
        return {
            "candidate": self.number,
            "spec": self.spec,
            "round": self.round,
            "origin": self.origin,
            "parent": None if self.parent is None else self.parent.number,
            "runs": len(self.trials),
            "evaluations": self.evaluations,
            "seconds": round(sum(trial.record.seconds for trial in self.trials.values()), 3),
            "fate": self.fate if self.trials else "not run",
            "detail": self.detail,
        }
