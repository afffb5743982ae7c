"""The 100-Car Naturalistic Driving Study: 10 Hz clips around crashes and near-crashes.

Every channel is computed from its own row alone, so no sample depends on an earlier or later one.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from datamodules import units
from datamodules.readers.labelled import TableReader
from datamodules.recognition import Fit, Guess
from datamodules.recordings import (
    CATEGORY,
    Categories,
    Event,
    Notes,
    Recording,
    row_hashes,
    time_order,
)
from datamodules.signals import OWN_SCALE
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile
from datamodules.tables.heads import Head
from datamodules.tables.parsing import read_positional

RATE_HZ = 10.0
UNITS = {
    "pedal": OWN_SCALE,
    "speed": "m/s",
    "yaw_rate": "deg/s",
    "lateral_acceleration": "m/s²",
    "longitudinal_acceleration": "m/s²",
    "brake": CATEGORY,
    "turn_signal": CATEGORY,
    "lane_left": "m",
    "lane_right": "m",
    "lead_range": "m",
    "lead_range_rate": "m/s",
    "ahead_inverse_ttc": "1/s",
    "nearest_nearness": "1/m",
    "nearest_range_rate": "m/s",
    "nearest_offset": "m",
    "rear_nearness": "1/m",
    "rear_range_rate": "m/s",
}

_FOOT, _INCH, _MPH = units.FOOT, units.INCH, units.MPH
_MAX_G, _MAX_MPH, _MAX_RANGE_M, _MAX_RANGE_RATE_M_S = 20, 120, 150, 60
_HALF_LANE_M, _CUT_IN_M = 1.8, 3.0

# Columns of a series, from 0. The radar has seven slots ahead, then seven behind, for each value.
_WIDTH, _SLOTS = 79, 7
_SCALARS = {
    "sync": 1,
    "pedal": 3,
    "speed": 4,
    "gps_speed": 5,
    "yaw_rate": 6,
    "lateral_acceleration": 8,
    "longitudinal_acceleration": 9,
    "lane_left": 14,
    "lane_right": 15,
    "lane_left_probability": 18,
    "lane_right_probability": 19,
    "brake": 77,
    "turn_signal": 78,
}
_RADAR = {f"radar column {position + 1}": position for position in range(20, 76)}
_ACCELERATIONS = ("lateral_acceleration", "longitudinal_acceleration")
_COUNTED_HEADERS = (["0", "1", "2"], ["1", "2", "3"])  # what pandas and spreadsheets may add
_NUMERIC = _SCALARS | _RADAR
_EVENT_COLUMNS = {"event": 0, "vehicle": 1, "start_sync": 2, "end_sync": 3, "severity": 4}


@dataclass(frozen=True)
class _Label:
    vehicle: str
    start_sync: float
    end_sync: float
    severity: str


class HundredCar(TableReader):
    """Series files, one for each clip or compiled, and the event table that labels them."""

    labels_pattern: ClassVar[str] = "event.*reduced|^events?$"
    series_pattern: ClassVar[str] = r"public|^\d+$"
    series: ClassVar[str] = f"a 100-Car series, with {_WIDTH} numbers in a row"
    labels_from: ClassVar[str] = "the event table"

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        firsts = (head.headers for head in heads)
        found = any(len(cells) >= _WIDTH and all(map(_is_cell, cells)) for cells in firsts)
        return Guess(Fit.SURE if found else Fit.NO)

    def read_series(self, source: InputFile | pd.DataFrame) -> Table:
        def is_row(cells: list[str]) -> bool:
            whole = len(cells) >= _WIDTH and not any(cells[_WIDTH:])
            return whole and _is_number(cells[1]) and cells[:3] not in _COUNTED_HEADERS

        return read_positional(source, {"event": 0, **_NUMERIC}, _NUMERIC, is_row, self.series)

    def read_labels(self, file: InputFile) -> Iterable[tuple[str, _Label]]:
        table = read_positional(
            file,
            _EVENT_COLUMNS,
            ["start_sync", "end_sync"],
            lambda cells: len(cells) >= 5 and _is_number(cells[2]) and _is_number(cells[3]),
            "a 100-Car event table: event id, vehicle, start sync, end sync, Crash or Near-Crash",
        )
        start, end = table.numbers(["start_sync", "end_sync"])
        table.require("start_sync", start % 1 == 0, "is not a whole number")
        table.require("end_sync", (end >= start) & (end % 1 == 0), "is no frame after the start")
        severity = table.categories("severity", lambda cell: re.sub(r"[\s-]+", "_", cell.lower()))
        known = severity.positions(("crash", "near_crash")) >= 0
        table.require("severity", known, "is neither Crash nor Near-Crash")
        labels = map(
            _Label,
            table.identifiers("vehicle").tolist(),
            start,
            end,
            severity.tolist(),
            strict=True,
        )
        return zip(table.identifiers("event").tolist(), labels, strict=True)

    def recordings(
        self, table: Table, labels: dict[str, _Label], notes: Notes
    ) -> Iterator[Recording]:
        values = table.numbers(list(_NUMERIC))
        table.require("sync", values[0] % 1 == 0, "is not a whole number")
        for event, members in table.split_by("event"):
            hashes = functools.partial(_hashes, values, members)
            order = time_order(values[0, members], notes, hashes, table.where)
            columns = values.take(members[order], axis=1)
            raw = dict(zip(_SCALARS, columns, strict=False))
            signals = _signals(raw, radar=columns[len(_SCALARS) :], notes=notes)
            time_s = (raw["sync"] - raw["sync"][0]) / RATE_HZ
            start_s, label = float(raw["sync"][0] / RATE_HZ), labels.get(event)
            conflict = _conflict(label, raw, notes) if label else None
            group = label.vehicle if label else None
            yield Recording(
                event, time_s, signals, UNITS, RATE_HZ, group, conflict, start_s=start_s
            )


def _hashes(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return row_hashes(values[1:, rows], len(rows))


def _is_cell(cell: str) -> bool:
    return re.fullmatch(r"[-\d.,eE+]*", cell) is not None


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"\d[\d.,eE+ \xa0]*", cell) is not None


def _conflict(label: _Label, raw: dict[str, np.ndarray], notes: Notes) -> tuple[Event] | None:
    """The study marks no instant of impact: the greatest horizontal acceleration stands in."""
    sync = raw["sync"]
    force = np.hypot(*(_in_range(raw[name], _MAX_G) for name in _ACCELERATIONS))
    inside = (sync >= label.start_sync) & (sync <= label.end_sync) & ~np.isnan(force)
    if not inside.any():
        notes["events outside their recording left out"] += 1
        return None
    peak = sync[inside][force[inside].argmax()]
    times = (np.array([label.start_sync, label.end_sync, peak]) - sync[0]) / RATE_HZ
    return (Event(label.severity, *times.tolist()),)


def _signals(
    raw: dict[str, np.ndarray], radar: np.ndarray, notes: Notes
) -> dict[str, np.ndarray | Categories]:
    # A GPS speed of 0 also means that there is no fix.
    gps_speed = np.where(raw["gps_speed"] > 0, raw["gps_speed"], np.nan)
    speed = np.where(raw["speed"] >= 0, raw["speed"], gps_speed)
    speed = _in_range(speed, _MAX_MPH) * _MPH
    numbers = {"pedal": raw["pedal"], "speed": speed, "yaw_rate": raw["yaw_rate"]}
    for name in _ACCELERATIONS:
        notes["accelerations beyond 20 g left out"] += int((abs(raw[name]) > _MAX_G).sum())
        numbers[name] = _in_range(raw[name], _MAX_G) * units.G
    for name, sign in (("lane_left", -1), ("lane_right", 1)):
        numbers[name] = np.where(raw[f"{name}_probability"] > 0, sign * raw[name] * _INCH, np.nan)
    numbers |= _radar_signals(radar)
    return {name: values.astype(np.float32) for name, values in numbers.items()} | {
        "brake": _named(raw["brake"], "off", "on"),
        "turn_signal": _named(raw["turn_signal"], "off", "left", "right", "both"),
    }


def _radar_signals(radar: np.ndarray) -> dict[str, np.ndarray]:
    """(56, rows) slots in no order, as signals of the targets that matter."""
    # Each is (2, slots, rows): ahead, then behind.
    target, range_ft, rate_ft_s, azimuth = radar.reshape(4, 2, _SLOTS, -1)
    range_m, rate = range_ft * _FOOT, rate_ft_s * _FOOT
    seen = (target > 0) & (range_m > 0) & (range_m < _MAX_RANGE_M)
    seen &= abs(rate) < _MAX_RANGE_RATE_M_S
    # To the left, like lateral acceleration. Most slots are empty, and a sine is slow.
    offset = -range_m * np.sin(azimuth, out=np.zeros_like(azimuth), where=seen)
    in_lane = seen & (abs(offset) < _HALF_LANE_M)
    inverse_ttc = -rate / np.maximum(range_m, 1)

    def nearest(side: int, among: np.ndarray, *values: np.ndarray) -> list[np.ndarray]:
        slot = np.where(among[side], range_m[side], np.inf).argmin(axis=0)
        at = side, slot, np.arange(len(slot))
        return [np.where(among[at], value[at], np.nan) for value in values]

    lead_range, lead_rate = nearest(0, in_lane, range_m, rate)
    rear_range, rear_rate = nearest(1, in_lane, range_m, rate)
    any_range, any_rate, any_offset = nearest(0, seen, range_m, rate, offset)
    threats = np.where(seen & (abs(offset) < _CUT_IN_M), inverse_ttc, 0)
    return {
        "lead_range": lead_range,
        "lead_range_rate": lead_rate,
        "ahead_inverse_ttc": threats[0].max(axis=0, initial=0),
        "nearest_nearness": np.fmax(0, 1 / (any_range + 5)),
        "nearest_range_rate": any_rate,
        "nearest_offset": any_offset,
        "rear_nearness": np.fmax(0, 1 / (rear_range + 5)),
        "rear_range_rate": rear_rate,
    }


def _in_range(values: np.ndarray, limit: float) -> np.ndarray:
    return np.where(abs(values) <= limit, values, np.nan)


def _named(codes: np.ndarray, *names: str) -> Categories:
    known = (codes >= 0) & (codes < len(names))
    return Categories(np.where(known, codes, -1).astype(np.int8), names)


COMPONENT = HundredCar
