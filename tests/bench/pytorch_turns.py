"""Times single steps with and without the hooks, in random order, under `ringside run`.

Usage: pytorch_turns.py LIBHOOK_SWITCH MODEL TURNS ARM...
The arms are `off` (PyTorch as it comes), `on`, `rebuilding` (on, but PyTorch rebuilds its lists of
callbacks as it always does) and `empty` (callbacks that do nothing).
"""

import ctypes
import gc
import importlib.util
import json
import random
import sys
from pathlib import Path

library, model, turns, *arms = sys.argv[1:]
switch = ctypes.PyDLL(library)
libtorch = Path(importlib.util.find_spec("torch").origin).with_name("lib") / "libtorch_cpu.so"
assert switch.WatchHooks(bytes(libtorch))

import torch  # noqa: E402
from pytorch_models import steady_trainer  # noqa: E402
from ringside._library import skip_needless_rebuilds  # noqa: E402
from torch.optim.optimizer import _global_optimizer_pre_hooks as optimizer_hooks  # noqa: E402

train, our_optimizer_hooks = steady_trainer(model), optimizer_hooks.copy()


def timed(arm):
    """Every arm switches before its step, so that all meet the same caches."""
    assert switch.TakeCallbacksOut() > 0
    optimizer_hooks.clear()
    (skip_needless_rebuilds if arm == "on" else switch.RestoreRebuilds)()
    is_hooked = arm in ("on", "rebuilding")
    if is_hooked:
        switch.PutCallbacksBack()
        optimizer_hooks.update(our_optimizer_hooks)
    elif arm == "empty":
        switch.AddEmptyCallbacks()
    seconds = train(1)
    if not is_hooked:
        switch.PutCallbacksBack()
    return seconds


# A million operators spend the budget's head start.
tensor = torch.ones(2, 2)
for _ in range(100):
    for _ in range(3600):
        tensor.t()
    train(1)

# A full collection takes as long as ten steps, and is no arm's doing.
gc.freeze()
times = {arm: [] for arm in arms}
for _ in range(int(turns)):
    for arm in random.sample(arms, len(arms)):
        times[arm].append(timed(arm))
with torch.profiler.profile() as profiler:
    train(1)
print(json.dumps({"operators": len(profiler.events()), **times}))
