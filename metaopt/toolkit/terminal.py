"""The progress bars."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(total: float, caption: object) -> Iterator[Callable[[float], None]]:
    """A function that says how much of `total` is done, for a bar on stderr that leaves nothing behind.

    `caption` is made text at each redraw. There is no bar unless stderr is a terminal.
    """
    if not total or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import console, progress

    count = progress.MofNCompleteColumn() if isinstance(total, int) else progress.TaskProgressColumn()
    columns = progress.BarColumn(25), count, progress.TimeRemainingColumn(), "{task.fields[caption]}"
    with progress.Progress(
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        speed_estimate_period=math.inf,  # one step may take longer than the usual 30 s
    ) as bar:
        task = bar.add_task("", total=total, caption=caption)
        yield lambda done: bar.update(task, completed=done)
