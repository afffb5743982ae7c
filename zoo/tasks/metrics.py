"""Scores of two classes in which each row has a weight, so that a bootstrap sorts only once."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Count = np.ndarray | float


def counter(target: np.ndarray, predicted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From weights to true positives, false positives, false negatives and true negatives."""
    cell = 2 * ~predicted + ~target
    return lambda weight: np.bincount(cell, weight, minlength=4)


def f1(tp: Count, fp: Count, fn: Count, tn: Count) -> np.ndarray:
    return np.asarray(2 * tp / np.maximum(2 * tp + fp + fn, 1e-12))


def macro_f1(tp: Count, fp: Count, fn: Count, tn: Count) -> np.ndarray:
    return np.asarray(f1(tp, fp, fn, tn) + f1(tn, fn, fp, tp)) / 2


def kappa(tp: float, fp: float, fn: float, tn: float) -> float:
    """Cohen's."""
    chance = (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)
    return 2 * (tp * tn - fp * fn) / chance if chance else np.nan


def precision_curve(predictions: pd.DataFrame) -> Callable[[np.ndarray], float]:
    """From weights to scikit-learn's average precision, for rows in rising order of score."""
    score, positive = predictions["score"].to_numpy(), np.flatnonzero(predictions["target"] == 1)
    # For each positive row, the first row and the first positive row with a score as high.
    first = np.searchsorted(score, score[positive])
    first_positive = np.searchsorted(positive, first)

    def average_precision(weight: np.ndarray) -> float:
        positive_weight = weight[positive]
        predicted, tp = (values[::-1].cumsum()[::-1] for values in (weight, positive_weight))
        if not len(tp) or not tp[0]:
            return np.nan
        return float(
            positive_weight @ (tp[first_positive] / np.maximum(predicted[first], 1e-12)) / tp[0]
        )

    return average_precision


def auc(positive: np.ndarray, score: np.ndarray, weight: np.ndarray) -> float:
    """The area under the ROC curve, for rows in order of score. Ties count half."""
    level = np.cumsum(np.diff(score, prepend=score[0]) > 0)
    positives, negatives = (
        np.bincount(level, weight * positive),
        np.bincount(level, weight * ~positive),
    )
    pairs = positives.sum() * negatives.sum()
    return (
        float((positives * (negatives.cumsum() - negatives / 2)).sum() / pairs) if pairs else np.nan
    )


def r2(target: np.ndarray, error: np.ndarray, weight: np.ndarray) -> float:
    mean = (weight * target).sum() / max(weight.sum(), 1)
    spread = (weight * (target - mean) ** 2).sum()
    return float(1 - (weight * error).sum() / spread) if spread > 1e-12 else np.nan
