"""Any number: each window takes that of its recording, or of the stretch at its middle."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Recording
from datamodules.windows import LEARNED, Windows
from zoo.tasks import Scorer, metrics
from zoo.tasks.calibration import Array
from zoo.tasks.classification import labels_of, window_labels
from zoo.tasks.grouped import GroupedTask

if TYPE_CHECKING:
    import torch

_MARGIN = 0.15  # training's targets lie this far inside the 0 to 1 that a network can give


class Regression(GroupedTask):
    """`low` and `high` are the least and the greatest target in training."""

    headings: ClassVar[dict[str, str]] = {"r2": "R²", "mae": "mean absolute error"}
    fitted_fields = ("low", "high")

    low: float = 0
    high: float = 1

    def stratum(self, recordings: Sequence[Recording]) -> frozenset[str]:
        return frozenset(["any"])

    def fit(self, train: Sequence[Recording]) -> Self:
        return self.spanning(np.array([_number(label) for label in labels_of(train)]))

    def spanning(self, targets: np.ndarray) -> Self:
        if not len(targets) or targets.min() == targets.max():
            raise UserError("Every training sample has the same target. Add others.")
        return self.model_copy(update={"low": float(targets.min()), "high": float(targets.max())})

    def label(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        labels = window_labels(windows, recordings)
        numbers = {label: _number(label) for label in labels.dropna().unique()}
        return self.with_targets(windows, labels.map(numbers).to_numpy(float))

    def with_targets(self, windows: Windows, targets: np.ndarray) -> Windows:
        learned = _MARGIN + (1 - 2 * _MARGIN) * (targets - self.low) / (self.high - self.low)
        return replace(windows, index=windows.index.assign(target=targets, **{LEARNED: learned}))

    def require_usable(self, windows: Windows, part: str) -> None:
        """Any labelled windows serve."""

    def unscaled(self, scores: Array) -> Array:
        values: Array = self.low + (scores - _MARGIN) * ((self.high - self.low) / (1 - 2 * _MARGIN))
        return values

    def score(self, scores: "torch.Tensor") -> "torch.Tensor":
        return self.unscaled(scores)

    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        return dict.fromkeys(("score", "prediction"), self.unscaled(scores))

    def scorer(self, predictions: pd.DataFrame) -> Scorer:
        score, target = predictions[["score", "target"]].to_numpy().T
        return lambda weight: {
            "r2": metrics.r2(target, (score - target) ** 2, weight),
            "mae": float(weight @ abs(score - target) / weight.sum()),
        }

    def describe(self) -> str:
        return (
            f"The score estimates the label, which was {self.low:g} to {self.high:g} in training."
        )


def _number(label: str) -> float:
    if not np.isfinite(number := pd.to_numeric(label, errors="coerce")):
        raise UserError(
            f"The label {label[:40]!r} is no number with a decimal point. For names, use "
            "task=classification."
        )
    return float(number)


COMPONENT = Regression
