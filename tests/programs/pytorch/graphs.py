"""Compiles a function three times, calls Ringside inside compiled code, and runs lazy tensors."""

import ringside
import torch
import torch._lazy.metrics
import torch._lazy.ts_backend

model = torch.nn.Linear(8, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


@torch.compile(backend="eager", fullgraph=True)
def reduce(x, mode):
    y = model(x).tanh()
    return y.sum() if mode == "sum" else y.mean()


for batch, mode in [(4, "sum")] * 3 + [(5, "sum")] * 3 + [(6, "mean")] * 3:
    optimizer.zero_grad()
    reduce(torch.ones(batch, 8), mode).backward()
    optimizer.step()


@ringside.span("decorated")
def double(x):
    return x * 2


@torch.compile(backend="eager", fullgraph=True)
def instrumented(x):
    with ringside.span("inside"), ringside.capture():
        ringside.value("size", 1)
        ringside.log_usage("inside", mode="full")
        return torch.relu(double(x)) + 1


with ringside.span("outside"):
    assert instrumented(torch.ones(1)).item() == 3

before = model.bias.clone()
torch.compile(optimizer.step, backend="eager")()
assert not torch.equal(before, model.bias)


def lazy_step(batch):
    result = torch.ones(batch, 3).to("lazy").relu()
    torch._lazy.mark_step()
    return result.shape


torch._lazy.ts_backend.init()
for batch in (4, 4, 5, 4):
    lazy_step(batch)
print(torch._lazy.metrics.counter_value("UncachedCompile"))
