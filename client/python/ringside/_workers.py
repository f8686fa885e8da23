"""Importing this tells the forked workers of multiprocessing that end well from killed ones.

They leave through `os._exit`, which runs no handler of the client's.
"""

import sys

from ringside._native import announce_exit

# Its package may still be importing it, and then lacks the attribute.
_util = sys.modules["multiprocessing.util"]
_LAST = -1000

_util.register_after_fork(_util, lambda _: _util.Finalize(None, announce_exit, exitpriority=_LAST))
