"""Figures for named classes."""

from collections.abc import Sequence

import matplotlib.figure
import numpy as np
import pandas as pd

from zoo.reports.figures import Figure, plain_text

_ROOMY = 5  # columns; with more, their names are slanted


def confusion(predictions: pd.DataFrame, classes: Sequence[str], repeats: int = 1) -> Figure:
    """With `repeats`, each case is there so often, and the counts are means."""
    counts = pd.crosstab(predictions["target"], predictions["prediction"])
    counts = counts.reindex(columns=classes, fill_value=0) / repeats
    text = counts.map(lambda count: f"{count:,.1f}".removesuffix(".0"))
    drawing = grid(counts.div(counts.sum(axis=1), axis=0), text, "Blues")
    drawing.axes[0].set(xlabel="predicted", ylabel="true")
    return Figure("Confusion matrix", "The test data, shaded by share of the row.", drawing)


def grid(shades: pd.DataFrame, text: pd.DataFrame, colours: str) -> matplotlib.figure.Figure:
    """A table of text on cells shaded from 0 to 1."""
    crowded = shades.shape[1] > _ROOMY
    size = (5.6, max(3.0, 0.8 + crowded + 0.3 * len(shades)))
    drawing = matplotlib.figure.Figure(figsize=size, layout="constrained")
    axes = drawing.add_subplot()
    axes.imshow(shades.clip(upper=1), cmap=colours, vmin=0, vmax=1.8, aspect="auto")
    axes.set_xticks(range(shades.shape[1]), map(plain_text, shades.columns))
    if crowded:
        axes.tick_params(labelsize=8)
        for label in axes.get_xticklabels():
            label.set(rotation=60, rotation_mode="anchor", horizontalalignment="right")
    axes.set_yticks(range(len(shades)), map(plain_text, shades.index))
    for (row, column), cell in np.ndenumerate(text.to_numpy()):
        axes.text(column, row, cell, ha="center", va="center", fontsize=7 if crowded else 9)
    return drawing
