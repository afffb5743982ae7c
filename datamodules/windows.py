"""Recordings cut into windows that never span a gap and never look ahead."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveFloat

from datamodules.errors import UserError
from datamodules.recordings import CATEGORY, Categories, Notes, Recording
from datamodules.settings import Settings

MAX_CATEGORIES = 64
_TOLERANCE_S = 1e-6


class Channel(Settings):
    """One signal. A category is stored as its position in `categories`, or -1 if unseen."""

    name: str
    unit: str
    categories: tuple[str, ...] | None = None


class Signals(Settings):
    """What a model needs of its input."""

    channels: tuple[Channel, ...]
    rate_hz: PositiveFloat


@dataclass(frozen=True)
class Windows:
    """Windows as positions in one array of signals, which all their subsets share."""

    values: np.ndarray  # (rows, channels) float32, recordings end to end; NaN is missing
    ends: np.ndarray  # (windows,) the row of each window's last sample
    length: int
    signals: Signals
    index: pd.DataFrame  # a row for each window: recording, time_s, group, then what a task adds

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        """A batch of (windows, channels, length): the only copy that is ever made."""
        every = sliding_window_view(self.values, self.length, axis=0)
        return every[self.ends[rows] - (self.length - 1)]

    def batches(self, size: int) -> Iterator[np.ndarray]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def take(self, rows: np.ndarray) -> Self:
        """The windows that a mask or an array of positions selects."""
        index = self.index.iloc[rows].reset_index(drop=True)
        return replace(self, ends=self.ends[rows], index=index)

    def latest(self, channel: str) -> np.ndarray | None:
        """The last sample of a channel in each window, if there is such a channel."""
        names = [known.name for known in self.signals.channels]
        return self.values[self.ends, names.index(channel)] if channel in names else None

    @property
    def target(self) -> np.ndarray:
        return self.index["target"].to_numpy()


class WindowSampler(Settings):
    """Puts a recording on a regular clock and cuts it. Fitted, then saved with the model."""

    window_s: PositiveFloat
    stride_s: PositiveFloat
    first_end_s: PositiveFloat | None  # None: as early as a whole window allows
    max_gap_s: PositiveFloat
    channels: tuple[str, ...] | None  # None: all that the training recordings have
    exclude: tuple[str, ...]
    signals: Signals | None = None

    @property
    def fitted(self) -> Signals:
        assert self.signals is not None, "fit the sampler first"
        return self.signals

    @property
    def context_s(self) -> float:
        """A window's span. A missing row at its start is filled from up to `max_gap_s` earlier."""
        return self.window_s

    def fit(self, recordings: Sequence[Recording]) -> Self:
        """Learn the channels, their categories and the rate from training recordings."""
        first = recordings[0]
        present = [name for name in first.units if any(name in r.signals for r in recordings)]
        if unknown := {*(self.channels or ()), *self.exclude} - set(first.units):
            raise UserError(
                f"The data has no channel {', '.join(sorted(unknown))}. sampler.channels and "
                f"sampler.exclude may name: {', '.join(first.units)}."
            )
        names = dict.fromkeys(self.channels or present)
        channels = tuple(_channel(name, recordings) for name in names if name not in self.exclude)
        if not channels:
            raise UserError("No channel is left. Check the files' headers and sampler.exclude.")
        signals = Signals(channels=channels, rate_hz=first.rate_hz)
        return self.model_copy(update={"signals": signals})

    def __call__(self, recordings: Sequence[Recording], notes: Notes) -> Windows:
        length, stride = self._samples("window_s"), self._samples("stride_s")
        first_end = length - 1 if self.first_end_s is None else self._samples("first_end_s")
        if first_end < length - 1:
            raise UserError(
                f"A window of {self.window_s:g} s cannot end {self.first_end_s:g} s into a "
                "recording. Shorten sampler.window_s, or set sampler.first_end_s=null."
            )
        blocks = [np.empty((0, len(self.fitted.channels)), np.float32)]
        ends, times, counts = [np.empty(0, int)], [np.empty(0)], []
        offset = 0
        for recording in recordings:
            values = self._matrix(recording, notes)
            counts.append(0)
            for clock_s, rows in self._stretches(recording.time_s, first_end):
                last = np.arange(first_end, len(rows), stride)
                blocks.append(values[rows])
                ends.append(offset + last)
                times.append(clock_s[last].round(6))
                offset += len(rows)
                counts[-1] += len(last)
        notes["recordings too short for a window"] += counts.count(0)
        index = pd.DataFrame(
            {
                "recording": pd.Series([r.name for r in recordings], dtype="str"),
                "group": pd.Series([r.group for r in recordings], dtype="str"),
            }
        )
        index = index.loc[index.index.repeat(counts)].reset_index(drop=True)
        index.insert(1, "time_s", np.concatenate(times))
        return Windows(np.concatenate(blocks), np.concatenate(ends), length, self.fitted, index)

    def needs(self) -> str:
        """What a recording must have to give a window, for messages."""
        span_s = self.first_end_s or self.window_s
        return f"{span_s:g} s of rows with no gap longer than {self.max_gap_s:g} s"

    def _samples(self, setting: str) -> int:
        seconds, rate_hz = getattr(self, setting), self.fitted.rate_hz
        count = round(seconds * rate_hz)
        if not math.isclose(count, seconds * rate_hz):
            raise UserError(
                f"sampler.{setting}={seconds:g} must be a multiple of the {1 / rate_hz:g} s "
                "between samples."
            )
        return int(count)

    def _stretches(self, time_s: np.ndarray, least: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each stretch between gaps: a regular clock, and the latest row at each tick."""
        rate_hz = self.fitted.rate_hz
        after_gap = np.flatnonzero(np.diff(time_s) > self.max_gap_s + _TOLERANCE_S) + 1
        starts_s, ends_s = time_s[np.r_[0, after_gap]], time_s[np.r_[after_gap - 1, -1]]
        ticks = ((ends_s - starts_s + _TOLERANCE_S) * rate_hz).astype(int) + 1
        for start_s, count in zip(starts_s[ticks > least], ticks[ticks > least], strict=True):
            clock_s = start_s + np.arange(count) / rate_hz
            yield clock_s, np.searchsorted(time_s, clock_s + _TOLERANCE_S) - 1

    def _matrix(self, recording: Recording, notes: Notes) -> np.ndarray:
        """(rows, channels) float32."""
        channels = self.fitted.channels
        if missing := [c.name for c in channels if c.name not in recording.signals]:
            raise UserError(
                f"Recording {recording.name} lacks {', '.join(missing)}, which the model needs. "
                "Add the columns, or train with them named in sampler.exclude."
            )
        matrix = np.empty((len(recording.time_s), len(channels)), np.float32)
        for column, channel in zip(matrix.T, channels, strict=True):
            values = recording.signals[channel.name]
            if isinstance(values, Categories):
                column[:] = values.positions(channel.categories or ())
                notes[f"values of {channel.name} not seen in training"] += int((column < 0).sum())
            else:
                column[:] = values
        return matrix


def _channel(name: str, recordings: Sequence[Recording]) -> Channel:
    unit = recordings[0].units[name]
    if unit != CATEGORY:
        return Channel(name=name, unit=unit)
    seen: set[str] = set()
    for recording in recordings:
        if isinstance(values := recording.signals.get(name), Categories):
            seen.update(values.present())
    if len(seen) > MAX_CATEGORIES:
        raise UserError(
            f"{name} has {len(seen)} different values; the limit for categories is "
            f"{MAX_CATEGORIES}. Check that column, or name it in sampler.exclude."
        )
    return Channel(name=name, unit=unit, categories=tuple(sorted(seen)))
