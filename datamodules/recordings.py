"""What a reader returns: signals over time, with labelled events."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

DAY_S = 86_400
CATEGORY = "category"  # the unit of a channel whose values are names

# What was repaired or left out, and how often. A run's summary shows it.
Notes: TypeAlias = Counter[str]
REORDERED, REPEATED = "rows put in order of time", "rows with a repeated time left out"


@dataclass(frozen=True)
class Categories:
    """A column of names, as positions in `names`. -1 is missing."""

    codes: np.ndarray
    names: tuple[str, ...]

    def __getitem__(self, rows: np.ndarray) -> "Categories":
        return Categories(self.codes[rows], self.names)

    def present(self) -> list[str]:
        """The names that occur, sorted."""
        counts = np.bincount(self.codes + 1, minlength=len(self.names) + 1)
        return sorted(self.names[code] for code in np.flatnonzero(counts[1:]))

    def positions(self, known: Sequence[str]) -> np.ndarray:
        """For each row, its place in `known`: -1 if it is not there, and NaN if it is missing."""
        places = {name: place for place, name in enumerate(known)}
        return np.array([*(places.get(name, -1) for name in self.names), np.nan], "f4")[self.codes]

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
    units: Mapping[str, str]
    rate_hz: float  # nominal; rows may be missing or late
    group: str | None = None
    events: tuple[Event, ...] | None = None  # None: unlabelled. Empty: nothing happened.
    label: str | None = None  # of the whole recording
    pauses_s: tuple[float, ...] = ()  # where the logger's clock stood still
    start_s: float = 0.0  # the first sample on the file's clock, from 1970 for dates; NaN: none
    daily: bool = False  # whether that clock starts again at midnight

    def fingerprint(self) -> str:
        """A hash of the signals, the same however their file was saved."""
        digest = hashlib.sha256(self.time_s.tobytes())
        for values in self.signals.values():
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

    def fingerprint(self) -> str:
        """A hash of the signals and labels. A table of rows is the same under any name."""
        parts = [
            (r.name if r.group else "", r.group, r.events, r.label, r.pauses_s, r.fingerprint())
            for r in self.recordings
        ]
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def time_order(times: np.ndarray, notes: Notes) -> np.ndarray:
    """The rows to keep, in order of time. Of rows with one time, the last in the file is kept."""
    if len(times) > 1 and (times[1:] > times[:-1]).all():
        return np.arange(len(times))
    timed = np.flatnonzero(~np.isnan(times))
    notes["rows without a time left out"] += len(times) - len(timed)
    notes[REORDERED] += int((np.diff(times[timed]) < 0).sum())
    order = timed[np.argsort(times[timed], kind="stable")]
    last = np.diff(times[order], append=np.inf) > 0
    notes[REPEATED] += int((~last).sum())
    return order[last]
