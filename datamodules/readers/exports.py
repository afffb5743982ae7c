"""What the apps phyphox and Sensor Logger export: a table for each sensor, on its own clock."""

import contextlib
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from datamodules import units
from datamodules.errors import UserError
from datamodules.readers import apps, export_clocks
from datamodules.recordings import Notes, Recording, row_hashes, time_order
from datamodules.resampling import true_rate_hz
from datamodules.signals import AXES, KNOWN, SENSORS
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile
from datamodules.tables.headers import listed, plain
from datamodules.tables.parsing import headers_of, read_at, read_named
from datamodules.tables.text import LayoutError

_ACCELEROMETER = (
    "^((watch)?(accelerometer|total ?acceleration)|linear[ _]acceler(ation|ometer)|wristmotion)$"
)
_METADATA = "^(meta|metadata.*|device|time)$"
_SENSOR_WORDS = r"linear|total|accel\w*?(tion|meter)|\bacc|gravity|raw data|with(out)? g\b|[\W_]"
_PHYPHOX_TIME = plain("Time (s)")
UNITS = {axis: KNOWN[axis].unit for axis in AXES}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False, "": False}


@dataclass(frozen=True)
class _Sensor:
    time_s: np.ndarray
    values: np.ndarray  # (3, rows): x, y, z


def is_export(files: Sequence[InputFile]) -> bool:
    """Whether these tables are the sensors of one recording.

    phyphox's are known by their headers. Sensor Logger's all have the same, so their names count.
    """
    if any(file.matches(_ACCELEROMETER) for file in files):
        return sum(file.matches("^accelerometer$") for file in files) <= 1
    if len(files) == 1:
        return is_side_by_side(files[0])
    tables = [file for file in files if not file.matches(_METADATA)]
    if len(tables) == len(files) and not all(_phyphox_columns(file) is not None for file in tables):
        return False
    stems = [Path(file.name).stem for file in tables if "acc" in (_phyphox_columns(file) or {})]
    trips = {re.sub(_SENSOR_WORDS, "", stem.casefold()) for stem in stems}
    return len(trips) == 1 and len(stems) == len(set(stems))


def is_side_by_side(file: InputFile) -> bool:
    """Whether one table holds several of phyphox's, each with its own time."""
    columns = _phyphox_columns(file) or {}
    return "acc" in columns and _opening_headers(file).count(_PHYPHOX_TIME) > 1


def _opening_headers(file: InputFile) -> list[str]:
    if file.name.lower().endswith((".csv", ".tsv", ".txt")) and not file.path.is_dir():
        with contextlib.suppress(UserError):
            opening = InputFile.of(file.name, file.opening()).written_in(file.encoding)
            return [re.sub(r"\.\d$", "", plain(h)) for h in headers_of(opening)]
    return []


def _phyphox_columns(file: InputFile) -> dict[str, list[int]] | None:
    """For each sensor, the places of its time and its axes. None: the table is not phyphox's."""
    if _PHYPHOX_TIME not in (headers := _opening_headers(file)):
        return None
    found, spellings = {}, apps.built_in()["phyphox"].columns
    for sensor in ("acc", "gyro"):
        axes = [apps.among(spellings[axis], headers) for axis in SENSORS[sensor]]
        if all(axes):
            places = [headers.index(some[0]) for some in axes]
            times = [at for at, header in enumerate(headers) if header == _PHYPHOX_TIME]
            found[sensor] = [max((at for at in times if at < places[0]), default=times[0]), *places]
    return found


def read_export(
    name: str, files: Sequence[InputFile], platform: str | None, notes: Notes
) -> tuple[Recording, bool]:
    """The sensors side by side, on the union of their clocks; and whether it had iOS's signs."""
    named = [file for file in files if file.matches(_ACCELEROMETER)]
    if named and plain("seconds_elapsed") in map(plain, headers_of(named[0])):
        sensors, ios = _sensor_logger(name, files, platform, notes)
        clock = export_clocks.sensor_logger(named[0], _find(files, "^metadata$"))
        notes["files read as Sensor Logger"] = 1
    else:
        sensors, ios = _phyphox(name, files, notes), False
        clock = export_clocks.phyphox(_find(files, "^(metadata )?time$"))
        notes["files read as phyphox"] = 1
    time_s = np.unique(np.concatenate([sensor.time_s for sensor in sensors.values()]))
    signals: dict[str, np.ndarray] = {}
    for kind, sensor in sensors.items():
        spread = np.full((3, len(time_s)), np.nan, np.float32)
        spread[:, np.searchsorted(time_s, sensor.time_s)] = sensor.values
        signals |= dict(zip(SENSORS[kind], spread, strict=True))
    rate_hz = true_rate_hz(sensors["acc"].time_s)
    recording = Recording(name, time_s - time_s[0], signals, UNITS, rate_hz)
    return clock.given_to(recording, float(time_s[0])), ios


