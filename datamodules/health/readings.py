"""A recording's measured channels, with the summaries that its checks share."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from datamodules.health.ranges import to_known_unit
from datamodules.resampling import true_rate_hz
from datamodules.signals import (
    SENSORS,
)
from datamodules.windows import InputSpec

MOST_BLOCKS, LEAST_BLOCKS = 600, 8
NOISE_ROWS = 200


@dataclass
class Readings:
    """One recording's rows, as a model gets them.

    Attributes:
        values: (rows, channels) in the model's units, with NaN in place of impossible values.
        raw: the same with the impossible values.
        assumed: for the time and each channel whose unit the file does not state, the unit taken.
        whole: whether these are all its rows, as opposed to a part of a stream.
    """

    name: str
    signals: InputSpec
    time_s: np.ndarray
    values: np.ndarray
    raw: np.ndarray
    assumed: Mapping[str, str]
    whole: bool = True

    def __getitem__(self, rows: slice | np.ndarray) -> Readings:
        return replace(self, time_s=self.time_s[rows], values=self.values[rows], raw=self.raw[rows])

    @functools.cached_property
    def numeric(self) -> dict[str, int]:
        channels = enumerate(self.signals.channels)
        return {channel.name: number for number, channel in channels if channel.categories is None}

    def known(self, name: str) -> np.ndarray | None:
        """A channel in its signal's own unit. None: the model lacks it or its unit."""
        if name not in self.numeric:
            return None
        factor = to_known_unit(self.signals.channels[self.numeric[name]])
        return None if factor is None else self.values[:, self.numeric[name]] * factor

    @functools.cached_property
    def samples(self) -> dict[str, tuple[np.ndarray, float]]:
        """Each numeric channel without its missing values, and its rate."""
        found, whole_hz = {}, functools.cache(lambda: true_rate_hz(self.time_s))
        for name, number in self.numeric.items():
            present = ~np.isnan(column := self.values[:, number])
            if present.all():
                found[name] = column, whole_hz()
            else:
                found[name] = column[present], true_rate_hz(self.time_s[present])
        return found

    @functools.cached_property
    def pulls(self) -> np.ndarray:
        """The size of each second's mean acceleration, if it has a phone's three axes."""
        if not set(SENSORS["acc"]) <= self.numeric.keys():
            return np.empty(0)
        starts = np.flatnonzero(np.diff(np.floor(self.time_s), prepend=-np.inf))
        # Values in mg are impossible as m/s², and must still count here.
        axes = [self.raw[:, self.numeric[axis]] for axis in SENSORS["acc"]]
        pulls = np.linalg.norm([means(axis, starts) for axis in axes], axis=0)
        return np.asarray(pulls[~np.isnan(pulls)])

    def blocks(self, name: str) -> np.ndarray:
        """(blocks, samples): a channel in pieces of about a second, spread over the recording."""
        column, rate_hz = self.samples[name]
        size = max(1, min(len(column), max(5, round(rate_hz))))
        whole = column[: len(column) // size * size].reshape(-1, size)
        return whole[:: 1 + len(whole) // MOST_BLOCKS]

    @functools.cached_property
    def swings(self) -> dict[str, np.ndarray]:
        """For each channel with enough samples, two percentiles of its blocks' ranges: 20, 90."""
        found = {}
        for name in self.numeric:
            if len(blocks := self.blocks(name)) >= LEAST_BLOCKS:
                ranges = np.sort(np.ptp(blocks, axis=1))
                found[name] = ranges[[len(ranges) // 5, len(ranges) * 9 // 10]].astype(float)
        return found

    def sensor_swing(self, sensor: str) -> float | None:
        if not set(SENSORS[sensor]) <= self.swings.keys():
            return None
        return math.hypot(*(self.swings[axis][1] for axis in SENSORS[sensor]))

    @functools.cached_property
    def smoothness(self) -> float | None:
        """The best autocorrelation at lag 1 among the channels. None: too few rows to tell."""
        found = []
        for column, _ in self.samples.values():
            if len(column) >= NOISE_ROWS:
                centred = (part := column[:20_000].astype(float)) - part.mean()
                if energy := np.square(centred).sum():
                    found.append(abs((centred[1:] * centred[:-1]).sum()) / energy)
        return float(max(found)) if found else None


def means(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    present = ~np.isnan(values)
    counts = np.add.reduceat(present, starts, dtype=np.float32)
    sums = np.add.reduceat(np.where(present, values, 0), starts)
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))
