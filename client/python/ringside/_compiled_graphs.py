"""Importing this records each graph of torch.compile, from PyTorch's structured trace."""

import itertools
import json
import logging
import os
import re
import threading
import time
import traceback
from dataclasses import dataclass, field
from typing import Any

from ringside import _library
from ringside._native import record_graph, set_fact

_COMPILER_MODULES = ("ringside", "logging", "contextlib", "torch._")


@dataclass
class _Compilation:
    start_ns: int = field(default_factory=time.monotonic_ns)
    graph: str = ""
    reason: str = ""


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._open: dict[tuple[object, ...], _Compilation] = {}
        # By thread. They come before the start of the compilation that they explain.
        self._reasons: dict[int, str] = {}

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._take(getattr(record, "metadata", {}), getattr(record, "payload", None) or "")
        except Exception as error:  # The trace is a private API, which may change.
            set_fact("python.status", f"a record of torch.compile was not understood: {error!r}")

    def _take(self, metadata: dict[str, Any], payload: str) -> None:
        thread = threading.get_ident()
        key = (thread, metadata.get("frame_id"), metadata.get("frame_compile_id"))
        if metadata.get("artifact", {}).get("name") == "recompile_reasons":
            self._reasons[thread] = _plain_reasons(payload)
        elif "dynamo_start" in metadata:
            reason = self._reasons.pop(thread, "")
            self._open[key] = _Compilation(reason=reason if key[2] else "")
            _library.begin_compiling()
            if os.environ.get("RINGSIDE_WATCH"):
                # Compiled code does not call what it traced, so no record no longer means no use.
                set_fact("python.watch", "")
        elif "bwd_compilation_metrics" in metadata:
            # A backward graph is compiled when it first runs, and nothing tells beforehand.
            _library.begin_compiling()
            _library.end_compiling()
        elif (compilation := self._open.get(key)) is None:
            return
        elif "dynamo_output_graph" in metadata:
            compilation.graph = payload
        elif "compilation_metrics" in metadata:
            del self._open[key]
            _library.end_compiling()
            if compilation.graph:
                _record(compilation, metadata["compilation_metrics"], number=key[2])


def _plain_reasons(payload: str) -> str:
    """One line for each earlier graph: the guard that it failed, without the quoted source."""
    reasons = json.loads(payload) if payload.startswith("[") else payload.splitlines()
    guards = (str(reason).partition("\n")[0].partition("  #")[0].strip() for reason in reasons)
    numbered = (re.fullmatch(r"\d+/\d+: (.*)", guard) for guard in guards)
    return "\n".join(match[1] for match in numbered if match) or payload


def _record(compilation: _Compilation, metrics: dict[str, Any], number: object) -> None:
    name = str(metrics["co_name"])
    callers = itertools.dropwhile(
        lambda entry: entry[0].f_globals.get("__name__", "").startswith(_COMPILER_MODULES),
        traceback.walk_stack(None),
    )
    frames = [f"{name} ({metrics['co_filename']}:{metrics['co_firstlineno']})"]
    frames += (
        f"{frame.f_code.co_name} ({frame.f_code.co_filename}:{line})" for frame, line in callers
    )
    device = re.search(r'\]([a-z]+(?::\d+)?)"', compilation.graph)
    record_graph(
        name,
        compilation.graph,
        format="fx",
        hashes=f"compile {number}",
        device=device[1] if device else "",
        frames="\n".join(frames),
        compile_ns=time.monotonic_ns() - compilation.start_ns,
        reason=compilation.reason,
    )


# First, because PyTorch's own handler leaves the list while a record goes through it.
logging.getLogger("torch.__trace").handlers.insert(0, _Handler())
