"""Columns that all but give a row's outcome away, alone or in a sum."""

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from datamodules.windows import Windows

# Of the way from a constant's average precision to 1. Honest columns reach about a sixth.
_PRECISION, _AUC, _PRECISION_OF_A_SUM = 0.5, 0.95, 0.8
_MOST_ROWS, _BINS, _FOLDS = 50_000, 64, 5


def levels(values: np.ndarray, categorical: bool, bins: int) -> np.ndarray:
    """A column as whole numbers from 0: its categories, its few values, or bins. Missing is 0."""
    known = values[~np.isnan(values)]
    edges = np.unique(known)
    if not categorical and len(edges) > bins:
        edges = np.unique(np.quantile(known, np.linspace(0, 1, bins + 1)[:-1], method="higher"))
    return np.where(np.isnan(values), 0, edges.searchsorted(values, side="right"))


def find_leaks(train: Windows, allowed: set[str]) -> list[str]:
    """The names of such columns. Each row is judged by the others, so no rare value is blamed."""
    train = train.take(~train.index["group"].duplicated().to_numpy())
    train = train.take(np.random.default_rng(0).permutation(len(train))[:_MOST_ROWS])
    rows, target, fold = train[:][..., 0], train.target, np.arange(len(train)) % _FOLDS
    if not 0 < target.mean() < 1:
        return []

    def gain(scores: np.ndarray) -> float:
        return float(
            (average_precision_score(target, scores) - target.mean()) / (1 - target.mean())
        )

    leaks, numbers = [], {}
    for channel, values in zip(train.signals.channels, rows.T, strict=True):
        if channel.name in allowed:
            continue
        level = levels(values, channel.categories is not None, _BINS)
        cell, size = level * _FOLDS + fold, (level.max() + 1) * _FOLDS
        hits, counts = (np.bincount(cell, w, size).reshape(-1, _FOLDS) for w in (target, None))
        hits, counts = (own.sum(axis=1)[level] - own[level, fold] for own in (hits, counts))
        rates = (hits + target.mean()) / (counts + 1)
        if gain(rates) >= _PRECISION or roc_auc_score(target, rates) >= _AUC:
            leaks.append(channel.name)
        elif channel.categories is None:
            numbers[channel.name] = values
    if leaks or len(numbers) < 2:
        return leaks

    # People, less the injured and the unharmed, are the dead.
    table = pd.DataFrame(numbers, dtype=float)
    table = table.fillna(table.median()).fillna(0).assign(**{"": 1.0})

    def gain_of_sum(names: list[str]) -> float:
        x, scores = table[[*names, ""]].to_numpy(), np.empty(len(target))
        for held in (fold == number for number in range(_FOLDS)):
            scores[held] = x[held] @ np.linalg.lstsq(x[~held], target[~held])[0]
        return gain(scores)

    names = list(numbers)
    if gain_of_sum(names) < _PRECISION_OF_A_SUM:
        return []
    for name in list(names):
        if gain_of_sum(rest := [other for other in names if other != name]) >= _PRECISION_OF_A_SUM:
            names = rest
    return names
