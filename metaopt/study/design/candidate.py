"""A strategy in a search, with all that is known of it."""

from __future__ import annotations

from typing import NamedTuple

import attrs

from metaopt.strategy.algebra import Strategy
from metaopt.study.design.trees import complexity
from metaopt.study.design.trial import Trial
from metaopt.study.running.rows import Row


class Instance(NamedTuple):
    """What all candidates of a race meet alike. The seed also picks the problem's instance, as in a study."""

    problem: str
    seed: int


@attrs.define(eq=False)
class Candidate:
    number: int
    strategy: Strategy
    source: str  # a fingerprint of its code
    round: int
    origin: str  # the move that made it, or what kind of start it is
    parent: Candidate | None = None
    attempts: dict[Instance, Trial] = attrs.Factory(dict)
    fate: str = "dropped"
    detail: str = ""
    spec: str = attrs.Factory(lambda self: self.strategy.spec, takes_self=True)
    complexity: int = attrs.Factory(lambda self: complexity(self.strategy), takes_self=True)

    @property
    def is_faulty(self) -> bool:
        return self.fate in ("crashed", "too slow")

    @property
    def evaluations(self) -> int:
        return sum(attempt.record.spent for attempt in self.attempts.values())

    def fail(self, attempt: Trial) -> None:
        self.fate, self.detail = "too slow" if attempt.fault == "too slow" else "crashed", attempt.record.message

    def row(self) -> Row:
        return {
            "candidate": self.number,
            "spec": self.spec,
            "round": self.round,
            "origin": self.origin,
            "parent": self.parent and self.parent.number,
            "runs": len(self.attempts),
            "evaluations": self.evaluations,
            "seconds": round(sum(attempt.record.seconds for attempt in self.attempts.values()), 3),
            "fate": self.fate if self.attempts else "not run",
            "detail": self.detail,
        }
