"""Small training jobs in which one operator takes a chosen part of the step.

Arguments: the operator, which picks the model too, and the size of its input. Without a size,
prints the one at which the operator takes 10% of the step.
"""

import functools
import statistics
import sys
import time

import torch
from pytorch_models import trainer

STEPS = 150


def classifier():
    model = torch.nn.Sequential(
        torch.nn.Linear(256, 256),
        torch.nn.ReLU(),
        torch.nn.LayerNorm(256),
        torch.nn.Linear(256, 256),
        torch.nn.GELU(),
        torch.nn.Linear(256, 10),
    )
    optimizer = torch.optim.Adam(model.parameters())
    inputs, labels = torch.randn(128, 256), torch.randint(10, (128,))

    def train():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

    return train


def erfinv(size):
    """Bound by the latency of scalar arithmetic."""
    return torch.rand(size).erfinv


def bmm(size):
    """Bound by the vector units."""
    return functools.partial(torch.bmm, *torch.rand(2, size // 1024, 32, 32))


def neg_(size):
    """Bound by the caches and memory."""
    return torch.rand(size).neg_


def seconds_of(work):
    start = time.thread_time()
    work()
    return time.thread_time() - start


torch.manual_seed(0)
torch.set_num_threads(1)
operator, model = {
    "erfinv": (erfinv, None),
    "bmm": (bmm, "convolutional"),
    "neg_": (neg_, "transformer"),
}[sys.argv[1]]
train = functools.partial(trainer(model), 1) if model else classifier()

if len(sys.argv) == 2:
    size = 100_000
    # Time need not be in proportion to size, so the size is approached.
    for _ in range(4):
        work = operator(size)
        ratio = statistics.median(seconds_of(train) / seconds_of(work) for _ in range(STEPS))
        size = round(size * ratio / 9)
    print(size)
else:
    work = operator(int(sys.argv[2]))
    for _ in range(STEPS):
        work()
        train()
