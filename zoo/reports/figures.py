"""What all figures share, and those that serve any task."""

import base64
import functools
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from datamodules.windows import Windows
from zoo.tasks import Prepared

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
WRONG = "#d55e00"
_MOST_BARS = 40


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    drawing: matplotlib.figure.Figure
    wide: bool = False

    @functools.cached_property
    def png(self) -> bytes:
        image = io.BytesIO()
        save(self.drawing, image)
        return image.getvalue()

    def data_uri(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Evidence:
    """What a task draws its figures from.

    With `split.fold=all`, `predictions` pool the folds and `data` is what the final model learned
    from, but `data.test` and `predict` are the first fold's: the final model has seen every group.
    """

    predictions: Mapping[str, pd.DataFrame]  # of the test fold: the model's, then the baselines'
    data: Prepared
    predict: Callable[[Windows], np.ndarray]
    further: Mapping[str, pd.DataFrame]  # as `predictions`, of `Prepared.further`

    @property
    def of_model(self) -> pd.DataFrame:
        return next(iter(self.predictions.values()))


def save(drawing: matplotlib.figure.Figure, target: io.BytesIO | Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # in users' own labels
        drawing.savefig(target, dpi=150, format=None if isinstance(target, Path) else "png")


def plain_text(text: object) -> str:
    """Matplotlib would read what stands between dollar signs as a formula."""
    return str(text).replace("$", r"\$")


def new_plot(x_label: str, y_label: str) -> tuple[matplotlib.figure.Figure, Axes]:
    drawing = matplotlib.figure.Figure(figsize=(5.6, 3.6), layout="constrained")
    axes = drawing.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.set_prop_cycle(color=COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return drawing, axes


def ranking(title: str, caption: str, values: Mapping[str, float], measure: str) -> Figure:
    """Bars, the longest first. The caption names the leaders, for those who cannot see them."""
    names = sorted(values, key=lambda name: -values[name])
    shown = names[:_MOST_BARS]
    drawing, axes = new_plot(measure, "")
    drawing.set_figheight(max(2.4, 0.8 + 0.19 * len(shown)))
    bars = axes.barh(range(len(shown)), [values[name] for name in shown])
    axes.bar_label(
        bars, fmt=lambda v: f"{v:,.0f}" if abs(v) >= 100 else f"{v:.2g}", padding=2, fontsize=7
    )
    axes.set_yticks(range(len(shown)), [plain_text(name[:48]) for name in shown], fontsize=8)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=4)
    axes.margins(x=0.15)
    axes.grid(False, axis="y")
    more = f" Of {len(names)}, the first {len(shown)} are drawn." if names != shown else ""
    return Figure(title, f"{caption} Highest: {'; '.join(names[:6])}.{more}", drawing)


def learning_curves(losses: Mapping[str, Sequence[float]], step: str, loss: str) -> Figure:
    drawing, axes = new_plot(step, loss)
    for part, values in losses.items():
        axes.plot(range(1, len(values) + 1), values, ".-" if len(values) < 50 else "-", label=part)
    best = int(np.argmin(losses["validation"])) + 1
    axes.axvline(best, color="grey", linestyle=":", label="best")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(frameon=False)
    caption = f"The loss on validation groups was lowest after {step} {best}."
    return Figure("Learning curves", caption, drawing)
