"""Other gRPC clients get the answers of the command line."""

import json
import sys
from pathlib import Path

import pytest
from director import Director, record
from grpcurl import call, grpcurl
from harness import ROOT, missing, tool
from manual import example

DEBIAN_GO = Path("/usr/share/gocode")
SPANS = "ringside.v1.Query/Spans"


@pytest.fixture(scope="module")
def served(new_module_host):
    host = new_module_host()
    host.start_daemon()
    spans = [("span", f"name{number}", 1000 + number) for number in range(250)]
    dag = [("dag", "net"), ("op", "Conv", ""), ("run", 5), ("run", 7)]
    others = [("use", "api"), ("value", "depth", 3), ("step",), ("step",)]
    record(host, [*spans, *spans[:50], *dag, *others], "train", rank=0)
    return host


def without_nulls(value):
    """grpcurl writes absent messages as null."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    "command", ["runs", "processes", "usage", "spans", "values", "steps", "dags", "ranks"]
)
def test_grpcurl_gets_the_same_rows(served, command):
    theirs = without_nulls(call(served, f"ringside.v1.Query/{command.title()}"))
    ours = json.loads(served.cli(command, "--json").stdout)
    assert theirs[command] == ours[command] != []
    assert theirs["coverage"]["recorded"] == ours["coverage"]["recorded"]


def python_client(host, folder, env):
    host.execute("bash", "-ec", example("grpc.md", "--python_out"), cwd=folder, env=env)
    (folder / "client.py").write_text(example("grpc.md", "import grpc"))
    return sys.executable, folder / "client.py"


def go_client(host, folder, env):
    """Takes gRPC from Debian's packages, and not from the network."""
    if not DEBIAN_GO.joinpath("src/google.golang.org/grpc").exists():
        missing("golang-google-grpc-dev")
    host.execute("bash", "-ec", example("grpc.md", "--go_out"), cwd=folder, env=env)
    (folder / "main.go").write_text(example("grpc.md", "package main"))
    env = {"GO111MODULE": "off", "GOPATH": f"{folder.parents[1]}:{DEBIAN_GO}", "GOFLAGS": None}
    host.execute(tool("go"), "build", "-o", "client", ".", cwd=folder, env=env, timeout=600)
    return (folder / "client",)


@pytest.mark.parametrize("build", [python_client, go_client])
def test_the_documented_clients_get_the_same_rows(served, tmp_path, build):
    (tmp_path / "share" / "ringside").mkdir(parents=True)
    (tmp_path / "share" / "ringside" / "proto").symlink_to(ROOT / "proto")
    folder = tmp_path / "src" / "client"
    folder.mkdir(parents=True)
    client = build(served, folder, {"PREFIX": tmp_path})

    printed = served.execute(*client, served.api_socket, "train")
    assert printed.stdout.splitlines() == [
        f"{span['name']} {span['time']['count']} {span['time']['total_ns']}"
        for span in served.query("spans")["spans"]
    ]
    assert printed.stdout.count("\n") == 250


def test_the_documented_grpcurl_calls(served):
    tool("grpcurl")
    calls = example("grpc.md", "grpcurl", {"/run/ringside/api.sock": served.api_socket})
    printed = served.execute("bash", "-ec", calls).stdout
    assert "rpc Spans" in printed
    assert printed.count('"name": "name') == 5


def test_health(served):
    check = "grpc.health.v1.Health/Check"
    assert call(served, check) == {"status": "SERVING"}
    assert call(served, check, {"service": "ringside.v1.Query"}) == {"status": "SERVING"}
    assert "NotFound" in grpcurl(served, check, request={"service": "other"}, status=None).stderr


def test_histograms_hold_every_recorded_value(host, daemon):
    durations = [round(1000 * 1.03**power) for power in range(300)]
    record(host, [("span", "wide", duration) for duration in durations])

    (span,) = call(host, SPANS, {"selection": {"histograms": True}})["spans"]
    bins = span["time"]["histogram"]
    assert 16 < len(bins) <= 64
    assert sum(int(one["count"]) for one in bins) == 300
    for one in bins:
        inside = sum(one["lower"] <= duration <= one["upper"] for duration in durations)
        assert abs(inside - int(one["count"])) <= 1


def test_pages_show_one_moment(host, daemon):
    director = Director(host).do(*[("span", name, 100 * ord(name)) for name in "abcde"])
    pages = [call(host, SPANS, {"selection": {"page_size": 2, "limit": 4}})]
    director.do(("span", "a", 10**6), ("span", "z", 10**6))
    token = pages[0]["page"]["next_token"]
    pages.append(call(host, SPANS, {"selection": {"page_token": token}}))

    assert [[span["name"] for span in page["spans"]] for page in pages] == [["e", "d"], ["c", "b"]]
    assert pages[1]["page"] == {"next_token": "", "total_rows": "5", "continued_list": ""}
    for method, bad in ((SPANS, token + "0"), (SPANS, "x"), ("ringside.v1.Query/Runs", token)):
        request = {"selection": {"page_token": bad}}
        assert "InvalidArgument" in grpcurl(host, method, request=request, status=None).stderr


def test_an_answer_over_4_mib_arrives_whole(host, daemon):
    names = [f"{number:04}" + "x" * 3000 for number in range(2500)]
    record(host, [("span", name, 1) for name in names])

    first_page = call(host, SPANS)
    assert 0 < len(first_page["spans"]) < len(names)
    assert [span["name"] for span in host.query("spans")["spans"]] == names
