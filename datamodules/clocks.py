"""A log's time column as seconds, however it is written."""

import re
from typing import NamedTuple

import numpy as np

from datamodules.cells import Table
from datamodules.motion import FACTORS
from datamodules.recordings import DAY_S, Notes

TIME = "time"
SPREAD = "rows spread evenly over their second"
HEADERS = ["time_s", "Time (s)", "seconds_elapsed", TIME, "timestamp", "t", "datetime"]
HEADERS += [
    form.format(word, unit)
    for unit in FACTORS[TIME]
    for word in (TIME, "timestamp", "t")
    for form in ("{}_{}", "{} ({})", "{} [{}]")
]
_EPOCH_S = 9.4e8, 4.1e9  # the years 2000 to 2100


class Times(NamedTuple):
    ticks: np.ndarray  # in the column's own unit, so that differences are exact; NaN is missing
    unit_s: float
    daily: bool  # times of day without a date


def stated_unit(header: str, known: dict[str, float]) -> str | None:
    """The unit that a header such as `acc_x (g)` or `time_ms` ends with."""
    match = re.search(r"[(\[_ ]\s*([^()\[\]_ ]+?)\s*[)\]]?\s*$", header.casefold())
    return match[1] if match and match[1] in known else None


def read_times(table: Table, unit: str | None, whole: bool, notes: Notes) -> Times:
    """`unit` is the user's word on it. `whole`: these are all the rows, not a part of a stream."""
    if table.holds_times(TIME):
        of_day = table.seconds_of_day(TIME)
        times = (
            Times(table.seconds(TIME), 1.0, False) if of_day is None else Times(of_day, 1.0, True)
        )
        if times.daily:
            known = ~np.isnan(times.ticks)
            times.ticks[known] = np.unwrap(times.ticks[known], period=DAY_S)  # across midnight
    else:
        ticks, units = table.numbers([TIME])[0], FACTORS[TIME]
        unit = unit or stated_unit(table.headers.get(TIME, ""), units)
        if unit is None and len(known := ticks[~np.isnan(ticks)]):
            middle = known[len(known) // 2]
            unit = next(
                (u for u, s in units.items() if _EPOCH_S[0] < middle * s < _EPOCH_S[1]), "s"
            )
            notes[f"time columns read as {unit} since 1970"] += whole and unit != "s"
        times = Times(ticks, units[unit or "s"], False)
    return (
        times._replace(ticks=_spread(times.ticks, notes)) if whole and times.unit_s == 1 else times
    )


def _spread(seconds: np.ndarray, notes: Notes) -> np.ndarray:
    """A clock without fractions gives all the rows of a second one time."""
    if (np.floor(seconds) < seconds).any():
        return seconds
    known = np.flatnonzero(~np.isnan(seconds))
    if len(own := seconds[known]) < 3:
        return seconds
    starts = np.flatnonzero(np.diff(own, prepend=-np.inf))
    counts = np.diff(starts, append=len(own))
    if counts.mean() < 1.5 or len(starts) < 3:
        return seconds
    # A second that follows a gap holds the last of its rows, and one before a gap the first.
    steps, usual = np.diff(own[starts]), np.median(counts[1:-1])
    opens, closes = np.append(True, steps != 1), np.append(steps != 1, True)
    slots = np.where(opens | closes, np.maximum(counts, usual), counts)
    first = np.where(opens, slots - counts, 0)
    within = np.arange(len(own)) - np.repeat(starts - first, counts)
    notes[SPREAD] += len(own)
    spread = seconds.copy()
    spread[known] += within / np.repeat(slots, counts)
    return spread
