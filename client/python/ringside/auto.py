"""Importing this module attaches the hooks that `ringside run` does. Import it before PyTorch."""

import os

from ringside._imports import after_import, before_load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def _attach_usage(extension_path: str) -> None:
    from ringside import _torch

    _torch.attach_usage(extension_path)


def _attach_operators(torch: "ModuleType") -> None:
    from ringside import _torch

    _torch.attach_operators(torch)


if os.environ.get("RINGSIDE_DISABLE") != "1":
    # First uses fire while PyTorch is still being imported.
    before_load("torch._C", _attach_usage)
    after_import("torch", _attach_operators)
    if _watched := os.environ.get("RINGSIDE_WATCH"):
        from ringside._watch import watch

        watch(_watched.split(","))
