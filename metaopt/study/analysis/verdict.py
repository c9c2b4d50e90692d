"""A study's findings in plain words."""

from collections import Counter

from metaopt.study.analysis.standings import Analysis, StageTests, Standing
from metaopt.study.analysis.statistics import pairs_needed
from metaopt.study.names import counted, listing, some_problems

_STAGE_FINDINGS = {
    "better": "earns its evaluations",
    "worse": "costs more than it gives",
    "not shown": "makes no difference that the tests can show",
    "too few": "cannot be judged from so few runs",
}


def heading(analysis: Analysis) -> str:
    """What was run."""
    plan = analysis.plan
    budgets = sorted({terms.max_evals for terms in plan.terms.values() if terms.max_evals})
    limits = [f"{budgets[0]:,} to " * (len(budgets) > 1) + counted(budgets[-1], "evaluation")] if budgets else []
    limits += [counted(plan.max_iters, "iteration")] if plan.max_iters else []
    strategies = f"{len(plan.strategies)} {'strategy' if len(plan.strategies) == 1 else 'strategies'}"
    runs = counted(len(plan.seeds), "run")
    return f"{strategies} on {counted(len(plan.problems), 'problem')}, {runs} each of {' or '.join(limits)}"


def findings(analysis: Analysis) -> list[str]:
    """Who beats whom. The first sentence is the answer."""
    plan, across = analysis.plan, analysis.across
    if len(plan.strategies) == 1:
        return [f"{plan.strategies[0]} is the only strategy, so there is nothing to rank."]
    needed = pairs_needed(len(across.tests))
    enough_runs = len(plan.seeds) >= needed
    sentences = []
    if across.decidable:
        sentences += _overall(analysis)
    elif len(plan.problems) > 1:
        sentences.append(
            f"{len(plan.problems)} problems are too few for a verdict across problems: "
            f"{len(plan.strategies)} strategies need {needed}."
        )
    if not enough_runs:
        where = "" if len(plan.problems) == 1 else " on any one problem"
        sentences.append(
            f"{counted(len(plan.seeds), 'run')} {'is' if len(plan.seeds) == 1 else 'are'} too few for a verdict"
            f"{where}: {len(plan.strategies)} strategies need {needed}. The medians may differ by chance."
        )
    elif not across.decidable:
        sentences += [f"On {problem}, {relations(standing)}." for problem, standing in analysis.by_problem.items()]
    return sentences


def stage_findings(analysis: Analysis) -> list[str]:
    """Which stages earn their evaluations."""
    sentences = []
    if analysis.plan.ablated and not analysis.stages:
        sentences.append(f"There is nothing to leave out of {listing(analysis.plan.ablated, 'or')}.")
    for hybrid in dict.fromkeys(stage.hybrid for stage in analysis.stages):
        stages = [stage for stage in analysis.stages if stage.hybrid == hybrid]
        if all(test.finding == "too few" for stage in stages for test in (stage.across, *stage.by_problem.values())):
            sentences.append(f"Too few runs to judge the stages of {hybrid}: {pairs_needed(len(stages))} are needed.")
        else:
            sentences += [f"In {hybrid}, {stage.stage} {_stage(stage)}." for stage in stages]
    return sentences


