"""Drives test-bin/director. A command is a tuple of words, such as ("span", "load", 1000)."""

import subprocess


def script(commands):
    return "".join("\t".join(map(str, command)) + "\n" for command in commands)


def identity(job, run, rank):
    return {"RINGSIDE_JOB": job, "RINGSIDE_RUN": run, "RANK": rank}


def record(host, commands, job="job", run=None, rank=None):
    """One process records the commands and exits."""
    host.execute(host.program("director"), input=script(commands), env=identity(job, run, rank))


class Director:
    """A process that lives until `finish`."""

    def __init__(self, host, job="job", run=None, rank=None, env=None):
        self.process = host.spawn(
            host.program("director"),
            env=identity(job, run, rank) | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def do(self, *commands):
        self.process.stdin.write(script([*commands, ("echo",)]))
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "done\n"
        return self

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait() == 0
