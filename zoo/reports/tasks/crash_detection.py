"""A detector's score over time, where it did best and worst."""

import matplotlib.figure
import pandas as pd

from zoo.reports.figures import COLOURS, Evidence, Figure, plain_text
from zoo.reports.tasks import binary
from zoo.reports.tasks.alarms import found_against_alarms
from zoo.reports.tasks.review import ReviewPage
from zoo.tasks.crash_detection import CrashDetection

_EACH = 4
_AROUND = 60  # windows on each side of what a panel is about

PAGE = ReviewPage


def figures(task: CrashDetection, evidence: Evidence) -> list[Figure]:
    predictions = evidence.of_model
    return [
        *found_against_alarms(task, evidence.further),
        binary.precision_against_recall(evidence.predictions),
        binary.reliability(predictions),
        binary.outcomes(task, predictions),
        timelines(predictions, task.threshold()),
    ]


def timelines(predictions: pd.DataFrame, threshold: float) -> Figure:
    events = predictions.groupby(["recording", "event_start_s"])["score"].idxmax()
    peaks = predictions.loc[events].sort_values("score")
    calm = predictions[predictions["target"].rolling(7, center=True, min_periods=1).max() == 0]
    alarms = predictions.loc[calm.groupby("recording")["score"].idxmax()]
    rows = {
        "surest events": peaks.tail(_EACH)[::-1],
        "weakest events": peaks.head(_EACH),
        "highest elsewhere": alarms.nlargest(_EACH, "score"),
    }
    drawing = matplotlib.figure.Figure(figsize=(10, 5), layout="constrained")
    grid = drawing.subplots(len(rows), _EACH, sharey=True)
    for panels, (title, chosen) in zip(grid, rows.items(), strict=True):
        panels[0].set(ylabel=title, ylim=(-0.03, 1.03))
        for axes, (row, name) in zip(panels, chosen["recording"].items(), strict=False):
            near = predictions.loc[max(0, row - _AROUND) : row + _AROUND]
            near = near[near["recording"] == name]
            axes.fill_between(
                near["time_s"], near["target"], step="mid", color=COLOURS[1], alpha=0.4
            )
            axes.plot(near["time_s"], near["score"], color=COLOURS[0], linewidth=1.2)
            axes.axhline(threshold, color="grey", linestyle=":")
            axes.set_title(plain_text(name[-28:]), fontsize=9)
            axes.spines[["top", "right"]].set_visible(False)
        for axes in panels[len(chosen) :]:
            axes.set_visible(False)
    drawing.supxlabel("time (s)", fontsize=10)
    caption = "The score in blue, windows of an event in orange, and the threshold dotted."
    return Figure("Best and worst cases", caption, drawing, wide=True)
