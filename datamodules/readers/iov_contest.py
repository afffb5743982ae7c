"""The Internet of Vehicles logs of the 2021 Digital China Innovation Contest: a row every 2 s."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from datamodules.errors import UserError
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
from datamodules.signals import quantity_of
from datamodules.tables import dates
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile, natural_order
from datamodules.tables.heads import Head
from datamodules.tables.parsing import read_named


class Column(NamedTuple):
    header: str
    unit: str
    states: dict[str, str] | None = None  # our name for each state, and the files' spelling


RATE_HZ = 0.5
VEHICLE, TIME, LABEL, LABEL_TIME = "车号", "采集时间", "Label", "CollectTime"
_RELAY = {"open": "断开", "closed": "连接", "stuck": "粘连"}
_PROMPT = {"none": "No Warning", "remove_key": "Warning(下车时请拔掉钥匙)"}
_SEAT = {"empty": "空置", "occupied": "有人", "fault": "传感器故障"}
_GEAR = {"neutral": "空档", "drive": "前进", "reverse": "后退", "park": "驻车"}
COLUMNS = {
    "accelerator": Column("加速踏板位置", "%"),
    "negative_relay": Column("电池包主负继电器状态", CATEGORY, _RELAY),
    "positive_relay": Column("电池包主正继电器状态", CATEGORY, _RELAY),
    "brake": Column("制动踏板状态", CATEGORY, {"off": "未踩", "on": "踩下"}),
    "leaving_prompt": Column("驾驶员离开提示", CATEGORY, _PROMPT),
    "seat": Column("主驾驶座占用状态", CATEGORY, _SEAT),
    "belt": Column("驾驶员安全带状态", CATEGORY, {"off": "未系", "on": "已系"}),
    "torque": Column("驾驶员需求扭矩值", "N·m"),
    "handbrake": Column("手刹状态", CATEGORY, {"off": "手刹放下", "on": "手刹拉起"}),
    "key": Column("整车钥匙状态", CATEGORY, {"off": "OFF", "on": "ON", "acc": "ACC"}),
    "battery_voltage": Column("低压蓄电池电压", "V"),
    "gear": Column("整车当前档位状态", CATEGORY, _GEAR),
    "current": Column("整车当前总电流", "A"),
    "voltage": Column("整车当前总电压", "V"),
    "odometer": Column("车辆行驶里程", "km"),
    "speed": Column("车速", "km/h"),
    "steering_angle": Column("方向盘转角", "deg"),
}
_NUMERIC = [name for name, column in COLUMNS.items() if not column.states]
_UNITS = {name: column.unit for name, column in COLUMNS.items()}


class IovContest(TableReader):
    """A file for each vehicle, and `train_labels.csv` with the time of each collision."""

    labels_pattern: ClassVar[str] = "^(train.?)?labels?$"
    series_pattern: ClassVar[str] = r"^\d+$"
    series: ClassVar[str] = f"a contest log, with the columns {VEHICLE} and {TIME}"
    labels_from: ClassVar[str] = "train_labels.csv"

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        return Guess(Fit.SURE if any(TIME in head.headers for head in heads) else Fit.NO)

    def read_series(self, source: InputFile | pd.DataFrame) -> Table:
        return read_named(
            source,
            required={"vehicle": [VEHICLE], "time": [TIME]},
            optional={name: [column.header] for name, column in COLUMNS.items()},
            numeric=_NUMERIC,
            quantities={name: quantity_of(name) for name in _NUMERIC},
        )

    def read_labels(self, file: InputFile | pd.DataFrame) -> Iterable[tuple[str, float | None]]:
        """For each vehicle, when it collided; None if it did not."""
        table = read_named(file, {"vehicle": [VEHICLE], "label": [LABEL], "time": [LABEL_TIME]})
        collided, times = table.numbers(["label"])[0], dates.seconds(table, "time")
        table.require("label", np.isin(collided, (0, 1)), "is neither 0 nor 1")
        table.require("time", (collided == 0) | ~np.isnan(times), "is missing for a collision")
        instants = [float(time) if hit else None for hit, time in zip(collided, times, strict=True)]
        return zip(table.identifiers("vehicle").tolist(), instants, strict=True)

    def recordings(
        self, table: Table, labels: dict[str, float | None], notes: Notes
    ) -> Iterator[Recording]:
        times = dates.seconds(table, "time")
        numeric = [name for name in _NUMERIC if name in table]
        numbers = table.numbers(numeric).astype(np.float32)
        signals: dict[str, np.ndarray | Categories] = dict(zip(numeric, numbers, strict=True))
        for name, column in COLUMNS.items():
            if name in table and column.states:
                signals[name] = _states(table, name, column.states)
        units = _UNITS | {n: u for n in numeric if (u := table.stated_unit(n, quantity_of(n)))}
        for vehicle, members in table.split_by("vehicle"):
            of_members = (values[members] for values in signals.values())
            hashes = functools.partial(row_hashes, of_members, len(members))
            rows = members[time_order(times[members], notes, hashes, table.where)]
            if not len(rows):
                raise UserError(f"{table.where}: vehicle {vehicle} has no row with a time.")
            time_s = (times[rows] - times[rows[0]]).round(6)
            events: tuple[Event, ...] | None = () if vehicle in labels else None
            if (collision := labels.get(vehicle)) is not None:
                instant_s = round(float(collision - times[rows[0]]), 6)
                events = (Event("collision", instant_s, instant_s, instant_s),)
                notes["collisions outside their vehicle's log"] += not 0 <= instant_s <= time_s[-1]
            kept = {name: values[rows] for name, values in signals.items()}
            start_s = float(times[rows[0]])
            yield Recording(vehicle, time_s, kept, units, RATE_HZ, vehicle, events, start_s=start_s)

    def submission(
        self, found: Iterable[tuple[Sequence[Recording], pd.DataFrame | None]], stride_s: float
    ) -> pd.DataFrame:
        """The label file: for each vehicle its surest event, if it has any.

        `found` gives some recordings at a time, with their events as `Model.events` lists them.
        """
        instants_s: dict[str, float] = {}
        for recordings, events in found:
            alarms_s = {}
            if events is not None:
                events = events.sort_values("peak_score")
                # The first positive window ends within a stride after the instant.
                alarms = events["alarm_s"] - stride_s / 2
                alarms_s = dict(zip(events["recording"], alarms, strict=True))
            for recording in recordings:
                instant_s = recording.start_s + alarms_s.get(recording.name, np.nan)
                instants_s[recording.name] = instant_s
        vehicles = sorted(instants_s, key=natural_order)
        times = pd.to_datetime(pd.Series([instants_s[v] for v in vehicles], dtype=float), unit="s")
        written = times.dt.round("s").dt.strftime("%Y-%m-%d %H:%M:%S")
        return pd.DataFrame(
            {VEHICLE: vehicles, LABEL: times.notna().astype(int), LABEL_TIME: written}
        )


def _states(table: Table, name: str, states: dict[str, str]) -> Categories:
    """Known states under our names, others as they are written, in lower case."""
    names = {spelling.casefold(): state for state, spelling in states.items()}
    return table.categories(name, lambda cell: names.get(cell.casefold(), cell.casefold()))


COMPONENT = IovContest
