"""The settings that a hyperparameter search may try, and what makes two of them the same."""

import numbers
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from metaopt.errors import UsageError, shorten
from metaopt.problem.choices import Choice, check_options
from metaopt.problem.looks import Fidelity
from metaopt.problem.space import Space
from metaopt.problem.variables import Integer, Real, Variable
from metaopt.toolkit.annotations import signature_of

Setting = dict[str, Any]

_BRANCH = "branch"
_TAIL = 1e-3  # of a distribution, left out at each end, where it may be infinite or invalid
_DRAWS = 1000  # that stand for a distribution without quantiles


class Parameter(NamedTuple):
    """The variable that is searched, and the way from its value to the parameter's."""

    variable: Variable
    convert: Callable[[Any], Any] = lambda value: value


class ParameterSpace:
    """A dict of parameters, or a list of such alternatives, as one dict of `variables` for a strategy to search."""

    def __init__(self, described: Any, budget: int) -> None:
        branches = [described] if isinstance(described, Mapping) else described
        if not branches or not all(isinstance(branch, Mapping) for branch in branches):
            raise UsageError(f"param_distributions must be a dict or a list of dicts, got {shorten(described)}")
        self.variables: dict[str, Variable] = {_BRANCH: Choice(range(len(branches)), ordered=False)}
        self._parameters: dict[str, tuple[str, Callable[[Any], Any]]] = {}  # each variable's name and conversion
        for number, branch in enumerate(branches):
            for name, value in branch.items():
                variable, convert = _parameter(name, value, max(_DRAWS, 2 * budget))
                when = {_BRANCH: number} if len(branches) > 1 else None
                key = f"{number}.{name}"
                self.variables[key] = attrs.evolve(variable, when=when)  # type: ignore[misc]
                self._parameters[key] = name, convert

    @property
    def names(self) -> set[str]:
        """The parameters that are searched."""
        return {name for name, _ in self._parameters.values()}

    def setting_at(self, point: Mapping[str, Any]) -> Setting:
        """The setting that values of the `variables` stand for."""
        return {name: convert(point[key]) for key, (name, convert) in self._parameters.items() if key in point}

    def random_settings(self, rng: np.random.Generator, enough: int) -> Iterator[Setting]:
        """Return finitely many settings at random, repeats too: all there are, or at least `enough` distinct ones."""
        space = Space(self.variables)
        branches = int(self.variables[_BRANCH].size)  # which may all hold the same settings
        rows: Iterable[Any]
        if space.size <= 4 * enough * branches:
            rows = rng.permutation(space.combinations.rows(range(int(space.size)), space.resting))
        else:
            # Three draws in four from the largest branch are new, unless a Real's range holds next to no floats.
            rows = (space.decode(space.box.sample(rng, 1))[0] for _ in range((100 + 10 * enough) * branches))
        return (self.setting_at(space.present(row)) for row in rows)


