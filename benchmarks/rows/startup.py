"""The whole `predict` command on one real trip, beside `import torch`."""

import compileall
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.common import ROOT, Options, command, in_turns, machine, slowdown
from benchmarks.pages import Table
from benchmarks.protocol import real_data

_MODELS = "modes", "vru"
_TRIP = "phones/recordings/trip20.parquet"  # of middling length


def measure(options: Options) -> Iterator[Table]:
    for package in ("zoo", "datamodules"):  # as pip does, and has done for torch
        compileall.compile_dir(ROOT / package, quiet=1)
    out = options.work / "trip.csv"
    torch, *ours = in_turns(
        partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True),
        *(partial(command, "predict", name, real_data(_TRIP), "--out", out) for name in _MODELS),
    )
    rows = [
        slowdown(f"the whole `predict {name}` command on one trip", own, "`import torch`", torch)
        for name, own in zip(_MODELS, ours, strict=True)
    ]
    yield Table("slowdown", rows, machine())
