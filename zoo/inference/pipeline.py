"""The parts of a trained model, and its answers for windows that are already cut."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from datamodules.recordings import Recording
from datamodules.samplers import Sampler
from datamodules.sources import Reader
from datamodules.windows import PROBLEM, Windows
from zoo.estimators import Estimator
from zoo.tasks import Task


@dataclass(frozen=True)
class Pipeline:
    reader: Reader
    sampler: Sampler
    task: Task
    estimator: Estimator
    simulated: bool

    @property
    def context_s(self) -> float:
        """How far back a prediction looks."""
        return self.sampler.context_s(self.estimator.past_windows)

    def no_predictions(self) -> pd.DataFrame:
        """The columns of `predict`, without the truth and without a row."""
        windows = self.sampler([], Counter())
        classes = self.task.label(windows, []).classes
        return self.tabulate(replace(windows, classes=classes)).drop(columns="group")

    @property
    def stride_s(self) -> float:
        return self.sampler.context_s(1) - self.sampler.context_s(0)

    def events_of(self, recordings: Sequence[Recording], predictions: pd.DataFrame) -> pd.DataFrame:
        return self.task.events_of(recordings, predictions, self.stride_s, self.context_s)

    def tabulate(self, windows: Windows) -> pd.DataFrame:
        """The task's columns, which are empty for a window with a problem."""
        if PROBLEM in windows.index:
            usable = np.flatnonzero(windows.index[PROBLEM].isna())
            scored = self.tabulate(windows.usable(Counter(), "")).set_axis(usable)
            answers = scored.drop(columns=windows.index.columns, errors="ignore")
            return self.task.arranged(windows.index, dict(answers.reindex(windows.index.index)))
        none = np.empty((0, windows.classes) if windows.classes else 0)
        return self.task.tabulate(
            windows, self.estimator.predict(windows) if len(windows) else none
        )
