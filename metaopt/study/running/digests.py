"""Digests that tell whether stored runs came from today's code."""

import functools
import hashlib
import sys
from pathlib import Path
from typing import Any

from metaopt.evaluation.origin import is_own_module, our_packages
from metaopt.journal.fingerprint import digest, fingerprint
from metaopt.journal.identity import identify
from metaopt.problem.constraints import Constraints
from metaopt.problem.statement import Problem
from metaopt.specs import parse_problem
from metaopt.strategy.algebra import Strategy
from metaopt.study.running.external import ExternalOptimizer
from metaopt.study.running.problems import ProblemBuilder


def strategy_digest(strategy: Strategy) -> str:
    """An operator keeps no state in its globals, so the constants that it names count too."""
    if isinstance(strategy, ExternalOptimizer):
        return digest(sorted(fingerprint(strategy.function, constants=True)))
    parts = strategy.walk()
    return digest([sorted(fingerprint(*parts, constants=True)), sorted({_installed(type(part)) for part in parts})])


def problem_digest(subject: ProblemBuilder, problem: Problem, constraints: Constraints) -> str:
    """All that evaluating recorded points again would not show."""
    facts, space = identify(problem, constraints), constraints.space
    code = sorted(facts["code"] | fingerprint(subject.factory, problem.metrics))
    spec = parse_problem(subject.source) if isinstance(subject.source, str) else None
    package = "" if spec is None else _installed(subject.factory)
    shape = [array.tolist() for array in (space.integer, space.log, space.box.low, space.box.high)]
    optimum = problem.optimum is not None and float(f"{problem.optimum:.12g}")
    return digest(
        [
            code,
            spec,
            package,
            facts["limits"],
            facts["options"],
            shape,
            optimum,
            *filter(None, [problem.noisy and "noisy", problem.objectives, facts["orders"]]),
            *(space.conditions.facts if space.conditions else ()),
        ]
    )


@functools.cache
def release() -> str:
    """Of metaopt's own files."""
    return digest([_package_digest(package) for package in sorted(our_packages()) if package in sys.modules])


def _installed(code: Any) -> str:
    """`fingerprint` reads only the user's code, so an installed plugin counts with all its files."""
    module = getattr(code, "func", code).__module__
    package = module.partition(".")[0]
    return "" if package in our_packages() or is_own_module(module) else _package_digest(package)


@functools.cache
def _package_digest(package: str) -> str:
    module = sys.modules[package]
    files = [file for folder in getattr(module, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files or [Path(str(module.__file__))])).hexdigest()
