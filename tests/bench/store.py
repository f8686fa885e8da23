#!/usr/bin/env python3
"""The store alone: flushes and queries of 100,000 names."""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import BUILD

sys.exit(subprocess.call([BUILD / "test-bin" / "store_bench"]))
