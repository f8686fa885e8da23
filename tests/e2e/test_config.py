"""The daemon's configuration file."""

import re

import pytest
from harness import ROOT

EXAMPLE = ROOT / "deploy/ringside.toml"


def write(host, text):
    path = host.folder / "ringside.toml"
    path.write_text(text)
    return path


def test_the_file_takes_effect_and_a_flag_overrides_it(host):
    path = write(host, 'host_name = "file"\nstate_dir = "kept"\n[store]\nmax_mib = 77\n')
    daemon = host.start_daemon("--config", path, env={"RINGSIDE_STATE_DIR": None})
    status = host.query("status")
    assert status["daemon"]["host"] == "file"
    assert status["store"]["max_bytes"] == 77 << 20
    assert status["store"]["path"].startswith(str(host.folder / "kept"))
    daemon.stop()

    host.start_daemon("--config", path, "--host-name", "flag")
    status = host.query("status")
    assert status["daemon"]["host"] == "flag"
    assert status["store"]["path"].startswith(str(host.state_dir))


def test_the_example_has_every_key_and_only_good_values(host):
    # The wrong key sorts last, so the daemon checks all the others and then stops short of
    # using the example's addresses.
    text = re.sub(r"^#(?=\w+ = )", "", EXAMPLE.read_text(), flags=re.M)
    error = host.cli("daemon", "--config", write(host, "zz = 1\n" + text), status=2).stderr
    assert ":1: zz: no such key" in error
    keys = error.split("here there are ")[1].strip().split(", ")
    for table in [key for key in keys if key.startswith("[")]:
        error = host.cli("daemon", "--config", write(host, f"{table}\nzz = 1"), status=2).stderr
        keys += error.split("here there are ")[1].strip().split(", ")
    assert sorted(keys) == sorted(re.findall(r"^(\w+(?= = )|\[\w+\])", text, re.M))


@pytest.mark.parametrize(
    "text, line, cause",
    [
        ('\n\nhostname = "a"', 3, "hostname: no such key; here there are host_name"),
        ("[store]\n\nmax_mb = 5", 3, "store.max_mb: no such key"),
        ("\n[stor]\nmax_mib = 5", 2, "stor: no such key"),
        ('forward = "127.0.0.1:1"', 1, "expected a table with address"),
        ("host_name = 5", 1, "expected text in quotes"),
        ('host_name = ""', 1, "expected text"),
        ('insecure = "yes"', 1, "true or false"),
        ('\nmetrics = "9464"', 2, "not an address"),
        ('[forward]\ninterval = "soon"', 2, "not a duration"),
        ('[forward]\ninterval = "0s"', 2, "from 10ms"),
        ("[store]\nmax_mib = -1", 2, "whole number from 1"),
        ("[store]\nmax_mib = 9223372036854775807", 2, "whole number from 1"),
        ("[store]\nretention_days = 1.5", 2, "whole number"),
        ("[quotas]\nstore_share = nan", 2, "a share"),
        ('host_name = "a"\nhost_name = "b"', 2, "redefine"),
        ('\nhost_name = "a', 2, "string"),
    ],
)
def test_a_mistake_gets_one_line_with_its_place(host, text, line, cause):
    path = write(host, text)
    error = host.cli("daemon", "--config", path, status=2).stderr
    assert error.startswith(f"ringside: {path}:{line}: ") and error.count("\n") == 1
    assert cause in error
    assert not host.state_dir.exists()


@pytest.mark.parametrize("name, cause", [("absent", "No such file"), (".", "Is a directory")])
def test_a_file_that_cannot_be_read_is_an_error(host, name, cause):
    assert cause in host.cli("daemon", "--config", host.folder / name, status=2).stderr