def cautions(analysis: Analysis) -> list[str]:
    """What a reader must know before trusting the findings."""
    plan, sentences = analysis.plan, []
    if plan.max_iters and not analysis.equal_spending:
        spent = [
            f"{name} {round(sum(analysis.samples[name, p].spent for p in plan.problems) / len(plan.problems)):,}"
            for name in plan.strategies
        ]
        sentences.append(f"Equal iterations are not equal cost. Evaluations a run: {', '.join(spent)}.")
    if centred := [problem for problem, terms in plan.terms.items() if terms.centred]:
        sentences.append(
            f"The optimum is at the centre of the box on {some_problems(centred)}, which some strategies favour."
        )
    if wrong := list(dict.fromkeys(p for (_, p), sample in analysis.samples.items() if sample.beats_optimum)):
        sentences.append(
            f"Runs beat the stated optimum of {some_problems(wrong)}, and all such runs count as equal. "
            "Correct the optimum, or leave it out to compare the values."
        )
    for name in dict.fromkeys(name for name, _ in plan.entries):
        early = {p: sample for (n, p), sample in analysis.samples.items() if n == name and sample.ended_early}
        if early and not plan.max_iters:
            share = sum(s.spent for s in early.values()) / sum(s.terms.max_evals or 0 for s in early.values())
            sentences.append(f"{name} stopped on {some_problems(list(early))} with {1 - share:.0%} of its budget left.")
        runs = [(r, p) for (n, p), sample in analysis.samples.items() if n == name for r in sample.records]
        statuses = Counter(record.status for record, _ in runs)
        for record, problem in [run for run in runs if run[0].status == "failed"][:1]:
            sentences.append(
                f"{name} failed in {statuses['failed']} of {counted(len(runs), 'run')}, which rank last. "
                f"The first, on {problem}: {' '.join(record.message.split())[:300]}"
            )
        if statuses["infeasible"]:
            sentences.append(
                f"{name} found no feasible point in {statuses['infeasible']} of {counted(len(runs), 'run')}, "
                "which rank below all feasible ones."
            )
    return sentences


def _overall(analysis: Analysis) -> list[str]:
    across, problems = analysis.across, len(analysis.plan.problems)
    first = next(iter(across.ranks))
    if across.control:
        answer = f"Across the {problems} problems, {relations(across)}."
    elif across.winner:
        answer = f"{across.winner} is the best across the {problems} problems: it beats every other strategy."
    elif len(across.groups) == 1:
        answer = f"No winner across the {problems} problems: {relations(across)}."
    else:
        rivals = [test.other for test in across.against(first) if test.finding != "better"]
        answer = (
            f"No single winner across the {problems} problems: {first} has the best mean rank, "
            f"but is not shown to beat {listing(rivals, 'or')}."
        )
    sentences = [answer]
    sentences += [f"{clause}." for clause in _victories(across) if len(across.ranks) > 2 and not across.control]
    if analysis.friedman:
        sentences.append(f"Friedman's test that all rank alike gives p = {analysis.friedman.p:.2g}.")
    return sentences


def _victories(standing: Standing) -> list[str]:
    return [f"{name} beats {listing(beaten)}" for name in standing.ranks if (beaten := standing.beaten_by(name))]


def relations(standing: Standing) -> str:
    """Who beats whom in one standing, as the clauses of a sentence."""
    if not standing.decidable:
        return "there are too few runs to decide" if standing.tests else "there is nothing to rank"
    if standing.control:
        verbs = {"better": "beats", "worse": "loses to", "not shown": "is not shown to differ from"}
        clauses = [f"{verb} {listing(names)}" for finding, verb in verbs.items() if (names := standing.found(finding))]
        return f"{standing.control} {'; it '.join(clauses)}"
    if all(test.won == test.lost == 0 for test in standing.tests):
        return "all strategies tie"
    alike = [
        f"no difference is shown {'between' if len(group) == 2 else 'among'} {listing(group)}"
        for group in standing.groups
        if len(group) > 1
    ]
    return "; ".join(_victories(standing) + alike)


def lead(standing: Standing) -> str:
    """Who is at the top of one standing, as a clause."""
    if standing.winner:
        return f"{standing.winner} beats every other strategy"
    if standing.control or len(standing.groups) == 1 or not standing.leaders:
        return relations(standing)
    return f"there is no single winner, and no strategy is shown to beat {listing(standing.leaders, 'or')}"


def _stage(stage: StageTests) -> str:
    problems: dict[str, list[str]] = {}
    for problem, test in stage.by_problem.items():
        problems.setdefault(test.finding, []).append(problem)

    def clauses(words: dict[str, str]) -> list[str]:
        return [f"{words[finding]} on {some_problems(problems[finding])}" for finding in words if finding in problems]

    if stage.across.finding == "too few":
        return "; it ".join(clauses(_STAGE_FINDINGS))
    shown = clauses({"better": "helps", "worse": "hurts"})
    detail = f"; taken singly, it {' and '.join(shown)}" if shown else ""
    return f"{_STAGE_FINDINGS[stage.across.finding]} across the {len(stage.by_problem)} problems{detail}"
