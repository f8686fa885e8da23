#!/usr/bin/env python3
"""How often `ringside diff` raises a false alarm, and how often it finds a real regression.

Each trial is three real PyTorch runs, one after the other: two identical ones, and one in which an
operator that holds 10% of the step has 50% more work. The trials take turns among the operators
and models of diff_model.py. Run it with a Python that has PyTorch.
"""

import argparse
import contextlib
import sys
from pathlib import Path

from verdicts import show

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Host

MODEL = [sys.executable, Path(__file__).with_name("diff_model.py")]
OPERATORS = ["erfinv", "bmm", "neg_"]


def regressions(host, before, after):
    return [
        change["name"] for change in host.query("diff", before, after, status=None)["regressions"]
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--store", help="keep the runs in this folder")
    options = parser.parse_args()
    false_alarms = found = 0
    with contextlib.closing(Host()) as host:
        host.env["RINGSIDE_STATE_DIR"] = options.store or host.state_dir
        sizes = {operator: int(host.execute(*MODEL, operator).stdout) for operator in OPERATORS}
        for trial in range(options.trials):
            operator = OPERATORS[trial % len(OPERATORS)]
            first, same, slower = (
                f"{operator}-{trial}-{job}" for job in ("first", "same", "slower")
            )
            for job, factor in ((first, 1), (same, 1), (slower, 1.5)):
                size = round(factor * sizes[operator])
                host.cli("run", "--quiet", "--job", job, "--", *MODEL, operator, size)
            alarms, blamed = regressions(host, first, same), regressions(host, first, slower)
            false_alarms += bool(alarms)
            found += blamed[:1] == [f"aten::{operator}"]
            print(f"{operator:8} identical: {alarms}, slower: {blamed}", flush=True)
    trials = options.trials
    show(
        "diff: false alarms",
        f"{false_alarms} of {trials}",
        "<= 1 in 20",
        20 * false_alarms <= trials,
    )
    show(
        "diff: slower operator first",
        f"{found} of {trials}",
        ">= 19 in 20",
        20 * found >= 19 * trials,
    )


if __name__ == "__main__":
    main()
