"""The impact detector: a frame around each peak of the horizontal acceleration."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveFloat, model_validator

from datamodules.errors import UserError
from datamodules.recordings import Recording
from datamodules.resampling import Stretch
from datamodules.samplers.timed import Cut, SignalSampler
from datamodules.signals import SENSORS
from datamodules.units import G

PEAK = "peak_m_s2"
_LOWEST_M_S2 = 0.05  # for a sensor so coarse that it shows no noise
_RAYLEIGH_FIFTH = 0.668  # the 20th percentile of the length of two standard normal values
_ORDER = 2
_FILTER_PERIODS = 5  # of the cut-off frequency; by then the filter has forgotten all but 1e-9


class ImpactSampler(SignalSampler):
    detects = True
    of_the_data = SignalSampler.of_the_data | {"quiet_s", "threshold_m_s2", "noise_factor"}

    before_s: PositiveFloat
    after_s: PositiveFloat
    quiet_s: PositiveFloat
    rest_s: PositiveFloat
    low_pass_hz: PositiveFloat | None
    threshold_m_s2: PositiveFloat | Literal["auto"]
    noise_factor: PositiveFloat

    @model_validator(mode="after")
    def _filterable(self) -> Self:
        if self.low_pass_hz and not (self.rate_hz and 2 * self.low_pass_hz < self.rate_hz):
            raise ValueError("low_pass_hz must be below half of rate_hz.")
        return self

    @property
    def length(self) -> int:
        return self.ticks("before_s") + self.ticks("after_s")

    @property
    def reach(self) -> int:
        past = max(self.ticks("quiet_s"), self.ticks("before_s")) + self.ticks("rest_s")
        settling_s = _FILTER_PERIODS / self.low_pass_hz if self.low_pass_hz else 0
        return past + self.ticks("after_s") + math.ceil(settling_s * self.fitted.rate_hz)

    def fit(self, recordings: Sequence[Recording]) -> Self:
        fitted = super().fit(recordings)
        if not {"acc_x", "acc_y"} <= {channel.name for channel in fitted.fitted.channels}:
            raise UserError("The impact detector needs the channels acc_x and acc_y.")
        if self.threshold_m_s2 != "auto":
            return fitted
        forces = [
            fitted._condition(fitted.completed(values))[1]
            for recording in recordings
            for _, values in fitted.stretches(fitted.readings(recording, Counter()), recording)
        ]
        # Even among many impacts, the calmest fifth of the samples is noise alone.
        noise = float(np.quantile(np.concatenate(forces), 0.2)) / _RAYLEIGH_FIFTH if forces else 0
        threshold = max(_LOWEST_M_S2, float(f"{self.noise_factor * noise:.3g}"))
        return fitted.model_copy(update={"threshold_m_s2": threshold})

    def cut(self, stretch: Stretch, values: np.ndarray, training: bool = False) -> Cut:
        """A peak is the strongest sample from `quiet_s` before it to the end of its frame."""
        motion, force = self._condition(values)
        before, after, quiet = (self.ticks(key) for key in ("before_s", "after_s", "quiet_s"))
        peaks = (force[: max(0, len(force) - after + 1)] >= self.threshold_m_s2).nonzero()[0]
        if len(peaks):
            padded = np.concatenate([np.zeros(quiet), force])
            peaks = peaks[(force[peaks] > padded[peaks + quiet - 1]) & (peaks > 0)]
            around = sliding_window_view(padded, quiet + after)
            tops = [
                around[some].argmax(axis=1)
                for some in np.array_split(peaks, 1 + len(peaks) // 4096)
            ]
            peaks = peaks[np.concatenate(tops) == quiet]
        # The vehicle counts as at rest before the first sample, so an early impact has a frame.
        motion = np.concatenate([np.zeros((before, motion.shape[1]), np.float32), motion])
        ends = before + peaks + after - 1
        time_s = (stretch.start_s + (stretch.ticks.start + peaks) / stretch.rate_hz).round(6)
        return Cut(motion, ends, ends, {"time_s": time_s, PEAK: force[peaks].round(4)})

    def no_cut(self) -> Cut:
        return super().no_cut()._replace(columns={"time_s": np.empty(0), PEAK: np.empty(0)})

    def context_s(self, past_windows: int) -> float:
        return self.reach / self.fitted.rate_hz

    def needs(self) -> str:
        return (
            f"{self.before_s + self.after_s:g} s of rows with no gap longer than "
            f"{self.max_gap_s:g} s, and a peak of sampler.threshold_m_s2={self.threshold_m_s2}"
        )

    def describe(self, past_windows: int) -> str:
        filtered = f" They are low-passed at {self.low_pass_hz:g} Hz." if self.low_pass_hz else ""
        return (
            f"{self._resampling()}{filtered} An impact is a peak of the horizontal acceleration of "
            f"{self.threshold_m_s2} m/s² or more, and the strongest since {self.quiet_s:g} s. Its "
            f"frame runs from {self.before_s:g} s before the peak to {self.after_s:g} s after it."
        )

    def _condition(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The signals less their recent mean, and the size of the horizontal acceleration."""
        channels, count = self.fitted.channels, self.ticks("rest_s")
        series = values.T.astype(float, order="C")
        series[np.isnan(series)] = 0
        series -= (first := series[:, :1].copy())
        if self.low_pass_hz:
            series = _low_pass(self.low_pass_hz, self.fitted.rate_hz)(series)
        rest = series.cumsum(axis=1)
        rest[:, count:] -= rest[:, :-count]
        rest /= np.minimum(np.arange(1, len(values) + 1), count)
        series -= rest
        axes = [i for axis in SENSORS["acc"] for i, c in enumerate(channels) if c.name == axis]
        shake, pull = series[axes], rest[axes] + first[axes]
        size = np.sqrt(_dot(pull, pull))
        # Up is where gravity points from; without gravity, it is z.
        up = np.where(size > G / 2, pull / np.maximum(size, 1), np.eye(3)[: len(axes), 2:])
        shake -= up * _dot(shake, up)
        motion = series.T.astype(np.float32, order="C")
        held = [i for i, channel in enumerate(channels) if channel.categories is not None]
        motion[:, held] = values[:, held]
        return motion, np.sqrt(_dot(shake, shake)).round(9)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("at,at->t", first, second))


@functools.cache
def _low_pass(cut_off_hz: float, rate_hz: float) -> Callable[[np.ndarray], np.ndarray]:
    from scipy import signal

    sections = signal.butter(_ORDER, cut_off_hz, fs=rate_hz, output="sos")
    return functools.partial(signal.sosfilt, sections)


COMPONENT = ImpactSampler
