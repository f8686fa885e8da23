#!/usr/bin/env python3
"""Times `ringside import` against Python's json.load, which only reads the same trace.

Usage: tests/bench/import_speed.py [--megabytes 200] [--rounds 3]
"""

import argparse
import contextlib
import itertools
import json
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import DATA, Host

READ_ONLY = """
import json, sys, time
start = time.perf_counter()
with open(sys.argv[1], "rb") as file:
    trace = json.load(file)
print(time.perf_counter() - start)
"""


def kineto_pieces() -> Iterator[str]:
    """The events of a real GPU trace, as PyTorch wrote them, again and again at later times."""
    text = (DATA / "kineto_h100_trace.json").read_text()
    events = text[text.index("{", text.index('"traceEvents"')) : text.rindex("]")].rstrip()
    parts = re.split(r'(?:(?<="ts": )|(?<="correlation": ))(\d+)', events)
    for copy in itertools.count():
        shift = 20_000 * copy
        yield "".join(str(int(part) + shift) if i % 2 else part for i, part in enumerate(parts))


def compact_pieces() -> Iterator[str]:
    """Small events with no space and no arguments: the most spans that the size can hold."""
    for block in itertools.count():
        yield ",".join(
            f'{{"ph":"X","name":"op{n % 100}","pid":1,"tid":{n % 4},"ts":{n * 5},"dur":{n % 17}}}'
            for n in range(10_000 * block, 10_000 * (block + 1))
        )


def write_trace(path: Path, pieces: Iterator[str], size: int) -> None:
    with path.open("w") as file:
        file.write('{"traceEvents": [' + next(pieces))
        while file.tell() < size:
            file.write("," + next(pieces))
        file.write("]}")


def peak_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def measure(label: str, pieces: Iterator[str], size: int, rounds: int) -> None:
    with contextlib.closing(Host()) as host:
        path = host.folder / "trace.json"
        write_trace(path, pieces, size)
        daemon = host.start_daemon()
        python_s, import_s = [], []
        for number in range(rounds):
            python_s.append(float(host.execute(sys.executable, "-c", READ_ONLY, path).stdout))
            start = time.perf_counter()
            result = host.cli("import", "--json", "--job", f"round{number}", path)
            import_s.append(time.perf_counter() - start)
        spans = int(json.loads(result.stdout)["files"][0]["imported"]["spans"])
        size, peak = path.stat().st_size, peak_bytes(daemon.pid)
        print(
            f"{label}: {size / 1e6:.0f} MB, {spans:,} spans; json.load {min(python_s):.2f} s, "
            f"import {min(import_s):.2f} s: {min(python_s) / min(import_s):.1f}x (target 2x); "
            f"daemon's peak memory {peak / 1e6:.0f} MB: {peak / size:.2f}x the file (target 2x)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for label, pieces in (("Kineto", kineto_pieces()), ("compact", compact_pieces())):
        measure(label, pieces, options.megabytes * 10**6, options.rounds)


if __name__ == "__main__":
    main()
