"""Uses PyTorch's C functions where it knows them by identity, and marks its own steps."""

import io
import time

import ringside
import torch


def squash(x):
    return torch.sigmoid(x)


with torch.device("meta"):
    print(torch.ones(1).device, torch.zeros(1, dtype=torch.int8).device)
layer = torch.nn.TransformerEncoderLayer(8, 2, 16, activation="gelu")
torch.save(layer, io.BytesIO())
print(torch.jit.script(squash)(torch.tensor(0.0)).item())

optimizer = torch.optim.SGD(layer.parameters(), 0.1)
for _ in range(10):
    time.sleep(0.02)
    layer(torch.ones(2, 1, 8)).sum().backward()
    optimizer.step()
    ringside.step()
