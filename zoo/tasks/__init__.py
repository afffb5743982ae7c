"""What is predicted and how it is scored, a file for each task. A task knows no model."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.recognition import Fit
from datamodules.recordings import Dataset, Notes, Recording
from datamodules.samplers import Sampler
from datamodules.sensors import SENSORS_COLUMN
from datamodules.settings import Component, build_component
from datamodules.splits import Groups, Split
from datamodules.tables.headers import column_name
from datamodules.windows import LEARNED, Windows

if TYPE_CHECKING:
    import torch

    from zoo.tasks.scoring import Score


# From how often each row counts, to the metrics. NaN: not defined.
Scorer = Callable[[np.ndarray], dict[str, float]]

PARTS = ("train", "validation", "test")
_NOT_SHOWN = (LEARNED, SENSORS_COLUMN)
_FIRST_COLUMNS = ["row", "recording", "time_s", "score", "prediction", "target", "group", "fold"]


@dataclass(frozen=True)
class Prepared:
    task: "Task"
    sampler: Sampler
    groups: Groups | None  # None: each row is its own
    fingerprint: str  # of all the data, whichever the fold
    train: Windows
    validation: Windows
    test: Windows  # empty for the final fit of `split.fold=all`
    missed: pd.DataFrame | None  # labelled events of the test groups that gave no window
    reused: int  # test recordings that the model which is fine-tuned was trained on
    held_out: Windows | None = None  # never learned from: for `Task.measure`
    further: Windows | None = None  # tested beside `test`: for `Task.further_scores`

    @property
    def split_fingerprint(self) -> str:
        """Of the data, and of how it is split."""
        split = self.groups or [hashlib.sha256(getattr(self, p).ends).hexdigest() for p in PARTS]
        return hashlib.sha256(f"{self.fingerprint}{split}".encode()).hexdigest()


class Task(Component):
    """The `task` section of the config. What it learns is in its fields, and saved with them."""

    # The keys of the metrics, each with its heading. The first is the task's score.
    headings: ClassVar[dict[str, str]]
    named_columns: ClassVar[tuple[str, ...]] = ()  # those of its predictions that hold class names
    often_empty: ClassVar[tuple[str, ...]] = ()  # its answers that a sound window may lack
    unit: ClassVar[str] = "windows"  # what is predicted for
    scores_unlabelled: ClassVar[bool] = False  # whether a window without a target is an error
    target_settings: ClassVar[tuple[str, ...]] = ()  # those that change what a score means
    fitted_fields: ClassVar[tuple[str, ...]] = ()  # what the target takes from training data
    takes_ordinary: ClassVar[bool] = False  # whether `data.ordinary` is of use to it

    allow: tuple[str, ...] = ()  # inputs that the leak check lets pass
    _start: "Task | None" = None  # of the model that is fine-tuned, if it has the same target

    @property
    def outputs(self) -> tuple[str, ...]:
        """After fitting: as `Windows.outputs`."""
        return ("0",)

    def has_target_of(self, other: "Task") -> bool:
        keys = ("kind", *self.target_settings)
        return all(getattr(self, key) == getattr(other, key, None) for key in keys)

    def continuing(self, start: "Task") -> Self:
        """Before `prepare`, for fine-tuning a model with the task `start`."""
        task = self.model_copy()
        task._start = start if self.has_target_of(start) else None
        return task

    def recalibrated(
        self, moved: tuple[np.ndarray, Windows] | None, train: Windows, validation: Windows
    ) -> "Task":
        """After fine-tuning. `moved` has held-out scores, unless they are the starting model's."""
        if moved:
            return self.calibrate(moved[0], train, moved[1])
        assert self._start
        given = {key: getattr(self, key) for key in self.model_fields_set}
        return self._start.model_copy(update={k: v for k, v in given.items() if v is not None})

    def suits(self, recordings: Sequence[Recording]) -> Fit:
        """How well their signals and labels suit this task. `roadzoo inspect` offers the best."""
        return Fit.NO

    @abstractmethod
    def prepare(self, dataset: Dataset, split: Split, sampler: Sampler, notes: Notes) -> Prepared:
        """Labelled samples in three parts. Only the training part is fitted on."""

    @abstractmethod
    def folds(self, dataset: Dataset, split: Split) -> dict[int, list[str]]:
        """The folds that `split.fold=all` tests, each with its groups; a table has no groups."""

    @abstractmethod
    def label(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        """Add `target` to the index, NaN where it is unknown, and what else scoring needs."""

    def judged_s(self, end_s: np.ndarray) -> np.ndarray:
        """The `time_s` of windows that the sampler gives these times."""
        return end_s

    def missed(self, windows: Windows, recordings: Sequence[Recording]) -> pd.DataFrame | None:
        """Labelled events for which the sampler gave no window, and which count as errors."""
        return None

    @abstractmethod
    def require_usable(self, windows: Windows, part: str) -> None:
        """Refuse the labelled windows of one part of the split if they cannot serve."""

    def calibrate(self, scores: np.ndarray, train: Windows, validation: Windows) -> Self:
        """Fit what turns an estimator's validation scores into answers."""
        return self

    def calibrate_out_of_fold(
        self, scores: np.ndarray, predictions: pd.DataFrame, data: Prepared
    ) -> Self:
        """After `calibrate`, for the final model of `split.fold=all`: learn from all folds.

        This is the place for whatever a task keeps of unseen groups, such as a curve of alarms.

        Args:
            scores: of every tested window, before any calibration, from the model that did not
                learn from its group. They are shaped as for `calibrate`.
            predictions: a row for each score, as in `predictions.csv`: `recording`, `time_s`,
                `target`, `group`, `fold` and what `label` adds. The answers are the folds' own.
            data: what the final model was fitted on.
        """
        return self

    def tabulate_further(self, windows: Windows, scores: np.ndarray) -> pd.DataFrame:
        """As `tabulate`, for the `held_out` and `further` windows of `Prepared`."""
        return self.tabulate(windows, scores)

    def measure(self, predictions: pd.DataFrame) -> Self:
        """After all calibration: learn from the finished model's scores of `held_out`."""
        return self

    def measured(
        self,
        predict: Callable[[Windows], np.ndarray],
        data: Prepared,
        of_folds: pd.DataFrame | None = None,
    ) -> Self:
        """The same, by scoring them. `of_folds`: what a cross-validation made of `further`."""
        return self

    def further_scores(self, predictions: pd.DataFrame) -> dict[str, dict[str, "Score"]]:
        """The scores of the `further` windows, for each set of sensors."""
        return {}

    def further_rules(self, windows: Windows) -> dict[str, np.ndarray]:
        """As `rules`, for the `further` windows. Only their order counts."""
        return {}

    def at_rate(self, alarms_per_hour: float) -> Self:
        """With the threshold that raised so many alarms on ordinary driving."""
        raise UserError(f"A model of {self.kind} raises no alarms, so it has no rate of them.")

    def on_threshold(self, notes: Notes) -> list[str]:
        """After predicting, from the notes: sentences on what the threshold costs."""
        return []

    def can_score(self, test: Windows) -> bool:
        """False for a fold that lacks an outcome, and so means something only when pooled."""
        try:
            self.require_usable(test, "test")
        except UserError:
            return False
        return True

    def score(self, scores: "torch.Tensor") -> "torch.Tensor":
        """The column `score` of `answers`, for an exported network to compute by itself."""
        return scores if scores.ndim == 1 else scores.amax(dim=1)

    def exported(
        self, scores: "torch.Tensor", windows: "torch.Tensor"
    ) -> dict[str, "torch.Tensor"]:
        """What an exported model gives beside `score`. A name from `answers` means that column."""
        return {}

    @abstractmethod
    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        """`score`, `prediction`, then the task's own columns."""

    def tabulate(self, windows: Windows, scores: np.ndarray) -> pd.DataFrame:
        """The common columns, then the task's answers, then what else it knows of the truth."""
        return self.arranged(windows.index, self.answers(scores, windows))

    def arranged(self, index: pd.DataFrame, answers: Mapping[str, Any]) -> pd.DataFrame:
        frame = index.assign(**answers)
        order = dict.fromkeys([*_FIRST_COLUMNS, *answers, *frame.columns])
        return frame[[name for name in order if name in frame and name not in _NOT_SHOWN]]

    @abstractmethod
    def scorer(self, predictions: pd.DataFrame) -> Scorer:
        """What scores these predictions, which are in order of score."""

    def truth(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """What two runs must share to be compared."""
        return predictions.filter(["recording", "time_s", "row", "target"])

    def outcomes(self, predictions: pd.DataFrame) -> pd.DataFrame | None:
        """`target` and `prediction` as names, for a confusion matrix. None: it has no classes."""
        if not self.named_columns:
            return None
        labelled = predictions.loc[predictions["target"].notna(), ["target", "prediction"]]
        return labelled.astype("string").fillna("(missed)")

    def sizes(self, predictions: pd.DataFrame) -> dict[str, int]:
        return {"groups": predictions["group"].nunique(), self.unit: predictions["score"].count()}

    def rules(self, windows: Windows) -> dict[str, np.ndarray]:
        """The scores of baselines that need no training, by name."""
        return {}

    @abstractmethod
    def describe(self) -> str:
        """What a score means, for the report and the model card."""

    @property
    def caveat(self) -> str:
        """What must follow the task's name wherever a score is shown."""
        return f", allowing {', '.join(self.allow)}" if self.allow else ""

    def remarks(self, data: Prepared) -> list[str]:
        """Sentences on what a run's scores do not show."""
        return []

    def require_known(self, sampler: Sampler) -> None:
        names = {channel.column for channel in sampler.fitted.channels}
        if unknown := [name for name in self.allow if column_name(name) not in names]:
            raise UserError(f"task.allow has no effect: {unknown[0]} is no input of the model.")

    def events(self, predictions: pd.DataFrame, stride_s: float) -> pd.DataFrame:
        """Runs of positive windows."""
        raise UserError(
            f"A model of {self.kind} lists no events; one of crash_detection, modes or vru does."
        )

    def events_of(
        self,
        recordings: Sequence[Recording],
        predictions: pd.DataFrame,
        stride_s: float,
        context_s: float,
    ) -> pd.DataFrame:
        """The rows of `--format events`. By default, the predictions alone decide them."""
        return self.events(predictions, stride_s)

    def examples(self, windows: Windows) -> Windows:
        """A few labelled windows to show as images, each with a `caption`."""
        return windows.take(np.empty(0, int))


def build_task(values: Mapping[str, Any]) -> Task:
    task: Task = build_component(values, "task", "zoo.tasks")
    return task
