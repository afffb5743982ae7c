"""What a reader returns: signals over time, with labelled events."""

import datetime
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.errors import UserError

DAY_S = 86_400
CATEGORY = "category"  # the unit of a channel whose values are names
MAX_CATEGORIES = 64  # of such a channel

# What was repaired or left out, and how often. A run's summary shows it.
type Notes = Counter[str]
READ_WITH = "files read with"  # starts the note that a setting had an effect
REORDERED, REPEATED = "rows put in order of time", "rows with a repeated time left out"
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses nothing
_DATES_S = 631_152_000, 4_102_444_800  # a clock from 1990 to 2100 is taken for a date
_MOST_LOST = 0.25  # the share of a table's rows that may be overwritten by others of their time


@dataclass(frozen=True)
class Categories:
    """A column of names, as positions in `names`. -1 is missing."""

    codes: np.ndarray
    names: tuple[str, ...]

    def __getitem__(self, rows: np.ndarray) -> Categories:
        return Categories(self.codes[rows], self.names)

    def present(self) -> list[str]:
        """The names that occur, sorted."""
        counts = np.bincount(self.codes + 1, minlength=len(self.names) + 1)
        return sorted(self.names[code] for code in np.flatnonzero(counts[1:]))

    def positions(self, known: Sequence[str]) -> np.ndarray:
        """For each row, its place in `known`: -1 if it is not there, and NaN if it is missing."""
        places = {name: place for place, name in enumerate(known)}
        return np.array([*(places.get(name, -1) for name in self.names), np.nan], "f4")[self.codes]

    def text(self) -> pd.api.extensions.ExtensionArray:
        """The name in each row, as a column for pandas."""
        return pd.array(self.names, "string[pyarrow]").take(self.codes, allow_fill=True)

    def tolist(self) -> list[str]:
        """The name in each row; empty where it is missing."""
        return [self.names[code] if code >= 0 else "" for code in self.codes]


@dataclass(frozen=True)
class Event:
    """A labelled stretch of a recording, in seconds from its first sample."""

    label: str
    start_s: float
    end_s: float
    instant_s: float  # the collision, or what stands in for it


@dataclass(frozen=True)
class Recording:
    """One log of one vehicle or person."""

    name: str
    time_s: np.ndarray  # (rows,), strictly increasing from 0
    signals: Mapping[str, np.ndarray | Categories]  # each (rows,), float32; NaN is missing
    units: Mapping[str, str]  # of the values as they are; a sampler converts them
    rate_hz: float  # nominal; rows may be missing or late
    group: str | None = None
    events: tuple[Event, ...] | None = None  # None: unlabelled. Empty: nothing happened.
    label: str | None = None  # of the whole recording
    pauses_s: tuple[float, ...] = ()  # where the logger's clock stood still
    start_s: float = 0.0  # the first sample on the file's clock, from 1970 for dates; NaN: none
    daily: bool = False  # whether that clock starts again at midnight
    assumed: tuple[str, ...] = ()  # `time` and the channels whose unit nothing states
    added: tuple[str, ...] = ()  # the channels that the user brought, as opposed to the format
    restarted: bool = False  # whether it follows another in its table, after the clock went back
    interleaved: bool = False  # whether each signal has rows of its own, and is empty in the others
    zone_s: float | None = None  # how far local time is ahead of `start_s`; None: it is not said
    paused_for_s: Sequence[float] = ()  # how long each of `pauses_s` lasted, if that is known

    @property
    def dated(self) -> bool:
        return _DATES_S[0] < self.start_s < _DATES_S[1]

    @property
    def has_clock(self) -> bool:
        return self.dated or self.daily

    def clock_time(self, time_s: float) -> str:
        """In ISO 8601, to the second: with the offset if it is known, without a date if none is."""
        pauses = zip(self.pauses_s, self.paused_for_s, strict=False)
        clock_s = self.start_s + time_s + sum(span_s for at_s, span_s in pauses if at_s < time_s)
        zone = datetime.timezone(datetime.timedelta(seconds=self.zone_s or 0))
        moment = datetime.datetime.fromtimestamp(round(clock_s), zone)
        if self.daily:
            return moment.time().isoformat()
        return (moment.replace(tzinfo=None) if self.zone_s is None else moment).isoformat(" ")

    @property
    def labels(self) -> list[str]:
        """Its own label, and that of each event."""
        return [*filter(None, [self.label]), *(event.label for event in self.events or ())]

    def fingerprint(self, names: Iterable[str] | None = None) -> str:
        """A hash of the signals, or of those named; the same however their file was saved."""
        digest = hashlib.sha256(self.time_s.tobytes())
        for values in (self.signals[n] for n in names or self.signals if n in self.signals):
            if isinstance(values, Categories):
                digest.update(repr(present := values.present()).encode())
                values = values.positions(present)
            digest.update(np.where(np.isnan(values), np.inf, values).tobytes())
        return digest.hexdigest()


@dataclass(frozen=True)
class Dataset:
    """The labelled recordings of one source."""

    recordings: list[Recording]
    folds_file: Path | None = None
    ordinary: Dataset | None = None  # driving in which nothing happened

    def fingerprint(self) -> str:
        """A hash of the signals and labels. A table of rows is the same under any name."""
        parts = [
            (r.name if r.group else "", r.group, r.events, r.label, r.pauses_s, r.fingerprint())
            for r in self.recordings
        ]
        ordinary = self.ordinary.fingerprint() if self.ordinary else ""
        return hashlib.sha256(f"{parts!r}{ordinary}".encode()).hexdigest()


def row_hashes(columns: Iterable[np.ndarray | Categories], rows: int) -> np.ndarray:
    """(rows,) uint64, equal for rows of one table that hold the same values."""
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        values = column.codes if isinstance(column, Categories) else column
        bits = np.nan_to_num(values.astype(np.float32) + 0, nan=np.inf, posinf=np.inf)
        hashes = (hashes ^ (hashes >> np.uint64(29)) ^ bits.view(np.uint32)) * _MIXER
    return hashes


def time_order(
    times: np.ndarray, notes: Notes, hashes: Callable[[], np.ndarray] | None = None, where: str = ""
) -> np.ndarray:
    """The rows to keep, in order of time. Of rows with one time, the last in the file is kept.

    Given the rows' `hashes`, a table is refused if many rows with other values would be lost.
    """
    if len(times) > 1 and (times[1:] > times[:-1]).all():
        return np.arange(len(times))
    timed = np.flatnonzero(~np.isnan(times))
    notes["rows without a time left out"] += len(times) - len(timed)
    notes[REORDERED] += int((np.diff(times[timed]) < 0).sum())
    order = timed[np.argsort(times[timed], kind="stable")]
    last = np.diff(times[order], append=np.inf) > 0
    notes[REPEATED] += int((~last).sum())
    if hashes and (~last).sum() > (most := max(5, _MOST_LOST * len(order))):
        values = hashes()[order]
        if (lost := int((~last[:-1] & (values[1:] != values[:-1])).sum())) > most:
            raise UserError(
                f"{where}: {lost:,} of {len(order):,} rows share their time with a different row, "
                "and would be lost. Save the times with more digits or, if it mixes recordings or "
                "sensors, give each recording a file and each time one row."
            )
    return order[last]
