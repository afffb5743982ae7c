"""Recordings that are far from what a model can use, each refused with its likely cause.

Physics comes first: gravity, and acceleration against the change of speed. Those checks need no
record of the training data. The others apply only to channels whose unit the file does not state.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from datamodules import units
from datamodules.errors import UserError
from datamodules.health.profile import Profile
from datamodules.health.ranges import is_far, to_known_unit
from datamodules.health.readings import LEAST_BLOCKS, Readings, means
from datamodules.signals import (
    AXES,
    KNOWN,
    LATERAL,
    LONGITUDINAL,
    SENSORS,
    SPEED,
    TIME,
    YAW_RATE,
    sensor_of,
)

_SURE_S, _NOISE_AUTOCORRELATION = 55, 0.2
_UNLIKELY_UNITS = ("km/h/s", "cm/s²", "cm/s", "kn", "mm", "km", "mi")
_GRAVITY_RANGE = (5.0, 27.0)  # of a second's mean; a phone in a runner's hand reads well over g
_GRAVITY_IN_G = (0.8, 2.5)
# The gyroscope's swings over the accelerometer's, in s/m. Real recordings lie from 0.04 to 0.72.
_MOST_TURN, _MOST_TURN_WITH_GRAVITY, _LEAST_TURN, _LEAST_TURN_IF_CONVERTED = 0.85, 2.0, 0.006, 0.02
_FASTEST_PHONE_HZ, _FASTEST_VEHICLE_HZ = 1100, 550
# What usually makes a quantity too large: km/h, mg, deg/s, feet, and degrees read as radians.
_TOO_LARGE_BY = {"speed": 3.6, "acceleration": 102, "rotation rate": 57, "length": 3.3, "angle": 57}
# For the change of speed over the acceleration: each likely cause, and the ratio that it gives.
_CAUSES = {
    (SPEED, "km/h"): 3.6,
    (SPEED, "mph"): 1 / units.MPH,
    (LONGITUDINAL, "g"): units.G,
    (LONGITUDINAL, "ft/s²"): units.FOOT,
    (LONGITUDINAL, "mg"): units.G / 1000,
    (TIME, "min"): 60.0,
    (TIME, "ms"): 0.001,
}


class OtherUnit(UserError):
    """Names a likelier unit. `settings` would state it; none if the file states another."""

    def __init__(self, message: str, settings: list[str]) -> None:
        super().__init__(message)
        self.settings = settings


def require_sound(readings: Readings, profile: Profile | None) -> None:
    """Refuse a recording whose values betray another unit, or are no measurement at all."""
    confirmed: set[str] = set()  # channels that physics has shown to be in their unit
    _gravity(readings, confirmed)
    _speed_against_acceleration(readings, confirmed)
    _turning(readings, confirmed)
    _too_large(readings)
    _clock(readings, profile, confirmed)
    if profile or readings.signals.gravity:
        _noise(readings, profile or Profile(smoothness=1))
    _phone_sensors(readings, confirmed)
    if profile:
        _against_training(readings, profile, confirmed)


def _other_unit(readings: Readings, finding: str, name: str, unit: str) -> OtherUnit:
    key = sensor_of(name)
    word = {"acc": "acceleration", "gyro": "rotation rate"}.get(key, key)
    assumed = readings.assumed.get(name, units.AS_RECORDED)
    if name in KNOWN and assumed != units.AS_RECORDED and assumed != KNOWN[name].unit:
        finding += f" when read in {assumed}"
    # One sensor measures both accelerations.
    keys = [key, LATERAL] if key == LONGITUDINAL and LATERAL in readings.assumed else [key]
    plus = "" if key in (TIME, *SENSORS) else "+"
    settings = [f"{plus}data.units.{channel}={unit.replace('²', '2')}" for channel in keys]
    advice = f"If so, add {' '.join(settings)}."
    if name not in readings.assumed:
        advice, settings = "If so, correct the unit that is stated.", []
    return OtherUnit(
        f"Recording {readings.name} {finding}: its {word} looks like {unit}. {advice}", settings
    )


def _likeliest_unit(readings: Readings, name: str, too_large_by: float) -> str:
    """The unit in which values that seem so much too large would be right."""
    signal = KNOWN[name]
    read_as = readings.assumed.get(name, signal.unit)
    size = units.size(read_as, signal.quantity) or units.size(signal.unit, signal.quantity) or 1
    return min(
        (
            unit
            for unit in units.names(signal.quantity)
            if units.size(unit, signal.quantity) != size and unit not in _UNLIKELY_UNITS
        ),
        key=lambda unit: abs(
            math.log(too_large_by * (units.size(unit, signal.quantity) or 1) / size)
        ),
    )


def lacks_gravity(readings: Readings) -> bool:
    """Whether it is linear acceleration, and not acceleration with gravity in g."""
    if not len(readings.pulls) or (pull := np.median(readings.pulls)) >= _GRAVITY_RANGE[0]:
        return False
    # A car's braking may give about 1 too, but not second after second.
    if not _GRAVITY_IN_G[0] < pull < _GRAVITY_IN_G[1] or np.quantile(readings.pulls, 0.1) < 0.7:
        return True
    # So may a runner's arm, but that mean is a small part of its swing.
    axes = [readings.numeric[axis] for axis in SENSORS["acc"]]
    return bool(np.nanmedian(np.linalg.norm(readings.raw[:, axes], axis=1)) > 2 * pull)


def _gravity(readings: Readings, confirmed: set[str]) -> None:
    axes, pulls = SENSORS["acc"], readings.pulls
    if not len(pulls):
        return
    if readings.signals.linear and lacks_gravity(readings):
        confirmed.update(axes)  # nothing can show its unit
        return
    pull, needed = float(np.median(pulls)), readings.signals.gravity
    finding = f"has a steady acceleration of {pull:.2g}, not gravity's 9.8 m/s²"
    # Without gravity, driving can give about 1 too, but not second after second.
    steady = np.mean(abs(pulls - 1) < 0.05) > 0.7
    in_g = _GRAVITY_IN_G[0] < pull < _GRAVITY_IN_G[1] if needed else steady
    if in_g or _GRAVITY_RANGE[1] < pull < 1500:
        by = 1 / units.G if in_g else pull / units.G if needed else _TOO_LARGE_BY["acceleration"]
        unit = _likeliest_unit(readings, axes[0], by)
        raise _other_unit(readings, finding, axes[0], unit)
    if needed and pull < _GRAVITY_RANGE[0]:
        raise UserError(
            f"Recording {readings.name} {finding}: it lacks gravity. Record the accelerometer "
            "with gravity."
        )
    if _GRAVITY_RANGE[0] <= pull <= _GRAVITY_RANGE[1]:
        confirmed.update(axes)


def _spans(time_s: np.ndarray, columns: list[np.ndarray]) -> Iterator[np.ndarray]:
    """For each column, its mean in each second. The clock's own means come first."""
    starts = np.flatnonzero(np.diff(np.floor(time_s), prepend=-np.inf))
    first = np.where(np.isnan(columns[0]), np.nan, time_s)
    return (means(column, starts) for column in (first, *columns))


