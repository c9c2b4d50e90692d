"""Checkpoints. A run is a function of its settings and the values it was told, so resuming is replay."""


class JournalError(OSError):
    """The journal could not be written. What it held before is whole."""
