"""Features to scores, a file for each method. On a regression, a classifier is its regressor."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from datamodules.settings import Component, find_component
from datamodules.windows import Windows
from zoo.runtime.context import Context


@dataclass(frozen=True)
class Labelled:
    features: np.ndarray  # (windows, features) float32, without NaN
    windows: Windows

    @property
    def weights(self) -> np.ndarray:
        """(windows,) how much each counts."""
        return self.windows.weights

    def loss(self, scores: np.ndarray) -> float:
        """The mean squared error, or for classes the Brier score: what a grid search lowers."""
        return float(np.average(self.windows.squared_errors(scores), weights=self.weights))

    def join(self, other: Labelled) -> Labelled:
        features = np.concatenate([self.features, other.features])
        return Labelled(features, self.windows.join(other.windows))

    def sample(self, count: int, seed: int) -> Labelled:
        rows = self.windows.sample_rows(count, seed)
        return Labelled(self.features[rows], self.windows.take(rows))


class FeatureModel(ABC):
    schema: ClassVar[type[Component]]
    needs_validation: ClassVar[bool] = True  # False: `fit` only scores the validation samples
    settings: Any

    def __init__(self, values: Mapping[str, Any], section: str) -> None:
        self.settings = self.schema.check(values, section)

    @abstractmethod
    def fit(self, train: Labelled, validation: Labelled, context: Context) -> np.ndarray:
        """Returns the validation scores. Those groups settle a grid search, or when to stop."""

    @abstractmethod
    def refit(self, both: Labelled, context: Context) -> None:
        """Learn again from both parts, with the settings that `fit` chose."""

    @abstractmethod
    def predict(self, features: np.ndarray) -> np.ndarray:
        """(windows,) values or (windows, classes) probabilities."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path, classes: int) -> None: ...

    @abstractmethod
    def describe(self) -> str:
        """The start of a sentence, which goes on to name the features."""

    def training_samples(self) -> list[str]:
        """See `Part.training_samples`."""
        return []


def build_classifier(values: Mapping[str, Any], section: str) -> FeatureModel:
    classifier: FeatureModel = find_component(values.get("kind"), "classifier", "zoo.classifiers")(
        values, section
    )
    return classifier
