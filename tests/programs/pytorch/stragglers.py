"""One of two gloo ranks. Arguments: where rank 1 sleeps, and the number of steps.

It sleeps in the data loader ("data"), in the forward pass ("forward") or nowhere ("none").
With TRACE_FILE set, torch.profiler watches too, and writes that file.
"""

import contextlib
import os
import sys
import time

import torch
import torch.distributed as dist

DELAY_SECONDS = 0.05
DELAYED_PART, STEPS = sys.argv[1], int(sys.argv[2])


def delay(part):
    if part == DELAYED_PART and os.environ["RANK"] == "1":
        time.sleep(DELAY_SECONDS)


class Batches(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            delay("data")
            yield torch.ones(64, 256)


class Model(torch.nn.Linear):
    def forward(self, batch):
        delay("forward")
        return super().forward(batch).sum()


torch.set_num_threads(1)
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(Model(256, 256))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
batches = iter(torch.utils.data.DataLoader(Batches(), batch_size=None))
trace_file = os.environ.get("TRACE_FILE")
with torch.profiler.profile() if trace_file else contextlib.nullcontext() as profiler:
    for _ in range(STEPS):
        optimizer.zero_grad()
        model(next(batches)).backward()
        optimizer.step()
if trace_file:
    profiler.export_chrome_trace(trace_file)
dist.destroy_process_group()
