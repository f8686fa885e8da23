"""Has lazy tensors dump their graphs into a file of ours, and empties that into Ringside."""

import atexit
import os
from types import ModuleType

from ringside import _library
from ringside._cache import temporary_folder
from ringside._library import HookError

_VARIABLE = "LTC_SAVE_TENSORS_FILE"
_PREFIX = "ringside-lazy-"


def record_lazy_graphs(lazy: ModuleType) -> None:
    # A value with our prefix comes from a parent process.
    if _PREFIX not in (os.environ.get(_VARIABLE) or _PREFIX):
        raise HookError(f"{_VARIABLE} is in use; give that file to `ringside import`")
    dump = temporary_folder(_PREFIX) / "graphs.txt"
    os.putenv(_VARIABLE, str(dump))
    run_step_closures = lazy.run_step_closures

    def drain() -> None:
        try:
            text = dump.read_bytes()
            dump.unlink()
        except OSError:
            return
        _library.record_lazy_graphs(text, len(text))

    # `mark_step` calls this last. To wrap `mark_step` itself would put us in every graph's stack.
    def end_step() -> object:
        drain()
        return run_step_closures()

    vars(lazy)["run_step_closures"] = end_step
    atexit.register(drain)
