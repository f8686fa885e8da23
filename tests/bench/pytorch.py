#!/usr/bin/env python3
"""Times the PyTorch hooks and the Python package beside torch.profiler, and prints ratios.

Run it with a Python that has PyTorch. Intervals are 95%.
"""

import argparse
import contextlib
import json
import random
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import BUILD, Host
from verdicts import show

MODELS = ["mlp", "convolutional", "transformer"]
HERE = Path(__file__).parent
WORKLOAD = [sys.executable, HERE / "pytorch_models.py"]
# Student's t from this many samples on.
T_95 = {2: 12.71, 3: 4.30, 4: 3.18, 5: 2.78, 6: 2.57, 8: 2.36, 10: 2.26, 20: 2.09, 100: 1.98}


def mean_and_error(samples):
    t = min(t for count, t in T_95.items() if count <= len(samples))
    return statistics.mean(samples), t * statistics.stdev(samples) / len(samples) ** 0.5


def seconds(host, *command, **options):
    start = time.perf_counter()
    host.execute(*command, timeout=None, **options)
    return time.perf_counter() - start


def under_ringside(host, *flags):
    return [host.binary, "run", *flags, "--", *WORKLOAD]


def start_up(host, _flags):
    def once(path):
        return seconds(host, sys.executable, "-c", "pass", env={"PYTHONPATH": path})

    added = [once(BUILD / "lib/ringside/python") - once(None) for _ in range(100)]
    added_ms = statistics.median(added) * 1e3
    show("added to Python's start-up", f"{added_ms:.1f} ms", "< 5 ms", added_ms < 5)


def span(host, _flags):
    ours = float(host.execute(*under_ringside(host, "-q"), "scope", "ringside.span").stdout)
    theirs = float(host.execute(*WORKLOAD, "scope", "torch.profiler.record_function").stdout)
    measured = f"{ours:.0f} ns against {theirs:.0f} ns, {theirs / ours:.0f}x"
    show("Python span against record_function", measured, ">= 20x", theirs >= 20 * ours)


def take_turns(host, model, turns, arms, *run_flags):
    """The CPU time of each arm's steps, and the operators of one."""
    script = [sys.executable, HERE / "pytorch_turns.py", host.program("libhook_switch.so")]
    done = host.cli("run", "-q", *run_flags, "--", *script, model, turns, *arms, timeout=None)
    return json.loads(done.stdout)


def added_by(arm, times):
    return mean_and_error([on - off for on, off in zip(times[arm], times["off"])])


def share_added(host, model, turns, arm):
    """A step's time, and what the default budget adds to it, with the error."""
    # The half of the steps that has no hooks earns budget too, so the other half gets 0.25%.
    times = take_turns(host, model, turns, ["off", arm], "--budget=0.125%")
    step = statistics.mean(times["off"])
    return step, *(part / step for part in added_by(arm, times))


def default(host, flags):
    for model in flags.models:
        step, mean, error = share_added(host, model, flags.turns, "on")
        what = f"default, {model}, steps of {step * 1e3:.1f} ms"
        show(what, f"{mean:+.2%} ± {error:.2%}", "<= 1%", mean + error <= 0.01)


def rebuilding(host, flags):
    for model in flags.models:
        _, mean, error = share_added(host, model, flags.turns // 4, "rebuilding")
        show(f"with PyTorch's rebuilds, {model}", f"{mean:+.2%} ± {error:.2%}")


def operator(host, flags):
    for model in flags.models:
        times = take_turns(host, model, flags.turns // 10, ["off", "empty", "on"], "--all")
        scale = 1e9 / times["operators"]
        ours, floor = (
            " ± ".join(f"{part * scale:.0f}" for part in added_by(arm, times))
            for arm in ("on", "empty")
        )
        what = f"each of {times['operators']} operators, {model}"
        show(what, f"{ours} ns; empty callbacks {floor} ns")


def everything(host, flags):
    for model in flags.models:
        work = [model, flags.steps]
        commands = [[*WORKLOAD, "train", *work], [*under_ringside(host, "--all"), "train", *work]]
        rounds = []
        for _ in range(flags.launches):
            times = {place: seconds(host, *commands[place]) for place in random.sample([0, 1], 2)}
            rounds.append((times[0], times[1]))
        plain = statistics.mean(off for off, _ in rounds)
        ours, error = mean_and_error([on - off for off, on in rounds])
        theirs = seconds(host, *WORKLOAD, "profile", *work) - plain
        least = theirs / (max(ours, 0) + error)
        show(
            f"--all, {model}, {flags.steps} steps in {plain:.1f} s",
            f"{ours:+.2f} ± {error:.2f} s against {theirs:+.1f} s, over {least:.0f}x",
            ">= 20x",
            least >= 20,
        )


PARTS = {
    "start-up": start_up,
    "span": span,
    "default": default,
    "rebuilding": rebuilding,
    "operator": operator,
    "all": everything,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
parser.add_argument("--launches", type=int, default=10, help="of each command, at least 2")
parser.add_argument("--turns", type=int, default=4000, help="steps with hooks, and without")
parser.add_argument("--steps", type=int, default=200, help="steps from launch to table")
flags = parser.parse_args()
for part in flags.parts:
    with contextlib.closing(Host()) as host:
        # As on a user's machine, Python keeps the bytecode of our modules.
        host.env.pop("PYTHONDONTWRITEBYTECODE", None)
        PARTS[part](host, flags)
