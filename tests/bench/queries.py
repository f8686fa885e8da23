#!/usr/bin/env python3
"""How long queries take on large inputs, from starting the command to its exit."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from director import Director, record
from harness import Host

SIZE = 100_000


def best_ms(host, command):
    def once():
        start = time.perf_counter()
        host.cli(*command.split(), status=None, stdout=subprocess.DEVNULL)
        return 1000 * (time.perf_counter() - start)

    return min(once() for _ in range(3))


def many_names(host):
    for run in ("one", "two"):
        record(host, [("span", f"name{name}", 1000 + name) for name in range(SIZE)], "names", run)
    return [
        "spans --run last",
        "spans --run last --sort self",
        "spans --run last --sort p99",
        "spans --run last --json",
        "diff names",
        "doctor",
    ]


def huge_dag(host):
    ops = [("op", f"Type{op % 7}", "") for op in range(SIZE)]
    edges = [("edge", op, op + step) for step in (1, 5000) for op in range(SIZE - step)]
    director = Director(host).do(("dag", "huge"), *ops, *edges)
    for _ in range(4):
        director.do(("run", *[100] * SIZE))
    director.finish()
    return ["dags", "dags --json"]


def many_runs(host):
    uses = [("use", f"api{api}") for api in range(100)]
    for run in range(1000):
        record(host, [*uses, ("span", "work", 1), ("step",)], f"job{run % 100}", rank=0)
    return ["runs", "processes", "usage", "usage --json", "steps", "ranks", "status", "doctor"]


def main():
    for title, fill in (
        ("two runs of 100,000 names", many_names),
        ("a DAG of 100,000 operators", huge_dag),
        ("1,000 runs of 100 jobs, with 100 APIs each", many_runs),
    ):
        with contextlib.closing(Host()) as host:
            host.start_daemon()
            floor_ms = best_ms(host, "values")
            print(f"{title} (an empty answer takes {floor_ms:.0f} ms)")
            for command in fill(host):
                took_ms = best_ms(host, command)
                print(f"  {command:32}{took_ms:7.0f} ms {took_ms / floor_ms:6.1f}x", flush=True)


if __name__ == "__main__":
    main()
