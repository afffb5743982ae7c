"""A user's own recordings: an index table, app exports, or plain tables with a time column."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from datamodules import units
from datamodules.errors import Refuse, UserError, stop
from datamodules.readers import exports, listing, log_headers
from datamodules.readers.discovery import find_channels
from datamodules.recognition import Fit, Guess
from datamodules.recordings import (
    CATEGORY,
    READ_WITH,
    Categories,
    Notes,
    Recording,
    row_hashes,
    time_order,
)
from datamodules.resampling import true_rate_hz
from datamodules.signals import AXES, KNOWN, SENSORS, TIME, quantity_of, require_unit, sensor_of
from datamodules.sources import Reader
from datamodules.tables import clocks
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile, list_tables, tables_beside
from datamodules.tables.headers import plain
from datamodules.tables.heads import Head
from datamodules.tables.parsing import read_named
from datamodules.tables.prefetch import prefetched
from datamodules.tables.text import LayoutError
from datamodules.units import AS_RECORDED

Platform: TypeAlias = Literal["android", "ios"]

# Apple's Core Motion gives acceleration the opposite sign.
CORE_MOTION = re.compile(r"accelerometerAcceleration|(motion)?UserAcceleration", re.IGNORECASE)
_SPELLINGS = {
    TIME: [*clocks.HEADERS, "accelerometerTimestamp_sinceReboot"],
    **{f"acc_{axis}": [f"acc_{axis}", f"accelerometerAcceleration{axis}"] for axis in "xyz"},
    **{f"gyro_{axis}": [f"gyro_{axis}", f"gyroRotation{axis}"] for axis in "xyz"},
    **{axis: [axis] for axis in SENSORS["rot"]},
}
_COLUMNS = "columns"


class Recordings(Reader):
    """The settings are those of `conf/data/recordings.yaml`.

    A model remembers the settings of its training data. They are defaults, and what a file states
    wins. A setting that the user gives now must agree with the file, and must have an effect.
    """

    in_blocks = True
    labels_from = "a recordings.csv with path, group and label"
    all_columns: ClassVar[Mapping[str, Any]] = {"other_columns": True}

    columns: dict[str, str | None] = Field(default_factory=dict)
    units: dict[str, str | None] = Field(default_factory=dict)
    platform: Platform | None = None
    other_columns: bool = False
    rate_hz: PositiveFloat | None = None
    table_platform: Platform | None = None  # remembered: that of the plain tables in training
    remembered: frozenset[str] = Field(default=frozenset(), exclude=True)  # such as `units.acc`

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        index = next((head.file.path for head in heads if "path" in map(plain, head.headers)), None)
        if index and listing.find_index(index):
            listed = (entry.path for entry in listing.entries(index) if entry.path.exists())
            heads = [Head.of(f) for path in islice(listed, 1) for f in list_tables(path)]
        if exports.is_export([head.file for head in heads]):
            return Guess(Fit.SURE)
        columns = max(map(log_headers.guess, heads), key=len, default={})
        ours = any("accx" in map(plain, head.headers) for head in heads)
        fit = Fit.SURE if index or ours or "acc_x" in columns else Fit.FALLBACK
        return Guess(fit, {_COLUMNS: columns})

    @property
    def _added(self) -> list[str]:
        """Channels beyond the motion sensors. Other columns are not read."""
        return [name for name in self.columns if name not in _SPELLINGS]

    @property
    def _settings(self) -> dict[str, object]:
        found: dict[str, object] = {f"units.{name}": unit for name, unit in self.units.items()}
        found |= {"platform": self.platform, "rate_hz": self.rate_hz}
        found[_COLUMNS] = any(self.columns.values())
        return {key: value for key, value in found.items() if value}

    def _is_given(self, key: str) -> bool:
        return key not in self.remembered and key in self._settings

    def _used(self, key: str, notes: Notes) -> None:
        if self._is_given(key):
            notes[f"{READ_WITH} {self._spelt(key)}"] = 1

    def _spelt(self, key: str) -> str:
        return "data.columns" if key == _COLUMNS else f"data.{key}={self._settings[key]}"

    def describe(self) -> str:
        taken = [f"{name} in {u}" for name, u in self.units.items() if u and u != CATEGORY]
        taken += ["acceleration with iOS's sign"] if self.table_platform == "ios" else []
        if not taken:
            return ""
        return (
            f"Unless a plain table states otherwise, it is read as in training: {', '.join(taken)}."
        )

    def require_settings_used(self, notes: Notes) -> None:
        reasons = {
            _COLUMNS: "no plain table has those headers",
            "rate_hz": "every table has a time column",
            "platform": "no file holds acceleration whose sign is in doubt",
        }
        for key in filter(self._is_given, self._settings):
            if not notes[f"{READ_WITH} {self._spelt(key)}"]:
                name = key.removeprefix("units.")
                reason = reasons.get(key, f"no plain table has numbers that are read as {name}")
                raise UserError(f"{self._spelt(key)} has no effect: {reason}. Leave it out.")

    def reader(self) -> Reader:
        # The platform of the training exports says nothing of other people's.
        kept = {"path": None, "platform": None, "encoding": None}
        return self.model_copy(update=kept | {"remembered": frozenset(self._settings) - {*kept}})

    def with_settings(self, changes: Mapping[str, Any]) -> Reader:
        """A new mapping replaces that of the time and the motion sensors, with their units."""
        if not changes:
            return self
        if unknown := changes.keys() - {_COLUMNS, "units", "platform", "rate_hz", "encoding"}:
            raise UserError(f"There is no setting data.{min(unknown)} for a trained model.")
        new, kept = self.check({"kind": self.kind, **changes}, "data"), self
        if new.columns.keys() & _SPELLINGS.keys():
            columns = {name: self.columns[name] for name in self._added}
            own_units = {name: unit for name, unit in self.units.items() if name in columns}
            kept = self.model_copy(
                update={_COLUMNS: columns, "units": own_units, "table_platform": None}
            )
        replaced = {axis: None for sensor in new.units for axis in SENSORS.get(sensor, ())}
        merged = {
            _COLUMNS: kept.columns | new.columns,
            "units": kept.units | replaced | new.units,
            "platform": new.platform or self.platform,
            "rate_hz": new.rate_hz or self.rate_hz,
            "encoding": new.encoding or self.encoding,
            "remembered": self.remembered - new._settings.keys(),
        }
        new._check_units()
        return kept.model_copy(update=merged)

    def _check_units(self) -> None:
        for name, unit in self.units.items():
            if unit and unit not in (CATEGORY, AS_RECORDED):
                require_unit(name, unit, "The setting")

    def settled(self, notes: Notes) -> Reader:
        self._check_units()
        found: dict[str, Any] = {}
        if self.platform and any(self._plain_files()):
            found["table_platform"] = self.platform
        if self.other_columns:
            channels = find_channels(self._other_columns(), notes)
            texts = {name: CATEGORY for name, text in channels.items() if text}
            found[_COLUMNS] = self.columns | dict.fromkeys(channels)
            found["units"] = texts | {name: unit for name, unit in self.units.items() if unit}
            found["remembered"] = frozenset(f"units.{name}" for name in texts)
        return self.model_copy(update=found)

    def _plain_files(self) -> Iterator[InputFile]:
        for files in (
            list_tables(entry.path, self.encoding) for entry in listing.entries(self.location)
        ):
            if len(files) == 1 and not exports.is_export(files):
                yield files[0]

    def _other_columns(self) -> Iterator[tuple[Table, list[str], list[np.ndarray]]]:
        for file in self._plain_files():
            table = self._table(file, self.columns, others=True)
            names = [name for name in table.names if name not in (*_SPELLINGS, *self._added)]
            times, unheard = self._times(table, self.units, True, Counter()), Counter[str]()
            # Rows that repeat exactly are no matter here, so each row is taken as different.
            parts = clocks.split_at_restarts(
                times, functools.partial(np.arange, len(table), dtype=np.uint64), unheard
            )
            yield table, names, [rows[time_order(times.ticks[rows], unheard)] for rows in parts]

    def files(self, path: Path) -> list[InputFile]:
        if (index := listing.find_index(path)) is None:
            return list_tables(path)
        listed = [entry.path for entry in listing.entries(path) if entry.path.exists()]
        own = [InputFile.at(index[0]), *tables_beside(index[0], "^(events|folds)$")]
        return own + [file for path in listed for file in list_tables(path)]

    def read(self, path: Path, notes: Notes, refuse: Refuse = stop) -> Iterator[Recording]:
        def read(entry: listing.Listed) -> tuple[list[Recording] | UserError, Notes]:
            own: Notes = Counter()
            try:
                return _labelled(self._one(entry.name, entry.path, own), entry, own), own
            except UserError as error:
                return error, Counter()

        def size(entry: listing.Listed) -> float:
            return entry.path.stat().st_size if entry.path.is_file() else np.inf

        entries, seen = list(listing.entries(path)), dict[tuple[Path, str], str]()
        for entry, (found, own) in zip(entries, prefetched(read, entries, size), strict=True):
            notes.update(own)
            if isinstance(found, UserError):
                refuse(found)
                continue
            for recording in found:
                if entry.index:
                    if twin := seen.get(key := (entry.index, recording.fingerprint())):
                        raise UserError(
                            f"{entry.index} lists one recording twice: {twin} and "
                            f"{recording.name}. Keep one."
                        )
                    seen[key] = recording.name
                yield recording

    def read_table(
        self, source: InputFile | pd.DataFrame, notes: Notes, whole: bool = True
    ) -> Iterator[Recording]:
        return iter(self._plain("DataFrame", source, notes, whole))

    def _one(self, name: str, path: Path, notes: Notes) -> list[Recording]:
        files = list_tables(path, self.encoding)
        if len(files) == 1:
            try:
                found = self._plain(name, files[0], notes)
                if found[0].signals or not exports.is_export(files):
                    return found
            except LayoutError:
                if not exports.is_export(files):
                    raise
        if not exports.is_export(files):
            raise UserError(
                f"{path} holds {len(files)} tables, and is not one export of phyphox or Sensor "
                "Logger. Give one table, one export, or a folder of such."
            )
        recording, ios = exports.read_export(name, files, self.platform, notes)
        # An export states its units and its sign. A setting that agrees with them is no mistake.
        if ios == (self.platform == "ios"):
            self._used("platform", notes)
        for key, unit in {**recording.units, TIME: "s"}.items():
            if units.factor(self.units.get(sensor_of(key)) or "", unit) == 1:
                self._used(f"units.{sensor_of(key)}", notes)
        return [recording]

    def _plain(
        self, name: str, source: InputFile | pd.DataFrame, notes: Notes, whole: bool = True
    ) -> list[Recording]:
        table, settings, platform = self._mapped(source, notes)
        notes.update(table.notes)
        times = self._times(table, settings, whole, notes)
        signals, own_units, assumed = self._signals(table, settings, notes)
        if self._has_ios_signs(table, platform, notes):
            signals |= {a: -np.asarray(signals[a]) for a in SENSORS["acc"] if a in signals}
        if TIME in table and not (times.dated or self._is_given("units.time") or times.unit_s != 1):
            assumed.append(TIME)
        hashes = functools.cache(lambda: row_hashes(signals.values(), len(table)))

        def recording(number: int, rows: np.ndarray) -> Recording:
            # In a stream, a row that repeats a time is counted and skipped.
            lost = (lambda: hashes()[rows]) if whole else None
            kept = rows[time_order(times.ticks[rows], notes, lost, table.where)]
            if not len(kept):
                raise UserError(f"{table.where} has no row with a time.")
            first = times.ticks[kept[0]]
            time_s = ((times.ticks[kept] - first) * times.unit_s).round(9)
            return Recording(
                f"{name}#{number + 1}" if whole and len(parts) > 1 else name,
                time_s,
                {channel: values[kept] for channel, values in signals.items()},
                own_units,
                true_rate_hz(time_s) if TIME in table else 1 / times.unit_s,
                start_s=float(first * times.unit_s) if TIME in table else np.nan,
                daily=times.daily,
                assumed=tuple(assumed),
                added=tuple(self._added),
                restarted=number > 0,
            )

        parts = clocks.split_at_restarts(times, hashes, notes)
        return [recording(number, rows) for number, rows in enumerate(parts)]

    def _mapped(
        self, source: InputFile | pd.DataFrame, notes: Notes
    ) -> tuple[Table, Mapping[str, str | None], Platform | None]:
        """The table, with the units and the platform that are set for its kind."""
        try:
            table = self._table(source, self.columns)
        except LayoutError as error:
            # A table in our own names needs no mapping, and the mapping's units are not its own.
            try:
                table = self._table(source, dict.fromkeys(self._added))
            except LayoutError:
                raise error from None
            apart = not self._is_given(_COLUMNS)
            settings = {
                name: unit
                for name, unit in self.units.items()
                if unit == CATEGORY or (apart and self._is_given(f"units.{name}"))
            }
            return table, settings, self.platform if apart else None
        self._used(_COLUMNS, notes)
        return table, self.units, self.platform or self.table_platform

    def _signals(
        self, table: Table, settings: Mapping[str, str | None], notes: Notes
    ) -> tuple[dict[str, np.ndarray | Categories], dict[str, str], list[str]]:
        """The channels as the table has them, their units, and those whose unit nothing states."""
        own_units = dict.fromkeys([*AXES, *self._added], AS_RECORDED)
        numeric = [name for name in own_units if name in table and settings.get(name) != CATEGORY]
        signals: dict[str, np.ndarray | Categories] = {}
        assumed = []
        for name, values in zip(numeric, table.numbers(numeric), strict=True):
            unit, stated = self._unit(table, name, settings, notes)
            own_units[name] = unit or AS_RECORDED
            assumed += [] if stated else [name]
            if name not in AXES or not np.isnan(values).all():
                signals[name] = values.astype(np.float32)
        for name in (name for name in self._added if name not in numeric):
            signals[name], own_units[name] = table.categories(name, str.casefold), CATEGORY
            self._used(f"units.{name}", notes)
        return signals, own_units, assumed

    def _unit(
        self, table: Table, name: str, settings: Mapping[str, str | None], notes: Notes
    ) -> tuple[str | None, bool]:
        """A column's unit, and whether the file or the user states it."""
        key = name if settings.get(name) else sensor_of(name)
        setting, stated = settings.get(key), table.stated_unit(name, quantity_of(name))
        given = bool(setting) and self._is_given(f"units.{key}")
        if setting and stated and (setting == AS_RECORDED or not units.is_unit(stated)):
            stated = None  # such as the OBD in `Speed (OBD)`
        if given:
            if stated and units.factor(stated, str(setting)) != 1:
                raise UserError(
                    f"{table.where} states {name} in {stated}, but data.units.{key} is {setting}. "
                    "Leave the setting out, or correct the file."
                )
            self._used(f"units.{key}", notes)
        return stated or setting, bool(stated) or given

    def _has_ios_signs(self, table: Table, platform: Platform | None, notes: Notes) -> bool:
        headers = [table.headers[axis] for axis in SENSORS["acc"] if axis in table]
        core_motion = any(map(CORE_MOTION.search, headers))
        if core_motion and self.platform == "android":
            raise UserError(f"{table.where} has iOS's headers, but data.platform is android.")
        if headers and platform and platform == self.platform:
            self._used("platform", notes)
        return bool(headers) and (platform == "ios" if platform else core_motion)

    def _times(
        self, table: Table, settings: Mapping[str, str | None], whole: bool, notes: Notes
    ) -> clocks.Times:
        if TIME not in table:
            assert self.rate_hz
            self._used("rate_hz", notes)
            return clocks.Times(np.arange(len(table), dtype=float), 1 / self.rate_hz)
        unit = None if table.holds_times(TIME) else self._time_unit(table, settings, notes)
        return clocks.read_times(table, unit, whole, notes)

    def _time_unit(
        self, table: Table, settings: Mapping[str, str | None], notes: Notes
    ) -> str | None:
        if table.headers[TIME] == "time_s" and self._is_given("units.time") and settings.get(TIME):
            table = replace(table, headers={})  # our name for the column, whatever its unit
        if unit := self._unit(table, TIME, settings, notes)[0]:
            require_unit(TIME, unit, table.where)
        return unit

    def _table(
        self,
        source: InputFile | pd.DataFrame,
        columns: Mapping[str, str | None],
        others: bool = False,
    ) -> Table:
        needed = {name: [header] for name, header in columns.items() if header}
        needed |= {name: [name] for name in self._added if name not in needed}
        if not self._added and not self.other_columns:
            needed = {name: _SPELLINGS[name] for name in SENSORS["acc"]} | needed
        if not self.rate_hz:
            needed = {TIME: _SPELLINGS[TIME]} | needed
        optional = {name: own for name, own in _SPELLINGS.items() if name not in needed}
        numeric = [name for name in (*needed, *optional) if self.units.get(name) != CATEGORY]
        if others:
            optional |= {name: [name] for name in KNOWN if name not in (*needed, *optional)}
        quantities = {name: quantity_of(name) for name in (*needed, *optional)}
        try:
            return read_named(source, needed, optional, numeric, False, others, quantities)
        except LayoutError as error:
            if not error.missing:
                raise
            words = [f"{'+' * (n not in _SPELLINGS)}data.columns.{n}=HEADER" for n in error.missing]
            advice = f"Name the right ones: {' '.join(words[:3])}{' ...' if words[3:] else ''}"
            if TIME in error.missing:
                advice += " Without times, state data.rate_hz."
            raise LayoutError(f"{error} {advice}") from None


def _labelled(recordings: list[Recording], entry: listing.Listed, notes: Notes) -> list[Recording]:
    if entry.events and len(recordings) > 1:
        raise UserError(
            f"The clock of {entry.name} starts again, so the times of its events are ambiguous. "
            "Give each recording a file of its own."
        )
    end_s = recordings[0].time_s[-1]
    outside = [event for event in entry.events or () if event.start_s > end_s or event.end_s < 0]
    notes["events outside their recording"] += len(outside)
    return [
        replace(own, group=entry.group, label=entry.label, events=entry.events)
        for own in recordings
    ]


COMPONENT = Recordings
