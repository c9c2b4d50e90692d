"""The run of `metaopt ask` and `metaopt tell`, whose journal remembers the options that state it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from metaopt.by_hand.experiments import Experiments
from metaopt.by_hand.suggestions import check_can_suggest
from metaopt.cli.userfile import pair_for_each
from metaopt.cli.variables import parse_limits, parse_objectives, parse_start, parse_variables, parse_warm_start
from metaopt.errors import UsageError
from metaopt.journal.store import Reader
from metaopt.optimizer import told_problem
from metaopt.runner import Runner, with_seed
from metaopt.settings import Settings

_NOT_REMEMBERED = ("warm_start", "was")  # the journal has the points themselves


@contextlib.contextmanager
def opened(journal: Path, given: dict[str, Any]) -> Iterator[tuple[Runner, Experiments]]:
    """Yield a journal's run. The options of `ask` that are `given` take the place of those that it remembers."""
    with contextlib.closing(Reader(journal)) as reader:
        remembered = reader.facts.get("options_of_ask", {})
        is_new = not reader.facts
    options = remembered | given
    if not options.get("variables") and not options.get("bounds") and not options.get("x0"):
        what = "does not exist yet" if is_new else "was not begun by `metaopt ask`"
        raise UsageError(f"{journal} {what}; state the problem once, with `metaopt ask {journal} --var NAME=LOW:HIGH`")
    with contextlib.closing(_runner(journal, options)) as runner:
        check_can_suggest(runner, options.get("strategy"))
        runner.start(None)
        checkpoint = runner.checkpoint
        assert checkpoint is not None
        experiments = Experiments(runner, checkpoint.facts.get("asked", float("inf")))
        experiments.activate()
        if given:
            lasting = {name: value for name, value in options.items() if name not in _NOT_REMEMBERED}
            checkpoint.write([], options_of_ask=lasting)
        yield runner, experiments


def _runner(journal: Path, options: dict[str, Any]) -> Runner:
    named = parse_variables(options.get("variables", ()), verbatim=False)
    pairs, dim = tuple(map(tuple, options.get("bounds", ()))), options.get("dim")
    if named and (pairs or dim is not None):
        raise UsageError("give either --var, or --bounds and --dim")
    bounds = named or (pair_for_each(pairs, dim, "ask") if pairs else None)
    problem = told_problem(
        bounds,
        maximize=options.get("maximize", False),
        objectives=parse_objectives(options.get("objectives", ())),
        limits=parse_limits(options.get("limits", ())),
    )
    starts = [parse_start(text, bounds) for text in options.get("x0", ())]
    settings = Settings(
        strategy=options.get("strategy", "auto"),
        x0=starts[0] if len(starts) == 1 else starts or None,
        warm_start=parse_warm_start(options.get("warm_start"), options.get("was", ()), named),
        checkpoint=journal,
        seed=options.get("seed"),
        max_evals=options.get("max_evals"),
        target=options.get("target"),
        noisy=options.get("noisy"),
    )
    return Runner(problem, with_seed(settings))
