"""On a GPU: training beside the plain loop in mixed precision, and the papers' recipes whole."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from benchmarks.common import Options, duration, machine
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS
from benchmarks.rows.training import SameTraining

# For each paper, its models and what gives them the paper's size.
_PAPERS: dict[str, dict[str, list[str]]] = {
    "collision_time": {"efficientnet_b4": []},
    "crash_detection": {
        "fusion": [],
        "mlp": ["model.widths=[2000,2000]", "model.dense=2000"],
        "lstm": ["model.width=600", "model.layers=2", "model.dense=512"],
        "autoencoder": ["model.widths=[5000,3000,1000]"],
    },
    "vru": {"alexnet": [], "resnet18": [], "vgg16": [], "resnet101": ["stack.others=[shufflenet]"]},
}


def measure(options: Options) -> Iterator[Table]:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU on this machine.")
    rows = []
    if "collision_time" in options.tasks:
        same = SameTraining(replace(options, full=True))
        for name, side in (("the plain loop", same.plain), ("roadzoo", same.tuned)):
            with _utilisation() as busy:
                timing, loss = side()
            speed = f"{same.windows / timing.seconds:,.0f} windows/s, validation loss {loss:.4f}"
            rows.append(_row(f"whole B4, half frozen: {name}", str(timing), speed, busy))
    for task in filter(_PAPERS.__contains__, options.tasks):
        for model, size in _PAPERS[task].items():
            if options.models and model not in options.models:
                continue
            overrides = [f"experiment={task}_paper", f"model={model}", *size, *options.overrides]
            with _utilisation() as busy:
                timing, score = PROTOCOLS[task].timed(overrides, 1)
            result = f"{PROTOCOLS[task].metric} {score:.3f} on fold 0"
            rows.append(_row(f"`{' '.join(overrides)}`", duration(timing.seconds), result, busy))
    yield Table("gpu", rows, machine("timm", "lightning"))


def _row(work: str, time: str, result: str, busy: list[float]) -> dict[str, str]:
    return {"work": work, "time": time, "result": result, "GPU busy": f"{np.mean(busy):.0f}%"}


@contextmanager
def _utilisation() -> Iterator[list[float]]:
    """The list fills afterwards, with percentages from five times a second."""
    found: list[float] = []
    line = ["nvidia-smi", f"--id=GPU-{torch.cuda.get_device_properties(0).uuid}", "--loop-ms=200"]
    line += ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(line, stdout=log) as watcher:
            try:
                yield found
            finally:
                watcher.terminate()
        log.seek(0)
        found += [float(word) for word in log.read().split() if word.isdigit()] or [np.nan]
