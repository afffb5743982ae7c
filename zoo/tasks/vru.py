"""Whether a phone's owner is a vulnerable road user: on foot or on a bicycle, not in a vehicle."""

from collections.abc import Collection
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import field_validator, model_validator

from datamodules.errors import UserError
from datamodules.windows import Windows
from zoo.tasks import Scorer
from zoo.tasks.trips import Trips

if TYPE_CHECKING:
    import torch

BINARY = ("non_vru", "vru")


class Vru(Trips):
    headings: ClassVar[dict[str, str]] = {
        "balanced_accuracy": "balanced accuracy",
        "accuracy": "accuracy",
        "vru_recall": "vulnerable found",
    }

    target_settings = ("classes",)

    not_vulnerable: tuple[str, ...]
    classes: Literal["binary", "modes"]
    names: tuple[str, ...] = BINARY

    @field_validator("vulnerable", "not_vulnerable")
    @classmethod
    def _lower(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(label.casefold() for label in labels)

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if both := sorted(set(self.vulnerable) & set(self.not_vulnerable)):
            raise ValueError(f"{both[0]} is listed as vulnerable and as not_vulnerable.")
        return self

    @property
    def known_labels(self) -> Collection[str]:
        return {*self.vulnerable, *self.not_vulnerable}

    def is_vulnerable(self, name: str) -> bool:
        return name == BINARY[1] if self.classes == "binary" else super().is_vulnerable(name)

    def score(self, scores: "torch.Tensor") -> "torch.Tensor":
        return scores[:, 1] if self.classes == "binary" else super().score(scores)

    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        prediction = np.array(self.names)[scores.argmax(axis=1)]
        if self.classes == "binary":
            return {"score": scores[:, 1], "prediction": prediction}
        return super().answers(scores, windows) | self.probability_columns(scores)

    def probabilities(self, predictions: pd.DataFrame) -> np.ndarray:
        if self.classes == "modes":
            return super().probabilities(predictions)
        return np.stack([1 - predictions["score"], predictions["score"]], axis=1)

    def scorer(self, predictions: pd.DataFrame) -> Scorer:
        general = super().scorer(predictions)
        vulnerable = predictions["mode"].isin(self.vulnerable).to_numpy()
        predicted = ["vru"] if self.classes == "binary" else self.vulnerable
        found = vulnerable & predictions["prediction"].isin(predicted).to_numpy()

        def metrics(weight: np.ndarray) -> dict[str, float]:
            at_risk = weight @ vulnerable
            return general(weight) | {"vru_recall": weight @ found / at_risk if at_risk else np.nan}

        return metrics

    def describe(self) -> str:
        if self.classes == "modes":
            return super().describe()
        return (
            f"The score is the probability of a vulnerable mode ({', '.join(self.vulnerable)}), "
            "as if both classes were equally common. Above 0.5, the prediction is vru."
        )

    def class_of(self, label: str) -> str:
        if label not in (*self.vulnerable, *self.not_vulnerable):
            raise UserError(
                f"The label {label!r} is in neither task.vulnerable ({', '.join(self.vulnerable)}) "
                f"nor task.not_vulnerable ({', '.join(self.not_vulnerable)}). Add it to one."
            )
        return label if self.classes == "modes" else BINARY[label in self.vulnerable]


COMPONENT = Vru
