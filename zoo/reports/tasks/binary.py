"""Figures for a probability of one class."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import precision_recall_curve

from zoo.reports.figures import Figure, new_plot, plain_text
from zoo.reports.tasks.classes import confusion
from zoo.tasks.binary import BinaryTask

_POINTS, _BINS = 500, 10


def outcomes(task: BinaryTask, predictions: pd.DataFrame) -> Figure:
    return confusion(task.outcomes(predictions), ["0", "1"])


def precision_against_recall(predictions: Mapping[str, pd.DataFrame]) -> Figure:
    drawing, axes = new_plot("recall", "precision")
    for name, frame in predictions.items():
        target, said = frame[["target", "prediction"]].to_numpy(bool).T
        if frame.groupby("fold")["score"].nunique().max() == 1:
            axes.axhline(target.mean(), color="grey", linestyle=":", label=plain_text(name))
            continue
        precision, recall, _ = precision_recall_curve(target, frame["score"])
        shown = np.flatnonzero(np.diff(np.ceil(recall * _POINTS)) < 0)
        (line,) = axes.plot(recall[shown], precision[shown], label=plain_text(name), linewidth=1.2)
        if said.any():
            axes.plot(said[target].mean(), target[said].mean(), "o", color=line.get_color())
    axes.set(xlim=(0, 1.01), ylim=(0, 1.02))
    axes.legend(frameon=False, fontsize=9)
    caption = "On the test data. A dot marks the threshold that was chosen on validation data."
    return Figure("Precision against recall", caption, drawing)


def reliability(predictions: pd.DataFrame) -> Figure:
    # Most scores are low, so bins narrow towards the highest.
    ranks = predictions["score"].rank(pct=True, method="first")
    bins = predictions.groupby(np.floor(np.sqrt(1 - ranks) * _BINS))
    said, hits, counts = bins["score"].mean(), bins["target"].sum(), bins.size()
    low, high = wilson(hits.to_numpy(), counts.to_numpy())
    share = (hits / counts).to_numpy()
    drawing, axes = new_plot("predicted probability", "observed share")
    top = max(said.max(), high.max())
    axes.plot([0, top], [0, top], ":", color="grey")
    axes.errorbar(said, share, [share - low, high - share], fmt="o-", markersize=4, linewidth=1)
    caption = (
        "The test data in bins of score. A calibrated model lies on the diagonal. The 95% "
        "intervals take rows as independent."
    )
    return Figure("Calibration", caption, drawing)


def wilson(hits: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """95% intervals of shares."""
    z, share = stats.norm.ppf(0.975), hits / counts
    middle = (hits + z**2 / 2) / (counts + z**2)
    half = z * np.sqrt(hits * (1 - share) + z**2 / 4) / (counts + z**2)
    return np.minimum(middle - half, share), np.maximum(middle + half, share)
