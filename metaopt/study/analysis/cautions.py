"""What a reader must know before trusting a study's findings."""

import textwrap
from collections.abc import Iterator

from metaopt.study.analysis.standings import Analysis
from metaopt.study.running.counted_objective import MARGIN
from metaopt.study.wording import counted, listing, problem_listing, short_listing

_BRIEF_CAUSE = 80


def cautions(analysis: Analysis, briefly: bool = False) -> list[str]:
    """A sentence for each, or one with a clause for each kind."""
    about: dict[str, list[str]] = {}
    found = list(_of_the_study(analysis))
    brief = [clause for _, clause in found]
    for name in dict.fromkeys(name for name, _ in analysis.plan.entries):
        for sentence, clause in _of_a_strategy(analysis, name):
            found.append((sentence, clause))
            about.setdefault(clause, []).append(name)
    brief += [f"{short_listing(names, 'strategies')} {clause}" for clause, names in about.items()]
    return [f"Note that {'; '.join(brief)}."] if briefly and brief else [sentence for sentence, _ in found]


def _of_the_study(analysis: Analysis) -> Iterator[tuple[str, str]]:
    plan = analysis.plan
    if plan.max_iters and not analysis.equal_spending:
        spent = [
            f"{name} {round(sum(analysis.samples[name, p].spent for p in plan.problems) / len(plan.problems)):,}"
            for name in plan.strategies
        ]
        clause = "equal iterations are not equal cost"
        yield f"{clause.capitalize()}. Evaluations a run: {', '.join(spent)}.", clause
    if centred := [problem for problem, terms in plan.info.items() if terms.centred]:
        where = f"optimum is at the centre of the box on {problem_listing(centred)}"
        yield f"The {where}, which some strategies favour.", f"the {where}"
    if fixed := [problem for problem, terms in plan.info.items() if terms.fixed and not terms.centred]:
        where = f"optimum does not move on {problem_listing(fixed)}"
        yield f"The {where}, so runs differ only in their seed.", f"the {where}"
    if wrong := list(dict.fromkeys(p for (_, p), sample in analysis.samples.items() if sample.beats_optimum)):
        beat = f"beat the stated optimum of {problem_listing(wrong)}"
        advice = "Correct the optimum, or leave it out to compare the values."
        yield f"Runs {beat}, and all such runs count as equal. {advice}", f"runs {beat}"


def _of_a_strategy(analysis: Analysis, name: str) -> Iterator[tuple[str, str]]:
    samples = {problem: sample for (other, problem), sample in analysis.samples.items() if other == name}
    runs = [(record, problem) for problem, sample in samples.items() for record in sample.records]
    total = counted(len(runs), "run")
    early = {problem: sample for problem, sample in samples.items() if sample.ended_early}
    if early and not analysis.plan.max_iters:
        share = sum(s.spent for s in early.values()) / sum(s.info.max_evals or 0 for s in early.values())
        yield (
            f"{name} stopped on {problem_listing(list(early))} with {1 - share:.0%} of its budget left.",
            "stopped with budget left",
        )
    if failed := [run for run in runs if run[0].status == "failed"]:
        record, problem = failed[0]
        first = f"The first, on {problem}: {' '.join(record.message.split())[:300]}"
        cause = textwrap.shorten(record.message, _BRIEF_CAUSE, placeholder=" ...")
        yield f"{name} failed in {len(failed)} of {total}, which rank last. {first}", f"had failed runs ({cause})"
    if missed := [record.violation for record, _ in runs if record.status == "infeasible"]:
        size = " to ".join(dict.fromkeys(f"{violation:.2g}" for violation in (min(missed), max(missed))))
        yield (
            f"{name} reached no feasible point in {len(missed)} of {total}, which rank below all feasible ones. "
            f"They missed by {size}.",
            f"had runs without a feasible point (by {size})",
        )
    if tighter := [problem for problem in samples if analysis.plan.entries[name, problem].has_margin]:
        yield (
            f"On {problem_listing(tighter)}, {name} sees the constraints tighter by {MARGIN:g} "
            "unless it asks otherwise, "
            "so that it ends feasible; a difference of that order may be due to this.",
            "saw the constraints with a margin",
        )
    if strays := sum(record.strays for record, _ in runs):
        yield (
            f"{name} asked for {counted(strays, 'point')} outside the bounds; each was moved onto them, and counted.",
            "asked for points outside the bounds",
        )
    unseen = {problem: entry.withheld for (other, problem), entry in analysis.plan.entries.items() if other == name}
    if hints := list(dict.fromkeys(hint for kinds in unseen.values() for hint in kinds)):
        where = problem_listing([problem for problem, kinds in unseen.items() if kinds])
        yield (
            f"On {where}, metaopt's strategies are offered {listing(hints)}, and {name} is not.",
            "saw only values and bounds",
        )
