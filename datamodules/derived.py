"""Vehicle signals that follow from others, whichever reader gave those.

They are computed on the model's clock, from known signals in their own units.
"""

import functools
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import numpy as np

from datamodules.resampling import FILTER_TICKS
from datamodules.signals import KNOWN, LATERAL, LONGITUDINAL, RANGE, RANGE_RATE, SPEED, YAW_RATE
from datamodules.windows import Channel, InputSpec

_OTHER_TARGET_M_S = 30.0  # a range that changes faster has jumped to another vehicle


class Formula(NamedTuple):
    unit: str
    sources: tuple[str, ...]
    # Takes a (ticks,) array for each source. ONNX export traces it, so it may call only NumPy's
    # functions of single values, and `np.where`.
    compute: Callable[..., np.ndarray]


def _inverse_ttc(range_m: np.ndarray, rate: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(range_m), 0, -rate / np.maximum(range_m, 1))


def _needed_braking(range_m: np.ndarray, rate: np.ndarray) -> np.ndarray:
    return np.fmax(0, np.maximum(-rate, 0) * _inverse_ttc(range_m, rate) / 2)


# `np.fmax(0, x)` gives 0 where there is no target.
FORMULAS = {
    "lead_speed": Formula("m/s", (SPEED, RANGE_RATE), np.add),
    "lead_nearness": Formula("1/m", (RANGE,), lambda range_m: np.fmax(0, 1 / (range_m + 5))),
    "lead_inverse_ttc": Formula("1/s", (RANGE, RANGE_RATE), _inverse_ttc),
    "lead_inverse_headway": Formula(
        "1/s", (SPEED, RANGE), lambda speed, range_m: np.fmax(0, speed / np.maximum(range_m, 2))
    ),
    "lead_needed_braking": Formula("m/s²", (RANGE, RANGE_RATE), _needed_braking),
    "horizontal_acceleration": Formula("m/s²", (LONGITUDINAL, LATERAL), np.hypot),
}


def _slope(values: np.ndarray, rate_hz: float, span_s: float, most: float = np.inf) -> np.ndarray:
    """The change a second over the last `span_s`. NaN where a step within it is above `most`."""
    ticks = int(np.clip(round(span_s * rate_hz), 1, FILTER_TICKS))  # a stream keeps so many
    steps = np.diff(values.astype(float), prepend=np.nan) * rate_hz
    steps = np.append(np.full(ticks - 1, np.nan), np.where(abs(steps) <= most, steps, np.nan))
    return np.convolve(steps, np.ones(ticks) / ticks, "valid")


# Signals that a log may lack. These take the rate in Hz first, and look only backwards.
ESTIMATES = {
    LONGITUDINAL: Formula("m/s²", (SPEED,), lambda hz, speed: _slope(speed, hz, 1.0)),
    LATERAL: Formula("m/s²", (SPEED, YAW_RATE), lambda _, speed, yaw: speed * np.radians(yaw)),
    RANGE_RATE: Formula(
        "m/s", (RANGE,), lambda hz, range_m: _slope(range_m, hz, 0.5, _OTHER_TARGET_M_S)
    ),
}


def estimable(sensors: Collection[str]) -> list[str]:
    """The signals that are not among these, and can be estimated from them."""
    return [n for n, f in ESTIMATES.items() if n not in sensors and {*f.sources} <= {*sensors}]


def from_sensors(values: np.ndarray, signals: InputSpec, sensors: Collection[str]) -> np.ndarray:
    """(ticks, channels) values from these sensors alone. The others are estimated, or NaN."""
    values = values.copy()
    columns = dict(zip((channel.name for channel in signals.channels), values.T, strict=True))
    for name in columns.keys() - {*sensors}:
        columns[name][:] = np.nan
    for name in columns.keys() & estimable(sensors):
        sources = (columns[source] for source in ESTIMATES[name].sources)
        columns[name][:] = ESTIMATES[name].compute(signals.rate_hz, *sources)
    return values


def derivable(numeric: Collection[str]) -> list[str]:
    """The signals that follow from these, and are not among them."""
    return [n for n, f in FORMULAS.items() if n not in numeric and {*f.sources} <= {*numeric}]


def derived_channel(name: str) -> Channel:
    return Channel(name=name, unit=FORMULAS[name].unit, derived=True)


def with_sources(channels: Iterable[Channel]) -> list[Channel]:
    """The channels that must be read from a file to give these."""
    read = {channel.name: channel for channel in channels if not channel.absent}
    for name in [name for name, channel in read.items() if channel.derived]:
        del read[name]
        for source in FORMULAS[name].sources:
            read.setdefault(source, Channel(name=source, unit=KNOWN[source].unit))
    return list(read.values())


def without(signals: InputSpec, names: Collection[str]) -> InputSpec:
    """These channels, and those that are derived from them, marked as absent."""
    channels = [
        c.model_copy(update={"absent": True})
        if {*names} & {c.name, *(FORMULAS[c.name].sources if c.derived else ())}
        else c
        for c in signals.channels
    ]
    return signals.model_copy(update={"channels": tuple(channels)})


@functools.lru_cache(maxsize=16)  # a stream asks at every push
def measured(signals: InputSpec) -> InputSpec:
    """What a model with these signals reads from a file."""
    return signals.model_copy(update={"channels": tuple(with_sources(signals.channels))})


def complete(values: np.ndarray, given: InputSpec, wanted: InputSpec) -> np.ndarray:
    """(ticks, channels) values of the `given` channels, to those of the `wanted` ones."""
    if given.channels == wanted.channels:
        return values
    columns = dict(zip((channel.name for channel in given.channels), values.T, strict=True))
    found = np.empty((len(values), len(wanted.channels)), np.float32)
    for out, channel in zip(found.T, wanted.channels, strict=True):
        if channel.absent:
            out[:] = np.nan
        elif channel.derived:
            formula = FORMULAS[channel.name]
            out[:] = formula.compute(*(columns[source] for source in formula.sources))
        else:
            out[:] = columns[channel.name]
    return found
