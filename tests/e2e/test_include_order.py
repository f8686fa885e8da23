"""The check that the build runs on every include, tried on small trees."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[2] / "deploy/cmake/include_order.cmake"


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return subprocess.run(["cmake", f"-DROOT={root}", "-P", CHECK], capture_output=True, text=True)


def test_includes_that_run_downwards_pass(tmp_path):
    files = {
        "client/src/ring.cc": '#include <sys/mman.h>\n#include "client/src/layout.h"',
        "cuda/collector.cc": "#include <cupti.h>\n#include <ringside/ringside.h>",
        "daemon/ingest/drain.cc": '#include "client/src/layout.h"\n#include "daemon/stats/a.h"',
        "daemon/store/rows.cc": '#include <sqlite3.h>\nauto q = "SELECT a FROM b";',
        "daemon/cli/table.cc": '#include "ringside/v1/query.pb.h"',
        "daemon/app/main.cc": '#include "daemon/api/a.h"\n#include "daemon/cli/table.h"',
    }
    result = check(tmp_path, files)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "file, text",
    [
        ("daemon/model/a.h", '#include "daemon/store/store.h"'),
        ("daemon/stats/a.cc", '#include "daemon/store/store.h"'),
        ("daemon/stats/a.cc", '#include "../store/store.h"'),
        ("daemon/api/a.cc", '#include "daemon/cli/table.h"'),
        ("daemon/cli/a.cc", '#include "daemon/model/text.h"'),
        ("daemon/web/a.cc", '#include "daemon/analysis/spans.h"'),
        ("daemon/app/a.cc", '#include "client/src/layout.h"'),
        ("daemon/analysis/a.cc", "#include <SQLiteCpp/Database.h>"),
        ("daemon/analysis/a.cc", 'auto q = "SELECT name FROM series";'),
        ("daemon/unknown/a.cc", '#include "daemon/model/text.h"'),
        ("client/src/a.cc", "#include <absl/status/status.h>"),
        ("client/src/a.cc", "#include <zlib.h>"),
        ("client/src/a.cc", '#include "daemon/model/text.h"'),
        ("cuda/a.cc", '#include "client/src/layout.h"'),
    ],
)
def test_a_violation_fails_and_names_the_file(tmp_path, file, text):
    result = check(tmp_path, {file: text})
    assert result.returncode != 0
    assert f"{file}:" in result.stderr


@pytest.mark.parametrize(
    "owner, secret", [("ingest", '"client/src/layout.h"'), ("store", "<sqlite3.h>")]
)
def test_layout_and_sql_cannot_leak_through_headers(tmp_path, owner, secret):
    files = {
        f"daemon/{owner}/inner.h": f"#include {secret}",
        f"daemon/{owner}/outer.h": f'#include "daemon/{owner}/inner.h"',
        "daemon/app/main.cc": f'#include "daemon/{owner}/outer.h"',
    }
    result = check(tmp_path, files)
    assert result.returncode != 0
    assert "daemon/app/main.cc:" in result.stderr
