"""A small training job in which aten::erfinv takes a chosen part of the step.

With no argument, prints the number of elements at which that is 10%.
"""

import statistics
import sys
import time

import torch

STEPS = 150

torch.manual_seed(0)
torch.set_num_threads(1)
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


def usual_seconds(work):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(STEPS))


if len(sys.argv) == 1:
    probe = torch.rand(20_000)
    print(round(len(probe) * usual_seconds(train) / 9 / usual_seconds(probe.erfinv)))
else:
    noise = torch.rand(int(sys.argv[1]))
    for _ in range(STEPS):
        noise.erfinv()
        train()
