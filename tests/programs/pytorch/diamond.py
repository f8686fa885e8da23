"""Steps with two branches, a view and a write in place. Every third step is different."""

import sys

import ringside
import torch

x = torch.arange(16.0).reshape(4, 4)
for step in range(int(sys.argv[1])):
    root = x.neg()
    left, right = root.sin(), root.cos()
    turned = left.t()
    left.relu_()
    result = turned.mm(right)
    if step % 3 == 2:
        result = result.abs()
    ringside.step()
print(result.tolist())

if "--train" in sys.argv:
    torch.manual_seed(1)
    weight = torch.randn(4, 4, requires_grad=True)
    for _ in range(6):
        x.mm(weight).tanh().sum().backward()
        with torch.no_grad():
            weight.sub_(weight.grad)
        weight.grad = None
        ringside.step()
    print(weight.tolist())

if "--vary" in sys.argv:
    for length in range(1, 41):
        for _ in range(length):
            x.exp()
        ringside.step()
