"""The man page and the shell completion, as man and bash use them."""

import re
import shlex

import pytest
from harness import tool


def completions(host, *words):
    script = f"""source <({host.binary} completion)
        COMP_WORDS=(ringside {shlex.join(words)}) COMP_CWORD={len(words)}
        _ringside; echo "${{COMPREPLY[@]}}" """
    return host.execute("bash", "-c", script).stdout.split()


def test_every_command_and_flag_of_the_help_is_in_both(host):
    source = host.cli("manual").stdout
    shown = host.execute(tool("man"), "--warnings", "-l", "-", input=source, env={"LC_ALL": "C"})
    assert shown.stderr == ""
    sections = dict(re.findall(r"^   ringside (\w+)(.*?)(?=^ {0,3}\S)", shown.stdout, re.M | re.S))
    commands = re.findall(r"^  ([a-z]+) ", host.cli("--help").stdout, re.M)
    assert {"run", "daemon", "spans"} < set(commands)
    assert set(commands) <= set(completions(host, ""))
    for command in commands:
        listed = re.findall(r"^  (?:-\w, ?)? *(--[\w-]+)", host.cli(command, "--help").stdout, re.M)
        assert set(listed) == set(completions(host, command, "--"))
        assert all(flag in sections[command] for flag in listed if flag != "--help"), command


@pytest.mark.parametrize(
    "words, expected",
    [
        (["dae"], ["daemon"]),
        (["daemon", "--tls-c"], ["--tls-ca", "--tls-cert"]),
        (["daemon", "--emb"], []),
        (["spans", "--job", "--"], []),
        (["run", "--", "sha256s"], ["sha256sum"]),
        (["run", "--", "python", "--j"], []),
    ],
)
def test_completion(host, words, expected):
    assert sorted(set(completions(host, *words))) == expected
