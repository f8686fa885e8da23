#!/usr/bin/env python3
"""How often `ringside diff` raises a false alarm, and how often it finds a real regression.

Each trial is three real PyTorch runs: two identical ones, and one in which an operator that holds
10% of the step has 50% more work. Run it with a Python that has PyTorch.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
RINGSIDE = Path(os.environ.get("RINGSIDE_BUILD_DIR", HERE.parents[1] / "build"), "bin", "ringside")
MODEL = [sys.executable, HERE / "diff_model.py"]


def launch(elements_by_job, together):
    running = []
    for job, elements in elements_by_job.items():
        command = [RINGSIDE, "run", "--job", job, "--", *MODEL, str(elements)]
        running.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        if not together:
            running[-1].wait()
    assert all(process.wait() == 0 for process in running)


def regressions(before, after):
    command = [RINGSIDE, "diff", before, after, "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode in (0, 1), result.stderr
    return [change["name"] for change in json.loads(result.stdout)["regressions"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--store", help="keep the runs in this folder")
    parser.add_argument(
        "--together",
        action="store_true",
        help="run a trial's jobs at once on one core, for a machine whose speed keeps changing",
    )
    options = parser.parse_args()
    if options.together:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RINGSIDE_RUNTIME_DIR"] = f"{folder}/run"
        os.environ["RINGSIDE_STATE_DIR"] = options.store or f"{folder}/state"
        elements = int(subprocess.check_output(MODEL))
        false_alarms = found = 0
        for trial in range(options.trials):
            jobs = {f"first{trial}": elements, f"same{trial}": elements}
            launch(jobs | {f"slower{trial}": elements * 3 // 2}, options.together)
            alarms = regressions(f"first{trial}", f"same{trial}")
            blamed = regressions(f"first{trial}", f"slower{trial}")
            false_alarms += bool(alarms)
            found += blamed[:1] == ["aten::erfinv"]
            print(f"trial {trial}: identical {alarms}, slower {blamed}", flush=True)
    print(f"false alarms: {false_alarms} of {options.trials} (target: at most 1 in 20)")
    print(f"found first:  {found} of {options.trials} (target: at least 19 in 20)")


if __name__ == "__main__":
    main()
