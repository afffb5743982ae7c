"""Impossible values: they count as missing."""

from collections.abc import Sequence

import numpy as np

from datamodules import units
from datamodules.health.profile import ChannelProfile, Profile
from datamodules.recordings import Notes
from datamodules.signals import KNOWN
from datamodules.windows import Channel

_CODES_FOR_MISSING = np.array([-999, -9999, -99999, -999999, -32768], np.float32)
_WITHOUT_UNIT = 5  # a known signal whose unit was not recorded may be this much larger
_BEYOND_TRAINING = 20  # an unknown signal may be this much larger than any training value


def to_known_unit(channel: Channel) -> float | None:
    """The factor from the model's unit to the signal's own. None: one of them is not known."""
    if channel.name not in KNOWN or channel.categories is not None:
        return None
    return units.factor(channel.unit, KNOWN[channel.name].unit)


def limits(channels: Sequence[Channel], profile: Profile | None) -> np.ndarray:
    """(2, channels): the lowest and highest possible values, in the model's units."""
    found = np.array([[-np.inf], [np.inf]]).repeat(len(channels), axis=1)
    for bounds, channel in zip(found.T, channels, strict=True):
        if channel.categories is not None:
            continue
        if signal := KNOWN.get(channel.name):
            factor = to_known_unit(channel) or 1 / _WITHOUT_UNIT
            bounds[:] = signal.low / factor, signal.high / factor
        elif profile and (seen := profile.channels.get(channel.name)):
            largest = _BEYOND_TRAINING * max(abs(seen.low), abs(seen.high)) or np.inf
            bounds[:] = -largest, largest
    return found.astype(np.float32)


def is_far(column: np.ndarray, seen: ChannelProfile) -> bool:
    """Whether over a quarter of the values lie well outside the range of the training data."""
    margin = (seen.high - seen.low) / 2
    outside = (column < seen.low - margin) | (column > seen.high + margin)
    return bool(margin and 4 * outside.sum() > len(column))


def without_impossible(
    values: np.ndarray, channels: Sequence[Channel], bounds: np.ndarray, notes: Notes
) -> np.ndarray:
    """(rows, channels) values with NaN in place of the impossible ones. `values` stays as it is."""
    lowest, highest = (extreme.reduce(values, initial=np.nan) for extreme in (np.fmin, np.fmax))
    suspect = (lowest < bounds[0]) | (highest > bounds[1]) | (lowest <= _CODES_FOR_MISSING[0])
    if not suspect.any():
        return values
    values = values.copy(order="F")
    for number in np.flatnonzero(suspect).tolist():
        column, (low, high) = values[:, number], bounds[:, number]
        bad = (column < low) | (column > high) | np.isin(column, _CODES_FOR_MISSING)
        notes[f"impossible values of {channels[number].name} taken as missing"] += int(bad.sum())
        column[bad] = np.nan
    return values
