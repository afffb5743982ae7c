"""A log's time column as seconds, however it is written."""

import re
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from datamodules import units
from datamodules.errors import UserError
from datamodules.recordings import DAY_S, REPEATED, Categories, Notes
from datamodules.signals import TIME
from datamodules.tables import dates
from datamodules.tables.cells import Table

SPREAD = "rows spread evenly over the time that they share"
HEADERS = ["time_s", "Time (s)", "seconds_elapsed", TIME, "timestamp", "t", "datetime"]
_EPOCH_S = 9.4e8, 4.1e9  # the years 2000 to 2100
_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_SLOWEST_EPOCH_S = {"us": 1.5}  # between rows; nanoseconds since a start are often that large
_DAY_STEP = 2e-4  # 17 s as days, and 5 kHz as seconds
_LEAST_JUDGED, _JUDGED_ROWS = 20, 5000
_RESTART_S = 1.0  # a smaller step back is a row out of order
_LEAST_ROWS = 10  # on average between restarts; with fewer, the rows are shuffled


class Times(NamedTuple):
    ticks: np.ndarray  # in the column's own unit, so that differences are exact; NaN is missing
    unit_s: float
    daily: bool = False  # times of day without a date
    dated: bool = False  # whether the values themselves show their unit
    zone_s: float | None = None  # as in `Recording`


class TimedRows(NamedTuple):
    """The rows of one recording, and their times."""

    rows: np.ndarray
    ticks: np.ndarray
    restarted: bool


