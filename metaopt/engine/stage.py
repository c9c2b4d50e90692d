"""One stage of an iteration: an operator and its layers, behind a plugin manager of their own."""

import contextvars
from typing import Any, cast, get_args

import numpy as np

from metaopt.dispatch import direct, manager, wraps
from metaopt.engine.layers import Learner, Witness
from metaopt.errors import UsageError, shorten, unknown
from metaopt.hookspecs import StageHooks, hookimpl
from metaopt.problem.points import Points
from metaopt.strategy.algebra import Layered, Operator, Stages, Strategy, operators_of, proposes, stages_of
from metaopt.strategy.options import require_frozen
from metaopt.strategy.population import Population
from metaopt.strategy.proposal import Keep, Proposal, Trial
from metaopt.strategy.run import Run
from metaopt.toolkit.arrays import Array, Indices

_KEEPS = get_args(Keep)
_HOOKS = [name for name in vars(StageHooks) if not name.startswith("_")]


class Defaults:
    """What a stage does where its operator is silent."""

    def __init__(self) -> None:
        self.must_populate = False  # a layer waits for points to wrap

    @hookimpl(trylast=True)
    def populate(self, run: Run, size: int) -> Array | None:
        offers = (cast(Any, child).populate(size) for child in run.children)
        x = next((x for x in offers if x is not None), None)
        return run.box.sample(run.rng, size) if x is None and self.must_populate else x

    @hookimpl(trylast=True)
    def update(self, run: Run, trial: Trial) -> bool:
        if run._asked is not None:
            run._asked.accept(trial, place=True)
        else:
            place(run.population, trial)
        return True


def place(population: Population, trial: Trial) -> None:
    """Put a trial's points into the population, as its proposal says."""
    members, keep = trial.proposal.members, trial.proposal.keep
    if keep == "never":
        return
    if population.ranking.is_partial and (keep != "always" or not trial.proposal.tied):
        from metaopt.strategy.dominance import survive

        survive(population, trial)
        return
    points: Points = trial
    if not trial.proposal.tied:
        count = min(len(trial), len(population))
        members, points = population.order()[::-1][:count], trial[trial.order[:count]]
    elif members is not None and len(set(members.tolist())) < len(members):
        order = trial.order  # of several points for one member, the best competes
        members, first = np.unique(members[order], return_index=True)
        points = trial[order[first]]
    if keep == "always":
        population.replace(members, points)
    else:
        rivals, better = population if members is None else population[members], population.ranking.better
        wins = better(points, rivals) if keep == "better" else ~better(rivals, points)
        population.replace(members, points, wins)


class Stage:
    """The hooks of a stage. It holds no state, so every part that runs the stage can use it."""

    def __init__(self, stage: Operator | Layered) -> None:
        operators, defaults = operators_of(stage), Defaults()
        for operator in operators:
            require_frozen(type(operator))
            if operators.count(operator) > 1:
                raise UsageError(f"'{stage}' has '{operator}' twice in one stage; leave one out")
        self.spec, self.inner = stage.spec, [inner for operator in operators for inner in operator.children()]
        self.side_by_side = any(operator.side_by_side for operator in operators)
        for inner in self.inner:
            if not proposes(inner):
                raise UsageError(f"'{stage}' has nothing to run: '{inner}' proposes no points; join it with +")
        plugins = manager(StageHooks, [defaults, *operators])
        self.hook = hook = plugins.hook
        proposers = [impl.plugin for impl in hook.propose.get_hookimpls() if not wraps(impl)]
        is_wrapped = len(hook.propose.get_hookimpls()) > len(proposers)
        if len(proposers) > 1:
            raise UsageError(f"'{stage}' has two proposers in one stage; join them with +, or make one a wrapper")
        if is_wrapped and not proposers:
            raise UsageError(f"'{stage}' only wraps a proposal; layer it on an operator, as in 'levy @ {stage}'")
        update = hook.update
        if is_wrapped and hasattr(proposers[0], "update"):
            plugins.register(Witness())
            learners = [Learner(one) if one is proposers[0] else one for one in operators]
            update = manager(StageHooks, [defaults, *learners]).hook.update
        self._propose, self.update = direct(hook.propose), direct(update)
        defaults.must_populate = any(map(wraps, hook.populate.get_hookimpls()))
        # A step may overflow, and the repair deals with it. NumPy keeps this setting in a context variable,
        # and entering a ready context is far cheaper than `errstate`.
        with np.errstate(all="ignore"):
            self._quietly = contextvars.copy_context().run
        self.proposes = bool(proposers)
        self.layered = isinstance(stage, Layered)
        self.populates = bool(self.inner) or len(hook.populate.get_hookimpls()) > 1
        self.thins = bool(hook.survivors.get_hookimpls())
        self.ends_iterations = bool(hook.end_iteration.get_hookimpls())

    def populate(self, run: Run, size: int) -> Array | None:
        offered = self.hook.populate(run=run, size=size) if self.populates else None
        if offered is None:
            return None
        x = np.asarray(offered, dtype=float)
        if x.shape[1:] != (run.box.dim,) or len(x) < size:
            raise UsageError(
                f"{self.spec}: populate must return shape {(size, run.box.dim)}, or more rows, got {x.shape}"
            )
        return x

    def survivors(self, run: Run, objectives: Array, count: int) -> Indices:
        rows = np.asarray(self.hook.survivors(run=run, objectives=objectives, count=count))
        is_valid = (
            rows.shape == (count,) and rows.dtype.kind in "iu" and 0 <= rows.min() <= rows.max() < len(objectives)
        )
        if not is_valid or len(set(rows.tolist())) < count:
            raise UsageError(f"{self.spec}: survivors must return {count} different rows, got {shorten(rows)}")
        return rows

    def propose(self, run: Run) -> Proposal | None:
        """The stage's checked proposal, or None if it has no points."""
        proposal = self._quietly(self._propose, run)
        if proposal is None:
            return None
        try:
            return _checked(proposal, run)
        except UsageError as error:
            raise UsageError(f"{self.spec}: {error}") from None


