"""What the samplers share that put signals on a regular clock, and never span a gap."""

import math
from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from datamodules import resampling
from datamodules.errors import UserError
from datamodules.motion import check_motion
from datamodules.recordings import CATEGORY, Categories, Notes, Recording
from datamodules.resampling import Clock, Resampled, Stretch
from datamodules.samplers import Sampler
from datamodules.windows import Channel, Signals, Windows

MAX_CATEGORIES = 64
# A recording is fast enough if it nears either the model's rate or the slowest seen in training.
_SHARE_OF_MODEL_RATE, _SHARE_OF_SLOWEST = 0.4, 0.75
_METHODS = {
    method.__name__: method
    for method in (resampling.hold, resampling.average, resampling.interpolate)
}


class Cut(NamedTuple):
    """The windows of one stretch."""

    values: np.ndarray  # (ticks, channels) float32
    ends: np.ndarray  # (windows,) positions in `values`
    firsts: np.ndarray  # those ends that no window comes before
    columns: dict[str, np.ndarray]  # `time_s`, and what else the sampler knows of each window


class SignalSampler(Sampler):
    max_gap_s: PositiveFloat
    resample: Literal["hold", "average", "interpolate"]
    rate_hz: PositiveFloat | None  # None: the format's own
    min_rate_hz: PositiveFloat | None
    gravity: bool
    channels: tuple[str, ...] | None  # None: all that the training recordings have
    exclude: tuple[str, ...]

    @property
    @abstractmethod
    def length(self) -> int:
        """Of a window, in ticks."""

    @property
    def stride(self) -> int:
        """The ticks between windows; 1 if one may end at any."""
        return 1

    @property
    def first_end(self) -> int:
        """The earliest tick of a stretch on which a window can end."""
        return self.length - 1

    @property
    def reach(self) -> int:
        """How many ticks, up to its end, decide a window."""
        return self.length

    @abstractmethod
    def cut(self, stretch: Stretch, values: np.ndarray, training: bool = False) -> Cut:
        """Where the stretch's earlier ticks are left off, only windows within `reach` are right."""

    def fit(self, recordings: Sequence[Recording]) -> Self:
        first = recordings[0]
        if self.signals:  # those of a model that is fine-tuned
            return self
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
        cuts, counts = [self.no_cut()], []
        for recording in recordings:
            own = [
                self.cut(*pair, recording.group in training)
                for pair in self.stretches(recording, notes)
            ]
            notes["recordings too short for a window"] += not own
            counts.append(sum(len(cut.ends) for cut in own))
            cuts += own
        index = pd.DataFrame(
            {
                "recording": pd.Series([r.name for r in recordings], dtype="str"),
                "group": pd.Series([r.group for r in recordings], dtype="str"),
            }
        )
        index = index.loc[index.index.repeat(counts)].reset_index(drop=True)
        columns = {
            name: np.concatenate([cut.columns[name] for cut in cuts]) for name in cuts[0].columns
        }
        offsets = np.cumsum([0, *(len(cut.values) for cut in cuts)])
        whole = Cut(
            np.concatenate([cut.values for cut in cuts]),
            np.concatenate([cut.ends + at for cut, at in zip(cuts, offsets, strict=False)]),
            np.concatenate([cut.firsts + at for cut, at in zip(cuts, offsets, strict=False)]),
            columns,
        )
        return self.windows(whole, index.assign(**columns))

    def no_cut(self) -> Cut:
        none = np.empty(0, int)
        values = np.empty((0, len(self.fitted.channels)), np.float32)
        return Cut(values, none, none, {"time_s": np.empty(0)})

    def windows(self, cut: Cut, index: pd.DataFrame) -> Windows:
        return Windows(*cut[:3], self.length, self.stride, self.fitted, index)

    def stretches(self, recording: Recording, notes: Notes) -> Resampled:
        values = self.matrix(recording, notes)
        self.check_input(recording.name, recording.time_s, values)
        clock = Clock(self.fitted.rate_hz, self.max_gap_s, recording.pauses_s, self.first_end)
        return self.resampled(recording.time_s, values, clock)

    def resampled(self, time_s: np.ndarray, values: np.ndarray, clock: Clock) -> Resampled:
        categorical = [channel.categories is not None for channel in self.fitted.channels]
        return _METHODS[self.resample](time_s, values, categorical, clock)

    def matrix(self, recording: Recording, notes: Notes) -> np.ndarray:
        """(rows, channels) float32."""
        channels = self.fitted.channels
        self.require_channels(recording.name, recording.signals)
        matrix = np.empty((len(recording.time_s), len(channels)), np.float32, order="F")
        for column, channel in zip(matrix.T, channels, strict=True):
            values = recording.signals[channel.name]
            if isinstance(values, Categories) and channel.categories is None:
                raise UserError(
                    f"Recording {recording.name} has text in {channel.name}, not numbers."
                )
            if isinstance(values, Categories):
                column[:] = values.positions(channel.categories or ())
                notes[f"values of {channel.name} not seen in training"] += int((column < 0).sum())
            elif channel.categories and not np.isnan(values).all():
                raise UserError(
                    f"{channel.name} is a category: add +data.units.{channel.name}=category, with "
                    f"the values {', '.join(channel.categories)[:200]}."
                )
            else:
                column[:] = values
        return matrix

    def require_channels(self, name: str, present: Collection[str]) -> None:
        if missing := [c.name for c in self.fitted.channels if c.name not in present]:
            raise UserError(
                f"Recording {name} lacks {', '.join(missing)}, which the model needs. "
                "Add the columns, or train with them named in sampler.exclude."
            )

    def check_input(self, name: str, time_s: np.ndarray, values: np.ndarray) -> None:
        """Refuse rows that are too slow, or that betray another unit."""
        channels = zip(self.fitted.channels, values.T, strict=True)
        numeric = {channel.name: column for channel, column in channels if not channel.categories}
        masks: dict[bytes, tuple[str, np.ndarray]] = {}
        for channel, column in numeric.items() if len(values) > 1 else ():
            masks.setdefault((mask := ~np.isnan(column)).tobytes(), (channel, mask))
        for channel, mask in masks.values():
            if (
                self.min_rate_hz
                and (rate_hz := resampling.true_rate_hz(time_s[mask])) < self.min_rate_hz
            ):
                hint = " If its times are not in seconds, set data.units.time." * (rate_hz < 1)
                raise UserError(
                    f"Recording {name} is too slow: it has {channel} at {rate_hz:.3g} Hz, "
                    f"and the model needs at least {self.min_rate_hz:g} Hz.{hint}"
                )
        check_motion(name, time_s, numeric, self.gravity)

    def ticks(self, setting: str) -> int:
        """A setting in seconds, in ticks."""
        seconds, rate_hz = getattr(self, setting), self.fitted.rate_hz
        count = round(seconds * rate_hz)
        if not math.isclose(count, seconds * rate_hz):
            raise UserError(
                f"sampler.{setting}={seconds:g} must be a multiple of the {1 / rate_hz:g} s "
                "between samples."
            )
        return int(count)

    def _resampling(self) -> str:
        least = f", from {self.min_rate_hz:g} Hz or more" if self.min_rate_hz else ""
        return f"Signals are put on a clock of {self.fitted.rate_hz:g} Hz{least}."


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
