#!/usr/bin/env python3
"""A light, mixed load for a long time: counts stay exact, and what the daemon holds levels off.

Usage: tests/bench/soak.py [--minutes 30]

One PyTorch job and one C++ service last the whole time. Short PyTorch jobs, forked workers,
threads, DAGs, queries and scrapes come and go, and all is forwarded to a collector.
"""

import argparse
import collections
import contextlib
import itertools
import sys
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from fleet import wait_until_sent
from harness import Host, cpu_seconds, descriptors, free_address, http_get, memory_mb
from verdicts import show

STORE_MIB = 16
TURN_S = 2
SHORT_JOB_EVERY_S = 60
# The store and the flight recorder take some minutes to fill.
LEVELS_AFTER_MINUTES = 20
QUERIES = ["spans", "steps", "processes", "runs", "usage", "dags", "slowest", "status", "doctor"]
# So that all run at the priority that the benchmark was given.
SAME_SESSION = {"start_new_session": False}


class TorchJob:
    def __init__(self, host, name, seconds):
        script = Path(__file__).with_name("soak_job.py")
        launch = (host.binary, "run", "--job", name, "--", sys.executable, script, seconds)
        self.process = host.spawn(*launch, stdout=PIPE, stderr=DEVNULL, **SAME_SESSION)

    def steps(self):
        """Waits for its end."""
        steps = int(self.process.stdout.read().split()[-1])
        assert self.process.wait() == 0
        return steps


class Soak:
    def __init__(self, host, collector, seconds):
        self.host = host
        self.collector = collector
        self.metrics = free_address()
        config = host.folder / "ringside.toml"
        config.write_text(f"[store]\nmax_mib = {STORE_MIB}\n")
        common, address = ("--config", config, "--insecure"), free_address()
        self.receiver = collector.start_daemon(*common, "--listen", address, **SAME_SESSION)
        flags = (*common, "--metrics", self.metrics, "--forward", address)
        self.daemon = host.start_daemon(*flags, **SAME_SESSION)
        self.long_job = TorchJob(host, "long", seconds)
        self.long_pid = int(self.long_job.process.stdout.readline())
        paced = (host.program("paced_spans"), 1000, 40_000, seconds)
        self.service = host.spawn(
            *paced, env={"RINGSIDE_JOB": "service"}, stdout=PIPE, **SAME_SESSION
        )
        self.short_jobs = []
        self.queries = itertools.cycle(QUERIES)
        self.turns = 0

    def turn(self):
        host = self.host
        minute = self.turns * TURN_S // SHORT_JOB_EVERY_S
        if minute == len(self.short_jobs):
            self.short_jobs.append(TorchJob(host, "short", 3))
        env = {"RINGSIDE_JOB": "workers", "RINGSIDE_RUN": minute}
        work = ("forks", 5, "threads", 20, "use", "api")
        host.execute(host.program("scripted"), *work, env=env, **SAME_SESSION)
        host.execute(host.program("fleet_job"), "dag", 50, env=env, **SAME_SESSION)
        query = host.cli(next(self.queries), status=None, **SAME_SESSION)
        assert query.returncode == 0, query
        if self.turns % 10 == 0:
            http_get(self.metrics, "/metrics")
        self.turns += 1

    def sample(self):
        """By column. The store's files include SQLite's log."""
        return {
            "daemon MB": memory_mb(self.daemon.pid),
            "descriptors": descriptors(self.daemon.pid),
            "store MB": sum(file.stat().st_size for file in self.host.state_dir.iterdir()) / 1e6,
            "collector MB": memory_mb(self.receiver.pid),
            "PyTorch MB": memory_mb(self.long_pid),
            "service MB": memory_mb(self.service.pid),
        }

    def tallies(self):
        """Waits for the end of the load. Gives what was recorded, and what each store has of it."""
        service_spans = int(self.service.stdout.read().split()[0])
        steps = {
            "long": self.long_job.steps(),
            "short": sum(job.steps() for job in self.short_jobs),
        }
        wait_until_sent(self.host)
        for place, host in (("host", self.host), ("collector", self.collector)):
            for what, recorded, stored in self.tallies_on(host, service_spans, steps):
                yield f"{place}: {what}", recorded, stored

    def tallies_on(self, host, service_spans, steps):
        def spans(job, match):
            rows = host.query("spans", "--job", job, "--match", match)["spans"]
            return sum(row["time"]["count"] for row in rows)

        yield "spans of the service", service_spans, spans("service", ".")
        for job, count in steps.items():
            yield f"scopes of {job} jobs", count, spans(job, "^batch$")
            runs = host.query("runs", "--job", job)["runs"]
            yield f"steps of {job} jobs", count, sum(run["last_step"] for run in runs)
        yield "forked workers", 5 * self.turns, spans("workers", "^child$")
        yield "threads", 20 * self.turns, spans("workers", "^thread$")
        yield "users of an API", self.turns, host.rows("usage")["api"]["process_count"]
        dag = host.rows("dags", "--job", "workers")["net"]
        yield "DAG runs", 51 * self.turns, dag["runs"] + dag["warmup_runs"]


def run_load(soak, seconds):
    """Returns the highest of each column in each tenth of the time."""
    peaks = collections.defaultdict(collections.Counter)
    start = time.monotonic()
    # The jobs that last the whole time must not end before the last sample.
    while (elapsed := time.monotonic() - start) < seconds - TURN_S:
        tenth = int(10 * elapsed / seconds)
        if tenth not in peaks and peaks:
            print_peaks(max(peaks), seconds, peaks[max(peaks)])
        peaks[tenth] |= collections.Counter(soak.sample())
        soak.turn()
        time.sleep(max(0, start + soak.turns * TURN_S - time.monotonic()))
    print_peaks(max(peaks), seconds, peaks[max(peaks)])
    print(f"the daemon took {cpu_seconds(soak.daemon.pid) / seconds:.1%} of a core")
    return peaks


def print_peaks(tenth, seconds, peak):
    if tenth == 0:
        print("minute", *(f"{column:>12}" for column in peak))
    figures = (f"{figure:12.1f}" for figure in peak.values())
    print(f"{(tenth + 1) * seconds / 600:6.1f}", *figures, flush=True)


def judge_levelling(peaks, column):
    """The last three tenths go hardly higher than the three before them."""
    before, last = (max(peaks[tenth][column] for tenth in range(at, at + 3)) for at in (4, 7))
    level = last <= 1.05 * before + 2
    show(column, f"{before:.1f}, then {last:.1f}", "levels off", level)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=0.5)
    minutes = parser.parse_args().minutes
    seconds = round(60 * minutes)
    with contextlib.closing(Host()) as host, contextlib.closing(Host()) as collector:
        soak = Soak(host, collector, seconds)
        peaks = run_load(soak, seconds)
        exact = True
        for what, recorded, stored in soak.tallies():
            show(what, f"{stored:,} of {recorded:,}", "exact", stored == recorded)
            exact &= stored == recorded
        if minutes < LEVELS_AFTER_MINUTES:
            print(f"levelling is judged from --minutes {LEVELS_AFTER_MINUTES} on")
        else:
            for column in peaks[0]:
                judge_levelling(peaks, column)
        soak.daemon.stop()
    return 0 if exact else 1


if __name__ == "__main__":
    sys.exit(main())
