"""Progress as people see it: a bar on a terminal or in a notebook, and a line now and then in a log."""

import contextlib
import contextvars
import datetime
import itertools
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator

Show = Callable[[float], None]  # takes how much is done

is_command = contextvars.ContextVar("is_command", default=False)  # the `metaopt` command is at work
LINE_PAUSES = 10.0, 20.0, 30.0, 60.0  # seconds before each line of a log; the last holds from then on
_NOTEBOOK_PAUSES = (0.5,)


def progress_bar(total: float, caption: object, is_asked: bool = False) -> contextlib.AbstractContextManager[Show]:
    """Return a context that gives a function to say how much of `total` is done. `caption` is made text each time.

    A terminal always gets a bar, on stderr, which leaves nothing behind. Elsewhere progress shows only in a command,
    or where the user `is_asked` for it.
    """
    if total and sys.stderr.isatty():
        return _on_terminal(total, caption)
    if not total or not (is_asked or is_command.get()):
        return contextlib.nullcontext(lambda _: None)
    state = _State(total, caption)
    return _in_notebook(state) if _is_notebook() else _in_log(state)


@contextlib.contextmanager
def _on_terminal(total: float, caption: object) -> Iterator[Show]:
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


class _State:
    """How far some work has come. As text it is one line."""

    def __init__(self, total: float, caption: object) -> None:
        self.total = total
        self.done: float = 0
        self._caption = caption
        self._started = time.monotonic()

    def show(self, done: float) -> None:
        self.done = min(done, self.total)

    def __str__(self) -> str:
        share = f"{self.done:,}/{self.total:,}" if isinstance(self.total, int) else f"{self.done / self.total:.0%}"
        return f"{datetime.timedelta(seconds=round(time.monotonic() - self._started))}  {share}  {self._caption}"


@contextlib.contextmanager
def _in_log(state: _State) -> Iterator[Show]:
    def write() -> None:
        with contextlib.suppress(OSError, ValueError):  # a log that is full or closed is no reason to end a run
            print(state, file=sys.stderr, flush=True)

    with _repeating(write, LINE_PAUSES):
        yield state.show
    if not is_command.get():  # a command prints its result
        write()


def _is_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@contextlib.contextmanager
def _in_notebook(state: _State) -> Iterator[Show]:
    import html

    def bundle() -> dict[str, str]:
        bar = f'<progress value="{state.done}" max="{state.total}"></progress>'
        return {"text/plain": str(state), "text/html": f"{bar} {html.escape(str(state))}"}

    output = sys.modules["IPython"].display.display(bundle(), raw=True, display_id=True)
    with _repeating(lambda: output.update(bundle(), raw=True), _NOTEBOOK_PAUSES):
        yield state.show
    output.update(bundle(), raw=True)


@contextlib.contextmanager
def _repeating(action: Callable[[], None], pauses: Iterable[float]) -> Iterator[None]:
    """Do something after each pause, in a thread of its own, so that a long evaluation does not hold it up."""
    is_over = threading.Event()
    *first, last = pauses

    def repeat() -> None:
        for pause in itertools.chain(first, itertools.repeat(last)):
            if is_over.wait(pause):
                return
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
