"""Checkpoints. A run is a function of its settings and the values it was told, so resuming is replay."""

import enum


class Role(enum.Enum):
    """What a process is to a journal."""

    ALONE = enum.auto()
    LEADER = enum.auto()  # it runs the strategy, and other processes help with the points
    HELPER = enum.auto()  # its own run only reads, and takes no lock


class JournalError(OSError):
    """The journal could not be written. What it held before is whole."""
