"""Stages that take turns on one population."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from metaopt.engine.books import Books
from metaopt.engine.settings import Settings
from metaopt.engine.stage import Stage
from metaopt.problem.points import Points
from metaopt.strategy.algebra import Strategy, stages_of
from metaopt.strategy.child import Child
from metaopt.strategy.composite import Leg
from metaopt.strategy.proposal import Proposal, Trial
from metaopt.strategy.run import Run, Scene
from metaopt.strategy.view import seen
from metaopt.toolkit.arrays import Array


class World(NamedTuple):
    """What all parts of a run share."""

    rng: np.random.Generator
    settings: Settings
    books: Books
    stages: dict[int, Stage]  # by the id of their description in the run's strategy
    add_child: Callable[[Cycle, Run, Strategy], Child]
    earlier: Points | None  # of a warm start


class Cycle(Scene):
    """The loop of a part, and of a child that works on a part's members."""

    world: World
    leg: Leg
    may_overlap = False  # only a part that the engine runs itself can have several proposals out
    overlaps = False  # it may be asked again before its last proposal is back
    waits = False  # but not before the next outcomes

    def __init__(self, strategy: Strategy) -> None:
        self.stages = [(self.world.stages.get(id(stage)) or Stage(stage), Run(self)) for stage in stages_of(strategy)]
        self._proposers = [pair for pair in self.stages if pair[0].proposes]
        self._closers = [pair for pair in self.stages if pair[0].ends_iterations]
        # Whether operators may run between a trial and the next proposal.
        self.runs_on = any(stage.ends_iterations or stage.inner for stage, _ in self.stages)
        self.iterations = self._turn = 0
        self.asker = "start"  # the spec of the innermost stage whose points are out
        self._out: deque[Any] = deque()  # the children whose proposals are out side by side, oldest first
        self.is_lone = len(self.stages) == 1 and self.stages[0][0].side_by_side and not self._closers
        for stage, run in self.stages:
            for inner in stage.inner:
                self.world.add_child(self, run, inner)

    @property
    def recommended(self) -> list[Array]:
        children: list[Any] = [child for _, run in self.stages for child in run.children]
        own = [self.box.clip(run.recommended) for _, run in self.stages if run.recommended is not None]
        return own + [x for child in children for x in child.recommended]

    @property
    def earlier(self) -> Points | None:
        return self.world.earlier and seen(self.leg.view, self.world.books.valued(self.world.earlier, self.leg.goal))

    def survival_rule(self) -> Any:
        """That of the first stage that has one, or of a child that works on these members."""
        for stage, run in self.stages:
            inside = (getattr(child, "survival_rule", lambda: None)() for child in run.children)
            if rule := functools.partial(stage.survivors, run) if stage.thins else next(filter(None, inside), None):
                return rule
        return None

    def first_points(self, size: int) -> Array | None:
        """From the first stage that has any. A starting rule comes before an operator's own way to start."""
        offers = (stage.populate(run, size) for stage, run in sorted(self.stages, key=lambda pair: pair[0].proposes))
        return next((x for x in offers if x is not None), None)

    def start_stages(self) -> None:
        for stage, run in self.stages:
            child: Any
            for child in run.children:
                child.start()
            stage.hook.start(run=run)

    def next_proposal(self) -> Proposal | None:
        """That of the stage whose turn it is. With None, its turn has passed."""
        stage, run = self._proposers[self._turn]
        self.asker = stage.spec
        if stage.side_by_side:
            return self._next_beside(stage, run)
        proposal = stage.propose(run)
        if proposal is None:
            child: Any
            for child in run.children:  # a layer may have cut a turn short
                child.abandon()
            self._next_turn()
        elif proposal.scratch and stage.layered:  # a layer may keep a proposal's array, or put in its own
            return proposal._replace(scratch=False)
        return proposal

    def learn(self, trial: Trial) -> None:
        stage, run = self._proposers[self._turn]
        if stage.side_by_side:
            run._asked = self._out.popleft()
        stage.update(run, trial)
        if run.children:
            if run._asked is not None:
                run._asked.accept(trial, place=False)
            if stage.side_by_side:
                is_leaving = self.waits and not run.waits
                self.overlaps, self.waits = self.may_overlap and bool(self._out), is_leaving and bool(self._out)
                if not is_leaving or self._out:
                    return
            elif any(child.busy for child in run.children):
                return
        self._next_turn()

    def _next_beside(self, stage: Stage, run: Run) -> Proposal | None:
        """Such a stage keeps its turn until it gives None. Alone, it then begins the next with points still out."""
        while self._out and not self.may_overlap:  # a layer further out has dropped them
            if (child := self._out.pop()) is not None:
                child.abandon()
        run.waits = False
        proposal = stage.propose(run)
        if proposal is not None:
            self._out.append(run._asked)
            self.overlaps, run._asked = self.may_overlap, None
            return proposal._replace(scratch=False)
        if run._asked is not None:
            run._asked.abandon()
        self.waits = bool(self._out) and (run.waits or not self.is_lone)
        if not self.waits:
            self._next_turn()
        return None

    def _end_iteration(self, converged: bool) -> None:
        raise NotImplementedError

    def _next_turn(self) -> None:
        self._turn += 1
        if self._turn < len(self._proposers):
            return
        for stage, run in self._closers:
            stage.hook.end_iteration(run=run)
        converged = True
        for _, run in self._proposers:
            converged = converged and run.converged
        self._turn = 0
        self.iterations += 1
        self._end_iteration(converged)
