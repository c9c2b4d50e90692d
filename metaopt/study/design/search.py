"""The search: an opening race, rounds of races among neighbours of the best, and a final that simplifies."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from metaopt.engine.stage import build_stages
from metaopt.errors import UsageError
from metaopt.evaluation.failures import EvaluationError, describe
from metaopt.registry import registry
from metaopt.specs import parse_strategy
from metaopt.strategy.algebra import Strategy, proposes
from metaopt.strategy.component import name_of
from metaopt.study.design.candidate import Candidate, Instance
from metaopt.study.design.candidate_runner import CandidateRunner
from metaopt.study.design.moves import Moves
from metaopt.study.design.operators import OperatorSet, Role, component_classes, operator_classes, picks_its_form
from metaopt.study.design.race import PROVEN_UNTIL, Race, may_replace
from metaopt.study.design.trees import complexity, removals, resets
from metaopt.study.running.digests import strategy_digest

AUTO, UNTUNED = "auto", "untuned"

_RECIPES, _OPENING, _FINAL = 0.1, 0.25, 0.25  # the most of the runs that each may take
_ELITES = 4
_ALIKE = 2  # elites made of the same operators
_OUTSIDERS = 0.3  # at first, the share of new candidates whose parent is no elite
_LEAST_CHANCES = 8  # candidates that a stranger's operator is tried in
_MAX_OPERATORS = 10
_MAX_MISSES = 300  # moves in a row that give nothing new
_MAX_FAULTS = 3  # of an operator that has never run soundly


class Search:
    def __init__(self, arena: CandidateRunner, palette: OperatorSet, seed: int, tuned: Strategy | None) -> None:
        self.arena, self.palette, self.tuned = arena, palette, tuned
        self.candidates: dict[str, Candidate] = {}
        self.refused: dict[str, str] = {}  # recipes and operators that the problems did not take, with the reason
        self.rivals: dict[str, Strategy] = {}  # for the verdict: the best recipe, and where a narrow search began
        self.round = 0
        terms = arena.plan.info.values()
        dim, evals = max(one.dim for one in terms), min(one.max_evals or 0 for one in terms)
        self._rng = np.random.default_rng(seed)
        self._moves = Moves(palette, self._rng, dim, evals)
        self._depth = min(max(round(math.sqrt(arena.runs) / 2.3), 4), 64)  # instances in a race
        self._reached = 0  # in the row of instances
        self._elites: list[Candidate] = []
        self._outsiders: list[Candidate] = []  # good candidates of other kinds
        self._starts: list[Candidate] = []  # `auto` if it may win, or the spec to tune
        self._misplaced: Counter[type] = Counter()  # tries to bring an operator in that gave no new candidate

    def __str__(self) -> str:
        return f"runs, round {self.round}, {len(self.candidates):,} candidates"

    def run(self) -> Candidate:
        self._open()
        while self._spare() >= self._depth and self._race_neighbours(self._spare()):
            pass
        winner = self._close()
        winner.fate = "winner"
        return winner

    def enter(self, strategy: Strategy, origin: str, parent: Candidate | None = None) -> Candidate:
        """The candidate for a strategy. It raises if a problem or the engine refuses that, or no spec builds it."""
        if (spec := strategy.spec) not in self.candidates:
            for form in (forms := self.arena.forms(strategy)):
                build_stages(form)
            with registry().including({name_of(kind): kind for kind in component_classes(strategy)}, "the search"):
                if parse_strategy(spec) != strategy or not all(map(proposes, forms)):
                    raise UsageError(f"'{spec}' proposes no points, or is not what its spec builds")
            number, source = len(self.candidates) + 1, strategy_digest(forms[0])
            self.candidates[spec] = Candidate(number, strategy, source, self.round, origin, parent)
        return self.candidates[spec]

    def _spare(self) -> int:
        """The runs that the final will not need. The longer the best spec, the more simpler forms it has to meet."""
        return self.arena.left - round(self.arena.runs * min(_FINAL, 0.1 + self._elites[0].complexity / 150))

    def _admitted(self, strategy: Strategy, origin: str, parent: Candidate) -> list[Candidate]:
        """Its candidate, unless a problem refuses it or it has failed before."""
        with contextlib.suppress(Exception):
            return [one for one in [self.enter(strategy, origin, parent)] if not one.is_faulty]
        return []

    def _open(self) -> None:
        arena, auto = self.arena, self.enter(parse_strategy(AUTO), "start")
        given = [] if self.tuned is None else [self.enter(self.tuned, "start")]
        arena.pacers = [auto] if arena.timeout else [auto, *given]
        self._starts = given or ([auto] if self.palette.allows(auto.strategy) else [])
        self._reached = self._depth
        instances = arena.instances(0, self._depth)
        names = {one: name for name, strategy in self.palette.recipes.items() for one in self._start(name, strategy)}
        budget = max(round(_RECIPES * arena.runs), min(len(names) + 3, arena.runs // 4))  # each meets an instance
        recipes = Race(arena, list(names)).run(instances, budget, keep=2).order
        allowed = [one for one in recipes if self.palette.allows(one.strategy)]
        self.rivals = {names[one]: one.strategy for one in [*recipes[:1], *([] if given else allowed[:1])]}
        self.rivals |= {} if self.tuned is None else {UNTUNED: self.tuned}
        budget = max(round(_OPENING * arena.runs), 4)
        entrants = given or [*self._starts, *allowed, *self._alone(budget // 3)]
        race = Race(arena, entrants, proven=[auto]).run(instances, budget, keep=_ELITES)
        self._elites = _varied(race.order)[:_ELITES]
        self._outsiders = [one for one in race.order if one not in self._elites][: 3 * _ELITES]
        if not any(run.record.status != "failed" for one in self._elites for run in one.attempts.values()):
            raise self._hopeless(entrants)

    def _start(self, name: str, strategy: Strategy) -> list[Candidate]:
        try:
            return [self.enter(strategy, "start")]
        except Exception as error:
            self.refused[name] = _reason(error)
            return []

    def _alone(self, most: int) -> list[Candidate]:
        """Each operator that searches, by itself. If there is no room for all, strangers' come first."""
        kinds = self.palette.of(Role.MOVER, Role.WHOLE)
        shuffled = sorted(
            (kinds[at] for at in self._rng.permutation(len(kinds))), key=self.palette.built_in.__contains__
        )
        found = []
        for kind in shuffled:
            try:
                found += self._start(name_of(kind), self._moves.built(kind, tuned=False))
            except Exception as error:
                self.refused[name_of(kind)] = _reason(error)
        return found[: max(most, 1)]

    def _hopeless(self, entrants: list[Candidate]) -> Exception:
        runs = [run for one in entrants for run in one.attempts.values() if run.record.status == "failed"]
        if not runs:
            reasons = "; ".join(
                f"{name}: {why}" for name, why in self.refused.items() if name not in self.palette.recipes
            )
            return UsageError(f"the problems take none of the operators to search over: {reasons}")
        advice = "; a larger timeout (--timeout) gives them more time" if runs[0].fault == "too slow" else ""
        return EvaluationError(f"no candidate has run soundly; one ended with: {runs[0].record.message}{advice}")

    def _race_neighbours(self, budget: int) -> bool:
        """One round. The row of instances moves on, and the new ones come first, so that old luck fades."""
        self.round += 1
        self._moves.donors = [self._spelt_out(one.strategy) for one in self._elites]
        newcomers = self._neighbours(min(max(round(self._depth * 0.7), 4), max(budget // 4, 1)))
        self._reached += math.ceil(self._depth / 3)
        instances = self.arena.instances(self._reached - self._depth, self._reached)[::-1]
        spent = self.arena.spent
        race = Race(self.arena, [*self._elites, *newcomers], proven=self._elites).run(instances, budget, keep=_ELITES)
        self._elites = _varied(race.order)[:_ELITES] or self._elites
        for one in newcomers:
            self._learn(one, race.order[: _ELITES + 2])
        return bool(newcomers) and self.arena.spent > spent

    def _neighbours(self, count: int) -> list[Candidate]:
        found: list[Candidate] = []
        misses = 0
        while len(found) < count and misses < _MAX_MISSES:
            misses += 1
            guests = self._guests() if len(found) < count / 2 and misses < _MAX_MISSES / 2 else []
            guest = self._moves.pick(guests) if guests else None
            try:
                parent, origin, strategy = self._introduction(guest) if guest else self._variation()
                if self._is_worth_a_run(strategy, start := self._spelt_out(parent.strategy)):
                    found.append(self.enter(strategy, origin, parent))
                    self._moves.tries.update(set(operator_classes(strategy)) - set(operator_classes(start)))
                    misses = 0
            except Exception as error:  # an operator may refuse any option and any company, in any way
                if guest:
                    self.refused.setdefault(name_of(guest), _reason(error))
            self._misplaced.update([guest] if guest and misses else [])
        return found

    def _guests(self) -> list[type]:
        """Strangers' operators that have not had their chance: no recipe of ours can show what they are good for."""
        tries, known = self._moves.tries, {kind for one in self._elites for kind in operator_classes(one.strategy)}
        known |= self.palette.built_in | self._barred()
        strangers = [kind for kind in self.palette.roles if kind not in known]
        chances = 0 if self.tuned else max(self._depth // 2, _LEAST_CHANCES)
        return [kind for kind in strangers if tries[kind] < chances and self._misplaced[kind] < 5 * chances]

    def _introduction(self, guest: type) -> tuple[Candidate, str, Strategy]:
        parent = self._moves.pick([*self._elites, *self._outsiders])
        return parent, *self._moves.introduce(self._spelt_out(parent.strategy), guest)

    def _variation(self) -> tuple[Candidate, str, Strategy]:
        moves, chance = self._moves, self._rng.random
        is_outsider = self._outsiders and chance() < _OUTSIDERS * self.arena.left / self.arena.runs
        pool = self._outsiders if is_outsider else self._elites
        parent = moves.pick(pool, [1 / (rank + 1) for rank in range(len(pool))])
        start = self._spelt_out(parent.strategy) if chance() < 0.8 else parent.strategy
        origin, strategy = moves.neighbour(start, moves.of_options | ({} if self.tuned else moves.of_structure))
        while chance() < (0.5 if is_outsider else 0.3):
            again, strategy = moves.neighbour(strategy, moves.of_options)
            origin += f", {again}"
        return parent, origin, strategy

    def _is_worth_a_run(self, strategy: Strategy, start: Strategy) -> bool:
        kinds = operator_classes(strategy)
        is_new = strategy != start and strategy.spec not in self.candidates
        return (
            is_new
            and len(kinds) <= max(_MAX_OPERATORS, len(operator_classes(start)))
            and not self._barred().intersection(kinds)
        )

    def _barred(self) -> set[type]:
        """Operators that have only ever been in candidates that crashed or were too slow."""
        faults = Counter(
            k for one in self.candidates.values() if one.is_faulty for k in set(operator_classes(one.strategy))
        )
        sound = {
            k
            for one in self.candidates.values()
            if one.attempts and not one.is_faulty
            for k in operator_classes(one.strategy)
        }
        return {kind for kind, count in faults.items() if count >= _MAX_FAULTS} - sound

    def _learn(self, newcomer: Candidate, leaders: list[Candidate]) -> None:
        assert newcomer.parent is not None
        brought = set(operator_classes(newcomer.strategy)) - set(
            operator_classes(self._spelt_out(newcomer.parent.strategy))
        )
        if newcomer in leaders:
            self._moves.wins.update(brought)
        if newcomer.parent in self._outsiders and len(newcomer.attempts) > 2 and not newcomer.is_faulty:
            self._outsiders.insert(0, newcomer)
            self._outsiders.remove(newcomer.parent)

    def _spelt_out(self, strategy: Strategy) -> Strategy:
        """`auto` has no options of its own, so the search goes on from the form that it takes on some problem."""
        if not picks_its_form(strategy):
            return strategy
        forms = self.arena.forms(strategy)
        form = forms[self.round % len(forms)]
        return form if self.tuned or self.palette.allows(form) else strategy

    def _close(self) -> Candidate:
        """On fresh instances: the elites against each other, and then the best against its simpler forms."""
        self.round += 1
        count = min(2 * self._depth, max(self.arena.left // 8, 2))
        instances = self.arena.instances(self._reached, self._reached + count)
        best = anchor = self._final(instances)
        position = 0  # among the simpler forms; those before it were refused for a strategy much like this one
        while position < len(simpler := self._simpler(best)) and self.arena.left:
            tried = self._admitted(*simpler[position], best)
            if tried and may_replace(self.arena, tried[0], best, anchor, instances):
                best = tried[0]
            else:
                position += 1
        return best

    def _final(self, instances: list[Instance]) -> Candidate:
        """The simplest of the best; or the first sound elite, if the runs that are left cannot tell."""
        entrants = [*self._elites, *self._starts]
        race = Race(self.arena, entrants, [self._elites[0], *self._starts]).run(
            instances, round(0.7 * self.arena.left), keep=2
        )
        for one in race.alive:
            one.fate = "finalist"
        if race.alive and len(race.seen) >= min(len(instances), PROVEN_UNTIL):
            return race.simplest_of_the_best()
        sound = (one for one in [*entrants, *self._outsiders] if one.attempts and not one.is_faulty)
        if (first := next(sound, None)) is None:
            raise self._hopeless(entrants)
        return first

    def _simpler(self, whole: Candidate) -> list[tuple[Strategy, str]]:
        """Its simpler forms, each with the move that makes it."""
        lesser = [] if self.tuned else removals(whole.strategy, self._moves.dim)
        forms = [*((less, "remove") for less in lesser), *((less, "reset") for less in resets(whole.strategy))]
        return [form for form in forms if complexity(form[0]) < whole.complexity]


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, UsageError) else describe(error)


def _varied(order: Iterable[Candidate]) -> list[Candidate]:
    """Best first, but those made of the same operators as several better ones come last."""
    seen: Counter[frozenset[type]] = Counter()
    crowded = {}
    for one in order:
        seen[kinds := frozenset(operator_classes(one.strategy))] += 1
        crowded[one] = seen[kinds] > _ALIKE
    return sorted(crowded, key=crowded.__getitem__)
