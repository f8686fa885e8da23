"""Two real PyTorch ranks, of which the second may be delayed."""

import importlib.util
import subprocess
import sys

from harness import ROOT, TIMEOUT, free_address, missing

SCRIPT = ROOT / "tests" / "programs" / "pytorch" / "stragglers.py"


def start_ranks(host, delayed_part, steps, *flags, profiled=False):
    """The run is named after the part. Profiled ranks write PART0.json and PART1.json."""
    if importlib.util.find_spec("torch") is None:
        missing("PyTorch")
    address, port = free_address().split(":")
    env = {"MASTER_ADDR": address, "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    env |= {"WORLD_SIZE": 2, "RINGSIDE_RUN": delayed_part}
    command = [host.binary, "run", *flags, "--", sys.executable, SCRIPT, delayed_part, steps]

    def start(rank):
        trace_file = host.folder / f"{delayed_part}{rank}.json" if profiled else None
        own = {"RANK": rank, "TRACE_FILE": trace_file}
        return host.spawn(*command, env=env | own, stderr=subprocess.PIPE)

    return [start(0), start(1)]


def reports_of(launchers):
    """Waits for their end."""
    reports = [launcher.communicate(timeout=TIMEOUT)[1] for launcher in launchers]
    assert [launcher.returncode for launcher in launchers] == [0, 0], reports
    return "".join(reports)


def blamed(answer):
    return [(rank["rank"], rank["phase"]) for rank in answer["ranks"] if rank["straggler"]]
