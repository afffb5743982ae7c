"""A log's time column as seconds, however it is written."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from datamodules import units
from datamodules.recordings import DAY_S, REPEATED, Notes
from datamodules.signals import TIME
from datamodules.tables import dates
from datamodules.tables.cells import Table

SPREAD = "rows spread evenly over their second"
HEADERS = ["time_s", "Time (s)", "seconds_elapsed", TIME, "timestamp", "t", "datetime"]
_EPOCH_S = 9.4e8, 4.1e9  # the years 2000 to 2100
_EPOCH_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_RESTART_S = 1.0  # a smaller step back is a row out of order
_LEAST_ROWS = 10  # on average between restarts; with fewer, the rows are shuffled


class Times(NamedTuple):
    ticks: np.ndarray  # in the column's own unit, so that differences are exact; NaN is missing
    unit_s: float
    daily: bool = False  # times of day without a date
    dated: bool = False  # whether the values themselves show their unit


def read_times(table: Table, unit: str | None, whole: bool, notes: Notes) -> Times:
    """`unit` is that of plain numbers, if known. `whole`: the rows are no part of a stream."""
    if table.holds_times(TIME):
        times = _written_times(table)
    else:
        ticks, epoch = table.numbers([TIME])[0], None
        if unit is None and len(known := ticks[~np.isnan(ticks)]):
            middle, (first_s, last_s) = known[len(known) // 2], _EPOCH_S
            epoch = next(
                (u for u, s in _EPOCH_UNITS.items() if first_s < middle * s < last_s), None
            )
            notes[f"time columns read as {epoch} since 1970"] += whole and epoch not in (None, "s")
        times = Times(ticks, units.size(unit or epoch or "s", "time") or 1, dated=bool(epoch))
    return (
        times._replace(ticks=_spread(times.ticks, notes)) if whole and times.unit_s == 1 else times
    )


def _written_times(table: Table) -> Times:
    if not re.match(r"\d\d?:", table.first(TIME)):
        return Times(dates.seconds(table, TIME), 1.0, dated=True)
    of_day = dates.seconds_of_day(table, TIME)
    known = ~np.isnan(of_day)
    of_day[known] = np.unwrap(of_day[known], period=DAY_S)  # across midnight
    return Times(of_day, 1.0, daily=True, dated=True)


def split_at_restarts(
    times: Times, hashes: Callable[[], np.ndarray], notes: Notes
) -> list[np.ndarray]:
    """The rows of each recording in a table whose clock starts again. `hashes` are of the values.

    A part that repeats earlier rows exactly, or that fills another span of time, is no restart.
    """
    ticks, step = times.ticks, _RESTART_S / times.unit_s
    rows = np.flatnonzero(~np.isnan(ticks))
    if not 0 < (np.diff(ticks[rows]) < -step).sum() * _LEAST_ROWS <= len(rows):
        return [np.arange(len(ticks))]
    marks = hashes()[rows] ^ ticks[rows].view(np.uint64)
    unique = rows[np.sort(np.unique(marks, return_index=True)[1])]
    # A running median, so that one wild time is no restart.
    level = np.median(sliding_window_view(np.pad(ticks[unique], 2, "edge"), 5), axis=1)
    starts = 1 + np.flatnonzero(np.diff(level) < -step)
    spans = sorted((part.min(), part.max()) for part in np.split(level, starts))
    if not any(
        2 * (min(end, next_end) - next_start) > min(end - start, next_end - next_start)
        for (start, end), (next_start, next_end) in pairwise(spans)
    ):
        return [np.arange(len(ticks))]
    notes["restarts of a clock, each taken as a new recording"] += len(starts)
    notes[REPEATED] += len(rows) - len(unique)
    return np.split(unique, starts)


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
