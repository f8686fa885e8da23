"""Trains on gloo ranks. Rank 1 is slow in its forward pass."""

import time

import torch
import torch.distributed as dist


class Model(torch.nn.Linear):
    def forward(self, x):
        time.sleep(0.1 * dist.get_rank())
        return super().forward(x)


dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(Model(4, 4))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for x in torch.utils.data.DataLoader(torch.ones(16, 4)):
    optimizer.zero_grad()
    model(x).sum().backward()
    optimizer.step()
dist.destroy_process_group()
