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
from metaopt.toolkit.annotations import signature_of

Pairs = tuple[tuple[float, float], ...]
_WITH_OPTIONS = re.compile(r"(.*?\.py:\w+)\s*(\(.*\))\s*", re.S)


def names_a_file(problem: str) -> bool:
    """Whether `--problem` names a Python file, and not a registered problem."""
    return problem.endswith(".py") or file_of(problem).endswith(".py")


def file_of(reference: str) -> str:
    """Return the file in `file.py:name(options)`."""
    bare, _ = _split_options(reference)
    return bare.rpartition(":")[0]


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
        from metaopt.study.running.problems import ProblemBuilder

        factory = ProblemBuilder(reference, fun, dim)
        fun = factory.build(seed=0)
        if "dim" in factory.options:
            dim = None
    if isinstance(fun, Problem):
        if bounds or vectorized or maximize or dim is not None:
            raise UsageError(
                f"{reference} is a Problem, so it takes no --dim, --bounds, --var, --vectorized or --maximize"
            )
        return fun
    if not isinstance(bounds, Mapping):
        bounds = pair_for_each(bounds, dim, reference)
    return Problem(fun, bounds, vectorized=vectorized, maximize=maximize, name=Path(reference).name)


def pair_for_each(bounds: Pairs, dim: int | None, reference: str) -> Pairs:
    """Return a pair for each variable, from `--bounds` given once with `--dim`, or once for each."""
    if not bounds or (dim is None and len(bounds) == 1):
        raise UsageError(f"{reference} needs --dim N with --bounds LOW HIGH, or --bounds once for each variable")
    if dim is None:
        return bounds
    if len(bounds) not in (1, check_dim(dim)):
        raise UsageError(f"--dim {dim} needs --bounds once, or {dim} times; got it {len(bounds)} times")
    return bounds * dim if len(bounds) == 1 else bounds


def load_function(reference: str) -> Any:
    """The object that `file.py:name` names. Options may follow the name, as in `file.py:make(rotate=true)`."""
    if reference.endswith(".py"):
        raise UsageError(f"name the function too, as {reference}:FUNCTION")
    bare, options = _split_options(reference)
    file, _, name = bare.rpartition(":")
    module = _load(file)
    if not hasattr(module, name):
        raise unknown(f"function in {file}", name, (key for key, item in vars(module).items() if callable(item)))
    found = getattr(module, name)
    return _apply_options(found, name + options, bare) if options else found


def _split_options(reference: str) -> tuple[str, str]:
    """Return `file.py:name(options)` as the part before the brackets and the brackets, which may be empty."""
    found = _WITH_OPTIONS.fullmatch(reference)
    return (found[1], found[2]) if found else (reference, "")


def _apply_options(item: Any, call: str, name: str) -> Any:
    """A function with the options of this call set, or a suite in which each member has them."""
    from metaopt.study.names import options_of, with_options

    _, options = parse_call(call)
    if not options:
        return item
    if isinstance(item, Mapping):
        return {label: _apply_options(member, call, name) for label, member in item.items()}
    if isinstance(item, list | tuple):
        return [_apply_options(member, call, name) for member in item]
    if isinstance(item, str):
        return with_options(item.strip(), options_of(call))
    if not callable(item):
        raise UsageError(f"only a function or a spec takes options, and {name} has a {type(item).__name__}")
    signature = signature_of(item)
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


def load_compared(argument: str) -> Any:
    """Return what a study compares: a strategy, or a file's function that wraps an outside optimiser."""
    from metaopt.study.running.external import is_external_optimizer

    prefix, spec = split_strategy(argument)
    name = spec.partition("(")[0].strip()
    if prefix and is_external_optimizer(vars(_load(prefix.removesuffix(":"))).get(name)):
        return load_function(prefix + spec.strip())
    return load_strategy(argument)


def load_operator(argument: str) -> Any:
    """Return a file's class as it is, since a combinator cannot be built without arguments; else a strategy."""
    prefix, name = split_strategy(argument)
    own = _strategies_in(_load(prefix.removesuffix(":"))) if prefix else {}
    found = own.get(name_of(name))
    return found if isinstance(found, type) else load_strategy(argument)


def load_strategy(argument: str) -> str | Strategy:
    """Return the strategy that `file.py:spec` stands for. A spec without a file is returned as it is.

    After `file.py:` stands a strategy of that file, or a spec that may also use the file's classes and recipes.
    """
    prefix, spec = split_strategy(argument)
    if not prefix:
        return spec
    file = prefix.removesuffix(":")
    spec = spec.strip()
    module = _load(file)
    own = _strategies_in(module)
    with registry().including(own, file):
        if spec.isidentifier() and not hasattr(module, spec) and not registry().has("strategy", spec):
            raise unknown(f"strategy in {file}", spec, own)
        strategy = _as_strategy(vars(module).get(spec, spec), argument)
    for kind in map(type, strategy.walk()):
        if own.get(name_of(kind), kind) is not kind:  # its spec would mean something else
            raise UsageError(f"{argument} uses {name_of(kind)}, and {file} has another of that name; rename that")
    return strategy


def _as_strategy(value: Any, argument: str) -> Strategy:
    """Return the strategy that `value` is, describes as a spec, or builds when called. Errors quote `argument`."""
    if callable(value):
        try:
            value = value()
        except Exception as error:
            raise UsageError(f"cannot build {argument} without arguments: {type(error).__name__}: {error}") from None
    if not isinstance(value, str | Strategy):
        raise UsageError(f"{argument} must be a strategy, a spec or something that builds one, got {shorten(value)}")
    return parse_strategy(value)


def holds(prefix: str, kinds: Iterable[type]) -> bool:
    """Whether a spec after this `file.py:` can name all these operators."""
    own = _strategies_in(_load(prefix.removesuffix(":")))
    return all(own.get(name_of(kind)) is kind for kind in kinds)


def _strategies_in(module: ModuleType) -> dict[str, Callable[..., Any]]:
    """Return a file's strategies, recipes and classes, by the names that a spec calls them.

    A function that needs arguments may be the objective, so it does not hide a registered name.
    """
    built = {}
    recipes = {}
    classes = {}
    for name, item in vars(module).items():
        if isinstance(item, Strategy) and not registry().has("strategy", name):
            built[name] = functools.partial(parse_strategy, item)
        elif isinstance(item, type) and issubclass(item, Component):
            if item.__module__.partition(".")[0] not in our_packages():
                classes[name_of(item)] = item
        elif inspect.isfunction(item) and item.__module__ == module.__name__:
            needs_arguments = item.__code__.co_argcount != len(item.__defaults__ or ())
            if not needs_arguments or not registry().has("strategy", name_of(item)):
                recipes[name_of(item)] = item
    return {**built, **recipes, **classes}


def _load(file: str) -> ModuleType:
    """Return the module of a file, which is run as Python would import it."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise UsageError(f"there is no file {file!r}")
    if path in _loaded():
        return _loaded()[path]
    # A private name, so that a file called random.py cannot replace a module in use.
    spec = importlib.util.spec_from_file_location(f"_metaopt_user_{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    sys.path.append(str(path.parent))
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = f", line {frames[-1].lineno}" if frames else ""
        raise UsageError(f"cannot load {file}{line}: {type(error).__name__}: {error}") from None
    _loaded()[path] = module
    return module


def _loaded() -> dict[Path, ModuleType]:
    """Return the files that this command has run. It runs each once, however many of its options name it."""
    loaded: dict[Path, ModuleType] = click.get_current_context().meta.setdefault("metaopt.files", {})
    return loaded
