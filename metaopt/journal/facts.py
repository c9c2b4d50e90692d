"""A run's settings as a journal stores them, and the check that a resumed run has the same."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from metaopt.engine.budget import Budget
from metaopt.engine.settings import Settings
from metaopt.errors import UsageError, shorten
from metaopt.journal.identity import steady
from metaopt.specs import parse_strategy
from metaopt.strategy.algebra import Part, Strategy


def fixed_facts(settings: Settings) -> dict[str, Any]:
    """The settings that a resumed run must share, apart from the strategy."""
    space = settings.space
    bounds = {"low": space.low, "high": space.high, "integer": space.whole, "log": space.log}
    return {
        "bounds": {name: array.tolist() for name, array in bounds.items()}
        | {"names": space.variables and list(space.variables)},
        "steps": space.steps or None,
        "conditions": space.conditions and space.conditions.facts,
        "seed": settings.seed,
        "x0": None if space.x0 is None else (space.starts if len(space.starts) > 1 else space.x0).tolist(),
        "region": None if space.region is None else space.region.tolist(),
        "maximize": settings.maximize,
        "population": settings.population,
        "boundary": settings.boundary,
        "constraints": len(settings.constraints.items),
        "equality_tolerance": settings.constraints.tolerance if settings.constraints else None,
        "has_gradient": settings.has_gradient,
        "noisy": settings.noisy,
        "has_residuals": settings.has_residuals or None,
    }


def first_facts(settings: Settings, budget: Budget) -> dict[str, Any]:
    """What a new journal says of the settings that cannot change."""
    return fixed_facts(settings) | {
        "strategy": steady(settings.strategy.spec),
        "resolved": steady(settings.resolve(budget).spec),
        "first_budget": budget,
        "parallel": settings.parallel,
    }


def recorded_strategy(path: Path, facts: Mapping[str, Any], settings: Settings, keeps_parallel: bool) -> Strategy:
    """The strategy that the journal's run used, once `settings` have proved to be that run's."""
    for name, given in fixed_facts(settings).items():
        stored: Any = facts.get(name)
        if stored != given and name == "bounds":
            key = next(key for key in given if stored[key] != given[key])
            raise _other(path, f"bounds ({key})", stored[key], given[key])
        if stored != given and name == "conditions":
            raise UsageError(
                f"{path} is the journal of a run with other settings: its variables had other conditions (when=); "
                "repeat its settings, or name another file"
            )
        if stored != given:
            raise _other(path, name, stored, given)
    # `auto` picks by the budget, which may have grown since.
    budget, parallel = Budget(*facts["first_budget"]), facts.get("parallel", 1)
    strategy = settings._replace(parallel=parallel).resolve(budget)
    if not keeps_parallel and settings.parallel != parallel and settings.resolve(budget).spec != strategy.spec:
        raise _other(path, "parallel", parallel, settings.parallel)
    if steady(strategy.spec) == facts["resolved"]:
        return strategy
    specs = [settings.strategy.spec]
    if "region" not in facts and isinstance(settings.strategy, Part):  # in format 1, `+` dropped some populations
        specs.append(settings.strategy.strategy.spec)
    if facts["strategy"] not in map(steady, specs):
        raise _other(path, "strategy", facts["strategy"], settings.strategy.spec)
    try:
        return parse_strategy(facts["resolved"])  # another release picked it
    except UsageError:
        return strategy


def _other(path: Path, name: str, stored: Any, given: Any) -> UsageError:
    return UsageError(
        f"{path} is the journal of a run with other settings: {name} {shorten(stored)}, not {shorten(given)}; "
        "repeat its settings, or name another file"
    )
