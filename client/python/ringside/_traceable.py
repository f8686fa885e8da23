"""Tells torch.compile to leave our calls out of a graph, rather than break the graph at them.

Substitutes cost nothing outside compiled code; a test of `is_compiling()` would double a span.
"""

import contextlib
from collections.abc import Callable

import torch

from ringside import _native


def _substitute(original: Callable[..., object], is_scope: bool) -> None:
    # PyTorch marks a substitute with its original, so each needs a function of its own.
    def scope(*_args: object) -> object:
        return contextlib.nullcontext()

    def call(*_args: object, **_kwargs: object) -> None:
        return None

    register = torch.compiler.substitute_in_graph(original, skip_signature_check=True)
    register(scope if is_scope else call)


for _scope in (_native.span, _native.capture):
    _substitute(_scope, is_scope=True)
for _call in (
    _native.log_first_use,
    _native.log_usage,
    _native.note_optimizer,
    _native.set_rank,
    _native.value,
    _native.step,
    _native.pause,
    _native.resume,
):
    _substitute(_call, is_scope=False)
