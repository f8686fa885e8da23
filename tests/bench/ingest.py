#!/usr/bin/env python3
"""What draining costs the daemon, recorder and store included, against two reads of the clock.

Usage: python3 tests/bench/ingest.py [--seconds N] [spans] [idle] [processes]
It needs a build with the tests.
"""

import argparse
import contextlib
import re
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Host
from producers import Scripted, counts, record

RATE = 5_000_000


def cpu_seconds(daemon):
    # The id that clock_getcpuclockid gives.
    return time.clock_gettime((~daemon.pid << 3) | 2)


def resident_mb(daemon, field="VmRSS"):
    status = Path(f"/proc/{daemon.pid}/status").read_text()
    return int(re.search(field + r":\s*(\d+)", status)[1]) / 1000


@contextlib.contextmanager
def fresh_daemon():
    with contextlib.closing(Host()) as host:
        daemon = host.start_daemon()
        host.cli("status")
        yield host, daemon


def spans(seconds):
    for names, target in ((100, 0.4), (100_000, 2.0)):
        with fresh_daemon() as (host, daemon):
            before = cpu_seconds(daemon)
            output = host.execute(host.program("paced_spans"), names, RATE, seconds).stdout
            count, took, floor_ns = map(float, output.split())
            host.cli("processes")
            cost_ns = (cpu_seconds(daemon) - before) * 1e9 / count
            peak_mb = resident_mb(daemon, "VmHWM")
            coverage = host.query("spans", "--limit", 1)["coverage"]
            assert coverage["recorded"] + coverage["ledger_only"] == count
            print(
                f"{names:>7,} names at {count / took / 1e6:.1f}M spans/s: {cost_ns:.1f} ns a span,",
                f"{cost_ns / floor_ns:.2f}x two reads of {floor_ns:.1f} ns (target {target}x);",
                f"{coverage['ledger_only']:,} overflowed; peak {peak_mb:.0f} MB",
            )


def idle(seconds):
    with fresh_daemon() as (host, daemon):
        for _ in range(100):
            Scripted(host, "names", 20, "wait")
        host.cli("status")
        before = cpu_seconds(daemon)
        time.sleep(seconds)
        share = (cpu_seconds(daemon) - before) / seconds
        print(
            f"100 idle processes: {share:.2%} of a core (target 0.3%),",
            f"{resident_mb(daemon):.0f} MB (target 50)",
        )


def processes(_):
    with fresh_daemon() as (host, daemon):
        before, started = cpu_seconds(daemon), time.monotonic()
        record(host, "forks", 10_000)
        took = time.monotonic() - started
        counted = counts(host)["child"]
        print(
            f"10,000 short processes in {took:.1f} s: {counted:,} counted,",
            f"{(cpu_seconds(daemon) - before) * 100:.0f} us each; {resident_mb(daemon):.0f} MB",
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (spans, idle, processes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.seconds)
