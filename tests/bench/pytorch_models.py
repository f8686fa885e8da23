"""What tests/bench/pytorch.py runs: an MLP, a convolutional net and a transformer."""

import json
import statistics
import sys
import time
import timeit

import torch
from torch import nn
from torch.optim.optimizer import _global_optimizer_pre_hooks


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


def train(name, steps):
    trainer(name)(int(steps))


def profile(name, steps):
    train = trainer(name)
    with torch.profiler.profile() as profiler:
        train(int(steps))
    print(profiler.key_averages().table(row_limit=5), file=sys.stderr)


def unhooked(work):
    """Runs with no callback and no optimizer hook, as if Ringside were not there."""
    hooks = _global_optimizer_pre_hooks.copy()
    _global_optimizer_pre_hooks.clear()
    torch.autograd._enable_record_function(False)
    result = work()
    torch.autograd._enable_record_function(True)
    _global_optimizer_pre_hooks.update(hooks)
    return result


def overhead(name, rounds):
    """Off/on/off rounds in one process, once the budget's head start is spent."""
    train, tensor = trainer(name), torch.ones(2, 2)
    for _ in range(300):
        for _ in range(1000):
            tensor.t()
        train(1)
    ratios, before = [], unhooked(lambda: train(10))
    for _ in range(int(rounds)):
        on, after = train(10), unhooked(lambda: train(10))
        ratios.append(2 * on / (before + after) - 1)
        before = after
    error = 2 * statistics.stdev(ratios) / len(ratios) ** 0.5
    print(json.dumps({"step_s": before, "mean": statistics.mean(ratios), "error": error}))


def spans():
    import ringside

    def time_ns(scope, number):
        timer = timeit.Timer("with scope('x'): pass", globals={"scope": scope})
        return min(timer.repeat(9, number)) / number * 1e9

    theirs = unhooked(lambda: time_ns(torch.profiler.record_function, 10_000))
    print(json.dumps({"ours": time_ns(ringside.span, 100_000), "theirs": theirs}))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
