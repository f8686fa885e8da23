"""NVTX ranges, the linked collector and stream spans."""

import pytest
from cuda_harness import (
    COLLECTOR,
    MS,
    about,
    counts,
    environment,
    facts,
    gpu_times,
    needs_toolkit,
    reasons,
)

pytestmark = needs_toolkit


def test_nvtx_ranges_become_spans_with_no_gpu(host):
    done = host.cli("run", "--", host.program("nvtx_ranges"))
    assert done.stdout == "0 1 0 0 -1\n"
    assert counts(host, "spans") == {
        "library:work": 800,
        "(unnamed range)": 1,
        "outer": 1,
        "inner \u00e9\U0001f600": 1,
        "io:read": 1,
        "request": 2,
        "at exit": 1,
    }
    spans = host.rows("spans")
    inner_ns = spans["inner \u00e9\U0001f600"]["time"]["total_ns"]
    assert spans["outer"]["self_ns"] <= spans["outer"]["time"]["total_ns"] - inner_ns + 2
    assert {row["origin"] for row in spans.values()} == {"nvtx"}


@pytest.mark.parametrize("when", ["early", "late"])
def test_a_linked_service_needs_no_launcher(host, daemon, when):
    host.execute(host.program("cuda_linked"), when, env=environment())
    assert counts(host) == {"serve": 10}
    assert gpu_times(host) == {"request": about(10 * MS)}


def test_a_linked_service_leaves_another_tool_in_place(host, daemon):
    env = environment(CUDA_INJECTION64_PATH="libnvidia-ml.so.1")
    host.execute(host.program("cuda_linked"), "early", env=env)
    assert counts(host) == {}
    assert "another tool: libnvidia-ml.so.1" in facts(host)["cuda.status"]


def test_stream_spans_never_wait_and_leave_captures_alone(host, daemon):
    host.execute(host.program("cuda_linked"), "streams", env=environment(), timeout=60)
    spans = host.rows("spans")
    assert counts(host, "spans") == {"copy in": 20, "beside a capture": 1}
    assert spans["copy in"]["time"]["total_ns"] == about(40 * MS)
    answer = host.query("spans")
    assert answer["coverage"]["dropped"] == 3
    for reason in ("being captured", "not finished at exit", "context was not usable"):
        assert reason in reasons(answer)


def test_a_stream_span_with_no_cuda_does_nothing_and_says_so(host, daemon):
    host.execute(host.program("cuda_linked"), "before_cuda", env=environment())
    assert "before CUDA had started" in reasons(host.query("spans"))


def test_the_collector_links_to_nothing_of_cuda_and_exports_little(host):
    needed = host.execute("readelf", "--dynamic", COLLECTOR).stdout
    assert not any(name in needed for name in ("[libcu", "[libnv", "[libstdc++"))
    symbols = host.execute("nm", "--dynamic", "--defined-only", "-j", COLLECTOR).stdout.split()
    assert {name for name in symbols if not name.startswith("ringside_cuda_")} == {
        "InitializeInjection",
        "InitializeInjectionNvtx2",
    }
