#!/usr/bin/env python3
"""How long each query takes on small and large stores, in milliseconds.

A command is timed from its start to its exit, a gRPC call and a panel of the page from the request
to the last byte. Each figure is the least of up to five tries. Each large store is also made at a
tenth of its size, to show how time and the daemon's memory grow.
"""

import argparse
import base64
import contextlib
import functools
import http.client
import json
import re
import sqlite3
import subprocess
import sys
import time
import urllib.parse
from pathlib import Path

import grpc
from verdicts import show

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from director import Director, record
from harness import DATA, Host

TABLES = ["spans", "values", "steps", "kernels", "dags", "graphs", "usage", "slowest"]
COMMANDS = [
    "--version",
    *("runs", "processes", "ranks", "status", "doctor", "diff job", "top --once"),
    *(f"{table} --run last" for table in TABLES),
    *(f"spans --run last --sort {order}" for order in ("self", "mean", "p99")),
    "spans --run last --match name.*7",
    "spans --run last --since 1d",
    "spans --run last --group-by rank",
    "spans --run last --interval 1d",
    "spans --run last --json",
    *TABLES,
    "trace --run last -o -",
    "report -o -",
]
STORES = {
    "small": 1,
    "runs": 1000,
    "ranks": 1000,
    "names": 100_000,
    "days": 30,
    "operators": 100_000,
}
METHODS = ["Runs", "Spans", "Findings"]
PANELS = ["runs", "findings", "step_series", "spans", "kernels", "dags", "processes"]
# Every request begins with a selection, so one encoding serves all methods.
PROTOC = ["protoc", f"-I{DATA.parents[1] / 'proto'}", "--encode=ringside.v1.SpansRequest"]
REQUEST = b'selection { filter { run: "last" } limit: 20 }'


def mixed_runs(host):
    """Two runs with something of every kind: a GPU trace, graphs, uses and the example engine."""
    for run in ("one", "two"):
        launch = ("--job", "job", "--run", run)
        host.cli("run", *launch, "--", host.prefix / "bin" / "ringside-example-engine")
    for rank, name in enumerate(("kineto_h100_trace.json", "kineto_cpu_trace.json")):
        host.cli("import", *launch, "--rank", rank, DATA / name)
    host.cli("import", *launch, DATA / "lazy_text.txt", DATA / "api_usage_stderr.txt")


def many_names(host, count):
    spans = [("span", f"name{name}", 1000 + name) for name in range(count)]
    for run in ("one", "two"):
        record(host, spans * 3, run=run)


def many_ranks(host, count):
    step = [
        *[("span", f"name{name}", 100) for name in range(20)],
        ("span", "barrier", 10),
        ("step",),
    ]
    for run in ("one", "two"):
        for rank in range(count):
            record(host, [("use", "api"), *step * 10], run=run, rank=rank)


def huge_dag(host, count):
    ops = [("op", f"Type{op % 7}", "") for op in range(count)]
    edges = [("edge", op, op + step) for step in (1, count // 20) for op in range(count - step)]
    for run in ("one", "two"):
        director = Director(host, run=run).do(("dag", "huge"), *ops, *edges)
        for _ in range(3):
            director.do(("run", *[100 + op % 997 for op in range(count)]))
            host.cli("status")
        director.finish()


def add_history(host, *arguments):
    host.execute(host.program("history"), host.state_dir, *arguments)
    # The store notes when it was written to, which no caller can set.
    with contextlib.closing(sqlite3.connect(host.state_dir / "store.db")) as store, store:
        store.execute("UPDATE scopes SET written_ns = last_ns WHERE run LIKE 'run%'")


def fill(host, store, size):
    daemon = host.start_daemon()
    if store in ("small", "runs"):
        mixed_runs(host)
    elif store == "days":
        many_names(host, STORES["names"])
    else:
        {"names": many_names, "ranks": many_ranks, "operators": huge_dag}[store](host, size)
    daemon.stop()
    if store in ("runs", "days"):
        add_history(host, store, size)


def least_ms(work):
    took = []
    while len(took) < 5 and sum(took) < 0.5:
        start = time.perf_counter()
        work()
        took.append(time.perf_counter() - start)
    return 1000 * min(took)


def run_command(host, command):
    result = host.cli(*command.split(), status=None, stdout=subprocess.DEVNULL)
    assert result.returncode in (0, 1), f"{command}: {result.stderr}"


def get_panel(page, panel, run):
    about = ["", "", ""] if panel == "runs" else [run["user"], run["job"], run["id"]]
    question = base64.b64encode("\0".join([panel, *about]).encode()).decode()
    with contextlib.closing(http.client.HTTPConnection(page.netloc)) as connection:
        connection.request("GET", f"/answer/{question}?{page.query}")
        reply = connection.getresponse().read()
    assert reply.startswith(b'{"answer"'), json.loads(reply)


def queries(host):
    """What to time, by its title."""
    work = {command: functools.partial(run_command, host, command) for command in COMMANDS}

    channel = grpc.insecure_channel(f"unix://{host.api_socket}")
    request = subprocess.check_output([*PROTOC, "ringside/v1/spans.proto"], input=REQUEST)
    for method in METHODS:
        call = channel.unary_unary(f"/ringside.v1.Query/{method}")
        work[f"gRPC: {method} of the last run"] = functools.partial(call, request)

    server = host.spawn(host.binary, "ui", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    page = urllib.parse.urlsplit(server.stdout.readline().strip())
    (run,) = host.query("runs", "--limit", 1)["runs"]
    for panel in PANELS:
        work[f"page: {panel}"] = functools.partial(get_panel, page, panel, run)
    return work


def measure(store, size):
    """Each query's time, and the daemon's memory."""
    with contextlib.closing(Host()) as host:
        fill(host, store, size)
        daemon = host.start_daemon()
        figures = {title: least_ms(work) for title, work in queries(host).items()}
        status = Path(f"/proc/{daemon.pid}/status").read_text()
        daemon.stop()
        alone = least_ms(functools.partial(run_command, host, "spans --run last"))
    peak_mib = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
    return figures | {"spans --run last, with no daemon": alone, "daemon's peak MiB": peak_mib}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", action="append", choices=STORES, help="default: all")
    stores = parser.parse_args().store or STORES
    columns = {store: measure(store, STORES[store]) for store in stores}
    print(f"{'':36}" + "".join(f"{f'{STORES[store]:,} {store}':>18}" for store in stores))
    for title in next(iter(columns.values())):
        print(f"{title:36}" + "".join(f"{column[title]:18.1f}" for column in columns.values()))
    for store, large in columns.items():
        if store in ("names", "days"):
            took = large["gRPC: Spans of the last run"]
            show(f"top 20, {STORES[store]:,} {store}", f"{took:.0f} ms", "<= 50 ms", took <= 50)
        if store != "small":
            tenth = measure(store, STORES[store] // 10)
            growth, title = max((large[title] / tenth[title], title) for title in large)
            show(f"most growth at 10x the {store}", f"{growth:.1f}x: {title}")


if __name__ == "__main__":
    main()
