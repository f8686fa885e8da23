"""Attaches Ringside's hooks as Python starts, then runs the sitecustomize that this one hides.

Every Python on the machine may run this file, so it keeps to syntax that all of them know.
"""

import os
import sys

# The extension uses CPython 3.10's stable ABI, which a free-threaded build would crash on.
if (
    sys.hexversion >= 0x030A0000
    and sys.implementation.name == "cpython"
    and "t" not in sys.abiflags
):
    try:
        __import__("ringside.auto")
    except ImportError:
        # Some programs embed a Python that can load no extension. Their output is not ours.
        pass

_folder = os.path.dirname(os.path.abspath(__file__))
_ours = [(i, entry) for i, entry in enumerate(sys.path) if os.path.abspath(entry) == _folder]
for _index, _entry in reversed(_ours):
    del sys.path[_index]
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
    for _index, _entry in _ours:
        sys.path.insert(_index, _entry)
