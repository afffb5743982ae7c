"""The signals that roadzoo knows, and the one place where values change their unit."""

import functools
from dataclasses import dataclass

import numpy as np

from datamodules import units
from datamodules.errors import UserError
from datamodules.units import AS_RECORDED

TIME, SPEED, YAW_RATE = "time", "speed", "yaw_rate"
LONGITUDINAL, LATERAL = "longitudinal_acceleration", "lateral_acceleration"
RANGE, RANGE_RATE = "lead_range", "lead_range_rate"
OWN_SCALE = "vehicle's own scale"
SENSORS = {sensor: [f"{sensor}_{axis}" for axis in "xyz"] for sensor in ("acc", "gyro", "rot")}
AXES = [axis for axes in SENSORS.values() for axis in axes]


@dataclass(frozen=True)
class Signal:
    """What is true of a channel of this name, whatever logged it.

    Attributes:
        quantity: a key of `units.QUANTITIES`.
        unit: the unit that new models use, and that `low`, `high` and `motion` are in.
        low, high: values outside are impossible, and count as missing.
        motion: for an inertial sensor, which is always there and always shows noise: a spread
            that is more than noise.
        sparse: whether it is empty whenever there is nothing to measure.
    """

    quantity: str
    unit: str
    low: float
    high: float
    motion: float | None = None
    sparse: bool = False


_VEHICLE_ACCELERATION = Signal("acceleration", "m/s²", -20 * units.G, 20 * units.G, motion=0.5)
_LANE = Signal("length", "m", -20, 20, sparse=True)
KNOWN = {
    # Phones measure up to 32 g and 2,000 deg/s.
    **dict.fromkeys(SENSORS["acc"], Signal("acceleration", "m/s²", -400, 400, motion=0.5)),
    **dict.fromkeys(SENSORS["gyro"], Signal("rotation rate", "rad/s", -40, 40, motion=0.05)),
    **dict.fromkeys(SENSORS["rot"], Signal("rotation", "quaternion", -1.01, 1.01)),
    SPEED: Signal("speed", "m/s", -0.5, 90),  # many loggers write -1 for unknown
    LONGITUDINAL: _VEHICLE_ACCELERATION,
    LATERAL: _VEHICLE_ACCELERATION,
    YAW_RATE: Signal("rotation rate", "deg/s", -600, 600),
    "steering_angle": Signal("angle", "deg", -1500, 1500),
    RANGE: Signal("length", "m", 0, 400, sparse=True),
    RANGE_RATE: Signal("speed", "m/s", -120, 120, sparse=True),
    "lane_left": _LANE,
    "lane_right": _LANE,
}

CONTROLS = ("pedal", "brake")  # known by name, on each vehicle's own scale


def sensor_of(name: str) -> str:
    """`acc` for `acc_x`. Any other channel is a sensor of its own."""
    return name[:-2] if name in AXES else name


@functools.lru_cache(maxsize=4096)
def quantity_of(name: str) -> str | None:
    """Of the time, a sensor or a channel; None if the name is not known."""
    signal = KNOWN.get(SENSORS.get(name, [name])[0])
    return "time" if name == TIME else signal.quantity if signal else None


def require_unit(name: str, unit: str, where: str) -> None:
    if (quantity := quantity_of(name)) and not units.size(unit, quantity):
        key = sensor_of(name)
        setting = f"data.units.{key}" if key in (TIME, *SENSORS) else f"+data.units.{key}"
        raise UserError(
            f"{where} gives {name} in {unit[:30]!r}, which is no unit of {quantity}. State one of "
            f"{', '.join(units.names(quantity))}, in the header or as {setting}=UNIT."
        )


def model_unit(name: str, stated: list[str]) -> str:
    """The unit in which a new model takes a channel, given those of its training files."""
    if name in KNOWN:
        return KNOWN[name].unit
    return next((unit for unit in stated if unit != AS_RECORDED), AS_RECORDED)


def convert(values: np.ndarray, name: str, source: str, target: str, where: str) -> np.ndarray:
    """A channel's values in the unit `target`. Without a stated unit, they are in it already."""
    if source in (target, AS_RECORDED):
        return values
    if target in (AS_RECORDED, OWN_SCALE):
        if name not in KNOWN or units.factor(source, KNOWN[name].unit) == 1:
            return values
        raise UserError(
            f"{where} gives {name} in {source[:30]}, and the model did not record its unit. Train "
            f"it again or, if training had the same unit, add 'data.units.{name}={AS_RECORDED}'."
        )
    require_unit(name, source, where)
    if (factor := units.factor(source, target)) is None:
        raise UserError(
            f"{where} gives {name} in {source[:30]}, which cannot be converted to {target}."
        )
    return values if factor == 1 else values.astype(float) * factor