def build_stages(strategy: Strategy) -> dict[int, Stage]:
    """All stages up front, by the id of their descriptions, so that a faulty one is refused before any evaluation."""
    if isinstance(strategy, Operator | Layered):
        stage = Stage(strategy)
        stages, inside = {id(strategy): stage}, stage.inner
    else:
        stages, inside = {}, strategy.children()
    if len(rules := dict.fromkeys(_starting_rules(strategy))) > 1:
        first, second, *_ = rules
        raise UsageError(
            f"'{strategy}' has the starting rules '{first}' and '{second}', and one would do nothing; drop it, "
            "or if it changes another's points, layer it, as in 'sobol @ opposition'"
        )
    operators = (
        [one for stage in stages_of(strategy) for one in operators_of(stage)]
        if isinstance(strategy, Stages | Layered)
        else []
    )
    if len({one for one in operators if hasattr(one, "survivors")}) > 1:
        raise UsageError(f"'{strategy}' has two rules for which points survive; drop one")
    return stages | {key: stage for inner in inside for key, stage in build_stages(inner).items()}


def _starting_rules(strategy: Strategy) -> list[str]:
    """Those that bid for one population, each with its layers."""
    if isinstance(strategy, Stages):
        return [rule for stage in strategy.stages for rule in _starting_rules(stage)]
    rules: list[str] = []
    layers: list[str] = []
    for operator in operators_of(strategy) if isinstance(strategy, Operator | Layered) else ():
        rules += [rule for inner in operator.children() if not operator.side_by_side for rule in _starting_rules(inner)]
        if {name for name in _HOOKS if hasattr(operator, name)} == {"populate"}:
            marks = getattr(cast(Any, operator).populate, "metaopt_impl", {})
            (layers if marks.get("wrapper") or marks.get("hookwrapper") else rules).append(operator.spec)
    return [" @ ".join([rule, *layers]) for rule in rules] or [" @ ".join(layers)] * bool(layers)


def _checked(proposal: Any, run: Run) -> Proposal | None:
    if not isinstance(proposal, Proposal):
        raise UsageError(f"propose must return a Proposal or None, got {shorten(proposal)}")
    x, members = np.asarray(proposal.x, float), proposal.members
    if not x.size:
        return None
    if x.ndim != 2 or x.shape[1] != run.box.dim:
        raise UsageError(f"a proposal must have shape (n, {run.box.dim}), got {x.shape}")
    if proposal.keep not in _KEEPS:
        raise unknown("keep", proposal.keep, _KEEPS)
    if proposal.gradients and not run.has_gradient:
        raise UsageError("it asks for gradients, and this problem has none; see run.has_gradient")
    size = len(run.population.values)
    if members is not None:
        members = np.asarray(members)
        if members.shape != (len(x),) or members.dtype.kind not in "iu" or members.min() < 0 or members.max() >= size:
            raise UsageError(f"members must be {len(x)} indices from 0 to {size - 1}, got {shorten(members)}")
    elif proposal.tied and len(x) != size:
        raise UsageError(f"it proposed {len(x)} points for {size} members; give members=... or tied=False")
    if x is proposal.x and members is proposal.members:
        return proposal
    return proposal._replace(x=x, members=members)
