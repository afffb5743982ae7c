"""A recording's rows on a regular clock, in stretches that hold no gap and no pause."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

TOLERANCE_S = 1e-6
_UNFILTERED_UP_TO = 1.1  # times the target rate, since real clocks run a little fast
_FILTER_TICKS = 12  # how far the low-pass filter looks back
_CUTOFF = 0.72  # of the target's Nyquist frequency, so that the stop band starts at it

Stretch = tuple[np.ndarray, np.ndarray]  # (ticks,) times, and (ticks, channels) float32 values


def true_rate_hz(time_s: np.ndarray) -> float:
    """Samples per second while a sensor runs: long gaps do not count, and bursts average out."""
    steps = np.diff(time_s)
    if not len(steps):
        return 0.0
    return float(1 / steps[steps <= 5 * np.quantile(steps, 0.95, method="lower")].mean())


def hold(
    time_s: np.ndarray,
    values: np.ndarray,
    rate_hz: float,
    max_gap_s: float,
    pauses_s: Sequence[float],
    least: int,
) -> Iterator[Stretch]:
    """At each tick the latest row, missing cells and all. Stretches have over `least` ticks."""
    for _, clock_s in _clocks([time_s], rate_hz, max_gap_s, pauses_s, least):
        yield clock_s, values[_latest(time_s, clock_s)]


def average(
    time_s: np.ndarray,
    values: np.ndarray,
    categorical: Sequence[bool],
    rate_hz: float,
    max_gap_s: float,
    pauses_s: Sequence[float],
    least: int,
) -> Iterator[Stretch]:
    """At each tick the mean of a channel's samples since the tick before, for any rates.

    Without such a sample, and for a category, the latest one counts, until it is `max_gap_s` old.
    """
    present = ~np.isnan(values.T)
    own = [(time_s[mask], column[mask]) for column, mask in zip(values.T, present, strict=True)]
    for _, clock_s in _clocks([time_s], rate_hz, max_gap_s, pauses_s, least):
        result = np.full((len(clock_s), len(own)), np.nan, np.float32)
        for out, (own_s, column), held in zip(result.T, own, categorical, strict=True):
            latest = _latest(own_s, clock_s)
            first = np.searchsorted(own_s, clock_s[0] - TOLERANCE_S)
            known = latest >= first
            known[known] = clock_s[known] - own_s[latest[known]] <= max_gap_s + TOLERANCE_S
            out[known] = column[latest[known]]
            counts = np.diff(latest, prepend=first - 1)
            if not held and (fresh := counts > 0).any():
                starts = (latest + 1 - counts)[fresh] - first
                sums = np.add.reduceat(column[first : latest[-1] + 1], starts, dtype=float)
                out[fresh] = sums / counts[fresh]
        yield clock_s, result


def interpolate(
    time_s: np.ndarray,
    values: np.ndarray,
    categorical: Sequence[bool],
    rate_hz: float,
    max_gap_s: float,
    pauses_s: Sequence[float],
    least: int,
) -> Iterator[Stretch]:
    """Each numeric channel between its own samples, where all of them run. Categories are held.

    A tick uses nothing later than the next sample. A faster sensor is first low-passed, causally.
    """
    present = ~np.isnan(values.T)
    whole = present.all(axis=1)
    clocks = [time_s if full else time_s[mask] for full, mask in zip(whole, present, strict=True)]
    columns = [column[mask] for column, mask in zip(values.T, present, strict=True)]
    numeric = {id(c): c for c, held in zip(clocks, categorical, strict=True) if not held}
    factors = {
        key: max(1, int(np.ceil(true_rate_hz(clock) / rate_hz / _UNFILTERED_UP_TO)))
        for key, clock in numeric.items()
    }
    running = list(numeric.values()) or [time_s]
    for (after_s, before_s), clock_s in _clocks(running, rate_hz, max_gap_s, pauses_s, least):
        result = np.empty((len(clock_s), len(columns)), np.float32)
        for out, own_s, column, held in zip(result.T, clocks, columns, categorical, strict=True):
            if held:
                out[:] = np.append(column, np.nan)[_latest(own_s, clock_s)]
                continue
            # Only samples on this side of any pause.
            part = slice(*np.searchsorted(own_s, [after_s, before_s], side="right"))
            out[:] = _decimate(own_s[part], column[part], clock_s, rate_hz, factors[id(own_s)])
        yield clock_s, result


def _decimate(
    time_s: np.ndarray, values: np.ndarray, clock_s: np.ndarray, rate_hz: float, factor: int
) -> np.ndarray:
    if factor == 1:
        return np.asarray(np.interp(clock_s, time_s, values))
    from scipy import signal

    ticks = np.arange(-_FILTER_TICKS * factor, (len(clock_s) - 1) * factor + 1).clip(min=0)
    fine = np.interp(clock_s[0] + ticks / (rate_hz * factor), time_s, values)
    taps = signal.firwin(_FILTER_TICKS * factor + 1, _CUTOFF / factor)
    filtered: np.ndarray = signal.upfirdn(taps, fine, down=factor)
    return filtered[_FILTER_TICKS : _FILTER_TICKS + len(clock_s)]


def _latest(time_s: np.ndarray, clock_s: np.ndarray) -> np.ndarray:
    return np.searchsorted(time_s, clock_s + TOLERANCE_S) - 1


def _clocks(
    sensors: Sequence[np.ndarray],
    rate_hz: float,
    max_gap_s: float,
    pauses_s: Sequence[float],
    least: int,
) -> Iterator[tuple[tuple[float, float], np.ndarray]]:
    """For each stretch in which every sensor runs: the pauses around it, and its ticks."""
    for around in pairwise([-np.inf, *pauses_s, np.inf]):
        starts, ends = [], []
        for own_s in sensors:
            own_s = own_s[slice(*np.searchsorted(own_s, around, side="right"))]
            starts.append(own_s[np.diff(own_s, prepend=-np.inf) > max_gap_s + TOLERANCE_S])
            ends.append(own_s[np.diff(own_s, append=np.inf) > max_gap_s + TOLERANCE_S])
        starts_s, ends_s = np.sort(np.concatenate(starts)), np.sort(np.concatenate(ends))
        # All run from the nth start until the end that comes len(sensors) - 1 places before it.
        starts_s = starts_s[len(sensors) - 1 :]
        ticks = np.floor((ends_s[: len(starts_s)] - starts_s + TOLERANCE_S) * rate_hz) + 1
        for start_s, count in zip(starts_s[ticks > least], ticks[ticks > least], strict=True):
            yield around, start_s + np.arange(count) / rate_hz
