import os

# Tests run in several processes, and small matrices gain nothing from threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from metaopt.cli import main
from metaopt.registry import registry
from metaopt.toolkit import terminal

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


class Exit(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def no_progress_lines(monkeypatch):
    """What a command writes must not depend on how busy the machine is."""
    monkeypatch.setattr(terminal, "LINE_PAUSES", (1e6,))


@pytest.fixture
def own_names():
    """What a test registers is forgotten afterwards."""
    with registry().including({}, ""):
        yield


@pytest.fixture
def cli(capsys):
    """Runs `metaopt` in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Exit(stopped.value.code or 0, *capsys.readouterr())

    return run
