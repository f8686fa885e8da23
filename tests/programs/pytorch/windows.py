"""Has neither steps nor scopes, and runs until operators have been switched off and on again."""

import ctypes

import torch

RINGSIDE_ORIGIN_OPERATOR = 2
is_recording = ctypes.CDLL("libringside.so.1").ringside_recording

x = torch.ones(2, 2)
while is_recording(RINGSIDE_ORIGIN_OPERATOR):
    for _ in range(100):
        x.t()
calls = 0
while not is_recording(RINGSIDE_ORIGIN_OPERATOR):
    x.neg()
    calls += 1
for _ in range(10):
    x.neg()
print(calls + 10)
