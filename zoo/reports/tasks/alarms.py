"""Events found against false alarms an hour, for the tasks on driving."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, PercentFormatter

from datamodules.sensors import SENSORS_COLUMN
from zoo.reports.figures import Figure, new_plot, plain_text
from zoo.tasks.alarms import WATCHED, AlarmCurve, main_set
from zoo.tasks.driving import DrivingTask
from zoo.tasks.driving_data import CASE, EVENT, ORDINARY, RECORDED


def found_against_alarms(task: DrivingTask, further: Mapping[str, pd.DataFrame]) -> list[Figure]:
    """For the main set of sensors; none without ordinary driving."""
    sets = task.further_scores(next(iter(further.values()))) if further else {}
    if (sensors := main_set(sets)) is None or "events_found" not in (scores := sets[sensors]):
        return []
    drawing, axes = new_plot("false alarms an hour", "events found")
    for name, frame in further.items():
        rows = frame[frame[SENSORS_COLUMN] == sensors]
        if rows["score"].nunique() > 1:
            axes.plot(*trade_off(task, rows), drawstyle="steps-post", label=plain_text(name))
    if rate := scores["alarms_per_hour"].value:
        axes.plot(rate, scores["events_found"].value, "o", color="black", label="its threshold")
    axes.set(xscale="log", ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if axes.lines:
        axes.legend(frameon=False, fontsize=9)
    hours = scores["ordinary_hours"].value
    caption = (
        f"Each point is a threshold. The false alarms are those of {hours:,.1f} hours without "
        f"events, from unseen groups{f', read from {sensors}' if sensors else ''}."
    )
    return [Figure("Events found against false alarms", caption, drawing)]


def trade_off(task: DrivingTask, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For falling thresholds: the false alarms an hour, and the share of events found."""
    ordinary, labelled = (rows[rows[CASE] == case] for case in (ORDINARY, RECORDED))
    curve = AlarmCurve.measure("", ordinary, task.alarm_gap_s(ordinary[WATCHED].iloc[0]))
    peaks = np.sort(labelled.groupby(["recording", EVENT])["score"].max())
    found = 1 - peaks.searchsorted(curve.scores) / max(1, len(peaks))
    return np.array(curve.alarms) / curve.hours, found