def _phyphox(name: str, files: Sequence[InputFile], notes: Notes) -> dict[str, _Sensor]:
    def rank(file: InputFile) -> tuple[bool, bool]:
        """With gravity first. Only the name says so on iOS."""
        linear = file.matches("linear|without g") or "linear" in "".join(_opening_headers(file))
        return not file.matches("^(accelerometer|gyroscope)$"), linear

    sensors = {}
    for file in sorted((f for f in files if _is_filled(f) and not f.matches("gravity")), key=rank):
        for kind, places in (_phyphox_columns(file) or {}).items():
            if kind not in sensors:
                table = read_at(file, dict(zip(["time", *"xyz"], places, strict=True)))
                sensors[kind] = _sensor(table, notes)
    if "acc" not in sensors:
        shown = listed(headers_of(next((f for f in files if f.matches("acc")), files[0])))
        raise LayoutError(f"{name} has no table with Time (s) and Acceleration x (m/s^2). {shown}")
    return sensors


def _sensor_logger(
    name: str, files: Sequence[InputFile], platform: str | None, notes: Notes
) -> tuple[dict[str, _Sensor], bool]:
    """The phone's sensors or, without them, the watch's; and whether they had iOS's signs."""

    def read(file: InputFile, prefix: str = "") -> _Sensor:
        names = ["seconds_elapsed", *(prefix + axis for axis in "xyz")]
        return _sensor(read_named(file, {name: [] for name in names}, numeric=names), notes)

    device = "" if _find(files, "^(accelerometer|total ?acceleration)$") else "watch"
    linear, gravity, total, gyroscope, orientation = (
        _find(files, f"^{device}{sensor}$")
        for sensor in (
            "accelerometer",
            "gravity",
            "total ?acceleration",
            "gyroscope",
            "orientation",
        )
    )
    notes["exports read from the watch's sensors"] += bool(device)
    if not (main := linear or total):
        if not (wrist := _find(files, "^wristmotion$")):
            raise UserError(f"{name} has no row of acceleration.")
        # In g with iOS's signs, unless the export is standardised. Gravity shows which.
        push, pull = read(wrist, "acceleration"), read(wrist, "gravity")
        ios = bool(np.nanmedian(np.linalg.norm(pull.values, axis=0)) < 3)
        acc = _Sensor(push.time_s, (push.values + pull.values) * (-units.G if ios else 1))
        return {"acc": acc, "gyro": read(wrist, "rotationRate")}, ios
    # Accelerometer.csv has no gravity. Alone it is passed on as it is, for a model to refuse.
    acc = read(total if total and not gravity else main)
    if gravity and linear:
        pull = read(gravity)
        added = [np.interp(acc.time_s, pull.time_s, axis, np.nan, np.nan) for axis in pull.values]
        acc = _Sensor(acc.time_s, acc.values + added)
    # Only Android gives the total.
    if ios := _has_ios_signs(name, files, platform or ("android" if total else None)):
        acc = _Sensor(acc.time_s, -acc.values)
    sensors = {"acc": acc}
    for kind, file, prefix in (("gyro", gyroscope, ""), ("rot", orientation, "q")):
        if file:
            sensors[kind] = read(file, prefix)
    return sensors, ios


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


def _sensor(table: Table, notes: Notes) -> _Sensor:
    """From the columns time, x, y and z."""
    notes.update(table.notes)
    values = table.numbers(table.names)
    hashes = functools.partial(row_hashes, values[1:], values.shape[1])
    values = values[:, time_order(values[0], notes, hashes, table.where)]
    if not values.shape[1]:
        raise UserError(f"{table.where} has no row with a time.")
    return _Sensor(values[0], values[1:])


def _is_filled(file: InputFile) -> bool:
    """A sensor that the phone lacks leaves an empty table, which counts as none."""
    return file.size > 1000 or re.search(rb"[\r\n].*\w", file.read()) is not None


def _find(files: Sequence[InputFile], pattern: str) -> InputFile | None:
    return next((file for file in files if file.matches(pattern) and _is_filled(file)), None)
