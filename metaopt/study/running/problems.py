"""The problems of a study: from what the user named to something that builds an instance for each run."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from metaopt.errors import UsageError, shorten, unknown
from metaopt.problem.factories import FACTORY_OPTIONS, is_factory, required_parameters
from metaopt.problem.statement import Problem
from metaopt.registry import registry
from metaopt.specs import make_problem, parse_problem, problem_options
from metaopt.study.names import callable_text, named_items, options_of, unique, with_dim, with_options
from metaopt.toolkit import check_dim

_INSTANCES = 100_000


def instance_of(seed: int) -> int:
    """The instance that a run gets. Never 0, which is the textbook's, often with its optimum at the centre."""
    return seed % _INSTANCES + 1


@attrs.frozen
class ProblemBuilder:
    """A problem as a study holds it. A spec travels to a worker as text, and is built there."""

    name: str
    source: str | Problem | Callable[..., Any]
    dim: int | None = None
    member: int | None = None  # if the source builds several problems, the place of this one
    # What builds it. It travels too, so that a worker has the modules of a user's plugin as they are here.
    factory: Any = attrs.field(init=False, eq=False)

    @factory.default
    def _find_factory(self) -> Any:
        if isinstance(self.source, str):
            return registry().get("problem", parse_problem(self.source)[0]).value
        return None if isinstance(self.source, Problem) else self.source

    @property
    def options(self) -> list[str]:
        """Which of `dim`, `seed` and `instance` the study may set."""
        if isinstance(self.source, Problem):
            return []
        if isinstance(self.source, str):
            name, stated = parse_problem(self.source)
            return [key for key in FACTORY_OPTIONS if key in problem_options(name) and key not in stated]
        stated = getattr(self.source, "keywords", {})
        return [
            key for key in FACTORY_OPTIONS if key in inspect.signature(self.source).parameters and key not in stated
        ]

    @property
    def varies(self) -> bool:
        """Whether another seed may give another problem."""
        return not {"seed", "instance"}.isdisjoint(self.options)

    def build(self, seed: int) -> Problem:
        built = self.call(seed)
        problem = built if self.member is None else named_items("problem", built)[self.member][1]
        if not isinstance(problem, Problem):
            raise UsageError(f"{self.name} must build a Problem, or a list or dict of them, got {shorten(problem)}")
        return problem

    def call(self, seed: int) -> Any:
        offered = {"dim": self.dim, "seed": seed, "instance": instance_of(seed)}
        options = {key: offered[key] for key in self.options if offered[key] is not None}
        if isinstance(self.source, str | Problem):
            return make_problem(self.source, **options)
        if "dim" in self.options and self.dim is None and "dim" in required_parameters(self.source):
            raise UsageError(f"the problem {self.name!r} needs dim")
        return self.source(**options)


Subject = ProblemBuilder  # the name by which `metaopt.cli.userfile` imports it


def is_suite(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple)


def read_dims(dim: Any) -> Sequence[int]:
    """None, one number of variables or several."""
    if dim is None or not isinstance(dim, Iterable) or isinstance(dim, str):
        return [] if dim is None else [check_dim(dim)]
    return list(dict.fromkeys(map(check_dim, dim)))


def problem_builders(problems: Any, dim: int | Sequence[int] | None, seed: int = 0) -> list[ProblemBuilder]:
    """Specs, suites, `Problem` objects and factories as subjects. One that takes a `dim` comes once for each."""
    dims, subjects = read_dims(dim), []
    for one in dims or (None,):
        for subject in _subjects(problems, one, seed):
            if len(dims) > 1 and "dim" in subject.options:
                subjects.append(attrs.evolve(subject, name=with_dim(subject.name, one or 0)))
            elif len(dims) < 2 or one == dims[0]:
                subjects.append(subject)
    return list(unique("problem", [(subject.name, subject) for subject in subjects]).values())


def _subjects(problems: Any, dim: int | None, seed: int, prefix: str = "") -> Iterator[ProblemBuilder]:
    for position, (label, item) in enumerate(named_items("problem", problems), 1):
        inner = prefix if label is None else f"{prefix}{label}: "
        if is_suite(item):
            yield from _subjects(item, dim, seed, inner)
        elif isinstance(item, str) and registry().has("suite", item.partition("(")[0].strip()):
            yield from (ProblemBuilder(inner + spec, spec, dim) for spec in _members(item))
        elif isinstance(item, str | Problem) or is_factory(item):
            if isinstance(item, str):
                _check_known(item)
            name = label or _name_of(item, position)
            subject = ProblemBuilder(f"{prefix}{name}" if prefix else name, item, dim)
            yield from _built_by(subject, seed) if callable(item) else [subject]
        else:
            hint = "; an objective goes in metaopt.Problem(fun, bounds), and a factory's options need values"
            raise UsageError(
                f"expected a problem's spec, a Problem or a factory of one, got {shorten(item)}{hint * callable(item)}"
            )


def _built_by(factory: ProblemBuilder, seed: int) -> Iterator[ProblemBuilder]:
    """Only calling a factory shows whether it builds one problem or a suite."""
    built = factory.call(seed)
    if not is_suite(built):
        yield factory
        return
    for member, (label, item) in enumerate(named_items("problem", built)):
        if isinstance(item, Problem):
            yield attrs.evolve(factory, name=f"{factory.name}: {label or item.name or member + 1}", member=member)
        else:
            yield from _subjects([(label, item)], factory.dim, seed, f"{factory.name}: ")


def _name_of(item: Any, position: int) -> str:
    if isinstance(item, str):
        return " ".join(item.split())
    if isinstance(item, functools.partial):
        return callable_text(item)
    if not isinstance(item, Problem):
        return getattr(item, "__name__", f"problem {position}")
    name = item.name or getattr(item.fun, "__name__", "<lambda>")
    return f"problem {position}" if name == "<lambda>" else name


def _members(spec: str) -> list[str]:
    """A suite's specs, each with the options that follow the suite's name."""
    name, options = spec.partition("(")[0].strip(), options_of(spec)
    return [with_options(member.strip(), options) for member in registry().get("suite", name).value]


def _check_known(spec: str) -> None:
    name = spec.partition("(")[0].strip()
    if not registry().has("problem", name):
        entries = [*registry().entries("problem"), *registry().entries("suite")]
        raise unknown("problem", name, (entry.name for entry in entries))
