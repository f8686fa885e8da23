#!/usr/bin/env python3
"""One collector under simulated hosts that each forward 500 changed series every 10 s.

Usage: tests/bench/collector.py [--hosts 1000] [--rounds 6] [--max-mib 1024] [--tls] [--metrics]
"""

import argparse
import contextlib
import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import ROOT, Host, cpu_seconds, free_address, memory_mb

# So that all run at the priority that the benchmark was given.
SAME_SESSION = {"start_new_session": False}
QUERIES = [
    ("spans", "--limit", "20"),
    ("spans",),
    ("spans", "--limit", "20", "--since", "30s"),
    ("spans", "--job", "job7"),
    ("runs",),
    ("status",),
]


def issue_certificates(host, hosts):
    folder, script = host.folder / "tls", ROOT / "deploy" / "ringside-cert"
    for number in range(hosts):
        host.execute(script, folder, "host", f"h{number}")
    return host.execute(script, folder, "collector", "127.0.0.1").stdout.split(), [folder]


def measure(host, options):
    address = free_address()
    flags, folder = issue_certificates(host, options.hosts) if options.tls else (["--insecure"], [])
    metrics = ["--metrics", free_address()] if options.metrics else []
    config = host.folder / "ringside.toml"
    config.write_text(f"[store]\nmax_mib = {options.max_mib}\n")
    flags += ["--config", config, "--listen", address, *metrics]
    daemon = host.start_daemon(*flags, **SAME_SESSION)
    start = time.monotonic()
    arguments = (address, options.hosts, options.rounds, *folder)
    load = host.spawn(
        host.program("fleet_load"), *arguments, stdout=subprocess.PIPE, **SAME_SESSION
    )

    # Queries run under the load, once every host has data. Their CPU counts as the collector's.
    times = {query: [] for query in QUERIES}
    time.sleep(10)
    while load.poll() is None:
        for query, seconds in times.items():
            asked = time.monotonic()
            host.cli(*query, "--json", **SAME_SESSION)
            seconds.append(time.monotonic() - asked)
            time.sleep(1)
    cores = cpu_seconds(daemon.pid) / (time.monotonic() - start)
    sent = json.loads(load.stdout.read())
    stored = sum(row["time"]["count"] for row in host.query("spans")["spans"])

    print(f"{options.hosts} hosts for {options.rounds * 10} s: {stored / sent['spans']:.6f} stored")
    print(f"acknowledged after {sent['median_lag_s']:.3f} s, at worst {sent['worst_lag_s']:.3f} s")
    print(f"CPU: {cores:.2f} cores, {cores / 2:.2f}x the target of 2")
    memory = memory_mb(daemon.pid, "VmHWM") * 1e6 / 2**20
    print(f"peak memory: {memory:.0f} MiB, {memory / 1024:.2f}x the target of 1 GiB")
    print(f"store: {host.query('status')['store']['size_bytes'] / 2**20:.0f} MiB")
    for query, seconds in times.items():
        typical, worst = statistics.median(seconds), max(seconds)
        print(f"{' '.join(query):32} {typical:.2f} s, at worst {worst:.2f}x the target of 1 s")
    return stored == sent["spans"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=6, help="of 10 s each; at least 2")
    parser.add_argument("--max-mib", type=int, default=1024, help="a smaller store fills sooner")
    parser.add_argument("--tls", action="store_true")
    parser.add_argument("--metrics", action="store_true")
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.closing(Host()) as host:
        return 0 if measure(host, options) else 1


if __name__ == "__main__":
    sys.exit(main())
