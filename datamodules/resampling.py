"""A recording's rows on a regular clock, in stretches that hold no gap and no pause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from datamodules.errors import UserError

TOLERANCE_S = 1e-6
MAX_TICKS = 10**8  # of one recording: eleven days at 100 Hz
_FASTEST = 100  # times the target rate
FILTER_TICKS = 12  # how far the low-pass filter looks back
_UNFILTERED_UP_TO = 1.1  # times the target rate, since real clocks run a little fast
_CUTOFF = 0.72  # of the target's Nyquist frequency, so that the stop band starts at it


@dataclass(frozen=True)
class Stretch:
    """A time in which every sensor runs, and which of its ticks are wanted."""

    start_s: float
    end_s: float
    ticks: range
    rate_hz: float
    between_s: tuple[float, float]  # the pauses around it
    factors: dict[int, int] = field(default_factory=dict)  # how much faster each channel is

    @property
    def clock_s(self) -> np.ndarray:
        return self.start_s + np.arange(self.ticks.start, self.ticks.stop) / self.rate_hz


@dataclass
class Clock:
    rate_hz: float
    max_gap_s: float
    pauses_s: Sequence[float]
    least: int  # a stretch has more ticks than this
    interleaved: bool = field(default=False, kw_only=True)  # as in `Recording`

    def stretches(self, sensors: Sequence[np.ndarray]) -> Iterator[Stretch]:
        """`sensors` are the times of each one's samples."""
        found = [stretch for stretch in self._all(sensors) if stretch.ticks.stop > self.least]
        if (count := sum(stretch.ticks.stop for stretch in found)) > MAX_TICKS:
            raise UserError(
                f"A recording would have {count:,} samples at {self.rate_hz:g} Hz; the limit is "
                f"{MAX_TICKS:,}. Check its times, sampler.rate_hz and sampler.max_gap_s."
            )
        return iter(found)

    def count(self, start_s: float, end_s: float) -> int:
        return int((end_s - start_s + TOLERANCE_S) * self.rate_hz) + 1

    def _all(self, sensors: Sequence[np.ndarray]) -> Iterator[Stretch]:
        for between_s in pairwise([-np.inf, *self.pauses_s, np.inf]):
            starts, ends = [], []
            for sample_s in (_between(sample_s, sample_s, between_s) for sample_s in sensors):
                gaps = (sample_s[1:] - sample_s[:-1] > self.max_gap_s + TOLERANCE_S).nonzero()[0]
                starts += [*sample_s[:1].tolist(), *sample_s[gaps + 1].tolist()]
                ends += [*sample_s[gaps].tolist(), *sample_s[-1:].tolist()]
            # With starts and ends sorted, all sensors run between start k + n - 1 and end k.
            for start_s, end_s in zip(
                sorted(starts)[len(sensors) - 1 :], sorted(ends), strict=False
            ):
                if start_s <= end_s + TOLERANCE_S:
                    ticks = range(self.count(start_s, end_s))
                    yield Stretch(start_s, end_s, ticks, self.rate_hz, between_s)


Resampled = Iterator[tuple[Stretch, np.ndarray]]  # each with (ticks, channels) float32 values


def true_rate_hz(time_s: np.ndarray) -> float:
    """Samples per second while a sensor runs: long gaps do not count, and bursts average out."""
    steps = np.sort(time_s[1:] - time_s[:-1])
    if not len(steps):
        return 0.0
    usual = steps[: steps.searchsorted(5 * steps[int(0.95 * (len(steps) - 1))], side="right")]
    return float(len(usual) / usual.sum())


def hold(time_s: np.ndarray, values: np.ndarray, _: Sequence[bool], clock: Clock) -> Resampled:
    """At each tick the latest row, missing cells and all."""
    for stretch in clock.stretches([time_s]):
        yield stretch, values.take(_latest(time_s, stretch.clock_s), axis=0)


