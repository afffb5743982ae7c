"""Each task's real data and folds, and runs on them."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import command


def real_data(name: str) -> Path:
    if "ROADZOO_DATA" not in os.environ:
        sys.exit(f"Set ROADZOO_DATA to the folder that holds {name}.")
    return Path(os.environ["ROADZOO_DATA"]).resolve() / name


@dataclass(frozen=True)
class Protocol:
    task: str
    data: str
    path: str  # inside ROADZOO_DATA
    folds: int
    metric: str

    def overrides(self, public: bool = False) -> list[str]:
        path = self.path if public else real_data(self.path)
        return [f"task={self.task}", f"data={self.data}", f"data.path={path}"]

    def train(self, work: Path, overrides: Sequence[str], folds: Sequence[int]) -> Path:
        """Returns the folder of these runs. No cache, so that each pays for its own features."""
        folder = work / "runs" / self.task / f"{' '.join(overrides)} {len(folds)}".replace("=", "-")
        own = [*self.overrides(), *overrides, f"split.fold={','.join(map(str, folds))}"]
        command("train", "-m", *own, "cache.max_gb=0", f"output_dir='{folder}'")
        return folder


PROTOCOLS = {
    own.task: own
    for own in (
        Protocol("collision_time", "hundred_car", "hundred_car", 5, "R²"),
        Protocol("crash_detection", "hundred_car", "hundred_car", 5, "macro F1"),
        Protocol("vru", "recordings", "phones", 3, "balanced accuracy"),
        Protocol("impact", "recordings", "taps", 7, "accuracy"),
        Protocol("lethality", "prf", "accidents/datatran2025.zip", 5, "average precision"),
    )
}
