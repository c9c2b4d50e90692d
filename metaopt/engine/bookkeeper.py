"""The kind of books that a run needs."""

from metaopt.engine.books import Books
from metaopt.problem.goals import Goals
from metaopt.table import Ledger


def open_books(goals: Goals, maximize: bool, constrained: bool, ledger: Ledger | None = None) -> Books:
    if not goals.several:
        return Books(maximize, constrained, ledger)
    from metaopt.engine.front import FrontBooks  # moocore is slow to import

    return FrontBooks(goals, ledger)
