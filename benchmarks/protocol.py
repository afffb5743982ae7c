"""Each task's real data and folds, and runs on them."""

import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.common import Timing, command

if TYPE_CHECKING:
    from zoo.runs.comparison import Entry


def real_data(name: str) -> Path:
    if "ROADZOO_DATA" not in os.environ:
        sys.exit(f"Set ROADZOO_DATA to the folder that holds {name}.")
    return Path(os.environ["ROADZOO_DATA"]).resolve() / name


@dataclass(frozen=True)
class Protocol:
    task: str
    data: str
    path: str  # inside ROADZOO_DATA; empty for simulated data
    folds: int
    metric: str
    peers: tuple[str, ...]
    for_peers: tuple[str, ...] = ()  # overrides
    smoothing: int = 1  # a peer's scores are averaged over so many windows

    def overrides(self, public: bool = False) -> list[str]:
        path = self.path if public else real_data(self.path)
        return [f"task={self.task}", f"data={self.data}", *[f"data.path={path}"] * bool(self.path)]

    def train(self, work: Path, overrides: Sequence[str], folds: Sequence[int]) -> Path:
        """Returns the folder of these runs. No cache, so that each pays for its own features."""
        folder = work / "runs" / self.task / f"{' '.join(overrides)} {len(folds)}".replace("=", "-")
        words = [*self.overrides(), *overrides, f"split.fold={','.join(map(str, folds))}"]
        if len(list(folder.glob("*/metrics.json"))) < len(folds):
            command("train", "-m", *words, "cache.max_gb=0", f"output_dir='{folder}'")
        return folder

    def timed(self, overrides: Sequence[str], repeats: int) -> tuple[Timing, float]:
        """The whole command on fold 0, and its score."""
        with tempfile.TemporaryDirectory() as folder:
            words = ["train", *self.overrides(), *overrides]
            costs = [command(*words, f"output_dir={folder}/{number}") for number in range(repeats)]
            return Timing([cost.seconds for cost in costs]), pooled(Path(folder, "0")).score.value


def pooled(folder: Path) -> "Entry":
    """The runs of one recipe in a folder."""
    from zoo.runs.comparison import compare
    from zoo.runs.stored import find_runs

    (entry,) = compare(find_runs([folder])[0])
    return entry


_USUAL = "LightGBM", "MiniRocket"
PROTOCOLS = {
    protocol.task: protocol
    for protocol in (
        Protocol("collision_time", "hundred_car", "hundred_car", 5, "R²", _USUAL),
        Protocol(
            "crash_detection",
            "hundred_car",
            "hundred_car",
            5,
            "macro F1",
            _USUAL,
            ("sampler.train_stride_s=null",),
        ),
        Protocol("vru", "recordings", "phones", 3, "balanced accuracy", _USUAL, smoothing=7),
        Protocol(
            "impact",
            "recordings",
            "taps",
            7,
            "accuracy",
            (*_USUAL, "DTW, nearest neighbour"),
            ("task.unknown_slack=null",),
        ),
        Protocol(
            "lethality", "prf", "accidents/datatran2025.zip", 5, "average precision", _USUAL[:1]
        ),
    )
}
