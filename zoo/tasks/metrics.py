"""Scores of two classes in which each row has a weight, so that a bootstrap sorts only once."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Count = np.ndarray | float


def counter(target: np.ndarray, said: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From weights to true positives, false positives, false negatives and true negatives."""
    cell = 2 * ~said + ~target
    return lambda weight: np.bincount(cell, weight, minlength=4)


def f1(hits: Count, alarms: Count, misses: Count, calm: Count) -> np.ndarray:
    return np.asarray(2 * hits / np.maximum(2 * hits + alarms + misses, 1e-12))


def macro_f1(hits: Count, alarms: Count, misses: Count, calm: Count) -> np.ndarray:
    return np.asarray(f1(hits, alarms, misses, calm) + f1(calm, misses, alarms, hits)) / 2


def kappa(hits: float, alarms: float, misses: float, calm: float) -> float:
    """Cohen's."""
    chance = (hits + alarms) * (alarms + calm) + (hits + misses) * (misses + calm)
    return 2 * (hits * calm - alarms * misses) / chance if chance else np.nan


def precision_curve(predictions: pd.DataFrame) -> Callable[[np.ndarray], float]:
    """From weights to scikit-learn's average precision, for rows in rising order of score."""
    score, positive = predictions["score"].to_numpy(), np.flatnonzero(predictions["target"] == 1)
    # For each positive row, the first row and the first positive row with a score as high.
    first = np.searchsorted(score, score[positive])
    first_positive = np.searchsorted(positive, first)

    def average_precision(weight: np.ndarray) -> float:
        own = weight[positive]
        said, hits = (values[::-1].cumsum()[::-1] for values in (weight, own))
        if not len(hits) or not hits[0]:
            return np.nan
        return float(own @ (hits[first_positive] / np.maximum(said[first], 1e-12)) / hits[0])

    return average_precision


def auc(positive: np.ndarray, score: np.ndarray, weight: np.ndarray) -> float:
    """The area under the ROC curve, for rows in order of score. Ties count half."""
    level = np.cumsum(np.diff(score, prepend=score[0]) > 0)
    hits, calm = np.bincount(level, weight * positive), np.bincount(level, weight * ~positive)
    pairs = hits.sum() * calm.sum()
    return float((hits * (calm.cumsum() - calm / 2)).sum() / pairs) if pairs else np.nan


def r2(target: np.ndarray, error: np.ndarray, weight: np.ndarray) -> float:
    mean = (weight * target).sum() / max(weight.sum(), 1)
    spread = (weight * (target - mean) ** 2).sum()
    return float(1 - (weight * error).sum() / spread) if spread > 1e-12 else np.nan
