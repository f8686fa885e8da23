"""`ringside ranks` on real gloo ranks."""

import os
import signal

import pytest
from gloo import blamed, reports_of, start_ranks
from harness import TIMEOUT, wait_for


@pytest.mark.parametrize("part", ["data", "forward", "none"])
def test_names_the_delayed_rank_and_phase_and_else_no_one(host, daemon, part):
    reports = reports_of(start_ranks(host, part, 200 if part == "none" else 30))

    answer = host.query("ranks")
    assert len(answer["ranks"]) == 2
    assert not answer["stalled"]
    assert blamed(answer) == ([] if part == "none" else [(1, part)])
    assert ("is a straggler" in reports) == (part != "none")


def test_names_a_rank_that_is_stopped_while_no_operator_is_sampled(host, daemon):
    start_ranks(host, "none", 10**9, "--budget", "0%")

    def stepping_ranks():
        processes = host.query("processes")["processes"]
        return sum(process.get("last_step", 0) > 20 for process in processes) == 2 and processes

    processes = wait_for(stepping_ranks, "both ranks to step", TIMEOUT)
    assert all(process["facts"]["torch.operators"] != "all" for process in processes)
    os.kill(next(one["pid"] for one in processes if one["rank"] == 1), signal.SIGSTOP)

    def verdict():
        answer = host.query("ranks")
        waiting = [group["open_spans"] for group in answer["groups"] if 0 in group["ranks"]]
        stopped = any(rank["state"] == "stopped" for rank in answer["ranks"])
        return stopped and "gloo:all_reduce" in str(waiting) and answer

    answer = wait_for(verdict, "rank 0 to wait for rank 1")
    assert blamed(answer) == [(1, "")]
    assert "rank 1 is stopped by a signal" in answer["findings"][0]["summary"]
