#!/usr/bin/env python3
"""What a daemon costs while 100 processes are attached and record nothing."""

import contextlib
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Host, cpu_seconds, memory_mb
from producers import Scripted
from verdicts import show

SECONDS = 30


def main() -> None:
    with contextlib.closing(Host()) as host:
        daemon = host.start_daemon()
        for _ in range(100):
            Scripted(host, "names", 20, "wait")
        host.cli("status")
        before = cpu_seconds(daemon.pid)
        time.sleep(SECONDS)
        share = (cpu_seconds(daemon.pid) - before) / SECONDS
        show("idle daemon, 100 processes", f"{share:.2%} of a core", "at most 0.3%", share <= 0.003)
        resident_mb = memory_mb(daemon.pid)
        show("  resident", f"{resident_mb:.0f} MB", "at most 50 MB", resident_mb <= 50)


if __name__ == "__main__":
    main()
