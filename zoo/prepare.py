"""A data set, ready for a model."""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from datamodules.samplers import Sampler
from datamodules.splits import Groups
from datamodules.windows import Windows

if TYPE_CHECKING:
    from zoo.tasks import Task

PARTS = ("train", "validation", "test")


@dataclass(frozen=True)
class Prepared:
    task: "Task"
    sampler: Sampler
    groups: Groups | None  # None: each row is its own
    fingerprint: str  # of all the data, whichever the fold
    train: Windows
    validation: Windows
    test: Windows
    missed: pd.DataFrame | None  # labelled events of the test groups that gave no window
    reused: int  # test recordings that the model which is fine-tuned was trained on

    @property
    def split_fingerprint(self) -> str:
        """Of the data, and of how it is split."""
        split = self.groups or [hashlib.sha256(getattr(self, p).ends).hexdigest() for p in PARTS]
        return hashlib.sha256(f"{self.fingerprint}{split}".encode()).hexdigest()
