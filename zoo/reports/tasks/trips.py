"""Where a classifier of trips goes wrong: by mode and person, and over time."""

import matplotlib.figure
import numpy as np
import pandas as pd

from zoo.reports.figures import COLOURS, WRONG, Evidence, Figure, plain_text
from zoo.reports.tasks.classes import confusion, grid
from zoo.reports.tasks.diary import DiaryPage
from zoo.tasks.trips import Trips

_MAX_TRIPS, _MAX_PEOPLE = 40, 20
PAGE = DiaryPage


def figures(task: Trips, evidence: Evidence) -> list[Figure]:
    predictions = evidence.of_model
    return [
        confusion(predictions, task.names),
        by_mode_and_person(predictions),
        timelines(predictions),
    ]


def by_mode_and_person(predictions: pd.DataFrame) -> Figure:
    frame = predictions.assign(right=_right(predictions), group=predictions["group"].astype(str))
    shares = frame.pivot_table("right", "group", "mode", margins=True, margins_name="(all)")
    people = shares.iloc[:-1].nsmallest(_MAX_PEOPLE, "(all)").index.sort_values()
    shares = shares.loc[[*people, "(all)"]]
    text = shares.map(lambda share: "" if np.isnan(share) else f"{share:.1%}")
    caption = f"The share of windows that is right; of more than {_MAX_PEOPLE} people, the worst."
    return Figure("Scores by mode and person", caption, grid(4 * (1 - shares), text, "Oranges"))


def timelines(predictions: pd.DataFrame) -> Figure:
    wrong = (~_right(predictions)).groupby(predictions["recording"], sort=False).mean()
    shown = wrong.index[wrong.index.isin(wrong.nlargest(_MAX_TRIPS).index)]
    drawing = matplotlib.figure.Figure(figsize=(10, 0.6 + 0.42 * len(shown)))
    bottom = 0.5 / drawing.get_figheight()
    layout = {"left": 0.24, "right": 0.99, "top": 0.995, "bottom": bottom, "hspace": 0.25}
    rows = drawing.subplots(len(shown), sharex=True, squeeze=False, gridspec_kw=layout)[:, 0]
    for axes, name in zip(rows, shown, strict=True):
        trip = predictions[predictions["recording"] == name]
        chance = trip.get("vru_probability", trip["score"])
        colours = np.where(_right(trip), COLOURS[0], WRONG)
        axes.scatter(trip["time_s"], chance, s=3, c=colours, linewidths=0)
        axes.axhline(0.5, color="grey", linewidth=0.4)
        label = f"{name[-32:]}\n{trip['group'].iloc[0]}: {', '.join(trip['mode'].unique())}"
        axes.set_ylabel(plain_text(label), rotation=0, ha="right", va="center", fontsize=8)
        axes.set(ylim=(-0.1, 1.1), yticks=[])
        axes.spines[["top", "right"]].set_visible(False)
    rows[-1].set_xlabel("time (s)")
    caption = (
        "The probability of a vulnerable mode, from 0 to 1; wrong windows are red. Of more than "
        f"{_MAX_TRIPS} trips, the worst."
    )
    return Figure("Each trip", caption, drawing, wide=True)


def _right(predictions: pd.DataFrame) -> pd.Series:
    return predictions["target"].astype(str) == predictions["prediction"]
