"""Attaches libringside_torch.so to a PyTorch that is being imported, and says how that went."""

import os
import re
import sys
from types import ModuleType
from typing import Any

from ringside import _library
from ringside._imports import after_import
from ringside._library import HookError, check
from ringside._native import note_optimizer, set_detected_rank, set_fact, set_optimizer_listener

# The versions whose callbacks are known to have the layout that the library assumes.
_OLDEST_KNOWN = (2, 5)
_NEWEST_KNOWN = (2, 14)

_load_error: "bytes | None" = b"it has no extension torch._C"
_usage_error: "bytes | None" = _load_error


def attach_usage(extension_path: str) -> None:
    global _load_error, _usage_error
    if "RINGSIDE_RUN" not in os.environ:
        _library.offer_identity()
    _load_error = _library.load(os.fsencode(extension_path), sys.getdlopenflags())
    _usage_error = _library.attach_usage()


def attach_operators(torch: ModuleType) -> None:
    version = str(getattr(torch, "__version__", "unknown"))
    set_fact("torch.version", version)
    if "RANK" not in os.environ:
        after_import("torch.distributed.distributed_c10d", _follow_process_group)
    try:
        check(_load_error)
        release = tuple(int(number) for number in re.findall(r"\d+", version)[:2])
        if _OLDEST_KNOWN <= release <= _NEWEST_KNOWN:
            _library.skip_needless_rebuilds()
        else:
            from ringside._trial import check_in_subprocess

            check_in_subprocess(torch)
            set_fact("torch.note", f"PyTorch {version} is an unknown version, but passed a trial")
        if os.environ.get("RINGSIDE_DATAFLOW") == "1":
            _load_probe(torch)
        check(_library.attach_operators())
    except (HookError, OSError) as error:
        kept = "nothing is" if _usage_error else "only first uses are"
        set_fact("torch.status", f"{kept} recorded of PyTorch {version}: {error}")
        set_fact("torch.operators", "off")
        return
    status = "on"
    if _usage_error is not None:
        status = f"PyTorch {version} reports no first uses: {_usage_error.decode()}"
    set_fact("torch.status", status)
    _tell_optimizers_apart(torch)
    _record_graphs()
    # Both imports take seconds. Making an optimizer brings the second.
    _library.end_set_up()
    after_import("torch._dynamo", lambda _: _library.end_set_up())


def _follow_process_group(c10d: ModuleType) -> None:
    """A program that starts its own ranks tells them only to `init_process_group`."""
    update = c10d._update_default_pg

    def update_and_report(group: Any) -> None:
        update(group)
        if hasattr(group, "rank"):
            set_detected_rank(group.rank())
            set_fact("world_size", str(group.size()))

    vars(c10d)["_update_default_pg"] = update_and_report


def _load_probe(torch: ModuleType) -> None:
    from ringside._dataflow import build_probe

    try:
        check(_library.load_probe(os.fsencode(build_probe(torch))))
    except (HookError, OSError) as error:
        status = f"--dataflow is off, so steps are in program order: {error}"
        set_fact("torch.dataflow.status", status)
        print(f"ringside: {status}", file=sys.stderr)


def _tell_optimizers_apart(torch: ModuleType) -> None:
    # Without substitutes, the hook would break the graph of a compiled optimizer.
    if hasattr(getattr(torch, "compiler", None), "substitute_in_graph"):
        set_optimizer_listener(_library.set_optimizer_address)
        sys.modules["torch.optim.optimizer"].register_optimizer_step_pre_hook(note_optimizer)


def _record_graphs() -> None:
    after_import("torch._dynamo", lambda _: __import__("ringside._compiled_graphs"))
    if os.environ.get("RINGSIDE_LAZY_GRAPHS") == "1":
        from ringside._lazy_graphs import record_lazy_graphs

        after_import("torch._lazy", record_lazy_graphs)
