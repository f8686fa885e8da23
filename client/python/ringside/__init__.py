"""Records spans, values, steps and first uses for Ringside.

There is nothing to set up or to flush, and no call blocks, whether or not a daemon is listening.
"""

from ringside._imports import after_import
from ringside._native import (
    capture,
    follow_tasks,
    log_usage,
    pause,
    resume,
    set_rank,
    span,
    step,
    value,
)

__all__ = ["capture", "log_usage", "pause", "resume", "set_rank", "span", "step", "value"]

after_import("asyncio", follow_tasks)
after_import("multiprocessing.util", lambda _: __import__("ringside._workers"))
after_import("torch._dynamo", lambda _: __import__("ringside._traceable"))
