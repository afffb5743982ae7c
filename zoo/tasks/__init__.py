"""What is predicted and how it is scored, a file for each task. A task knows no model."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from datamodules.recordings import Recording
from datamodules.settings import Component, build_component
from datamodules.windows import Windows

if TYPE_CHECKING:
    from zoo.reports.figures import Figure


# From how often each row counts, to the metrics. NaN: not defined.
Scorer = Callable[[np.ndarray], dict[str, float]]


class Task(Component):
    """The `task` section of the config. What it learns is in its fields, and saved with them."""

    # The keys of the metrics, each with its heading. The first is the task's score.
    headings: ClassVar[dict[str, str]]

    @abstractmethod
    def stratum(self, recordings: Sequence[Recording]) -> frozenset[str]:
        """The classes in a group's recordings. Splits give each part some of every class."""

    @abstractmethod
    def fit(self, train: Sequence[Recording]) -> Self:
        """Settle what the target takes from training data."""

    @abstractmethod
    def label(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        """Add `target` to the index, NaN where it is unknown, and what else scoring needs."""

    @abstractmethod
    def require_usable(self, windows: Windows, part: str) -> None:
        """Refuse the labelled windows of one part of the split if they cannot serve."""

    def calibrate(self, scores: np.ndarray, validation: Windows) -> Self:
        """Fit what turns an estimator's scores into answers."""
        return self

    @abstractmethod
    def answers(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """`score`, `prediction`, then the task's own columns."""

    @abstractmethod
    def scorer(self, predictions: pd.DataFrame) -> Scorer:
        """What scores these predictions, which are in order of score."""

    def rules(self, windows: Windows) -> dict[str, np.ndarray]:
        """The scores of baselines that need no training, by name."""
        return {}

    @abstractmethod
    def describe(self) -> str:
        """What a score means, for the report and the model card."""

    @abstractmethod
    def examples(self, windows: Windows) -> Windows:
        """A few labelled windows to show, each with a `caption`."""

    @abstractmethod
    def figures(self, predictions: Mapping[str, pd.DataFrame]) -> list["Figure"]:
        """Figures of the test fold. The model's predictions come first, then the baselines'."""


def build_task(values: Mapping[str, Any]) -> Task:
    task: Task = build_component(values, "task", "zoo.tasks")
    return task
