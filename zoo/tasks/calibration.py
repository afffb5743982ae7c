"""Monotone maps from a score to what it has meant on validation data."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from datamodules.settings import Settings

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array", np.ndarray, "torch.Tensor")

_MARGIN = 1e-4  # keeps the log-odds of a forest's 0 and 1 finite
_PRIOR_GROUPS = 20  # with this many validation groups, a correction is made by half
_FLATTEST = 1e-3  # a model that failed on validation still keeps its order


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

    def of_tensor(self, scores: "torch.Tensor") -> "torch.Tensor":
        """The same as a sum of ramps, which ONNX can hold."""
        scores = scores.double()[:, None]
        starts, widths = self.scores[:-1], np.diff(self.scores).clip(min=1e-30).tolist()
        shares = ((scores - scores.new_tensor(starts)) / scores.new_tensor(widths)).clamp(0, 1)
        return self.values[0] + (shares * scores.new_tensor(np.diff(self.values).tolist())).sum(1)


class Decision(Settings):
    """Two classes: Platt's map to the real base rate, and the probability that counts as 1."""

    slope: float
    offset: float
    threshold: float

    @classmethod
    def fit(
        cls, probabilities: np.ndarray, truth: pd.DataFrame, merit: Callable[..., np.ndarray]
    ) -> Self:
        """`truth` has a `target` and a `group` for each chance.

        `merit` scores arrays of true and false positives, and of false and true negatives.

        The threshold is the best by the counts that the calibrated probabilities lead one to
        expect. The observed counts of a few validation groups would be too noisy.
        """
        target = truth["target"].to_numpy(int)
        slope, offset = fit_logistic(_log_odds(probabilities), target, np.ones(len(probabilities)))
        # The model has learned the base rate from many more groups than these.
        groups = truth["group"].nunique()
        trust = groups / (groups + _PRIOR_GROUPS)
        slope, offset = 1 + trust * (slope - 1), trust * offset
        calibrated = cls(slope=slope, offset=offset, threshold=0)(probabilities)
        return cls(
            slope=slope, offset=offset, threshold=best_threshold(calibrated, calibrated, merit)
        )

    def __call__(self, probabilities: Array) -> Array:
        """Of arrays and tensors alike. The odds against may overflow to infinity, which gives 0."""
        with np.errstate(over="ignore"):
            against = ((1 - probabilities + _MARGIN) / (probabilities + _MARGIN)) ** self.slope
        calibrated: Array = 1 / (1 + against * math.exp(-self.offset))
        return calibrated


def best_threshold(
    scores: np.ndarray, probabilities: np.ndarray, merit: Callable[..., np.ndarray]
) -> float:
    """The score from which `merit` is best, by the counts that the probabilities lead to."""
    order = np.argsort(-scores)
    scores, probabilities = scores[order], probabilities[order]
    tp, fp = probabilities.cumsum(), (1 - probabilities).cumsum()
    merits = merit(tp, fp, tp[-1] - tp, fp[-1] - fp)
    if not len(cuts := np.flatnonzero(np.diff(scores) < 0)):
        return 0.5
    best = cuts[merits[cuts].argmax()]
    return float(scores[best : best + 2].mean())


def fit_logistic(
    values: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """The slope and offset from `values` to the log-odds of a 1.

    Platt's softened targets keep both finite, even where the values part the classes perfectly.
    """
    from scipy import optimize, special

    ones, zeros = target.sum(), len(target) - target.sum()
    soft, shares = (
        np.where(target, (ones + 1) / (ones + 2), 1 / (zeros + 2)),
        weights / weights.sum(),
    )

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = line[0] * values + line[1]
        errors = shares * (special.expit(odds) - soft)
        value = shares @ (np.logaddexp(0, odds) - soft * odds)
        return value, np.array([errors @ values, errors.sum()])

    bounds = [(_FLATTEST, None), (None, None)]
    slope, offset = optimize.minimize(loss, [1, 0], jac=True, bounds=bounds, tol=1e-12).x
    return float(slope), float(offset)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(np.log((probabilities + _MARGIN) / (1 - probabilities + _MARGIN)))
