"""Training from Python, as from a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from zoo import config
from zoo.artifacts.folder import load_model
from zoo.config.overrides import with_keywords
from zoo.inference.model import Model
from zoo.runs import run_folder
from zoo.runs.run import run
from zoo.runs.stored import Run
from zoo.runs.trial import Trial
from zoo.tasks.scoring import Score


@dataclass(frozen=True)
class Result:
    folder: Path
    scores: dict[str, Score]  # of the model, on the test fold or on all folds pooled

    @cached_property
    def model(self) -> Model:
        return load_model(self.folder / run_folder.MODEL, "auto")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return Run.read(self.folder).predictions().dropna(subset="score")

    @property
    def report(self) -> Path:
        return self.folder / run_folder.REPORT


def train(overrides: Sequence[str], settings: Mapping[str, object]) -> Result:
    words = with_keywords(overrides, settings)
    composed, names = config.compose_named(words)
    folder = run_folder.choose_folder(composed, names, in_sweep=False)
    summary = run(Trial(composed, names, folder))
    return Result(folder, summary.scores["model"] if summary else {})