def average(
    time_s: np.ndarray, values: np.ndarray, categorical: Sequence[bool], clock: Clock
) -> Resampled:
    """At each tick the mean of a channel's samples since the tick before, for any rates.

    Without such a sample, and for a category, the latest one counts, until it is a gap old.
    """
    channels = _present_samples(time_s, values)
    for stretch in clock.stretches([time_s]):
        clock_s = stretch.clock_s
        result = np.full((len(clock_s), len(channels)), np.nan, np.float32)
        for out, (sample_s, column), held in zip(result.T, channels, categorical, strict=True):
            latest = _latest(sample_s, clock_s)
            first = np.searchsorted(sample_s, clock_s[0] - TOLERANCE_S)
            known = latest >= first
            known[known] = clock_s[known] - sample_s[latest[known]] <= clock.max_gap_s + TOLERANCE_S
            out[known] = column[latest[known]]
            counts = np.diff(latest, prepend=first - 1)
            if not held and (fresh := counts > 0).any():
                starts = (latest + 1 - counts)[fresh] - first
                sums = np.add.reduceat(column[first : latest[-1] + 1], starts, dtype=float)
                out[fresh] = sums / counts[fresh]
        yield stretch, result


def interpolate(
    time_s: np.ndarray, values: np.ndarray, categorical: Sequence[bool], clock: Clock
) -> Resampled:
    """Each numeric channel between its own samples, where all of them run. Categories are held.

    A tick uses nothing later than the next sample. A faster sensor is first low-passed, causally.
    """
    channels = _present_samples(time_s, values)
    numeric = {id(s): s for (s, _), held in zip(channels, categorical, strict=True) if not held}
    for stretch in clock.stretches(list(numeric.values()) or [time_s]):
        clock_s = stretch.clock_s
        result = np.empty((len(clock_s), len(channels)), np.float32)
        for number, ((sample_s, column), held) in enumerate(
            zip(channels, categorical, strict=True)
        ):
            if held:
                result[:, number] = np.append(column, [np.nan])[_latest(sample_s, clock_s)]
                continue
            if number not in stretch.factors:
                # Judged by the stretch's start alone, so that no later sample changes a window.
                opening_s = stretch.start_s + np.array([0, clock.least]) / clock.rate_hz
                sensor_hz = true_rate_hz(
                    _between(sample_s, sample_s, tuple(opening_s - TOLERANCE_S))
                )
                factor = sensor_hz / clock.rate_hz / _UNFILTERED_UP_TO
                stretch.factors[number] = int(np.ceil(min(factor, _FASTEST)))
            if clock.pauses_s:
                sample_s, column = (
                    _between(sample_s, x, stretch.between_s) for x in (sample_s, column)
                )
            factor = stretch.factors[number]
            result[:, number] = _decimate(sample_s, column, clock_s, clock.rate_hz, factor)
        yield stretch, result


def _present_samples(time_s: np.ndarray, values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each channel's times and values, without the missing ones."""
    present = ~np.isnan(values.T)
    return [
        (time_s, column) if whole else (time_s[mask], column[mask])
        for column, mask, whole in zip(values.T, present, present.all(axis=1), strict=True)
    ]


def _between(time_s: np.ndarray, values: np.ndarray, limits_s: Sequence[float]) -> np.ndarray:
    return values[slice(*time_s.searchsorted(limits_s, side="right"))]


def _decimate(
    time_s: np.ndarray, values: np.ndarray, clock_s: np.ndarray, rate_hz: float, factor: int
) -> np.ndarray:
    if factor <= 1:
        return np.asarray(np.interp(clock_s, time_s, values))
    from scipy import signal

    ticks = np.arange(-FILTER_TICKS * factor, (len(clock_s) - 1) * factor + 1).clip(min=0)
    fine = np.interp(clock_s[0] + ticks / (rate_hz * factor), time_s, values)
    taps = signal.firwin(FILTER_TICKS * factor + 1, _CUTOFF / factor)
    filtered: np.ndarray = signal.upfirdn(taps, fine, down=factor)
    return filtered[FILTER_TICKS : FILTER_TICKS + len(clock_s)]


def _latest(time_s: np.ndarray, clock_s: np.ndarray) -> np.ndarray:
    return np.searchsorted(time_s, clock_s + TOLERANCE_S) - 1
