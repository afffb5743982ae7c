"""A vehicle's signals as another logger might have given them.

A model that learns events from one source and ordinary driving from another would otherwise tell
them apart by their sensors.
"""

import numpy as np

from datamodules.signals import LATERAL, LONGITUDINAL, RANGE, RANGE_RATE, SPEED, YAW_RATE
from datamodules.windows import InputSpec

SLOWEST_HZ = 2.0  # of an inertial sensor in a copy
_SMOOTHED_S = 0.7
# For each signal, in its own unit: the spreads of a rough sensor's noise, and of its offset.
_ERRORS = {
    LONGITUDINAL: (0.5, 0.25),
    LATERAL: (0.5, 0.25),
    YAW_RATE: (1.0, 0.5),
    RANGE: (0.2, 0.0),
    RANGE_RATE: (0.2, 0.0),
}
_SPEED_STEPS_M_S = (0.01, 1 / 3.6, 0.447)
_INERTIAL = (LONGITUDINAL, LATERAL, YAW_RATE)


def smoothed(values: np.ndarray, signals: InputSpec) -> np.ndarray:
    """(ticks, channels) values, with each acceleration averaged over its last 0.7 s."""
    values = values.copy()
    for column, channel in zip(values.T, signals.channels, strict=True):
        if channel.name in (LONGITUDINAL, LATERAL):
            column[:] = _mean(column, round(_SMOOTHED_S * signals.rate_hz))
    return values


def varied(values: np.ndarray, signals: InputSpec, random: np.random.Generator) -> np.ndarray:
    """(ticks, channels) values, with random smoothing, noise, offsets, rates and drop-outs."""
    values, rate_hz = values.copy(), signals.rate_hz
    pairs = zip(signals.channels, values.T, strict=True)
    columns = {channel.name: column for channel, column in pairs if channel.categories is None}

    def sometimes(chance: float, longest_s: float) -> int:
        """A random number of ticks, or else 1."""
        return max(1, round(random.uniform(0, longest_s) * rate_hz * (random.random() < chance)))

    smoothing, hold = sometimes(0.6, 1.0), sometimes(0.15, 1 / SLOWEST_HZ)
    for name in (name for name in _INERTIAL if name in columns):
        columns[name][:] = _mean(_mean(columns[name], smoothing), sometimes(0.2, 1.0))
    if (speed := columns.get(SPEED)) is not None:
        if LONGITUDINAL in columns and random.random() < 0.5:
            speed[:] = _agreeing(speed, columns[LONGITUDINAL], rate_hz)
        else:  # late, in steps, and from satellites only once a second
            late = _mean(speed, sometimes(0.7, 2.0)) * random.uniform(0.85, 1.15)
            step = random.choice(_SPEED_STEPS_M_S)
            speed[:] = _held(np.round(late / step) * step, sometimes(0.7, 1.2))
        if random.random() < 0.05:
            speed[:] = np.nan
    roughness = random.random() * (random.random() < 0.6)
    for name in (name for name in _ERRORS if name in columns):
        (noise, offset), column = _ERRORS[name], columns[name]
        shaking = _mean(random.normal(size=len(column)), int(random.integers(1, 4)))
        column += roughness * noise * shaking + offset * random.normal()
        column[:] = _held(column, hold if name in _INERTIAL else 1)
    # A radar loses its target now and then.
    lost = _held(random.random(len(values)), sometimes(1, 3.0)) < random.uniform(-0.2, 0.3)
    for name in columns.keys() & {RANGE, RANGE_RATE}:
        columns[name][lost] = np.nan
    return values


def _agreeing(speed: np.ndarray, acceleration: np.ndarray, rate_hz: float) -> np.ndarray:
    """The speed, with its quick changes taken from the acceleration, as a wheel sensor gives it."""
    gained, ticks = np.nancumsum(acceleration, dtype=float) / rate_hz, round(3 * rate_hz)
    return np.asarray(np.maximum(gained + _mean(speed - gained, ticks), 0))


def _held(column: np.ndarray, ticks: int) -> np.ndarray:
    return column[np.arange(len(column)) // ticks * ticks]


def _mean(column: np.ndarray, ticks: int) -> np.ndarray:
    """Of each sample and those before it, `ticks` in all. A missing sample stays missing."""
    present, kernel = ~np.isnan(column), np.ones(max(1, ticks))
    sums, counts = (np.convolve(x, kernel)[: len(x)] for x in (np.nan_to_num(column), present))
    return np.where(present, sums / counts.clip(min=1), np.nan)
