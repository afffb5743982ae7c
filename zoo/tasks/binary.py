"""What the tasks share whose answer is a calibrated probability, and a 0 or 1 by a threshold."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.windows import Windows
from zoo.tasks import Prepared, Task
from zoo.tasks.calibration import Decision
from zoo.tasks.metrics import Count

if TYPE_CHECKING:
    import torch


class BinaryTask(Task):
    decision: Decision | None = None

    @staticmethod
    @abstractmethod
    def merit(tp: Count, fp: Count, fn: Count, tn: Count) -> np.ndarray:
        """What the threshold is chosen for."""

    @property
    def outputs(self) -> tuple[str, ...]:
        return "0", "1"

    @property
    def calibrated(self) -> Decision:
        if self.decision is None:
            raise UserError("The model has no calibration: its manifest is damaged.")
        return self.decision

    def calibrate(self, scores: np.ndarray, train: Windows, validation: Windows) -> Self:
        return self._with_decision(scores, validation.index)

    def calibrate_out_of_fold(
        self, scores: np.ndarray, predictions: pd.DataFrame, data: Prepared
    ) -> Self:
        return self._with_decision(scores, predictions)

    def outcomes(self, predictions: pd.DataFrame) -> pd.DataFrame:
        return predictions[["target", "prediction"]].astype(int).astype("string")

    def score(self, scores: "torch.Tensor") -> "torch.Tensor":
        return self.calibrated(scores[:, 1])

    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        probabilities = self.calibrated(scores[:, 1])
        return {
            "score": probabilities,
            "prediction": (probabilities >= self.calibrated.threshold).astype(int),
        }

    def _with_decision(self, scores: np.ndarray, truth: pd.DataFrame) -> Self:
        return self.model_copy(update={"decision": Decision.fit(scores[:, 1], truth, self.merit)})
