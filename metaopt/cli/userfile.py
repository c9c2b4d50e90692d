"""Problems and strategies given as `file.py:name`."""

import functools
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from metaopt.errors import UsageError, shorten, unknown
from metaopt.evaluation.origin import our_packages
from metaopt.problem.factories import is_factory
from metaopt.problem.statement import Problem
from metaopt.problem.variables import Variable
from metaopt.registry import registry
from metaopt.specs import parse_call, parse_strategy
from metaopt.strategy.algebra import Strategy
from metaopt.strategy.component import Component, name_of
from metaopt.toolkit import check_dim

Pairs = tuple[tuple[float, float], ...]
_WITH_OPTIONS = re.compile(r"(.*?\.py:\w+)\s*(\(.*\))\s*", re.S)


def names_a_file(problem: str) -> bool:
    return problem.endswith(".py") or file_of(problem).endswith(".py")


def file_of(reference: str) -> str:
    return _split_options(reference)[0].rpartition(":")[0]


def file_problem(
    reference: str,
    dim: int | None,
    bounds: Pairs | Mapping[str, Variable],
    vectorized: bool = False,
    maximize: bool = False,
) -> Problem:
    """The `Problem` that `reference` names or builds, or one made of its function."""
    fun = load_function(reference)
    if not bounds and is_factory(fun):
        from metaopt.study.running.problems import Subject

        factory = Subject(reference, fun, dim)
        fun, dim = factory.build(seed=0), None if "dim" in factory.options else dim
    if isinstance(fun, Problem):
        if bounds or vectorized or maximize or dim is not None:
            raise UsageError(
                f"{reference} is a Problem, so it takes no --dim, --bounds, --var, --vectorized or --maximize"
            )
        return fun
    if not isinstance(bounds, Mapping):
        if not bounds or (dim is None and len(bounds) == 1):
            raise UsageError(f"{reference} needs --dim N with --bounds LOW HIGH, or --bounds once for each variable")
        if dim is not None and len(bounds) not in (1, check_dim(dim)):
            raise UsageError(f"--dim {dim} needs --bounds once, or {dim} times; got it {len(bounds)} times")
        bounds = bounds * dim if dim is not None and len(bounds) == 1 else bounds
    return Problem(fun, bounds, vectorized=vectorized, maximize=maximize, name=Path(reference).name)


def load_function(reference: str) -> Any:
    """The object that `file.py:name` names. Options may follow the name, as in `file.py:make(rotate=true)`."""
    if reference.endswith(".py"):
        raise UsageError(f"name the function too, as {reference}:FUNCTION")
    bare, options = _split_options(reference)
    file, _, name = bare.rpartition(":")
    module = _load(file)
    if not hasattr(module, name):
        raise unknown(f"function in {file}", name, (key for key, item in vars(module).items() if callable(item)))
    return _given(getattr(module, name), name + options, bare) if options else getattr(module, name)


def _split_options(reference: str) -> tuple[str, str]:
    found = _WITH_OPTIONS.fullmatch(reference)
    return (found[1], found[2]) if found else (reference, "")


def _given(item: Any, call: str, name: str) -> Any:
    """A function with the options of this call set, or a suite in which each member has them."""
    from metaopt.study.names import options_of, with_options

    if not (options := parse_call(call)[1]):
        return item
    if isinstance(item, Mapping):
        return {label: _given(member, call, name) for label, member in item.items()}
    if isinstance(item, list | tuple):
        return [_given(member, call, name) for member in item]
    if isinstance(item, str):
        return with_options(item.strip(), options_of(call))
    if not callable(item):
        raise UsageError(f"only a function or a spec takes options, and {name} has a {type(item).__name__}")
    signature = inspect.signature(item)
    for key in options:
        try:
            signature.bind_partial(**{key: None})
        except TypeError:
            raise unknown(f"option of {name}", key, signature.parameters) from None
    return functools.partial(item, **options)