def read_times(
    table: Table, unit: str | None, order: dates.DateOrder | None, whole: bool, notes: Notes
) -> Times:
    """`unit` is that of plain numbers, if known. `whole`: the rows are no part of a stream."""
    if table.holds_times(TIME):
        return _written_times(table, order, whole)
    ticks = table.numbers([TIME])[0]
    if unit or not len(known := ticks[~np.isnan(ticks)]):
        return Times(ticks, units.size(unit or "s", "time") or 1, zone_s=0)
    middle, steps = known[len(known) // 2], np.diff(known[:_JUDGED_ROWS])
    epoch = next((u for u, s in _UNITS.items() if _EPOCH_S[0] < middle * s < _EPOCH_S[1]), None)
    if len(known) >= _LEAST_JUDGED:
        _require_digits(known, table.where)
        step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1.0
        if dates.SERIAL_DAYS[0] < middle < dates.SERIAL_DAYS[1] and step < _DAY_STEP:
            notes["time columns read as a spreadsheet's days"] += whole
            return Times(((ticks - dates.SERIAL_1970) * DAY_S).round(4), 1.0, dated=True)
        if epoch and step * _UNITS[epoch] > _SLOWEST_EPOCH_S.get(epoch, 600):
            epoch = None  # a count since the device started, which happens to be that large
        unit = _plausible_unit(step, "acc_x" in table)
        if not epoch and unit != "s":
            if not whole:  # another piece might be judged otherwise
                raise UserError(f"{table.where} seems to count {unit}: add data.units.time={unit}.")
            notes[f"time columns read as {unit}, since no other rate is plausible"] += 1
            return Times(ticks, _UNITS[unit])
    notes[f"time columns read as {epoch} since 1970"] += whole and epoch not in (None, "s")
    return Times(ticks, _UNITS[epoch or "s"], dated=bool(epoch), zone_s=0)


def _plausible_unit(step: float, inertial: bool) -> str:
    """A vehicle may report once a minute, but nobody logs an accelerometer so slowly."""
    longest = {"s": 3.3 if inertial else 90, "ms": 3300, "us": 1.1e6, "ns": 3.3e9}
    return next((unit for unit, most in longest.items() if step <= most), "s")


def _require_digits(known: np.ndarray, where: str) -> None:
    """A spreadsheet saves a long number as it shows it, with up to six digits."""
    some = known[:_JUDGED_ROWS]
    values = np.unique(some[some >= 1e9])
    if 0 < 2 * len(values) < len(some) and all(float(f"{v:.5e}") == v for v in values):
        raise UserError(
            f"{where} has lost its times: a spreadsheet has rounded them to {values[0]:.6G}. Use "
            "the original file, or remove the column and state data.rate_hz."
        )


def _written_times(table: Table, order: dates.DateOrder | None, whole: bool) -> Times:
    if not re.match(r"\d\d?:", table.first(TIME)):
        try:
            seconds = dates.seconds(table, TIME, order)
            zone_s = dates.zone_s(table.first(TIME))
            return Times(seconds, 1.0, dated=True, zone_s=zone_s)
        except dates.UnclearDates:  # which is no matter within one day
            if not whole or len(dates.split(table.columns[TIME]).dates.names) > 1:
                raise
    of_day = dates.seconds_of_day(table, TIME)
    known = ~np.isnan(of_day)
    of_day[known] = np.unwrap(of_day[known], period=DAY_S)  # across midnight
    return Times(of_day, 1.0, daily=True, dated=True)


def parts_of(
    times: Times,
    rows: np.ndarray,
    signals: Mapping[str, np.ndarray | Categories],
    hashes: Callable[[], np.ndarray],
    whole: bool,
    notes: Notes,
) -> list[TimedRows]:
    """The recordings in these rows of a table. `hashes` are of its rows of `signals`."""
    ticks = times.ticks if len(rows) == len(times.ticks) else times.ticks[rows]
    if whole and times.unit_s == 1 and len(ticks) > 2 and (ticks[1:] == ticks[:-1]).any():
        tenths = (ticks * 10).round(3)
        if not (np.floor(ticks) < ticks).any():
            ticks = _spread(ticks, notes)
        elif not (np.floor(tenths) < tenths).any() and _is_one_series(tenths, signals, rows):
            ticks = _spread(tenths, notes) / 10
    found = _split_at_restarts(times._replace(ticks=ticks), lambda: hashes()[rows], notes)
    if len(found) == 1:
        return [TimedRows(rows, ticks, False)]
    return [TimedRows(rows[some], ticks[some], number > 0) for number, some in enumerate(found)]


def _is_one_series(
    ticks: np.ndarray, signals: Mapping[str, np.ndarray | Categories], rows: np.ndarray
) -> bool:
    """Whether rows that share a time follow each other, as opposed to copies or other vehicles."""
    tied = ticks[1:] == ticks[:-1]
    lag, votes = max(2, round(len(ticks) / (1 + (~tied).sum()))), []
    # A few rows of different vehicles are the likelier mix, so they must be clearly smooth.
    most = 1.3 if lag >= 5 else 0.8
    for values in (v[rows] for v in signals.values() if isinstance(v, np.ndarray)):
        near, far = abs(np.diff(values))[tied], abs(values[lag:] - values[:-lag])
        if np.nansum(far) > 0:
            votes.append(0 < np.nansum(near) / len(near) < most * np.nansum(far) / len(far))
    return 2 * sum(votes) > len(votes)


def _split_at_restarts(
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
    known = np.flatnonzero(~np.isnan(seconds))
    if len(stamps := seconds[known]) < 3:
        return seconds
    starts = np.flatnonzero(np.diff(stamps, prepend=-np.inf))
    counts = np.diff(starts, append=len(stamps))
    if counts.mean() < 1.5 or len(starts) < 3:
        return seconds
    # A second that follows a gap holds the last of its rows, and one before a gap the first.
    steps, usual = np.diff(stamps[starts]), np.median(counts[1:-1])
    opens, closes = np.append(True, steps != 1), np.append(steps != 1, True)
    slots = np.where(opens | closes, np.maximum(counts, usual), counts)
    first = np.where(opens, slots - counts, 0)
    within = np.arange(len(stamps)) - np.repeat(starts - first, counts)
    notes[SPREAD] += len(stamps)
    spread = seconds.copy()
    spread[known] += within / np.repeat(slots, counts)
    return spread
