"""Classifiers whose log-odds are a weighted sum of the features."""

from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy
from pydantic import Field, PositiveFloat
from scipy.special import expit

from datamodules.settings import Component
from zoo.classifiers import FeatureModel, Labelled
from zoo.runtime.context import Context

_FILE = "linear.safetensors"
_MOST_ROWS = 200_000


class LinearSettings(Component):
    method: Literal["logistic", "naive_bayes"]
    smoothing: tuple[PositiveFloat, ...] = Field(min_length=1)


class Linear(FeatureModel):
    schema = LinearSettings
    settings: LinearSettings
    weights: np.ndarray  # (features + 1,), the offset last

    def fit(self, train: Labelled, validation: Labelled, context: Context) -> np.ndarray:
        found = []
        for smoothing in self.settings.smoothing:
            self.weights = self._solve(train, smoothing, context.seed)
            loss = validation.loss(self.predict(validation.features))
            found.append((loss, self.weights, smoothing))
        _, self.weights, self._smoothing = min(found, key=lambda tried: tried[0])
        return self.predict(validation.features)

    def refit(self, both: Labelled, context: Context) -> None:
        self.weights = self._solve(both, self._smoothing, context.seed)

    def predict(self, features: np.ndarray) -> np.ndarray:
        probabilities = expit(features.astype(float) @ self.weights[:-1] + self.weights[-1])
        return np.stack([1 - probabilities, probabilities], axis=1)

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(safetensors.numpy.save({"weights": self.weights}))

    def load(self, folder: Path, classes: int) -> None:
        self.weights = safetensors.numpy.load_file(folder / _FILE)["weights"]

    def describe(self) -> str:
        return "Logistic regression" if self.settings.method == "logistic" else "Naive Bayes"

    def _solve(self, train: Labelled, smoothing: float, seed: int) -> np.ndarray:
        from sklearn.linear_model import LogisticRegression
        from sklearn.naive_bayes import MultinomialNB

        rows = np.random.default_rng(seed).permutation(len(train.windows))[:_MOST_ROWS]
        features, target = train.features[rows], train.windows.target[rows]
        if self.settings.method == "logistic":
            fitted = LogisticRegression(C=1 / smoothing, solver="newton-cholesky")
            fitted.fit(features.astype(float), target)
            return np.append(fitted.coef_, fitted.intercept_)
        # Where each column of the table sets one feature, this is naive Bayes over categories.
        fitted = MultinomialNB(alpha=smoothing).fit(features > 0, target)
        return np.append(
            np.diff(fitted.feature_log_prob_, axis=0), np.diff(fitted.class_log_prior_)
        )


COMPONENT = Linear
