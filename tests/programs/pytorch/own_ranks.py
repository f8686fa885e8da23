"""Starts three ranks with no launcher. The last tells Ringside another number."""

import os

import ringside
import torch
import torch.distributed as dist


def work(rank):
    if rank == 2:
        ringside.set_rank(7)
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=3)
    dist.all_reduce(torch.ones(1))
    dist.destroy_process_group()


torch.multiprocessing.start_processes(work, nprocs=3, start_method="fork")
