"""What tests/bench/pytorch.py runs: an MLP, a convolutional net and a transformer."""

import importlib
import sys
import time
import timeit

import torch
from torch import nn


def mlp():
    layers = [layer for _ in range(8) for layer in (nn.Linear(256, 256), nn.ReLU())]
    return nn.Sequential(*layers), torch.randn(96, 256)


def convolutional():
    blocks = [(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()) for _ in range(6)]
    return nn.Sequential(*sum(blocks, ())), torch.randn(4, 16, 16, 16)


def transformer():
    layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    return nn.TransformerEncoder(layer, 2), torch.randn(6, 16, 64)


def trainer(name):
    torch.set_num_threads(1)
    model, batch = globals()[name]()
    optimizer = torch.optim.AdamW(model.parameters())

    def train(steps):
        start = time.thread_time()
        for _ in range(steps):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        return (time.thread_time() - start) / steps

    return train


def steady_trainer(name):
    torch.manual_seed(0)
    # Else steps grow longer as the weights settle.
    torch.set_flush_denormal(True)
    return trainer(name)


def train(name, steps):
    steady_trainer(name)(int(steps))


def profile(name, steps):
    train = steady_trainer(name)
    with torch.profiler.profile() as profiler:
        train(int(steps))
    print(profiler.key_averages().table(row_limit=5), file=sys.stderr)


def scope(maker):
    """The nanoseconds of a `with` block. `maker` is a module and a name in it."""
    module, name = maker.rsplit(".", 1)
    make = getattr(importlib.import_module(module), name)
    timer = timeit.Timer("with make('x'): pass", globals={"make": make})
    print(min(timer.repeat(9, 20_000)) / 20_000 * 1e9)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
