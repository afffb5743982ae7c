"""A phone's motion sensors: their channels, their units, and what real readings look like."""

import math
from collections.abc import Mapping

import numpy as np

from datamodules.errors import UserError

G = 9.80665
SENSORS = {sensor: [f"{sensor}_{axis}" for axis in "xyz"] for sensor in ("acc", "gyro", "rot")}
# For time and each sensor: the units that it may come in, the first being ours, with their factors.
FACTORS = {
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    "acc": {"m/s²": 1.0, "m/s^2": 1.0, "m/s2": 1.0, "g": G, "mg": G / 1000, "ft/s2": 0.3048},
    "gyro": {"rad/s": 1.0, "deg/s": math.pi / 180, "°/s": math.pi / 180, "dps": math.pi / 180},
    "rot": {"quaternion": 1.0},
}
UNITS = {name: next(iter(FACTORS[sensor])) for sensor, axes in SENSORS.items() for name in axes}

_GRAVITY_RANGE = (5.0, 27.0)  # of a second's mean; a phone in a runner's hand reads well over g
_GYRO_RANGE_RAD_S = 40.0  # beyond the 2000 deg/s of phones' gyroscopes


def check_motion(
    name: str, time_s: np.ndarray, signals: Mapping[str, np.ndarray], gravity: bool
) -> None:
    """Refuse readings that betray another unit, and acceleration that lacks the `gravity` asked."""
    where = f"Recording {name}"
    if set(SENSORS["acc"]) <= signals.keys():
        pulls = steady_pulls(time_s, signals)
        pull = float(np.nanmedian(pulls)) if not np.isnan(pulls).all() else np.nan
        found = f"{where} has a steady acceleration of {pull:.2g}, not gravity's 9.8 m/s²"
        # Without gravity, driving can give about 1 too, but not second after second.
        if 0.8 < pull < 2.5 if gravity else np.mean(abs(pulls - 1) < 0.05) > 0.7:
            raise UserError(f"{found}. If it is in g, set data.units.acc=g; else it lacks gravity.")
        if gravity and pull < _GRAVITY_RANGE[0]:
            raise UserError(f"{found}: it lacks gravity. Record the accelerometer with gravity.")
        if pull > _GRAVITY_RANGE[1]:
            raise UserError(f"{found}: its unit is another. Check data.units.acc.")
    for axis in sorted(signals.keys() & SENSORS["gyro"]):
        if too_fast(signals[axis]):
            fastest = np.nanmax(abs(signals[axis]))
            raise UserError(
                f"{where} has {axis} up to {fastest:.0f}, too fast for rad/s. "
                "If it is in deg/s, set data.units.gyro=deg/s."
            )


def steady_pulls(time_s: np.ndarray, signals: Mapping[str, np.ndarray]) -> np.ndarray:
    """The size of each second's mean acceleration."""
    starts = np.flatnonzero(np.diff(np.floor(time_s), prepend=-np.inf))
    means = [_means(signals[axis], starts) for axis in SENSORS["acc"]]
    return np.asarray(np.linalg.norm(means, axis=0))


def too_fast(turning_rad_s: np.ndarray) -> bool:
    return bool((abs(turning_rad_s) > _GYRO_RANGE_RAD_S).sum() > max(1, len(turning_rad_s) / 2000))


def _means(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    present = ~np.isnan(values)
    counts = np.add.reduceat(present, starts, dtype=np.float32)
    sums = np.add.reduceat(np.where(present, values, 0), starts)
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))
