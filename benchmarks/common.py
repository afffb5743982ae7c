"""What the benchmarks share: where the data is, the machine, and timing a whole command."""

import os
import platform
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


def real_data(name: str) -> Path:
    if "ROADZOO_DATA" not in os.environ:
        sys.exit(f"Set ROADZOO_DATA to the folder that holds {name}/.")
    return Path(os.environ["ROADZOO_DATA"]).resolve() / name


def machine() -> str:
    import torch

    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    processor = name[1] if name else platform.processor()
    return f"{processor}, {torch.get_num_threads()} threads{gpu}, torch {torch.__version__}"


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float  # on Linux never less than the caller's own, so call from a small process

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_gb:.2f} GB"


def command(*arguments: object) -> Cost:
    """Run `roadzoo` as a user does, start-up included."""
    line = [sys.executable, "-m", "zoo", *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(line)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - started, usage.ru_maxrss * unit / 1e9)
