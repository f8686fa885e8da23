"""Calls to a daemon through grpcurl, which knows the API by reflection alone."""

import json
import shutil

from harness import tool


def grpcurl(host, *arguments, request=None, **options):
    # Where the tool is installed, other users may not be able to reach it.
    program = host.folder / "grpcurl"
    if not program.exists():
        shutil.copy(tool("grpcurl"), program)
    data = [] if request is None else ["-d", json.dumps(request)]
    command = [program, "-plaintext", "-emit-defaults", *data, f"unix://{host.api_socket}"]
    return host.execute(*command, *arguments, **options)


def call(host, method, request=None):
    return json.loads(grpcurl(host, method, request=request or {}).stdout)
