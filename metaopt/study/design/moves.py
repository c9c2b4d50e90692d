"""From one strategy to a neighbour: other options, another population, or another structure."""

import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from metaopt.errors import UsageError
from metaopt.specs import strategy_fields
from metaopt.strategy.algebra import Chain, Operator, Part, Strategy, population_of, proposes, share_of
from metaopt.study.design.operators import OperatorSet, Role, operator_classes, role_of
from metaopt.study.design.trees import Subtree, places, removals, settings_of, tidied, with_part
from metaopt.study.design.values import SearchRange, TunableOption, tunable_options

T = TypeVar("T")
Move = Callable[[Strategy], Strategy]

_MEMBERS = (4, 400)
_LEAST_ITERATIONS = 5
_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_TRIES = 20
_UNTRIED = 2.0  # a weight


class Moves:
    """Each move may raise, since an operator may refuse any option and any company."""

    def __init__(self, palette: OperatorSet, rng: np.random.Generator, dim: int, evals: int) -> None:
        self.palette, self.rng, self.dim = palette, rng, dim
        self.members = SearchRange(
            _MEMBERS[0], max(min(_MEMBERS[1], evals // _LEAST_ITERATIONS), 2 * _MEMBERS[0]), True
        )
        self.donors: Sequence[Strategy] = ()  # good strategies, whose pieces a move may borrow
        self.tries: Counter[type] = Counter()  # how often each operator was brought in
        self.wins: Counter[type] = Counter()  # and how often the candidate then did well
        self._guest: type | None = None  # the operator that a move is to bring in
        self.of_options: dict[Move, float] = {self.retune: 5, self.resize: 3, self.reshare: 1}
        self.of_structure: dict[Move, float] = {
            self.swap: 2,
            self.add_stage: 2,
            self.add_layer: 0.5,
            self.follow: 1.5,
            self.combine: 1,
            self.wrap: 1,
            self.remove: 3,
        }

    def pick(self, items: Sequence[T], weights: Sequence[float] | None = None) -> T:
        if not items:
            raise UsageError("there is nothing to pick")
        chances = None if weights is None else np.divide(weights, sum(weights))
        return items[self.rng.choice(len(items), p=chances)]

    def neighbour(self, whole: Strategy, moves: dict[Move, float]) -> tuple[str, Strategy]:
        """The strategy after one of these moves, with the move's name."""
        move = self.pick(list(moves), list(moves.values()))
        return move.__name__.replace("_", " "), tidied(move(whole))

    def introduce(self, whole: Strategy, guest: type) -> tuple[str, Strategy]:
        """A neighbour that holds this operator."""
        try:
            for _ in range(_TRIES):
                self._guest = guest
                with contextlib.suppress(UsageError):
                    origin, strategy = self.neighbour(whole, self.of_structure)
                    if guest in operator_classes(strategy):
                        return origin, strategy
        finally:
            self._guest = None
        raise UsageError(f"'{whole}' has no place for it")

    def retune(self, whole: Strategy) -> Strategy:
        """New values for a few options of one operator."""
        found = places(whole)
        place = self.pick(found, [len(_knobs_of(place.node)) ** 0.5 + 1e-9 for place in found])
        return place.put(self._turned(type(place.node), attrs.asdict(place.node, recurse=False), _knobs_of(place.node)))

    def resize(self, whole: Strategy) -> Strategy:
        owners = [place for place in places(whole) if _owns_members(place) and self._size(place) > 1]
        place = self.pick(owners)
        return place.put(with_part(place.node, population=self.members.near(self._size(place), self.rng)))

    def reshare(self, whole: Strategy) -> Strategy:
        """Another share for one part of a chain; the others keep their proportions."""
        place = self.pick([place for place in places(whole) if isinstance(place.node, Chain)])
        parts = place.node.children()
        position = int(self.rng.integers(len(parts)))
        return place.put(_with_share(parts, position, SearchRange(0.02, 0.95).near(_shares(parts)[position], self.rng)))

    def swap(self, whole: Strategy) -> Strategy:
        """Another operator of the same role, in the one place or in all that hold the same."""
        place = self.pick([place for place in places(whole) if type(place.node) in self.palette.roles])
        old = place.node
        role = role_of(type(old))
        kind = self._kind(Role.MOVER if role is Role.WHOLE else role)
        new = self.built(kind, old.children())
        return place.put(new) if self.rng.random() < 0.5 else _everywhere(whole, old, new)

    def add_stage(self, whole: Strategy) -> Strategy:
        place = self.pick([place for place in places(whole) if place.is_iteration])
        kind = self._kind(Role.MOVER, Role.HELPER, Role.COMBINATOR)
        new = self._borrowed(lambda place: place.is_stage, 0.2) or self.built(kind)
        return place.put(place.node + new if self.rng.random() < 0.7 else new + place.node)

    def add_layer(self, whole: Strategy) -> Strategy:
        place = self.pick([place for place in places(whole) if place.is_stage and proposes(place.node)])
        layer: Any = self.built(self._kind(Role.LAYER))
        return place.put(place.node @ layer)

    def follow(self, whole: Strategy) -> Strategy:
        """One more part of a chain, at any position."""
        parts = whole.children() if isinstance(whole, Chain) else [whole]
        shares, position = _shares(parts), int(self.rng.integers(len(parts) + 1))
        parts = [with_part(part, share=share) for part, share in zip(parts, shares, strict=True)]
        parts.insert(position, Part(self._search()))
        return _with_share(parts, position, self.pick(_SHARES))

    def combine(self, whole: Strategy) -> Strategy:
        place = self.pick([place for place in places(whole) if place.is_stage and proposes(place.node)])
        return place.put(self.built(self._kind(Role.COMBINATOR), [place.node]))

    def wrap(self, whole: Strategy) -> Strategy:
        place = self.pick([place for place in places(whole) if _is_search(place)])
        return place.put(self.built(self._kind(Role.WRAPPER), [place.node]))

    def remove(self, whole: Strategy) -> Strategy:
        return self.pick(list(removals(whole, self.dim)))

    def built(self, kind: Any, inner: Sequence[Strategy] = (), tuned: bool | None = None) -> Strategy:
        """An operator around these strategies, with new ones where it needs more. Half have other options."""
        given = list(inner)
        options: dict[str, Any] = {}
        for field in strategy_fields(kind):
            if field.name == kind.variadic or str(field.type).startswith("tuple"):
                options[field.name], given = (*given, *(self._search(True) for _ in range(2 - len(given)))), []
            elif given or field.default is attrs.NOTHING or (tuned is None and self.rng.random() < 0.25):
                options[field.name] = given.pop(0) if given else self._search(issubclass(kind, Operator))
        turnable = tunable_options(kind)
        options |= {knob.name: knob.turned(None, self.rng) for knob in turnable if knob.default is attrs.NOTHING}
        if not turnable or not (self.rng.random() < 0.5 if tuned is None else tuned):
            try:
                return _make(kind, options)
            except UsageError:
                if not turnable:  # else it may need some option, as `on` does
                    raise
        return self._turned(kind, {knob.name: knob.default for knob in turnable} | options, turnable)

    def _turned(self, kind: Any, options: dict[str, Any], turnable: list[TunableOption]) -> Strategy:
        for tries_left in reversed(range(_TRIES)):
            first = self.pick(turnable)
            chosen = [knob for knob in turnable if knob is first or self.rng.random() < 1 / len(turnable) / 1.5]
            try:
                return _make(kind, options | {knob.name: knob.turned(options[knob.name], self.rng) for knob in chosen})
            except UsageError:
                if not tries_left:
                    raise
        raise AssertionError

    def _kind(self, *roles: Role) -> type:
        """Those that have helped so far are likelier, and each gets its turn."""
        kinds = self.palette.of(*roles)
        if self._guest in kinds:
            guest, self._guest = self._guest, None
            return guest
        return self.pick(kinds, [self._weight(kind) for kind in kinds])

    def _weight(self, kind: type) -> float:
        return (1 + 4 * self.wins[kind]) / self.tries[kind] if self.tries[kind] else _UNTRIED

    def _search(self, as_stage: bool = False) -> Strategy:
        """A piece that searches by itself: one of a good strategy, or a new operator."""
        borrowed = self._borrowed((lambda place: place.is_stage) if as_stage else _is_search, 0.5)
        return borrowed or self.built(self._kind(Role.MOVER) if as_stage else self._kind(Role.MOVER, Role.WHOLE))

    def _borrowed(self, suits: Callable[[Subtree], bool], chance: float) -> Strategy | None:
        if not self.donors or self.rng.random() >= chance:
            return None
        pieces = [place.node for place in places(self.pick(self.donors)) if suits(place) and proposes(place.node)]
        return tidied(self.pick(pieces)) if pieces else None

    def _size(self, place: Subtree) -> int:
        return population_of(place.node, self.dim)


def _make(kind: Any, options: dict[str, Any]) -> Strategy:
    aliases = {field.name: field.alias for field in attrs.fields(kind) if field.init}
    strategy: Strategy = kind(**{aliases[name]: value for name, value in options.items() if name in aliases})
    return strategy


def _knobs_of(node: Strategy) -> list[TunableOption]:
    """A part's population and share have moves of their own, and a limit that it lacks would only end it early."""
    if isinstance(node, Part):
        return [
            knob for knob in tunable_options(Part) if knob.name in settings_of(node).keys() - {"population", "share"}
        ]
    return tunable_options(type(node))


def _owns_members(place: Subtree) -> bool:
    """Whether a population stated here would be the one in use."""
    node, parent = place.node, place.parent
    if isinstance(node, Part):
        return node.population is not None or Subtree(node.strategy, node, place.put).is_iteration
    is_guest = isinstance(parent, Operator) and not parent.side_by_side
    return place.is_iteration and not is_guest and not isinstance(parent, Part)


def _is_search(place: Subtree) -> bool:
    """Whether it could run by itself. A part's own strategy goes with the part, which may hold its population."""
    is_inner = isinstance(place.parent, Operator) or (isinstance(place.parent, Part) and place.parent.population)
    return not is_inner and not share_of(place.node) and (place.is_iteration or not place.is_stage)


def _shares(parts: list[Strategy]) -> list[float]:
    stated = [share_of(part) for part in parts]
    rest = max(1 - sum(filter(None, stated)), 0) / max(stated.count(None), 1)
    return [share or rest for share in stated]


def _with_share(parts: list[Strategy], position: int, share: float) -> Chain:
    shares = np.array(_shares(parts))
    shares[position] = 0
    shares *= (1 - share) / shares.sum()
    shares[position] = share
    rounded = [*(max(round(float(share), 2), 0.01) for share in shares[:-1]), None]
    return Chain(tuple(with_part(part, share=share) for part, share in zip(parts, rounded, strict=True)))


def _everywhere(whole: Strategy, old: Strategy, new: Strategy) -> Strategy:
    return new if whole == old else whole.map(lambda child: _everywhere(child, old, new))