def split_strategy(argument: str) -> tuple[str, str]:
    """`file.py:spec` as its prefix, which is empty if there is no file, and its spec."""
    file, found, spec = argument.partition(".py:")
    if not found and argument.strip().endswith(".py"):
        raise UsageError(f"name the strategy too, as {argument}:NAME")
    return (file + found, spec) if found else ("", argument)


def load_entrant(argument: str) -> Any:
    """A strategy, or for a study a file's outside optimiser."""
    from metaopt.study.running.outside import is_outside

    prefix, spec = split_strategy(argument)
    if prefix and is_outside(vars(_load(prefix[:-1])).get(spec.partition("(")[0].strip())):
        return load_function(prefix + spec.strip())
    return load_strategy(argument)


def load_operator(argument: str) -> Any:
    """A file's class as it is, since a combinator cannot be built without arguments; else a strategy."""
    prefix, name = split_strategy(argument)
    own = _strategies_in(_load(prefix[:-1])) if prefix else {}
    return found if isinstance(found := own.get(name_of(name)), type) else load_strategy(argument)


def load_strategy(argument: str) -> str | Strategy:
    """After `file.py:` stands a strategy of that file, or a spec that may also use the file's classes and recipes."""
    prefix, spec = split_strategy(argument)
    if not prefix:
        return spec
    file, spec = prefix[:-1], spec.strip()
    module = _load(file)
    own = _strategies_in(module)
    with registry().including(own, file):
        if spec.isidentifier() and not hasattr(module, spec) and not registry().has("strategy", spec):
            raise unknown(f"strategy in {file}", spec, own)
        named = vars(module).get(spec, spec)
        try:
            named = named() if callable(named) else named
        except Exception as error:
            raise UsageError(f"cannot build {argument} without arguments: {type(error).__name__}: {error}") from None
        if not isinstance(named, str | Strategy):
            raise UsageError(
                f"{argument} must be a strategy, a spec or something that builds one, got {shorten(named)}"
            )
        strategy = parse_strategy(named)
    for kind in map(type, strategy.walk()):
        if own.get(name_of(kind), kind) is not kind:  # its spec would mean something else
            raise UsageError(f"{argument} uses {name_of(kind)}, and {file} has another of that name; rename that")
    return strategy


def holds(prefix: str, kinds: Iterable[type]) -> bool:
    """Whether a spec after this `file.py:` can name all these operators."""
    own = _strategies_in(_load(prefix[:-1]))
    return all(own.get(name_of(kind)) is kind for kind in kinds)


def _strategies_in(module: ModuleType) -> dict[str, Callable[..., Any]]:
    """By the names that a spec calls them. A function that needs arguments may be the objective, and hides no name."""
    built, recipes, classes = {}, {}, {}
    for name, item in vars(module).items():
        if isinstance(item, Strategy) and not registry().has("strategy", name):
            built[name] = functools.partial(parse_strategy, item)
        elif isinstance(item, type) and issubclass(item, Component):
            if item.__module__.partition(".")[0] not in our_packages():
                classes[name_of(item)] = item
        elif inspect.isfunction(item) and item.__module__ == module.__name__:
            is_ready = item.__code__.co_argcount == len(item.__defaults__ or ())
            if is_ready or not registry().has("strategy", name_of(item)):
                recipes[name_of(item)] = item
    return {**built, **recipes, **classes}


def _load(file: str) -> ModuleType:
    """Run the file, as Python would import it."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise UsageError(f"there is no file {file!r}")
    if path in _loaded():
        return _loaded()[path]
    # A private name, so that a file called random.py cannot replace a module in use.
    spec = importlib.util.spec_from_file_location(f"_metaopt_user_{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        lines = [f", line {f.lineno}" for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        raise UsageError(f"cannot load {file}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from None
    _loaded()[path] = module
    return module


def _loaded() -> dict[Path, ModuleType]:
    """A command runs a file once, though it may name it for several strategies and problems."""
    loaded: dict[Path, ModuleType] = click.get_current_context().meta.setdefault("metaopt.files", {})
    return loaded
