"""Training from Python, as from a notebook."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path

import pandas as pd

from zoo import config
from zoo.artifacts.folder import load_model
from zoo.inference.model import Model
from zoo.runs import run_folder
from zoo.runs.comparison import Run
from zoo.runs.run import run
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
    words = list(overrides)
    for key, value in settings.items():
        value = fspath(value) if isinstance(value, PathLike) else value
        if not isinstance(value, str):
            value = json.dumps(value, ensure_ascii=False)
        elif not (config.conf_dir() / key).is_dir():
            value = config.quoted(value)
        words.append(f"{key}={value}")
    own, names = config.compose_named(words)
    folder = run_folder.choose_folder(own, names, in_sweep=False)
    summary = run(Trial(own, names, folder))
    return Result(folder, summary.scores["model"] if summary else {})
