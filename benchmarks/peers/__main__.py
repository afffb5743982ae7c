"""`MODULE.FUNCTION FILE`: the file holds the arguments, and then the result."""

import importlib
import pickle
import sys
from pathlib import Path

module, _, function = sys.argv[1].partition(".")
file = Path(sys.argv[2])
work = getattr(importlib.import_module(f"benchmarks.peers.{module}"), function)
file.write_bytes(pickle.dumps(work(*pickle.loads(file.read_bytes()))))
