"""Spends the budget's head start in steps, then captures and pauses."""

import ringside
import torch

x = torch.ones(2, 2)


def work(count):
    for _ in range(count):
        x.t()


for _ in range(500):
    with torch.profiler.record_function("scope"):
        x.neg()
        work(1000)
        x.abs_()
    ringside.step()

with ringside.capture():
    for _ in range(7):
        x.cos()
ringside.pause()
x.tan()
ringside.resume()
