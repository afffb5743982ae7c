"""How a warning builds up before a collision, and what it costs in false alarms."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from zoo.reports.figures import Evidence, Figure, new_plot
from zoo.reports.tasks.alarms import found_against_alarms
from zoo.reports.tasks.review import ReviewPage
from zoo.tasks.collision_time import TIME_LEFT, CollisionTime

_FALSE_ALARM_SHARES = np.geomspace(0.002, 0.3, 30)

PAGE = ReviewPage


def figures(task: CollisionTime, evidence: Evidence) -> list[Figure]:
    return [
        *found_against_alarms(task, evidence.further),
        approach(evidence.of_model, task.horizon_s),
        warnings(evidence.predictions, task.horizon_s),
    ]


def approach(predictions: pd.DataFrame, horizon_s: float) -> Figure:
    near = predictions[predictions[TIME_LEFT] <= 2 * horizon_s]
    bins = near.groupby(np.ceil(near[TIME_LEFT] / horizon_s * 8))
    left_s = bins[TIME_LEFT].mean()
    drawing, axes = new_plot("time to the collision or conflict (s)", "score")
    axes.plot(left_s, bins["score"].median(), ".-", label="predicted, median")
    low, high = bins["score"].quantile(0.1), bins["score"].quantile(0.9)
    axes.fill_between(left_s, low, high, alpha=0.2, linewidth=0, label="10th to 90th percentile")
    axes.plot(left_s, bins["target"].mean(), "--", color="black", label="target")
    axes.set_xlim(2 * horizon_s, 0)
    axes.legend(frameon=False, loc="upper left")
    caption = (
        "A mean-squared fit stays below the target where it is unsure, so read the time left from "
        "the column time_to_collision_s, not from the score."
    )
    return Figure("Predicted urgency against time to conflict", caption, drawing)


def warnings(predictions: Mapping[str, pd.DataFrame], horizon_s: float) -> Figure:
    drawing, axes = new_plot("calm windows with a false alarm", "mean warning time (s)")
    for name, frame in predictions.items():
        if frame.groupby("fold")["score"].nunique().max() > 1:
            axes.plot(*warning_curve(frame, horizon_s), ".-", label=name)
    axes.set(xlim=(_FALSE_ALARM_SHARES[0] / 2, _FALSE_ALARM_SHARES[-1] * 1.2), ylim=(0, None))
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    if axes.lines:
        axes.legend(frameon=False, loc="upper left")
    caption = (
        f"Each point is a threshold. A collision's warning time runs from the first alarm in its "
        f"last {horizon_s:g} s, and is 0 if there is none. All other windows are calm. Where every "
        "recording holds an event, these rates do not carry over to ordinary driving."
    )
    return Figure("Warning time against false alarms", caption, drawing)


def warning_curve(predictions: pd.DataFrame, horizon_s: float) -> tuple[np.ndarray, np.ndarray]:
    """For rising shares of calm windows with an alarm: that share, and the mean warning time."""
    is_near = predictions[TIME_LEFT] < horizon_s
    near, calm = predictions[is_near], predictions.loc[~is_near, "score"].to_numpy()
    if near.empty or not len(calm):
        return np.empty(0), np.empty(0)
    collision = [near["recording"], (near["time_s"] + near[TIME_LEFT]).round(3)]
    thresholds = np.unique(np.quantile(calm, 1 - _FALSE_ALARM_SHARES))[::-1]
    warning_s = [
        near[TIME_LEFT].where(near["score"] > threshold, 0).groupby(collision).max().mean()
        for threshold in thresholds
    ]
    return np.array([(calm > threshold).mean() for threshold in thresholds]), np.array(warning_s)
