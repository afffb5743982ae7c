"""Windows without usable data: a sensor in them is empty, or stuck while the others show motion.

A window is judged by its own samples alone, so files and streams agree.
"""

from collections.abc import Collection, Sequence

import numpy as np

from datamodules.health.profile import ChannelProfile, Profile
from datamodules.health.ranges import to_known_unit
from datamodules.signals import KNOWN, SPEED, sensor_of
from datamodules.windows import Channel

_DRIVING_M_S = 5.0
_ONE_AXIS = 6  # one axis is stuck only if another moves this much more than noise does
_SHORTEST = 5  # samples; a shorter window is often constant by chance
# The share of training windows from which a model has learned to do without a channel. An inertial
# sensor that fails in some training recordings is a fault there too.
_OFTEN, _MOSTLY = 0.001, 0.5


def empty(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """(windows, channels): whether most of a window, or of its last quarter, is missing."""
    found = np.zeros((len(starts), values.shape[1]), bool)
    missing = np.isnan(values)
    if not missing.any():
        return found
    recent = stops - np.maximum(1, (stops - starts) // 4)
    for number in np.flatnonzero(missing.any(axis=0)):
        counts = np.append(0, missing[:, number].cumsum())
        for first in (starts, recent):
            found[:, number] |= 2 * (counts[stops] - counts[first]) > stops - first
    return found


def constant(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """(windows, channels): whether a channel holds one value throughout a window."""
    found = ~(abs(values[stops - 1] - values[starts]) > 0) & (stops - starts >= _SHORTEST)[:, None]
    for number in np.flatnonzero(found.any(axis=0)):
        rows = found[:, number].copy()
        low, high = _extremes(values[:, number], starts[rows], stops[rows])
        found[rows, number] = low == high
    return found


def _extremes(column: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> list[np.ndarray]:
    edges, padded = np.stack([starts, stops], axis=1).ravel(), np.append(column, [np.nan])
    return [extreme.reduceat(padded, edges)[::2] for extreme in (np.fmin, np.fmax)]


class Faults:
    """The rules for one model's channels. Without a profile, only inertial sensors are judged.

    The `unread` channels are missing throughout, which is no fault.
    """

    def __init__(
        self, channels: Sequence[Channel], profile: Profile | None, unread: Collection[str] = ()
    ) -> None:
        self.names = np.array([channel.name for channel in channels], object)
        self.sensors = np.array([sensor_of(channel.name) for channel in channels], object)
        self.inertial, self.needed, self.varies = np.zeros((3, len(channels)), bool)
        self.motion = np.full(len(channels), np.inf)
        self.speed: tuple[int, float] | None = None  # its position, and its factor to m/s
        self.recorded = profile is not None
        for number, channel in enumerate(channels):
            if channel.name in unread:
                continue
            signal, factor = KNOWN.get(channel.name), to_known_unit(channel)
            seen = profile.channels.get(channel.name) if profile else None
            numeric = channel.categories is None
            if channel.name == SPEED and numeric:
                self.speed = number, factor or 1
            if signal and signal.motion and numeric:
                seen = seen or ChannelProfile()
                self.inertial[number], self.motion[number] = True, signal.motion / (factor or 1)
                self.needed[number] = seen.empty < _MOSTLY
                self.varies[number] = seen.constant < _MOSTLY
            elif seen and not (signal and signal.sparse):
                self.needed[number] = seen.empty < _OFTEN
                # A steady speed is common; `scale` compares it with the acceleration instead.
                self.varies[number] = numeric and seen.constant == 0 and channel.name != SPEED
                self.motion[number] = seen.usual_swing or np.inf

    def __call__(
        self, values: np.ndarray, starts: np.ndarray, stops: np.ndarray
    ) -> np.ndarray | None:
        """Each window's problem or None, in (samples, channels) values. None: all are fine."""
        gone = empty(values, starts, stops)
        stuck = np.zeros_like(gone)
        stuck[:, self.varies] = constant(values[:, self.varies], starts, stops)
        if (rows := stuck.any(axis=1)).any():
            stuck[rows] &= self._should_move(values, starts[rows], stops[rows])
        nothing, gone = gone.all(axis=1), gone & self.needed
        if not (bad := nothing | gone.any(axis=1) | stuck.any(axis=1)).any():
            return None
        problems = np.full(len(starts), None, object)
        patterns, which = np.unique(np.hstack([gone, stuck])[bad], axis=0, return_inverse=True)
        problems[bad] = np.array([self._describe(pattern) for pattern in patterns], object)[which]
        problems[nothing] = "every channel is empty"
        return problems

    def dead_sensor(self, values: np.ndarray) -> str | None:
        """The problem of an inertial sensor that is empty or stuck throughout."""
        whole = np.array([0]), np.array([len(values)])
        low, high = (extreme.reduce(values, initial=np.nan) for extreme in (np.fmin, np.fmax))
        gone = np.isnan(low) & self.needed & self.inertial
        stuck = (low == high) & self.varies & self.inertial & (len(values) >= _SHORTEST)
        if stuck.any():
            stuck &= self._should_move(values, *whole)[0]
        return self._describe(np.hstack([gone, stuck])) or None

    def _should_move(self, values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """(windows, channels): whether the other channels show that this one cannot be at rest."""
        low, high = np.stack([_extremes(column, starts, stops) for column in values.T], axis=2)
        swings = np.nan_to_num(high - low) / self.motion
        frozen = ~(high > low).any(axis=1)
        found = np.zeros(low.shape, bool)
        for number in np.flatnonzero(self.varies):
            siblings = self.sensors == self.sensors[number]
            if self.inertial[number]:
                moving = (swings[:, self.inertial & ~siblings] > 1).any(axis=1)
            else:
                moving = 2 * (swings[:, ~siblings] > 1).sum(axis=1) >= max(1, (~siblings).sum())
            moving |= frozen
            if self.speed and siblings.sum() == 1:
                speed = high[:, self.speed[0]] * self.speed[1]
                moving = np.where(np.isnan(speed), moving, speed > _DRIVING_M_S)
            # Only a profile can tell a dead axis from a sensor that has two.
            alone = (swings[:, siblings] > _ONE_AXIS).any(axis=1) & self.recorded
            found[:, number] = np.where(swings[:, siblings].any(axis=1), alone, moving)
        return found

    def _describe(self, pattern: np.ndarray) -> str:
        parts = []
        for state, marked in zip(("empty", "stuck"), pattern.reshape(2, -1), strict=True):
            whole = [marked[self.sensors == sensor].all() for sensor in self.sensors]
            names = list(dict.fromkeys(np.where(whole, self.sensors, self.names)[marked]))
            if names:
                shown = ", ".join(names[:4]) + (" and more" if len(names) > 4 else "")
                parts.append(f"{shown} {'is' if len(names) == 1 else 'are'} {state}")
        return "; ".join(parts)
