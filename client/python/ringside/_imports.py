"""Calls back when a module is imported, without importing it. Loaded at every start-up."""

import sys

from ringside._native import set_fact

# Importing `typing` would cost more than all the rest of our start-up.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_before: "dict[str, list[Callable[[str], object]]]" = {}
_after: "dict[str, list[Callable[[ModuleType], object]]]" = {}


def before_load(name: str, callback: "Callable[[str], object]") -> None:
    """Gives the callback the module's file before it is loaded, or now if it has been."""
    if name in sys.modules:
        _call(name, callback, getattr(sys.modules[name], "__file__", None))
    else:
        _before.setdefault(name, []).append(callback)


def after_import(name: str, callback: "Callable[[ModuleType], object]") -> None:
    """Gives the callback the module once its code has run, or now if it has."""
    if name in sys.modules:
        _call(name, callback, sys.modules[name])
    else:
        _after.setdefault(name, []).append(callback)


def _call(name: str, callback: "Callable[[Any], object]", argument: object) -> None:
    try:
        callback(argument)
    except Exception as error:  # A failed hook must not fail the program's import.
        set_fact("python.status", f"the hook for {name} failed: {error!r}")


class _Loader:
    """Stands in for a module's loader until the module's code runs."""

    def __init__(self, spec: "ModuleSpec", loader: "Loader") -> None:
        self._spec = spec
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def create_module(self, spec: "ModuleSpec") -> "ModuleType | None":
        for callback in _before.pop(spec.name, ()):
            _call(spec.name, callback, spec.origin)
        return self._loader.create_module(spec)

    def exec_module(self, module: "ModuleType") -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        name = self._spec.name
        for callback in _after.pop(name, ()):
            _call(name, callback, sys.modules.get(name, module))


class _Finder:
    """Finds the awaited modules as the other finders would, and wraps their loaders."""

    def __init__(self) -> None:
        # Another finder may, like this one, ask all the others.
        self._finding: set[str] = set()

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if (name not in _before and name not in _after) or name in self._finding:
            return None
        self._finding.add(name)
        try:
            for finder in sys.meta_path:
                spec = (
                    finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                )
                if spec is not None:
                    if spec.loader is not None and hasattr(spec.loader, "exec_module"):
                        spec.loader = _Loader(spec, spec.loader)  # type: ignore[assignment]
                    return spec
            return None
        finally:
            self._finding.discard(name)


sys.meta_path.insert(0, _Finder())
