"""The run's budget, and one search's allowance of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sized
from typing import Any, NamedTuple, Protocol

from metaopt.toolkit import check_integer, check_number

EVALS_PER_DIM = 2000


class Budget(NamedTuple):
    """The limits of a run. None is no limit."""

    max_evals: int | None = None
    max_iters: int | None = None
    max_time: float | None = None
    max_cost: float | None = None  # in whole evaluations

    def checked(self, default_evals: int) -> Budget:
        """Return this budget with valid numbers; `default_evals` if it sets no limit."""
        evals, iters, seconds, cost = self
        if self == Budget():
            evals = default_evals
        return Budget(
            max_evals=None if evals is None else check_integer("max_evals", evals, at_least=1),
            max_iters=None if iters is None else check_integer("max_iters", iters, at_least=1),
            max_time=None if seconds is None else check_number("max_time", seconds, above=0),
            max_cost=None if cost is None else check_number("max_cost", cost, at_least=1),
        )

    def in_evals(self, saved: float = 0.0) -> Budget:
        """Return it with `max_cost` as a limit on the evaluations, once cheap ones have `saved` so much."""
        if self.max_cost is None:
            return self
        affordable = math.floor(self.max_cost + saved + 1e-9)
        return self._replace(max_evals=min(self.max_evals or affordable, affordable))

    def exceeds(self, other: Budget) -> bool:
        """Return whether any limit is looser than the other's."""
        return any((mine or math.inf) > (theirs or math.inf) for mine, theirs in zip(self, other, strict=True))

    def in_time(self, spent: int, seconds: float) -> float:
        """Return the evaluations that the time limit still allows, at the pace so far."""
        return spent * (self.max_time / seconds - 1) if self.max_time and seconds else math.inf


class Usage(Protocol):
    """How much a search and those inside it have used. The run has one, and each child of a stage has its own."""

    spent: int  # evaluations that have been asked for, gradients included
    saved: float  # by how much cheap looks have cost less than that
    nit: int
    longest_batch: float
    may_overlap: bool  # whether several requests can be out at once
    on_iteration: Callable[[Any], None] | None  # gets the part at work

    @property
    def progress(self) -> float:
        """The share of the run's budget that is spent."""

    @property
    def search_evals(self) -> int | None:
        """The evaluations that a progress of 1 stands for, if their number is limited."""

    @property
    def ceiling(self) -> float:
        """The evaluations that are left to the search around this one."""

    @property
    def out(self) -> Sized:
        """The requests that wait for outcomes."""

    def refresh(self) -> None:
        """Bring `progress` up to date."""


class Allowance:
    """A stretch of a usage: from the progress `start` to `end`, and from evaluation `first` to at most `last`."""

    def __init__(self, usage: Usage, end: float = 1.0, last: float = math.inf) -> None:
        self.usage = usage
        self.start = usage.progress
        self.end = end
        self.first = usage.spent
        self.last = last
        # These two are as of the last `measure`.
        self.progress = 0.0
        self.remaining: float = 0
        self._limit = last  # of the evaluations, which `end` sets too
        self._limit_is_for: int | None = None  # that many `search_evals`

    def measure(self) -> float:
        """Bring `progress` and `remaining` up to date, and return the evaluations left, which are 0 at the end."""
        usage = self.usage
        progress, spent = usage.progress, usage.spent
        if progress >= self.end or spent >= self.last:
            self.progress = 1.0
            self.remaining = 0
            return 0
        self.progress = (progress - self.start) / (self.end - self.start) if progress > self.start else 0.0
        if self.last < math.inf:
            self.progress = max(self.progress, (spent - self.first) / (self.last - self.first))
        if usage.search_evals != self._limit_is_for or usage.saved:
            self._set_limit(usage.search_evals)
        # These run for each batch, where a call of `min` or `max` is dear.
        room = self._limit - spent if self._limit > spent else 0
        self.remaining = room if room < usage.ceiling else usage.ceiling
        return room

    def next_stretch(self, until: float | None, evals: int | None) -> Allowance:
        """Return the allowance from now until this share of this one, and of at most `evals` evaluations."""
        end, last = self.end, self.last
        if until is not None and until < 1:
            end = self.start + until * (end - self.start)
            if last < math.inf:
                last = self.first + math.ceil(until * (last - self.first))
        if evals is not None:
            last = min(last, self.usage.spent + evals)
        return Allowance(self.usage, end, last)

    def _set_limit(self, search_evals: int | None) -> None:
        self._limit_is_for = search_evals
        self._limit = self.last
        if search_evals is not None:
            until = self.end * search_evals + (1 - self.end) * self.usage.saved
            self._limit = min(math.ceil(until - 1e-6), self.last)  # 0.3 * 100 is a hair over 30
