"""Runs one operator in forked DataLoader workers, and another in a spawned one."""

import torch
from torch.utils.data import DataLoader, Dataset


class Data(Dataset):
    def __init__(self, operator):
        self.operator = operator

    def __len__(self):
        return 12

    def __getitem__(self, index):
        return getattr(torch, self.operator)(torch.ones(2))


if __name__ == "__main__":
    torch.ones(2).cos()
    for operator, method, workers in (("cos", "fork", 2), ("sin", "spawn", 1)):
        list(DataLoader(Data(operator), num_workers=workers, multiprocessing_context=method))