class _Agreement(NamedTuple):
    ratio: float  # how many times larger what was found is than what was expected
    correlation: float
    close: bool
    seconds: int


def _agreement(found: np.ndarray, expected: np.ndarray, least: float) -> _Agreement | None:
    """Of series with a value a second. None: they are unrelated, or neither varies by `least`."""
    both = ~np.isnan(found + expected)
    found, expected = found[both], expected[both]
    if len(found) < LEAST_BLOCKS - 1 or min(spreads := (found.std(), expected.std())) < 1e-9:
        return None
    correlation = float(np.corrcoef(found, expected)[0, 1])
    # A few seconds agree by chance more easily than many.
    certainty = math.atanh(min(abs(correlation), 0.9999)) * math.sqrt(len(found) - 3)
    if max(spreads) < least or abs(correlation) < 0.5 or certainty < 4:
        return None
    close = abs(correlation) > 0.8 and certainty > 6
    return _Agreement(spreads[0] / spreads[1], correlation, close, len(found))


def _speed_against_acceleration(readings: Readings, confirmed: set[str]) -> None:
    """Real sensors can disagree twofold for half a minute, so a stream's start must be far off."""
    speed, acceleration = readings.known(SPEED), readings.known(LONGITUDINAL)
    if speed is None or acceleration is None or len(speed) < 2:
        return
    time_s, speed, acceleration = _spans(readings.time_s, [speed, acceleration])
    if len(time_s) < LEAST_BLOCKS:
        return
    steps_s = time_s[2:] - time_s[:-2]
    change = (speed[2:] - speed[:-2]) / np.where(steps_s < 5, steps_s, np.nan)
    measured = (acceleration[:-2] + 2 * acceleration[1:-1] + acceleration[2:]) / 4
    both = ~np.isnan(change + measured)
    least_s = _SURE_S if (speed > 0).any() or not readings.whole else 2 * LEAST_BLOCKS
    if both.sum() >= least_s and not change[both].any() and measured[both].std() > 0.5:
        raise UserError(
            f"Recording {readings.name} brakes and accelerates, but its speed is stuck. Mend it."
        )
    if not (found := _agreement(change, measured, 0.1)):
        return
    ratio, exact = found.ratio, found.close and (readings.whole or found.seconds >= _SURE_S)
    most = 1.8 if exact else 3 if found.close or readings.whole else 5
    if not (1 / 2 if exact else 1 / 5) < ratio < most:
        finding = f"changes speed {ratio:.2g} times as fast as its {LONGITUDINAL} says"
        name, unit = min(_CAUSES, key=lambda cause: abs(math.log(ratio / _CAUSES[cause])))
        if ratio < 1 and readings.assumed.get(SPEED) not in (None, units.AS_RECORDED, "m/s"):
            name, unit = SPEED, _likeliest_unit(readings, SPEED, ratio)
        elif 15 < ratio < 45:  # the speed is in km/h or mph too, and will be found next
            name, unit = LONGITUDINAL, "g"
        raise _other_unit(readings, finding, name, unit)
    if exact and found.correlation < (0 if found.seconds >= _SURE_S else -0.9):
        raise UserError(
            f"Recording {readings.name} slows down when its {LONGITUDINAL} is positive. "
            f"Forward must be positive. Reverse its sign: +data.columns.{LONGITUDINAL}=-HEADER."
        )
    confirmed.update([SPEED, LONGITUDINAL, TIME])


