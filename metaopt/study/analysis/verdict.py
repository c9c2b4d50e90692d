"""A study's findings in plain words."""

from typing import NamedTuple

from metaopt.study.analysis.cautions import cautions
from metaopt.study.analysis.standings import Analysis, StageTests, Standing
from metaopt.study.analysis.statistics import pairs_needed
from metaopt.study.wording import counted, listing, problem_listing, short_listing

_MAX_LINES, _MAX_CHARACTERS = 6, 700
_STAGE_FINDINGS = {
    "better": "earns its evaluations",
    "worse": "costs more than it gives",
    "not shown": "makes no difference that the tests can show",
    "too few": "cannot be judged from so few runs",
}


class Verdict(NamedTuple):
    """Sentences, of which the first is the answer."""

    findings: list[str]
    stages: list[str]
    cautions: list[str]

    def __str__(self) -> str:
        return "\n\n".join("\n".join(part) for part in self if part)

    @property
    def sentences(self) -> list[str]:
        return [sentence for part in self for sentence in part]


def in_full(analysis: Analysis) -> Verdict:
    return Verdict(_findings(analysis), _stage_findings(analysis), cautions(analysis))


def in_brief(analysis: Analysis) -> Verdict:
    """A few lines. While they are too many, the longest part is summed up."""
    verdict = in_full(analysis)
    summaries = Verdict(_findings(analysis, briefly=True), _stages_briefly(analysis), cautions(analysis, briefly=True))
    for part in sorted(Verdict._fields, key=lambda part: -len("".join(getattr(verdict, part)))):
        if len(verdict.sentences) > _MAX_LINES or len(str(verdict)) > _MAX_CHARACTERS:
            verdict = verdict._replace(**{part: getattr(summaries, part)})
    return verdict


def heading(analysis: Analysis) -> str:
    """What was run."""
    plan = analysis.plan
    budgets = sorted({terms.max_evals for terms in plan.info.values() if terms.max_evals})
    limits = [f"{budgets[0]:,} to " * (len(budgets) > 1) + counted(budgets[-1], "evaluation")] if budgets else []
    limits += [counted(plan.max_iters, "iteration")] if plan.max_iters else []
    strategies = f"{len(plan.strategies)} {'strategy' if len(plan.strategies) == 1 else 'strategies'}"
    runs = counted(len(plan.seeds), "run")
    return f"{strategies} on {counted(len(plan.problems), 'problem')}, {runs} each of {' or '.join(limits)}"


def _findings(analysis: Analysis, briefly: bool = False) -> list[str]:
    """Who beats whom."""
    plan, across = analysis.plan, analysis.across
    if len(plan.strategies) == 1:
        return [f"{plan.strategies[0]} is the only strategy, so there is nothing to rank."]
    needed = pairs_needed(len(across.tests))
    enough_runs = len(plan.seeds) >= needed
    rivals = len(across.tests)
    who = (
        f"{counted(rivals, 'rival')} need{'s' * (rivals == 1)}"
        if plan.control
        else f"{len(plan.strategies)} strategies need"
    )
    sentences = []
    if across.decidable:
        sentences += _overall(analysis)[: 1 if briefly else None]
    elif len(plan.problems) > 1:
        sentences.append(f"{len(plan.problems)} problems are too few for a verdict across problems: {who} {needed}.")
    if not enough_runs:
        where = "" if len(plan.problems) == 1 else " on any one problem"
        sentences.append(
            f"{counted(len(plan.seeds), 'run')} {'is' if len(plan.seeds) == 1 else 'are'} too few for a verdict"
            f"{where}: {who} {needed}. The medians may differ by chance."
        )
    elif briefly and not across.decidable:
        sentences.append(_problems_briefly(analysis))
    elif not across.decidable:
        sentences += [f"On {problem}, {relations(standing)}." for problem, standing in analysis.by_problem.items()]
    return sentences


def _problems_briefly(analysis: Analysis) -> str:
    plan = analysis.plan
    if len(plan.problems) == 1:
        return f"On {plan.problems[0]}, {lead(analysis.overall)}."
    if plan.control:
        won, tied, lost = map(sum, zip(*analysis.wins(plan.problems).values(), strict=True))
        return f"In the tests on each problem, {plan.control} wins {won}, ties {tied} and loses {lost}."
    problems: dict[str | None, list[str]] = {}
    for problem, standing in analysis.by_problem.items():
        problems.setdefault(standing.winner, []).append(problem)
    clauses = [f"{name or 'no strategy'} beats every other on {problem_listing(on)}" for name, on in problems.items()]
    return f"Taken singly, {'; '.join(clauses)}."


def _stages_briefly(analysis: Analysis) -> list[str]:
    """By the test across problems where there is one, or else by all that a stage does on single problems."""
    words = {
        (True, False): "helped by {}",
        (False, True): "hurt by {}",
        (True, True): "helped or hurt by {}, depending on the problem",
        (False, False): "not shown to be changed by {}",
    }
    several = len({stage.hybrid for stage in analysis.stages}) > 1
    kinds: dict[str, list[str]] = {word: [] for word in words.values()}
    for stage in analysis.stages:
        tests = stage.by_problem.values() if stage.across.finding == "too few" else [stage.across]
        found = {test.finding for test in tests}
        kind = "run too few times to judge {}" if found == {"too few"} else words["better" in found, "worse" in found]
        kinds.setdefault(kind, []).append(f"{stage.stage} in {stage.hybrid}" if several else stage.stage)
    if not analysis.stages:
        return _stage_findings(analysis)
    subject = "The hybrids are" if several else f"{analysis.stages[0].hybrid} is"
    clauses = [kind.format(short_listing(names, "stages")) for kind, names in kinds.items() if names]
    return [f"{subject} {'; '.join(clauses)}."]


def _stage_findings(analysis: Analysis) -> list[str]:
    """Which stages earn their evaluations."""
    sentences = []
    if analysis.plan.ablated and not analysis.stages:
        sentences.append(f"There is nothing to leave out of {short_listing(analysis.plan.ablated, 'strategies')}.")
    for hybrid in dict.fromkeys(stage.hybrid for stage in analysis.stages):
        stages = [stage for stage in analysis.stages if stage.hybrid == hybrid]
        if all(test.finding == "too few" for stage in stages for test in (stage.across, *stage.by_problem.values())):
            sentences.append(f"Too few runs to judge the stages of {hybrid}: {pairs_needed(len(stages))} are needed.")
        else:
            sentences += [f"In {hybrid}, {stage.stage} {_stage(stage)}." for stage in stages]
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
            f"but is not shown to beat {short_listing(rivals, 'others', 'or')}."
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
        clauses = [
            f"{verb} {short_listing(names, 'others')}"
            for finding, verb in verbs.items()
            if (names := standing.found(finding))
        ]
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
        return [f"{words[finding]} on {problem_listing(problems[finding])}" for finding in words if finding in problems]

    if stage.across.finding == "too few":
        return "; it ".join(clauses(_STAGE_FINDINGS))
    shown = clauses({"better": "helps", "worse": "hurts"})
    detail = f"; taken singly, it {' and '.join(shown)}" if shown else ""
    return f"{_STAGE_FINDINGS[stage.across.finding]} across the {len(stage.by_problem)} problems{detail}"
