"""Registering plugins with pluggy, and calling their hooks at the cost of a plain function."""

from collections.abc import Callable, Iterable
from typing import Any

import pluggy

from metaopt.errors import UsageError, unknown


class _Manager(pluggy.PluginManager):
    """Skips the thirty special methods of every object, whose inspection would be most of a short run's set-up."""

    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        return None if name.startswith("__") else super().parse_hookimpl_opts(plugin, name)

    def parse_hookspec_opts(self, module_or_class: Any, name: str) -> Any:
        return None if name.startswith("__") else super().parse_hookspec_opts(module_or_class, name)


def manager(hooks: type, plugins: Iterable[object]) -> pluggy.PluginManager:
    """A manager of one group of hooks, which refuses plugins whose methods would never be called."""
    names = [name for name in vars(hooks) if not name.startswith("_")]
    result = _Manager("metaopt")
    result.add_hookspecs(hooks)
    for position, plugin in enumerate(plugins):
        label = getattr(plugin, "__name__", type(plugin).__name__)
        try:
            result.register(plugin, f"{label}#{position}")
        except (pluggy.PluginValidationError, ValueError) as error:
            raise UsageError(" ".join(str(error).split())) from None
        implemented = {caller.name for caller in result.get_hookcallers(plugin) or ()}
        for name in sorted(implemented.difference(names)):
            raise UsageError(f"{label}: {unknown('hook', name, names)}")
        for name in names:
            if name not in implemented and callable(getattr(plugin, name, None)):
                raise UsageError(f"{label}.{name} would never be called: mark it with @metaopt.hookimpl")
        if not implemented:
            raise UsageError(f"{label} implements no hook; mark one of {', '.join(names)} with @metaopt.hookimpl")
    return result


def wraps(impl: pluggy.HookImpl) -> bool:
    return impl.wrapper or impl.hookwrapper


def direct(hook: pluggy.HookCaller) -> Callable[..., Any]:
    """A first-result hook as a function of its arguments in order, for a manager that will not change again.

    The implementations are called in pluggy's order. Only wrappers need pluggy's own, slower, call loop.
    """
    assert hook.spec is not None
    names, impls = hook.spec.argnames, hook.get_hookimpls()[::-1]
    if any(wraps(impl) or impl.kwargnames for impl in impls):
        return lambda *arguments: hook(**dict(zip(names, arguments, strict=True)))
    functions = [_taking_all(impl, names) for impl in impls]
    if len(functions) == 1:
        return functions[0]

    def first_result(*arguments: Any) -> Any:
        for function in functions:
            if (result := function(*arguments)) is not None:
                return result
        return None

    return first_result


def _taking_all(impl: pluggy.HookImpl, names: tuple[str, ...]) -> Callable[..., Any]:
    if impl.argnames == names:
        return impl.function
    function, wanted = impl.function, [names.index(name) for name in impl.argnames]
    return lambda *arguments: function(*[arguments[position] for position in wanted])
