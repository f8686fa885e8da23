"""An unmodified training script: two optimizers of one class, accumulation, and torch.profiler."""

import hashlib
import json
import sys
import threading
import time
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

STEPS = 8
BATCHES_PER_STEP = 2
DELAY_S = 0.01


class SlowData(Dataset):
    def __len__(self):
        return STEPS * BATCHES_PER_STEP

    def __getitem__(self, index):
        time.sleep(DELAY_S)
        return torch.full((1, 8, 8), index / 10), index % 4


class SlowBothWays(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        time.sleep(2 * DELAY_S)
        return x.clone()

    @staticmethod
    def backward(_context, gradient):
        time.sleep(3 * DELAY_S)
        return gradient


def train():
    torch.manual_seed(1)
    body = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(2))
    head = nn.Sequential(
        nn.TransformerEncoderLayer(36, 2, 16, batch_first=True), nn.Flatten(), nn.Linear(144, 4)
    )
    optimizers = [torch.optim.Adam(part.parameters()) for part in (body, head)]
    optimizers[1].register_step_pre_hook(lambda *_: time.sleep(DELAY_S))
    start_ns = time.monotonic_ns()
    for index, (x, y) in enumerate(DataLoader(SlowData())):
        nn.functional.cross_entropy(head(SlowBothWays.apply(body(x))), y).backward()
        if (index + 1) % BATCHES_PER_STEP == 0:
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
    Path("loop_ns").write_text(str(time.monotonic_ns() - start_ns))
    weights = [*body.parameters(), *head.parameters()]
    torch.save(weights, "weights.pt")
    return hashlib.sha256(repr([weight.tolist() for weight in weights]).encode()).hexdigest()


def on_another_thread():
    with torch.profiler.record_function("on another thread"):
        for _ in range(5):
            torch.special.erfcx(ONE)


torch.set_num_threads(1)
with torch.profiler.profile() as profiler:
    ONE = torch.ones(1)
    digest = train()
    # Scopes that end out of order, and one of a name that is its only child's too.
    first, second = (torch.profiler.record_function(name).__enter__() for name in "ab")
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    for children in (1, 2):
        with torch.profiler.record_function("nested"):
            for _ in range(children):
                with torch.profiler.record_function("nested"):
                    ONE.neg()
thread = threading.Thread(target=on_another_thread)
thread.start()
thread.join()
counts = {event.key: event.count for event in profiler.key_averages()}
print(json.dumps({"weights": digest, "version": torch.__version__, "counts": counts}))
sys.exit(3)
