#!/usr/bin/env python3
"""Times the PyTorch hooks and the Python package beside torch.profiler, and prints ratios.

Run it with a Python that has PyTorch.
"""

import argparse
import contextlib
import json
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import BUILD, Host

MODELS = ["mlp", "convolutional", "transformer"]
WORKLOAD = [sys.executable, Path(__file__).with_name("pytorch_models.py")]


def seconds(run, *command, **options):
    start = time.perf_counter()
    run(*command, timeout=None, **options)
    return time.perf_counter() - start


def start_up(host, _flags):
    def once(path):
        env = {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": None}
        return seconds(host.execute, sys.executable, "-c", "pass", env=env)

    added = [once(BUILD / "lib/ringside/python") - once(None) for _ in range(100)]
    print(f"start-up: {statistics.median(added) * 1e3:.1f} ms added (target: under 5)")


def span(host, _flags):
    times = json.loads(host.cli("run", "-q", "--", *WORKLOAD, "spans").stdout)
    print(
        f"span: {times['ours']:.0f} ns, record_function {times['theirs']:.0f} ns: "
        f"{times['theirs'] / times['ours']:.0f}x faster (target: 20x)"
    )


def default(host, flags):
    for model in flags.models:
        run = host.cli("run", "-q", "--", *WORKLOAD, "overhead", model, flags.rounds, timeout=None)
        result = json.loads(run.stdout)
        print(
            f"default, {model}, steps of {result['step_s'] * 1e3:.1f} ms: "
            f"{result['mean']:+.2%} ± {result['error']:.2%} (target: at most 1%)"
        )


def everything(host, flags):
    for model in flags.models:
        work = [model, flags.steps]
        commands = [[*WORKLOAD, "train", *work], [host.binary, "run", "--all", "--"]]
        commands[1] += commands[0]
        rounds = [[seconds(host.execute, *c) for c in commands] for _ in range(flags.repeats)]
        plain, ours = map(min, zip(*rounds))
        theirs = seconds(host.execute, *WORKLOAD, "profile", *work)
        # Launches vary by more than this, so a smaller difference is no measurement.
        least = 0.01 * plain
        print(
            f"--all, {model}, {flags.steps} steps in {plain:.2f} s: {ours - plain:+.2f} s, "
            f"torch.profiler {theirs - plain:+.2f} s: {'over ' if ours - plain < least else ''}"
            f"{(theirs - plain) / max(ours - plain, least):.0f}x less (target: 20x)"
        )


PARTS = {"start-up": start_up, "span": span, "default": default, "all": everything}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
parser.add_argument("--rounds", type=int, default=200, help="off/on/off rounds of 10 steps")
parser.add_argument("--steps", type=int, default=200, help="steps of a whole launch")
parser.add_argument("--repeats", type=int, default=3, help="launches, of which the fastest counts")
flags = parser.parse_args()
for part in flags.parts:
    with contextlib.closing(Host()) as host:
        PARTS[part](host, flags)
