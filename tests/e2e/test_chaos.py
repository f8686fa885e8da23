"""Counts stay exact while producers and the daemon are forked, stopped and killed at random.

RINGSIDE_CHAOS_FAULTS and RINGSIDE_CHAOS_SEED give a longer or another run. The seed fixes the
sequence of faults; the scheduler decides where each lands.
"""

import collections
import contextlib
import mmap
import os
import random
import signal
import struct
import time
from pathlib import Path
from subprocess import DEVNULL

import pytest
from harness import wait_for
from keeper import Keeper

FAULTS = int(os.environ.get("RINGSIDE_CHAOS_FAULTS", "30"))
SEED = int(os.environ.get("RINGSIDE_CHAOS_SEED", "1"))
PRODUCERS = 4

# As in chaos_producer.cc.
TALLY = struct.Struct("8q")
Tally = collections.namedtuple(
    "Tally", "pid started_ns exit_ns replaced_ns use_stage begun ended ended_sum"
)


def is_gone(pid):
    """Whether all its threads have ended."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True
    return "\nState:\tZ" in status and "\nThreads:\t1\n" in status


class Chaos:
    def __init__(self, host, keeper):
        self.host = host
        self.keeper = keeper
        self.random = random.Random(SEED)
        self.path = host.folder / "tallies"
        with self.path.open("w+b") as file:
            file.truncate(TALLY.size << 20)
            self.memory = mmap.mmap(file.fileno(), 0)
        self.producers = []
        self.faults = collections.Counter()
        # The numbers of the images whose processes have ended, and of those that must be exact.
        self.gone = set()
        self.promised = set()
        self.start_daemon()

    def start_daemon(self):
        self.daemon = (self.keeper or self.host).start_daemon(
            "--config", self.host.folder / "chaos.toml"
        )
        self.frozen = False
        self.daemon_started_ns = time.monotonic_ns()

    def tallies(self):
        taken = TALLY.unpack_from(self.memory)[0]
        return {
            number: Tally(*TALLY.unpack_from(self.memory, number * TALLY.size))
            for number in range(1, taken + 1)
        }

    def living(self):
        tallies = {n: t for n, t in self.tallies().items() if t.pid and n not in self.gone}
        self.gone |= {number for number, tally in tallies.items() if is_gone(tally.pid)}
        return [tally.pid for number, tally in tallies.items() if number not in self.gone]

    def add_producers(self):
        self.producers = [process for process in self.producers if process.poll() is None]
        while len(self.producers) < PRODUCERS:
            seed = random.Random(f"{SEED} {len(self.tallies())} {len(self.producers)}")
            program = self.host.program("chaos_producer")
            self.producers.append(self.host.spawn(program, self.path, seed.getrandbits(63)))

    def kill_producer(self):
        victim = self.random.random()
        if self.producers:
            self.producers[int(victim * len(self.producers))].kill()

    def toggle_daemon(self):
        self.frozen = not self.frozen
        (self.daemon.freeze if self.frozen else self.daemon.thaw)()

    def restart_daemon(self, end):
        assert self.daemon.process.poll() is None, self.daemon.log()
        end()
        time.sleep(self.random.choice((0, 0, 0.05, 0.3)))
        self.start_daemon()

    def kill_daemon(self):
        self.restart_daemon(self.daemon.kill)

    def kill_daemon_in_commit(self):
        query = self.host.spawn(self.host.binary, "status", stdout=DEVNULL, stderr=DEVNULL)
        time.sleep(self.random.uniform(0, 0.03))
        query.kill()
        query.wait()
        self.kill_daemon()

    def stop_daemon(self):
        self.restart_daemon(self.daemon.stop)

    def settle(self):
        """A query makes this daemon store all that it holds of the processes that have ended."""
        self.daemon.thaw()
        self.frozen = False
        self.living()
        assert self.daemon.process.poll() is None, self.daemon.log()
        self.host.cli("status")
        tallies = self.tallies()
        # A process delivers its memory when it starts to record, and again when it exits.
        self.promised |= {
            number
            for number in self.gone
            if max(tallies[number].started_ns, tallies[number].exit_ns) > self.daemon_started_ns
        }

    def run(self):
        faults = {
            self.kill_producer: 3,
            self.toggle_daemon: 3,
            self.kill_daemon: 1.5,
            self.kill_daemon_in_commit: 1,
            self.stop_daemon: 0.5,
        }
        for _ in range(FAULTS):
            self.add_producers()
            time.sleep(self.random.uniform(0, 0.15))
            if self.random.random() < 0.4:
                self.settle()
            [fault] = self.random.choices(list(faults), list(faults.values()))
            self.faults[fault.__name__] += 1
            fault()
        self.daemon.thaw()
        struct.pack_into("q", self.memory, 16, 1)
        wait_for(lambda: all(p.poll() is not None for p in self.producers), "the producers")
        wait_for(lambda: not self.living(), "their children")
        self.settle()
        if self.keeper:
            self.promise_what_was_kept()

    def promise_what_was_kept(self):
        """All but a region that a daemon had accepted, and not yet handed over, when it died."""
        wait_for(lambda: not self.keeper.names(), "the daemon to release every region")
        images = collections.defaultdict(list)
        for number, tally in self.tallies().items():
            if tally.use_stage == 2:
                images[tally.pid].append(number)
        unkept = [pid for pid in images if len(self.keeper.seen[pid]) < len(images[pid])]
        assert len(unkept) <= self.faults["kill_daemon"] + self.faults["kill_daemon_in_commit"]
        self.promised |= {
            n for pid, numbers in images.items() if pid not in unkept for n in numbers
        }


def check_image(number, tally, promised, spans, values, uses):
    """A round that had begun and not ended at the kill may count or not. All else is exact."""
    timed = spans.get(f"t{number}", {}).get("time", {"count": 0, "total_ns": 0})
    outer = spans.get(f"s{number}", {}).get("time", {"count": 0})
    value = values.get(f"v{number}", {"count": 0, "sum": 0})
    use = uses.get(f"u{number}", {"process_count": 0})
    least, least_sum = (tally.ended, tally.ended_sum) if promised else (0, 0)
    for count in (timed["count"], outer["count"], value["count"]):
        assert least <= count <= tally.begun, (number, tally)
    for total in (timed["total_ns"], value["sum"]):
        assert least_sum <= total <= tally.begun * (tally.begun + 1) // 2, (number, tally)
    assert (promised and tally.use_stage == 2) <= use["process_count"] <= min(tally.use_stage, 1)
    assert timed.get("recorded", 0) <= tally.begun, (number, tally)


@pytest.mark.sanitized
@pytest.mark.parametrize("kept", [False, True], ids=["alone", "with_descriptor_store"])
def test_counts_equal_the_producers_own_tallies(host, kept):
    (host.folder / "chaos.toml").write_text('[store]\nflush_interval = "1s"\n')
    with contextlib.closing(Keeper(host)) if kept else contextlib.nullcontext() as keeper:
        chaos = Chaos(host, keeper)
        chaos.run()
        spans, values, uses = (host.rows(command) for command in ("spans", "values", "usage"))
        assert host.query("status")["refusals"] == []
        chaos.daemon.process.send_signal(signal.SIGTERM)
        assert chaos.daemon.process.wait() == 0

    tallies = chaos.tallies()
    for number, tally in tallies.items():
        check_image(number, tally, number in chaos.promised, spans, values, uses)
    assert chaos.promised
    print(
        f"\nseed {SEED}: {dict(chaos.faults)}; {len(tallies)} images,",
        f"{sum(tally.replaced_ns > 0 for tally in tallies.values())} ended by exec,",
        f"{len(chaos.promised)} promised and exact;",
        f"{3 * sum(tally.ended for tally in tallies.values()):,} records",
    )
