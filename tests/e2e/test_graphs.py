"""The graph store, fed by RecordGraph and by lazy tensors' dumps."""

import itertools
import json
import re

import pytest
from flight import Flight
from harness import DATA, tool

BASE = """IR {
  %0 = [Float[4,8]] lazy_tensors::device_data(), device=CPU0
  %1 = [Float[4,8]] lazy_tensors::device_data(), device=CPU0
  %2 = [Float[]] prim::Constant(), value=2
  %3 = [Float[4,8]] aten::mul(%0, %2)
  %4 = [Float[4,8]] aten::relu(%3)
  %5 = [Float[4,8]] aten::sub(%4, %1), ROOT=0
}
"""
FRAMES = ("step (/env/lib/python3.12/site-packages/torch/x.py:1)", "train (/app/t.py:9)", "m (t:1)")
names = (f"case{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def shared(new_module_host):
    host = new_module_host()
    host.start_daemon()
    return host


@pytest.fixture
def record(shared):
    """Records texts under a name of their own, and returns that name's graphs."""
    name, flight = next(names), Flight(shared)

    def record(*texts, hashes="h", reason="", frames=FRAMES):
        for text in texts:
            path = shared.folder / "graph.txt"
            path.write_text(text)
            flight("graph", name, path, hashes, reason, *frames)
        return shared.query("graphs", "--match", f"^{name}$")["graphs"]

    return record


def drawn(host, graph):
    """The numbers of nodes and edges that Graphviz finds."""
    dot = host.cli("graphs", graph["hash"][:10], "--format", "dot").stdout
    layout = host.execute(tool("dot"), "-Tjson0", input=dot)
    assert layout.stderr == ""
    parsed = json.loads(layout.stdout)
    return len(parsed["objects"]), len(parsed["edges"])


@pytest.mark.parametrize("form", ["text", "dot", "backend"])
def test_the_lazy_samples_give_four_graphs(shared, form):
    shared.cli("import", "--job", form, DATA / f"lazy_{form}.txt")
    graphs = shared.query("graphs", "--job", form)["graphs"]
    assert [graph["count"] for graph in graphs] == [1, 3, 1, 1]
    assert {graph["site"] for graph in graphs} == {"train_step (/srv/app/lazy.py:12)"}
    assert graphs[0]["change"] == ""
    assert "aten::detach_copy" in graphs[1]["change"]
    for graph, batch in zip(graphs[2:], (5, 6), strict=True):
        assert graph["compared_with"] == graphs[1]["hash"]
        expected = "likely a shape" if form == "backend" else f"Float[4,8] -> Float[{batch},8]"
        assert expected in graph["change"]
    assert all(graph["recompiling"] and len(graph["context"]["frames"]) == 3 for graph in graphs)
    assert "keeps recompiling" in shared.cli("graphs", "--job", form).stdout
    assert drawn(shared, graphs[0])[0] == graphs[0]["node_count"]


def test_each_form_of_a_dump_can_be_shown(host):
    files = [DATA / f"lazy_{form}.txt" for form in ("text", "dot", "backend")]
    bodies = [re.search(r"BEGIN_GRAPH\n(.*?\n)\n## END", f.read_text(), re.S)[1] for f in files]
    host.cli("import", *files[:2])
    firsts = {g["format"]: g for g in host.query("graphs")["graphs"] if not g["change"]}
    text, dot = firsts["text"], firsts["dot"]
    assert (text["node_count"], text["device"]) == (54, "CPU0")
    assert drawn(host, text) == drawn(host, dot) == (54, bodies[1].count("->"))
    assert host.cli("graphs", text["hash"]).stdout == bodies[0]
    assert "(node21, node19, node1, node20.1)" in host.cli("graphs", dot["hash"]).stdout
    as_backend = ("graphs", text["hash"], "--format", "backend")
    assert "LTC_SAVE_TENSORS_FMT=backend" in host.cli(*as_backend, status=2).stderr
    host.cli("import", files[2])
    assert host.cli(*as_backend).stdout == bodies[2]
    assert "no graph has the hash 'xyz'" in host.cli("graphs", "xyz", status=2).stderr


def test_repeats_only_count(record):
    renumbered = re.sub(r"%(\d)", r"%1\1", BASE).replace("ROOT=0", "ROOT=0, location=f@t.py:3")
    (graph,) = record(BASE, BASE, renumbered)
    assert (graph["count"], graph["node_count"], graph["recompiling"]) == (3, 6, False)
    assert graph["site"] == "train (/app/t.py:9)"
    assert graph["context"] == {"hashes": "h", "frames": list(FRAMES), "reason": ""}


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("%1 = [Float[4,8]]", "%1 = [Half[4,8]]", "shape of input %1: Float[4,8] -> Half[4,8]"),
        ("value=2", "value=3", "constant value of prim::Constant at %2: 2 -> 3"),
        ("aten::relu", "aten::gelu", "operator aten::relu -> aten::gelu at %4"),
        ("mul(%0", "mul(%1", "edge into operand 0 of aten::mul at %3: %0 -> %1"),
        ("(%4, %1)", "(%4.1, %1)", "edge into operand 0 of aten::sub at %5: %4 -> %4.1"),
        (
            "  %4 = [Float[4,8]] aten::relu(%3)",
            "  %9 = [Float[4,8]] aten::neg(%3)\n  %4 = [Float[4,8]] aten::relu(%9)",
            "operator aten::neg at %9 added",
        ),
    ],
)
def test_the_change_names_the_cause_though_hashes_are_equal(shared, record, old, new, change):
    first, second = record(BASE, BASE.replace(old, new))
    assert second["change"] == change
    lines = shared.cli("graphs", first["hash"], second["hash"]).stdout.splitlines()
    assert lines[2] == change
    assert [line[0] for line in lines[3:]] == (["+"] if "added" in change else ["-", "+"])


