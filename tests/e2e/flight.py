"""Drives tests/programs/flight.cc, and reads the traces that come of it."""

import collections
import decimal
import gzip
import json
import subprocess


class Flight:
    def __init__(self, host, job="flight", launcher=(), **env):
        self.process = host.spawn(
            *launcher,
            host.program("flight"),
            env={"RINGSIDE_JOB": job, **env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def __call__(self, *words):
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"
        return self

    def end(self):
        self.process.stdin.close()
        assert self.process.wait() == 0


def read_trace(path):
    """The events of a trace, with exact times."""
    opener = gzip.open if str(path).endswith(".gz") else open
    with opener(path, "rb") as file:
        return json.load(file, parse_float=decimal.Decimal)["traceEvents"]


def export(host, *flags):
    text = host.cli("trace", "-o", "-", *flags).stdout
    return json.loads(text, parse_float=decimal.Decimal)["traceEvents"]


def span_durations(events):
    """Nanoseconds, by name."""
    durations = collections.defaultdict(list)
    for event in events:
        if event["ph"] == "X" and event["cat"] in ("user", "scope", "operator", "nvtx", "cuda"):
            durations[event["name"]].append(int(event["dur"] * 1000))
    return dict(durations)


def span_counts(events):
    return {name: len(durations) for name, durations in span_durations(events).items()}
