"""What the apps phyphox and Sensor Logger export: a table for each sensor, on its own clock."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from datamodules.errors import UserError
from datamodules.recordings import Notes, Recording, row_hashes, time_order
from datamodules.resampling import true_rate_hz
from datamodules.signals import AXES, KNOWN, SENSORS
from datamodules.tables.files import InputFile
from datamodules.tables.parsing import read_named
from datamodules.tables.text import LayoutError

_ACCELEROMETER = "^(accelerometer|total ?acceleration|linear[ _]acceler(ation|ometer))$"
_PHYPHOX_UNITS = {"acc": "m/s^2", "gyro": "rad/s"}
_PHYPHOX_NAMES = {"acc": ("Acceleration", "Linear Acceleration"), "gyro": ("Gyroscope",)}
UNITS = {axis: KNOWN[axis].unit for axis in AXES}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False, "": False}


@dataclass(frozen=True)
class _Sensor:
    time_s: np.ndarray
    values: np.ndarray  # (3, rows): x, y, z


def is_export(files: Sequence[InputFile]) -> bool:
    return sum(file.matches("^accelerometer$") for file in files) <= 1 and any(
        file.matches(_ACCELEROMETER) for file in files
    )


def read_export(
    name: str, files: Sequence[InputFile], platform: str | None, notes: Notes
) -> tuple[Recording, bool]:
    """The sensors side by side, on the union of their clocks; and whether it had iOS's signs."""
    main = _find(files, "^accelerometer$") or next(f for f in files if f.matches(_ACCELEROMETER))
    try:
        read_named(main, {"seconds_elapsed": []})
    except LayoutError:
        (sensors, pauses_s), ios = _phyphox(main, files, notes), False
    else:
        ios = _has_ios_signs(name, files, platform)
        sensors, pauses_s = _sensor_logger(main, files, ios, notes), []
    time_s = np.unique(np.concatenate([sensor.time_s for sensor in sensors.values()]))
    signals: dict[str, np.ndarray] = {}
    for kind, sensor in sensors.items():
        spread = np.full((3, len(time_s)), np.nan, np.float32)
        spread[:, np.searchsorted(time_s, sensor.time_s)] = sensor.values
        signals |= dict(zip(SENSORS[kind], spread, strict=True))
    rate_hz = true_rate_hz(sensors["acc"].time_s)
    pauses = tuple(float(pause - time_s[0]) for pause in pauses_s)
    return Recording(name, time_s - time_s[0], signals, UNITS, rate_hz, pauses_s=pauses), ios


def _phyphox(
    main: InputFile, files: Sequence[InputFile], notes: Notes
) -> tuple[dict[str, _Sensor], list[float]]:
    sensors = {}
    for kind, file in (("acc", main), ("gyro", _find(files, "^gyroscope$"))):
        if file:
            # Android writes "Acceleration x (m/s^2)", and iOS "X (m/s^2)".
            starts = (*_PHYPHOX_NAMES[kind], "")
            axes = {a: [f"{s} {a} ({_PHYPHOX_UNITS[kind]})".strip() for s in starts] for a in "xyz"}
            sensors[kind] = _read_sensor(file, "Time (s)", axes, notes)
    # Its clock stands still in a pause, so only this table shows one.
    pauses_s = []
    if log := _find(files, "^(metadata )?time$"):
        table = read_named(log, {"event": [], "experiment time": []})
        paused = np.array(table.categories("event", str.upper).tolist()) == "PAUSE"
        pauses_s = sorted(table.numbers(["experiment time"])[0][paused])
    return sensors, pauses_s


def _sensor_logger(
    main: InputFile, files: Sequence[InputFile], ios: bool, notes: Notes
) -> dict[str, _Sensor]:
    def read(file: InputFile, prefix: str = "") -> _Sensor:
        return _read_sensor(file, "seconds_elapsed", {prefix + a: [] for a in "xyz"}, notes)

    # Accelerometer.csv has no gravity. Alone it is passed on as it is, for a model to refuse.
    gravity, total = _find(files, "^gravity$"), _find(files, "^total ?acceleration$")
    acc = read(total if total and not gravity else main)
    if gravity and main is not total:
        pull = read(gravity)
        added = [np.interp(acc.time_s, pull.time_s, axis, np.nan, np.nan) for axis in pull.values]
        acc = _Sensor(acc.time_s, acc.values + added)
    if ios:
        acc = _Sensor(acc.time_s, -acc.values)
    sensors = {"acc": acc}
    for kind, pattern, prefix in (("gyro", "^gyroscope$", ""), ("rot", "^orientation$", "q")):
        if file := _find(files, pattern):
            sensors[kind] = read(file, prefix)
    return sensors


def _has_ios_signs(name: str, files: Sequence[InputFile], platform: str | None) -> bool:
    if metadata := _find(files, "^metadata$"):
        table = read_named(metadata, {"platform": []}, {"standardisation": []})
        cells = {key: table.categories(key, str.lower).tolist()[0] for key in table.names}
        standardised = _TRUTHS.get(cells.get("standardisation", ""))
        if cells["platform"] == "android" or standardised:
            return False
        if cells["platform"] == "ios" and standardised is False:
            return True
    if platform is None:
        raise UserError(
            f"{name} has no Metadata.csv whose platform and standardisation tell the sign of its "
            "acceleration. Set data.platform=android (also for standardised exports) or "
            "data.platform=ios."
        )
    return platform == "ios"


def _read_sensor(file: InputFile, time: str, axes: dict[str, list[str]], notes: Notes) -> _Sensor:
    names = [time, *axes]
    values = read_named(file, {time: [], **axes}, numeric=names).numbers(names)
    hashes = functools.partial(row_hashes, values[1:], values.shape[1])
    values = values[:, time_order(values[0], notes, hashes, file.name)]
    if not values.shape[1]:
        raise UserError(f"{file.name} has no row with a time.")
    return _Sensor(values[0], values[1:])


def _find(files: Sequence[InputFile], pattern: str) -> InputFile | None:
    """A sensor that the phone lacks leaves an empty table, which counts as none."""
    matching = (file for file in files if file.matches(pattern))
    filled = (f for f in matching if f.size > 1000 or re.search(rb"[\r\n].*\w", f.read()))
    return next(filled, None)