def test_other_hashes_or_another_site_make_another_row(record):
    record(BASE)
    record(BASE, hashes="other")
    first, second, elsewhere = record(BASE, frames=["evaluate (/app/t.py:20)"])
    assert "other hashes" in second["change"]
    assert (elsewhere["hash"], elsewhere["change"]) == (first["hash"], "")


def test_a_graph_is_compared_with_the_nearest_not_the_latest(record):
    far = BASE.replace("4,8", "9,9")
    first, _, near = record(BASE, far, BASE.replace("value=2", "value=7"))
    assert near["compared_with"] == first["hash"]


def test_torch_compile_graphs(shared, record):
    reason = "first"
    for line in (DATA / "compile_trace.jsonl").read_text().splitlines():
        entry = json.loads(line)
        if "artifact" in entry["metadata"]:
            payload = entry["payload"]
            reason = (json.loads(payload)[0] if payload[0] == "[" else payload).splitlines()[0]
        elif "dynamo_output_graph" in entry["metadata"]:
            graphs = record(entry["payload"], reason=reason, frames=["f (/srv/app/comp.py:5)"])
    assert [graph["format"] for graph in graphs] == 3 * ["fx"]
    assert graphs[1]["change"] == (
        "shape of input L_x_: f32[4, 8][8, 1]cpu -> f32[s77, 8][8, 1]cpu; input s77 added; "
        "reason: 0/0: tensor 'x' size mismatch at index 0. expected 4, actual 5"
    )
    assert graphs[2]["change"] == "operator sum -> mean at mean; reason: 0/1: mode == 'sum'"
    assert graphs[2]["compile_ns"] == 5000
    # Five inputs, four operators and the return.
    assert drawn(shared, graphs[0]) == (10, 9)


def test_odd_text_stays_text(shared, record):
    odd = BASE.replace("relu(%3)", 'r"e\\(%3), note=\x1b[31m&lt;<b>' + "é" * 20_000)
    (graph,) = record(odd)
    assert drawn(shared, graph) == (6, 4)
    assert "\x1b" not in shared.cli("graphs", graph["hash"]).stdout


def test_text_of_no_known_form_is_compared_by_line(record):
    _, second = record("load\nscale 2\nstore\n", "load\nscale 3\nstore\n")
    assert (second["format"], second["change"]) == ("plain", "operator scale 2 -> scale 3")


def test_a_graph_of_nearly_64_mib(shared, record):
    lines = [f"  %{n} = [Float[4]] aten::neg(%{n - 1}), pad={'x' * 600}\n" for n in range(100_000)]
    text = "IR {\n" + "".join(lines) + "}\n"
    assert 60 << 20 < len(text) < 64 << 20
    (graph,) = record(text)
    assert graph["node_count"] == 100_000
    assert shared.cli("graphs", graph["hash"]).stdout == text


def test_counts_go_on_through_a_restart_and_stay_private(host, daemon):
    path = host.folder / "graph.txt"
    path.write_text(BASE)
    flight = Flight(host)("graph", "g", path, "h", "", "f (a.py:1)")
    graph = host.rows("graphs")["g"]
    daemon.kill()
    host.start_daemon()
    flight("graph", "g", path, "h", "", "f (a.py:1)").end()
    assert host.rows("graphs")["g"]["count"] == 2
    assert "no graph" in host.as_user(54321).cli("graphs", graph["hash"], status=2).stderr
