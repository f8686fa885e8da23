"""Makes an install that was built in a conda environment run on any Linux with glibc 2.28.

It copies the libraries that the program needs and their licences, makes every search path
relative, and then checks each binary.

Usage: bundle.py INSTALL_FOLDER ENVIRONMENT
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

# A folder of their own, so that no job ever loads them in place of its own copies.
BUNDLED = Path("lib/ringside/bundled")
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util))\.so\.\d")
# What a host with glibc 2.28 has. The hooks live in the job's process and use its C++ library.
NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 25), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
OF_THE_JOB = re.compile(r"lib(ringside|stdc\+\+|gcc_s)\.so.*")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def binaries(folder: Path) -> list[Path]:
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


def needed_by(binary: Path) -> list[str]:
    names = output_of("patchelf", "--print-needed", binary).split()
    return [name for name in names if not GLIBC.fullmatch(name)]


def need_by_name(binary: Path) -> list[str]:
    """A library that has no soname is needed by its path. Makes that a name, and returns all."""
    for needed in needed_by(binary):
        if "/" in needed:
            output_of("patchelf", "--replace-needed", needed, Path(needed).name, binary)
    return needed_by(binary)


def copy_libraries(install: Path, environment: Path) -> set[Path]:
    """Returns the originals."""
    (install / BUNDLED).mkdir(parents=True)
    # Compiled-in paths, such as OpenSSL's configuration, must not lead to the builder's home.
    prefix = bytes(environment)
    system_prefix = b"/usr".ljust(len(prefix), b"/")
    originals = set()
    pending = need_by_name(install / "bin/ringside")
    while pending:
        copy = install / BUNDLED / pending.pop()
        if not copy.exists():
            original = (environment / "lib" / copy.name).resolve()
            originals.add(original)
            copy.write_bytes(original.read_bytes().replace(prefix, system_prefix))
            output_of("strip", "--strip-unneeded", copy)
            pending += need_by_name(copy)
    return originals


def copy_licences(install: Path, environment: Path, originals: set[Path]) -> None:
    names = {str(path.relative_to(environment)) for path in originals}
    for record in (environment / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        has_headers = any(name.startswith("include/") for name in package["files"])
        licences = Path(package["extracted_package_dir"]) / "info/licenses"
        if (has_headers or names.intersection(package["files"])) and licences.is_dir():
            shutil.copytree(licences, install / "share/ringside/licenses" / package["name"])


def faults_of(binary: Path, bundles: bool) -> list[str]:
    """What keeps `binary` from loading on the oldest host. If it `bundles`, only glibc counts."""
    needs = output_of("objdump", "--private-headers", binary).partition("Version References:")[2]
    faults = [
        f"{family}_{version}"
        for family, version in re.findall(r" (GLIBC|GLIBCXX|CXXABI|GCC)_(\S+)", needs)
        if (family == "GLIBC" or not bundles)
        and (not version[0].isdigit() or tuple(map(int, version.split("."))) > NEWEST[family])
    ]
    if not bundles:
        faults += [name for name in needed_by(binary) if not OF_THE_JOB.fullmatch(name)]
    return faults


def taken_from_host(install: Path) -> list[str]:
    """The libraries, other than glibc's, that the loader finds outside the install."""
    lines = output_of("ldd", install / "bin/ringside").splitlines()
    names = (line.split()[0] for line in lines if str(install) not in line and "vdso" not in line)
    return [name for name in names if not GLIBC.fullmatch(Path(name).name)]


def main() -> int:
    install, environment = (Path(argument).resolve() for argument in sys.argv[1:])
    copy_licences(install, environment, copy_libraries(install, environment))
    status = 0
    for binary in binaries(install):
        bundles = binary == install / "bin/ringside" or binary.parent == install / BUNDLED
        libraries = os.path.relpath(install / (BUNDLED if bundles else "lib"), binary.parent)
        # RPATH and not RUNPATH, or a cluster's LD_LIBRARY_PATH would override the bundle.
        force = ["--force-rpath"] if bundles else []
        output_of("patchelf", *force, "--set-rpath", f"$ORIGIN/{libraries}", binary)
        if faults := faults_of(binary, bundles):
            print(f"{binary.relative_to(install)} needs {', '.join(faults)}", file=sys.stderr)
            status = 1
    if strangers := taken_from_host(install):
        print(f"bin/ringside takes {', '.join(strangers)} from the host", file=sys.stderr)
        status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
