"""A monotone map from a score to what it has meant on validation data."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from datamodules.settings import Settings


class Curve(Settings):
    """Straight between its points and flat beyond them."""

    scores: tuple[float, ...] = Field(min_length=1)
    values: tuple[float, ...]

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self.scores) != len(self.values):
            raise ValueError("needs a value for each score")
        return self

    @classmethod
    def fit(cls, scores: np.ndarray, values: np.ndarray, increasing: bool) -> Self:
        """Isotonic regression on bins of scores, with a point in the middle of each step.

        Bare steps would turn a rounding error in the score into a jump in the answer, and would
        end at the value of a single window.
        """
        from sklearn.isotonic import isotonic_regression

        # Collisions are rare, so bins narrow towards the highest scores, down to 20 windows.
        bins = int(np.clip(np.sqrt(len(scores) / 20), 2, 100))
        edges = np.quantile(scores, 1 - np.linspace(1, 0, bins + 1)[1:-1] ** 2)
        _, member, counts = np.unique(
            np.searchsorted(edges, scores), return_inverse=True, return_counts=True
        )
        means = np.bincount(member, values) / counts
        fitted = isotonic_regression(means, sample_weight=counts, increasing=increasing)
        step = np.cumsum(np.diff(fitted, prepend=fitted[0]) != 0)[member]
        middles, levels = (np.bincount(step, x) / np.bincount(step) for x in (scores, values))
        return cls(scores=middles.tolist(), values=levels.tolist())

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.scores, self.values)
