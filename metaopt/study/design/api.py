"""`metaopt.design`."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

from metaopt.engine.budget import Budget
from metaopt.errors import UsageError
from metaopt.evaluation.choose import MAX_TIMEOUT, check_timeout
from metaopt.specs import parse_strategy
from metaopt.strategy.algebra import Strategy
from metaopt.study.api import compare
from metaopt.study.design.candidate import Candidate
from metaopt.study.design.candidate_runner import CandidateRunner
from metaopt.study.design.folder import SPEC, SUMMARY, VERDICT, DesignFolder
from metaopt.study.design.operators import OperatorSet, component_classes, operator_classes, refuse_namesakes
from metaopt.study.design.result import FOUND, Design
from metaopt.study.design.search import AUTO, UNTUNED, Search
from metaopt.study.names import named_items
from metaopt.study.running.plan import MAX_RUNS, Plan, make_plan
from metaopt.study.running.runner import Runner
from metaopt.toolkit import check_flag, check_integer
from metaopt.toolkit.terminal import progress_bar

MIN_SEARCH, MAX_SEARCH = 20, 200_000
# A seed picks one of 100,000 instances. The verdict's lie in the lower half, and the search's in the upper.
_UPPER_HALF, _STRIDE, _STARTS = 50_000, 100, 300
_PATIENCE = 3  # a verdict is to end only the runs that hang, not those that are slow


def design(
    problems: Any,
    *,
    dim: int | Sequence[int] | None = None,
    max_evals: int | None = None,
    runs: int = 3000,
    seed: int = 0,
    operators: Any = None,
    tune: str | Strategy | None = None,
    test_runs: int | None = None,
    timeout: float | None = None,
    workers: Any = 1,
    isolate: bool = False,
    out: str | os.PathLike[str] | None = None,
    report: bool = True,
    same_objective: bool = False,
) -> Design:
    """Search for the strategy that suits these problems best, and test it on runs that the search never saw.

    problems, dim: as for `compare`.
    max_evals: the budget of one run. Default: the problem's own, or 2,000 evaluations a variable.
    runs: the search's whole budget. The verdict's runs come on top.
    seed: decides the search's moves, and which instances and seeds are searched on and held out.
    operators: names, classes or specs; only the operators in them are used. Default: all that are installed.
    tune: a strategy whose structure stays, while its options, populations and shares are searched.
    test_runs: the verdict's runs of each strategy on each problem. Default: 10 to 60, by `runs`.
    timeout: a candidate whose runs take more seconds loses. Default: ten times what `auto` takes, and at least 1.
    workers, isolate: as for `compare`.
    out: a folder that keeps each run as it ends. The same call again goes on from there.
    report: write the verdict's tables, figures and `report.html` to `out`.
    same_objective: keep the runs in `out` without checking that the problems are still the same.
    """
    for name, flag in {"isolate": isolate, "report": report, "same_objective": same_objective}.items():
        check_flag(name, flag)
    runs = check_integer("runs", runs, at_least=MIN_SEARCH, at_most=MAX_SEARCH)
    seed, timeout = check_integer("seed", seed, at_least=0), check_timeout(timeout)
    if tune is not None and operators is not None:
        raise UsageError("give operators or tune, not both: tune keeps the operators of its spec")
    runner, problems, held_out = Runner(workers, isolate), named_items("problem", problems), _STRIDE * (seed % _STARTS)
    tuned = None if tune is None else parse_strategy(tune)
    starts: dict[str, Any] = {AUTO: AUTO} | ({} if tuned is None else {UNTUNED: tuned})
    plan = make_plan(starts, problems, runs=1, seed=_UPPER_HALF + held_out, budget=Budget(max_evals, None), dim=dim)
    is_default, usual = test_runs is None, max(min(runs // 20, 60) // len(plan.problems), 10)
    test_runs = check_integer("test_runs", usual if is_default else test_runs, at_least=1, at_most=MAX_RUNS)
    refuse_namesakes([] if tuned is None else operator_classes(tuned))
    palette = OperatorSet(operators)
    with contextlib.nullcontext() if out is None else DesignFolder(out, plan, seed, test_runs, is_default) as folder:
        if folder is not None:
            folder.load(runner, same_objective)
            test_runs = folder.settings["test_runs"]
        with open_search(plan, runner, palette, runs, seed, tuned, timeout, folder) as search:
            winner = search.run()
        if folder is not None:
            folder.write_text(SPEC, winner.spec)
        deadline = search.arena.deadline()
        entrants = _entrants(winner, search.rivals)
        control = next(iter(entrants))
        study = compare(
            entrants,
            problems,
            dim=dim,
            runs=test_runs,
            seed=held_out,
            max_evals=max_evals,
            baseline=False,
            against=control,
            ablate=[control],
            workers=workers,
            isolate=isolate,
            timeout=deadline and min(_PATIENCE * deadline, MAX_TIMEOUT),
            out=None if folder is None else folder.path / VERDICT,
            report=report,
            same_objective=same_objective,
        )
        found = Design(winner, search, study, [] if folder is None else folder.notes)
        if folder is not None:
            folder.write_text(SUMMARY, str(found))
    return found


@contextlib.contextmanager
def open_search(
    plan: Plan,
    runner: Runner,
    palette: OperatorSet,
    runs: int,
    seed: int,
    tuned: Strategy | None = None,
    timeout: float | None = None,
    folder: DesignFolder | None = None,
) -> Iterator[Search]:
    """A search with its workers and its progress bar. However it ends, the folder gets the log."""
    starts = [*palette.recipes.values(), *filter(None, [tuned])]
    classes = dict.fromkeys([*palette.roles, *(kind for strategy in starts for kind in component_classes(strategy))])
    with contextlib.closing(
        CandidateRunner(plan, runner, classes.keys() - palette.built_in, runs, timeout, folder)
    ) as arena:
        search = Search(arena, palette, seed, tuned)
        try:
            with progress_bar(runs, search) as arena.show:
                yield search
        finally:
            if folder is not None:
                folder.write_log(search.candidates.values())


def _entrants(winner: Candidate, rivals: dict[str, Strategy]) -> dict[str, Strategy]:
    """The winner first. It goes by a rival's name if it is that rival."""
    names: dict[str, str] = {}
    strategies = {AUTO: parse_strategy(AUTO), **rivals, FOUND: winner.strategy}
    for name, strategy in strategies.items():
        names.setdefault(strategy.spec, name)
    return {name: strategies[name] for name in [names[winner.spec], *names.values()]}
