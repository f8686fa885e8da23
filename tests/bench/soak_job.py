"""Trains a small net at a leisurely pace for some seconds, and prints how many steps it took."""

import os
import sys
import time

import torch
from torch import nn

torch.set_num_threads(1)
net = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 4))
optimizer = torch.optim.Adam(net.parameters())
print(os.getpid(), flush=True)
steps, end = 0, time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    with torch.profiler.record_function("batch"):
        images, labels = torch.randn(16, 1, 8, 8), torch.randint(4, (16,))
    nn.functional.cross_entropy(net(images), labels).backward()
    optimizer.step()
    optimizer.zero_grad()
    steps += 1
    time.sleep(0.05)
print(steps)