def identity(value: Any) -> Hashable:
    """Return a key that is equal for the same setting or option. 1, 1.0 and True differ, as to many estimators."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray):
        return np.ndarray, identity(value.tolist())
    if type(value) is dict:
        return dict, frozenset((identity(key), identity(item)) for key, item in value.items())
    if type(value) in (list, tuple):
        return type(value).__name__, tuple(map(identity, value))
    if isinstance(value, str | bytes | numbers.Number):
        return type(value), repr(value)
    return id(value)


def _parameter(name: str, value: Any, draws: int) -> Parameter:
    """Return how to search one entry of `param_distributions`. A distribution without quantiles gives `draws` draws."""
    if isinstance(value, Variable) and value.when:
        raise UsageError(f"{name} has when=, which SearchCV does not take; give a list of dicts, one for each case")
    if type(value).__module__.startswith("optuna."):
        value = _from_optuna(value)
    if isinstance(value, Fidelity):
        raise UsageError(f"{name} is a Fidelity; leave it out, and give SearchCV resource={name!r} and max_resources=")
    if hasattr(value, "ppf"):
        return _distribution(value)
    if hasattr(value, "rvs"):
        return _choice(name, _draw(value, draws))
    if _is_skopt_range(value):
        low, high, prior, *_ = value
        kind = Integer if all(isinstance(end, numbers.Integral) for end in (low, high)) else Real
        return Parameter(kind(low, high, log=prior != "uniform"))
    if isinstance(value, Real | Integer) and value.steps:
        return Parameter(
            Integer(0, int(value.size) - 1), lambda count: value.value(value.decode(np.array(count)).item())
        )
    if isinstance(value, Real | Integer):
        return Parameter(value)
    if isinstance(value, tuple) and _are_ends(value):
        raise UsageError(f"{name}: {value} may be a range or two options; write Real{value}, Integer or {list(value)}")
    return _choice(name, value)


def _from_optuna(distribution: Any) -> Variable:
    """Return the variable for one of Optuna's distributions."""
    if hasattr(distribution, "choices"):
        return Choice(distribution.choices, ordered=False)
    kind = Integer if type(distribution).__name__.startswith("Int") else Real
    return kind(distribution.low, distribution.high, log=distribution.log, step=distribution.step)


def _choice(name: str, value: Any) -> Parameter:
    """Return how to search a `Choice` or a list of options: by the position among the distinct ones."""
    options = value.options if isinstance(value, Choice) else value
    if isinstance(options, str | bytes) or not isinstance(options, Sequence | np.ndarray) or not len(options):
        raise UsageError(
            f"{name} must be a Real, Integer, Choice, list of options or distribution, got {shorten(value)}"
        )
    if isinstance(options, range):  # it may be too long to list
        return Parameter(Integer(0, len(options) - 1), options.__getitem__)
    distinct = list({identity(option): option for option in check_options(options)}.values())
    choice = Choice(distinct, ordered=getattr(value, "ordered", None))
    in_search_order = [choice.value(position) for position in choice.decode(np.arange(len(distinct), dtype=float))]
    return Parameter(Choice(range(len(distinct)), ordered=not choice.unordered), in_search_order.__getitem__)


def _draw(distribution: Any, count: int) -> list[Any]:
    """Return draws from a distribution. Like its quantiles would be, they are the same in every search."""
    is_batched = "n_samples" in signature_of(distribution.rvs).parameters  # as scikit-optimize's dimensions are
    source = np.random.RandomState(0)
    draws = [distribution.rvs(random_state=source) for _ in range(count)]
    return [draw[0] for draw in draws] if is_batched else draws


def _are_ends(values: Sequence[Any]) -> bool:
    """Whether these are two numbers, which may be the ends of a range."""
    return len(values) == 2 and all(isinstance(end, numbers.Real) and not isinstance(end, bool) for end in values)


def _is_skopt_range(value: Any) -> bool:
    """Whether this is a range as scikit-optimize writes it, such as `(1e-3, 1, "log-uniform")`."""
    if not isinstance(value, tuple | list) or len(value) < 3 or not _are_ends(value[:2]):
        return False
    prior = value[2]
    return isinstance(prior, str) and re.fullmatch("(log[-_]?)?uniform", prior) is not None


def _distribution(distribution: Any) -> Parameter:
    """Return how to search a SciPy distribution: by its quantiles, or by its values if it is discrete."""
    if not hasattr(distribution, "pmf"):
        return Parameter(Real(_TAIL, 1 - _TAIL), lambda quantile: float(distribution.ppf(quantile)))
    if getattr(distribution, "dist", distribution).name == "randint":
        return Parameter(Integer(*distribution.support()))
    values = np.unique(distribution.ppf(np.linspace(_TAIL, 1 - _TAIL, round(1 / _TAIL)))).tolist()
    return Parameter(Choice([int(value) if value == int(value) else value for value in values]))