def _turning(readings: Readings, confirmed: set[str]) -> None:
    """In a bend, the lateral acceleration is the speed times the yaw rate."""
    columns = [readings.known(name) for name in (SPEED, YAW_RATE, LATERAL)]
    if len(present := [column for column in columns if column is not None]) < 3:
        return
    _, speed, yaw_rate, lateral = _spans(readings.time_s, present)
    # Gyroscopes drift, and an offset times a changing speed would look like a bend.
    turning = speed * np.radians(yaw_rate - np.nanmedian(np.append(yaw_rate, [0])))
    if not (found := _agreement(turning, lateral, 0.3)) or not found.close:
        return
    ratio = found.ratio
    finding = f"has {1 / ratio:.2g} times the {LATERAL} that its {SPEED} and {YAW_RATE} give"
    if 6 < ratio < 20:
        raise _other_unit(readings, finding, LATERAL, "g")
    if ratio < 1 / 25 or ratio > 25:
        raise _other_unit(readings, finding, YAW_RATE, "rad/s" if ratio < 1 else "deg/s")
    if 1 / 2 < ratio < 2:
        confirmed.update([YAW_RATE, LATERAL])


def _too_large(readings: Readings) -> None:
    """Impossible values are a code or a glitch, unless they carry on from the possible ones."""
    for name, number in readings.numeric.items():
        raw, kept = readings.raw[:, number], readings.values[:, number]
        if len(readings.samples[name][0]) == len(raw):
            continue
        beyond, possible = raw[np.isnan(kept) & ~np.isnan(raw)], abs(kept[~np.isnan(kept)])
        if len(np.unique(beyond)) <= max(3, len(raw) // 2000):
            continue
        near = (possible > np.median(abs(beyond)) / 3).sum()
        if 4 * len(beyond) < len(possible) and near < len(beyond):
            continue
        finding = f"has {name} up to {np.quantile(abs(beyond), 0.9):.4g}, which is not possible"
        if to_known_unit(readings.signals.channels[number]) is None or name in SENSORS["rot"]:
            raise UserError(f"Recording {readings.name} {finding}. Check its unit.")
        by = _TOO_LARGE_BY[KNOWN[name].quantity]
        raise _other_unit(readings, finding, name, _likeliest_unit(readings, name, by))


def _clock(readings: Readings, profile: Profile | None, confirmed: set[str]) -> None:
    if TIME not in readings.assumed or TIME in confirmed:
        return
    for name, (column, rate_hz) in readings.samples.items():
        most_hz = _FASTEST_PHONE_HZ if name in AXES else _FASTEST_VEHICLE_HZ
        if len(column) > 1 and rate_hz > max(most_hz, 3 * profile.fastest_hz if profile else 0):
            error = _other_unit(readings, f"has {name} at {rate_hz:,.0f} Hz", TIME, "min")
            raise OtherUnit(f"{error} If it is that fast, add data.units.time=s.", error.settings)


def _noise(readings: Readings, profile: Profile) -> None:
    """A sensor at rest shows white noise too, but little; and real jolts come and go."""
    least = {name: seen.usual_swing / 2 for name, seen in profile.channels.items()}
    least |= {name: 3 * signal.motion for name, signal in KNOWN.items() if signal.motion}
    swings = readings.swings.items()
    if not any(
        max(least.get(name) or np.inf, lively / 3) < quiet for name, (quiet, lively) in swings
    ):
        return
    smoothness = readings.smoothness
    if smoothness is not None and smoothness < min(_NOISE_AUTOCORRELATION, profile.smoothness / 2):
        raise UserError(
            f"Recording {readings.name} looks like random noise: no sample follows from the one "
            "before. Check that its rows are in order, and that the columns are the sensors'."
        )


def _phone_sensors(readings: Readings, confirmed: set[str]) -> None:
    """A phone that turns fast also shakes, and the other way round."""
    shake, turn = readings.sensor_swing("acc"), readings.sensor_swing("gyro")
    acc, gyro = SENSORS["acc"][0], SENSORS["gyro"][0]
    doubted = [name for name in (acc, gyro) if name in readings.assumed and name not in confirmed]
    if not (shake and turn and doubted):
        return
    converted = [
        n for n in doubted if readings.assumed[n] not in (units.AS_RECORDED, KNOWN[n].unit)
    ]
    ratio = turn / shake
    if turn > 0.3 and ratio > (_MOST_TURN if acc in doubted else _MOST_TURN_WITH_GRAVITY):
        name = acc if gyro not in doubted or (acc in doubted and ratio < 4) else gyro
        finding = "turns far more than it shakes"
    elif shake > 1 and ratio < (_LEAST_TURN_IF_CONVERTED if converted else _LEAST_TURN):
        if not converted and acc not in doubted:
            return  # a phone that is fixed to a vehicle
        name, finding = (converted or [acc])[-1], "shakes far more than it turns"
    else:
        confirmed.update([*SENSORS["acc"], *SENSORS["gyro"]] if turn > 0.3 else [])
        return
    unit = _likeliest_unit(readings, name, ratio / 0.2 if name == gyro else 0.2 / ratio)
    raise _other_unit(readings, finding, name, unit)


def _against_training(readings: Readings, profile: Profile, confirmed: set[str]) -> None:
    small = []
    for name in readings.numeric:
        seen, signal = profile.channels.get(name), KNOWN.get(name)
        column = readings.samples[name][0]
        if not seen or name not in readings.assumed or name in confirmed or len(column) < 10:
            continue
        # The axes of a phone trade places as it turns, and ranges follow the traffic.
        if name not in AXES and not (signal and signal.sparse) and is_far(column, seen):
            finding = (
                f"has {name} from {column.min():.3g} to {column.max():.3g}, and training had "
                f"{seen.low:g} to {seen.high:g}"
            )
            raise _doubtful(readings, finding, name)
        # Smaller than ever, both at rest and in motion, though it does move.
        if name in readings.swings and (not signal or name in SENSORS["acc"]):
            (quiet, lively), by = readings.swings[name], 1 if signal else 3
            less = quiet < seen.quiet_swing / max(by, 2) and lively < seen.lively_swing / by
            if less and lively > 3 * quiet > 0:
                small.append(name)
    if len(axes := [name for name in small if name in AXES]) < 2:
        small = [name for name in small if name not in axes]
    if small:
        raise _doubtful(readings, f"has far smaller {small[0]} than training had", small[0])


def _doubtful(readings: Readings, finding: str, name: str) -> UserError:
    unit = readings.signals.channels[readings.numeric[name]].unit.replace("²", "2")
    likely = {SPEED: "km/h or mph", **dict.fromkeys(SENSORS["acc"], "g")}.get(name, "another unit")
    return UserError(
        f"Recording {readings.name} {finding}: it looks like {likely}. State its unit, or convert "
        f"it. If it is right as it is, add 'data.units.{sensor_of(name)}={unit}'."
    )
