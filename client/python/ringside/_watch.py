"""Records the first use of Python callables, named as `package.module.function`."""

import sys
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, ModuleType

from ringside._imports import after_import
from ringside._native import log_first_use, set_fact, watch_builtin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Python reserves the other ids for debuggers, coverage, profilers and optimisers.
_MONITORING_TOOL = 4
_MISSING = object()

# The names for which no record means no use. Those that cannot be watched leave it.
_watched: list[str] = []
_armed: set[str] = set()
_names_of_code: dict[int, list[str]] = {}


def watch(names: list[str]) -> None:
    """Watches each name from when its module is imported."""
    _watched.extend(dict.fromkeys(name.strip() for name in names if name.strip()))
    set_fact("python.watch", ",".join(_watched))
    for name in list(_watched):
        parts = name.split(".")
        if len(parts) < 2 or parts[0] == "__main__":
            _give_up(name, "it names nothing in an imported module")
            continue
        for length in range(1, len(parts)):
            _await_module(name, length)


def _give_up(name: str, reason: str) -> None:
    _armed.add(name)
    _watched.remove(name)
    set_fact("python.watch", ",".join(_watched))
    set_fact("python.status", f"--watch cannot see {name}: {reason}")


def _await_module(name: str, length: int) -> None:
    parts = name.split(".")

    def resolve(module: ModuleType) -> None:
        owner: object = module
        for part in parts[length:-1]:
            # Not getattr, which may import a submodule that the program never would.
            owner = getattr(owner, "__dict__", {}).get(part, _MISSING)
        if owner is _MISSING or name in _armed:
            return
        _armed.add(name)
        try:
            _arm(name, owner, parts[-1])
        except (AttributeError, TypeError) as error:
            _give_up(name, str(error))

    after_import(".".join(parts[:length]), resolve)


def _arm(name: str, owner: object, attribute: str) -> None:
    target = getattr(owner, attribute)
    if not callable(target):
        raise TypeError("it is not callable")
    if isinstance(target, type):
        own = vars(target)
        _arm(name, target, "__new__" if "__new__" in own and "__init__" not in own else "__init__")
        return
    is_own = attribute in getattr(owner, "__dict__", {})
    if is_own and (watch_builtin(target, name) or _monitor(name, target)):
        return
    if name.startswith("torch.") and isinstance(
        target, (BuiltinFunctionType, MethodDescriptorType)
    ):
        raise TypeError("PyTorch would not know a stand-in for it, so look up its operator instead")
    _set_tripwire(name, owner, attribute)


def _monitor(name: str, target: "Any") -> bool:
    """Watches a function's code, which sees every alias and changes nothing. Says if it could."""
    if sys.version_info < (3, 12):
        return False
    function = getattr(target, "__func__", target)
    while isinstance(function, FunctionType) and hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    # Closures share their code with all that their factory made.
    if not isinstance(function, FunctionType) or "<locals>" in function.__code__.co_qualname:
        return False
    if sys.monitoring.get_tool(_MONITORING_TOOL) is None:
        sys.monitoring.use_tool_id(_MONITORING_TOOL, "ringside")
    if sys.monitoring.get_tool(_MONITORING_TOOL) != "ringside":
        return False

    def on_start(code: CodeType, _offset: int) -> object:
        for used in _names_of_code.pop(id(code), ()):
            log_first_use(used)
        return sys.monitoring.DISABLE

    start = sys.monitoring.events.PY_START
    _names_of_code.setdefault(id(function.__code__), []).append(name)
    sys.monitoring.register_callback(_MONITORING_TOOL, start, on_start)
    sys.monitoring.set_local_events(_MONITORING_TOOL, function.__code__, start)
    return True


def _set_tripwire(name: str, owner: object, attribute: str) -> None:
    """Replaces the attribute with a function that puts the original back at its first call."""
    import functools

    own = getattr(owner, "__dict__", {}).get(attribute, _MISSING)
    target = getattr(owner, attribute)
    stored: Any = target
    if isinstance(owner, type):
        stored = next(vars(base)[attribute] for base in owner.__mro__ if attribute in vars(base))
    is_wrapped = isinstance(stored, (classmethod, staticmethod))
    original = stored.__func__ if is_wrapped else target
    pending = [name]

    @functools.wraps(original)
    def tripwire(*args: object, **kwargs: object) -> object:
        if pending:
            log_first_use(name)
            if not _is_compiling():
                pending.clear()
                restore()
        return original(*args, **kwargs)

    def restore() -> None:
        if vars(owner).get(attribute) is not replacement:
            return
        if own is _MISSING:
            delattr(owner, attribute)
        else:
            setattr(owner, attribute, own)

    # A callable object may have methods, as NumPy's `add` has `reduce`.
    for key in dir(original):
        if not key.startswith("_"):
            setattr(tripwire, key, getattr(original, key, None))
    replacement: object = tripwire
    if is_wrapped:
        replacement = type(stored)(tripwire)
    elif isinstance(owner, type) and not hasattr(stored, "__get__"):
        replacement = staticmethod(tripwire)
    setattr(owner, attribute, replacement)


def _is_compiling() -> bool:
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and bool(compiler.is_compiling())
