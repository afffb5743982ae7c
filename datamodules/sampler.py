"""Recordings cut into windows that never span a gap and never look ahead."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from datamodules import resampling
from datamodules.errors import UserError
from datamodules.motion import check_motion
from datamodules.recordings import CATEGORY, Categories, Notes, Recording
from datamodules.settings import Settings
from datamodules.windows import Channel, Signals, Windows

MAX_CATEGORIES = 64
# A recording is fast enough if it nears either the model's rate or the slowest seen in training.
_SHARE_OF_MODEL_RATE, _SHARE_OF_SLOWEST = 0.4, 0.75


class WindowSampler(Settings):
    """Puts a recording on a regular clock and cuts it. Fitted, then saved with the model."""

    window_s: PositiveFloat
    stride_s: PositiveFloat
    first_end_s: PositiveFloat | None  # None: as early as a whole window allows
    max_gap_s: PositiveFloat
    resample: Literal["hold", "average", "interpolate"]
    rate_hz: PositiveFloat | None  # None: the format's own
    min_rate_hz: PositiveFloat | None
    gravity: bool
    channels: tuple[str, ...] | None  # None: all that the training recordings have
    exclude: tuple[str, ...]
    train_stride_s: PositiveFloat | None = None  # None: `stride_s`
    signals: Signals | None = None

    @property
    def fitted(self) -> Signals:
        assert self.signals is not None, "fit the sampler first"
        return self.signals

    def fit(self, recordings: Sequence[Recording]) -> Self:
        """Learn the channels, their categories and the rates from training recordings."""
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
        rate_hz, least_hz = self.rate_hz or first.rate_hz, self.min_rate_hz
        if least_hz:
            slowest_hz = min(recording.rate_hz for recording in recordings)
            enough_hz = min(_SHARE_OF_MODEL_RATE * rate_hz, _SHARE_OF_SLOWEST * slowest_hz)
            least_hz = max(least_hz, round(enough_hz))
        signals = Signals(channels=channels, rate_hz=rate_hz, gravity=self.gravity)
        return self.model_copy(update={"signals": signals, "min_rate_hz": least_hz})

    def __call__(
        self, recordings: Sequence[Recording], notes: Notes, training: Collection[str] = ()
    ) -> Windows:
        """`training` names the groups that are cut at the training stride."""
        length, stride = self._samples("window_s"), self._samples("stride_s")
        train_stride = self._samples("train_stride_s") if self.train_stride_s else stride
        first_end = length - 1 if self.first_end_s is None else self._samples("first_end_s")
        if first_end < length - 1:
            raise UserError(
                f"A window of {self.window_s:g} s cannot end {self.first_end_s:g} s into a "
                "recording. Shorten sampler.window_s, or set sampler.first_end_s=null."
            )
        blocks = [np.empty((0, len(self.fitted.channels)), np.float32)]
        ends, times, counts, firsts = [np.empty(0, int)], [np.empty(0)], [], []
        offset = 0
        for recording in recordings:
            counts.append(0)
            for clock_s, values in self._stretches(recording, first_end, notes):
                step = train_stride if recording.group in training else stride
                last = np.arange(first_end, len(values), step)
                blocks.append(values)
                ends.append(offset + last)
                firsts.append(offset + first_end)
                times.append(clock_s[last].round(6))
                offset += len(values)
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
        arrays = np.concatenate(blocks), np.concatenate(ends), np.array(firsts, int)
        return Windows(*arrays, length, stride, self.fitted, index)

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

    def _stretches(
        self, recording: Recording, least: int, notes: Notes
    ) -> Iterator[resampling.Stretch]:
        time_s, values = recording.time_s, self._matrix(recording, notes)
        self._check_rate(recording, values)
        if self.gravity:
            check_motion(recording, [channel.name for channel in self.fitted.channels])
        clock = self.fitted.rate_hz, self.max_gap_s, recording.pauses_s, least
        if self.resample == "hold":
            return resampling.hold(time_s, values, *clock)
        categorical = [channel.categories is not None for channel in self.fitted.channels]
        if self.resample == "average":
            return resampling.average(time_s, values, categorical, *clock)
        return resampling.interpolate(time_s, values, categorical, *clock)

    def _check_rate(self, recording: Recording, values: np.ndarray) -> None:
        if self.min_rate_hz is None or len(values) < 2:
            return
        masks: dict[bytes, tuple[str, np.ndarray]] = {}
        for channel, column in zip(self.fitted.channels, values.T, strict=True):
            if channel.categories is None:
                masks.setdefault((mask := ~np.isnan(column)).tobytes(), (channel.name, mask))
        for name, mask in masks.values():
            if (rate_hz := resampling.true_rate_hz(recording.time_s[mask])) < self.min_rate_hz:
                hint = " If its times are not in seconds, set data.units.time." * (rate_hz < 1)
                raise UserError(
                    f"Recording {recording.name} is too slow: it has {name} at {rate_hz:.3g} Hz, "
                    f"and the model needs at least {self.min_rate_hz:g} Hz.{hint}"
                )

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
