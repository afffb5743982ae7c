"""What the benchmarks share: their options, the machine, and timing."""

import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Options:
    work: Path  # for runs and the peers' predictions
    tasks: Sequence[str]
    repeats: int  # of what takes minutes
    full: bool  # nothing is extrapolated or thinned
    overrides: Sequence[str]
    dry: bool  # no file of the project is written
    models: Sequence[str]  # whose rows of the zoo table are measured; none: all


def machine(*packages: str) -> str:
    import torch

    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    parts = [name[1] if name else platform.processor()]
    parts[0] += " with AVX-512 BF16" * bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    parts.append(f"{torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)}")
    parts += [torch.cuda.get_device_name()] if torch.cuda.is_available() else []
    parts.append(f"Python {platform.python_version()}")
    return ", ".join(
        [*parts, *(f"{package} {version(package)}" for package in ("torch", *packages))]
    )


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 0.1 else (1000 * seconds, "ms")
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f} {unit}"


def grown(seconds: Sequence[float]) -> str:
    """The times of one work at several sizes."""
    return " → ".join(map(duration, seconds)) or "none"


@dataclass(frozen=True)
class Timing:
    """Shown as the median, with half the interquartile range if there are several."""

    samples_s: Sequence[float]

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples_s)

    def per(self, count: int) -> Timing:
        return Timing([seconds / count for seconds in self.samples_s])

    def __str__(self) -> str:
        if len(self.samples_s) == 1:
            return duration(self.seconds)
        low, _, high = statistics.quantiles(self.samples_s, method="inclusive")
        return f"{duration(self.seconds)} ±{(high - low) / 2 / self.seconds:.0%}"


def in_turns(*sides: Callable[[], object], repeats: int = 7) -> list[Timing]:
    """After a warm-up. The sides take turns, so that drift hits all alike."""
    rounds = [[timeit.timeit(side, number=1) for side in sides] for _ in range(1 + repeats)]
    return [Timing(samples) for samples in zip(*rounds[1:], strict=True)]


def versus(work: str, ours: Timing, peer: str, theirs: Timing) -> dict[str, str]:
    """A row of a table of speeds."""
    ratio = theirs.seconds / ours.seconds
    cells = work, str(ours), f"{peer}: {theirs}", f"{ratio:.{2 if ratio < 2 else 1}f}"
    return dict(zip(("work", "roadzoo", "peer", "ratio"), cells, strict=True))


def slowdown(work: str, ours: Timing, base: str, theirs: Timing) -> dict[str, str]:
    """A row of a table in which less is better."""
    cells = work, str(ours), f"{base}: {theirs}", f"{ours.seconds / theirs.seconds:.2f}"
    return dict(zip(("work", "roadzoo", "against", "times as long"), cells, strict=True))


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float  # on Linux never less than the caller's own, so call from a small process
    processor_s: float  # of all its processes together


class Failed(SystemExit):
    """A command ended with an error."""


def command(*arguments: object, module: str = "zoo") -> Cost:
    """Run `roadzoo` as a user does, start-up included."""
    line = [sys.executable, "-m", module, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as said:
        started = time.perf_counter()
        process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=said)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if process.returncode:
            said.seek(0)
            raise Failed(f"Failed: {' '.join(line)}\n{said.read()[-1000:]}")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Cost(seconds, peak_gb, usage.ru_utime + usage.ru_stime)
