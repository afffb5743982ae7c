"""A user's own recordings: an index table, app exports, or plain tables with a time column."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, model_validator

from datamodules import clocks
from datamodules.ahead import ahead
from datamodules.blocks import is_long
from datamodules.cells import Table
from datamodules.discovery import find_channels
from datamodules.errors import UserError
from datamodules.exports import is_export, read_export
from datamodules.files import InputFile, list_tables, natural_order, tables_beside
from datamodules.motion import FACTORS, SENSORS, UNITS
from datamodules.recordings import CATEGORY, Categories, Event, Notes, Recording, time_order
from datamodules.resampling import true_rate_hz
from datamodules.sources import Reader
from datamodules.tables import LayoutError, may_have, read_named

_SPELLINGS = {clocks.TIME: clocks.HEADERS} | {
    name: [name, *(f"{name} {a}{unit}{b}" for unit in FACTORS[name[:-2]] for a, b in ("()", "[]"))]
    for name in UNITS
}
_INPUT_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls", ".zip")


class Recordings(Reader):
    in_blocks = True

    # For `time` or a channel, its header in plain tables; for `time` or a sensor, its unit there.
    columns: dict[str, str | None] = Field(default_factory=dict)
    units: dict[str, str | None] = Field(default_factory=dict)
    platform: Literal["android", "ios"] | None = None
    other_columns: bool = False  # whether training takes the unnamed columns as channels too
    rate_hz: PositiveFloat | None = None  # of tables without a time column

    @model_validator(mode="after")
    def _known_units(self) -> Self:
        for name, unit in self.units.items():
            if name not in FACTORS and name not in self._added:
                raise ValueError(f"units.{name} names no sensor: choose {', '.join(FACTORS)}.")
            if unit and name in FACTORS and unit not in FACTORS[name]:
                raise ValueError(f"units.{name} may be {', '.join(FACTORS[name])}; not {unit}.")
        return self

    @property
    def _added(self) -> list[str]:
        """Channels beyond the motion sensors. Other columns are not read."""
        return [name for name in self.columns if name not in ("time", *UNITS)]

    def reader(self) -> Reader:
        # The platform of the training exports says nothing of other people's.
        return self.model_copy(update={"path": None, "platform": None})

    def with_settings(self, changes: Mapping[str, Any]) -> Reader:
        """A new mapping replaces the old, but added channels stay: the model needs them."""
        if not changes:
            return self
        kept = {
            key: {name: saved.get(name) for name in self._added} | changes.get(key, {})
            for key, saved in (("columns", self.columns), ("units", self.units))
        }
        own = {"other_columns": self.other_columns, "rate_hz": self.rate_hz}
        return super().with_settings({**own, **changes, **kept})

    def settled(self, notes: Notes) -> Reader:
        if not self.other_columns:
            return self
        paths = list(_recordings_at(self.location))
        if index := _find_index(self.location):
            paths = [_listed(index[0], name) for name in index[1].identifiers("path").names]
        found = find_channels(self._other_columns(paths), notes)
        columns = self.columns | dict.fromkeys(found)
        units = self.units | {name: CATEGORY for name, text in found.items() if text}
        return self.model_copy(update={"columns": columns, "units": units})

    def _other_columns(self, paths: list[Path]) -> Iterator[tuple[Table, list[str], np.ndarray]]:
        for files in map(list_tables, paths):
            if len(files) == 1 and not is_export(files):
                table = self._table(files[0], self.columns, others=True)
                names = [name for name in table.names if name not in ("time", *UNITS, *self._added)]
                times = self._times(table, self.units, True, Counter())
                yield table, names, time_order(times.ticks, Counter())

    def files(self, path: Path) -> list[InputFile]:
        if (index := _find_index(path)) is None:
            return list_tables(path)
        listed = [_listed(index[0], name) for name in index[1].identifiers("path").names]
        own = [InputFile.at(index[0]), *tables_beside(index[0], "^(events|folds)$")]
        return own + [file for path in listed if path.exists() for file in list_tables(path)]

    def read(self, path: Path, notes: Notes) -> Iterator[Recording]:
        for index, paths in itertools.groupby(_recordings_at(path), _find_index):
            if index:
                yield from self._indexed(*index, notes)
            else:
                yield from self._each([(str(own), own) for own in paths], notes)

    def read_table(
        self, source: InputFile | pd.DataFrame, notes: Notes, whole: bool = True
    ) -> Iterator[Recording]:
        yield self._plain("DataFrame", source, notes, whole)

    def _indexed(self, index: Path, table: Table, notes: Notes) -> Iterator[Recording]:
        names = table.identifiers("path").tolist()
        groups = table.identifiers("group").tolist() if "group" in table else [None] * len(table)
        labels = _labels(table).tolist() if "label" in table else [""] * len(table)
        events = _read_events(index, names)
        seen: dict[str, str] = {}
        recordings = self._each([(name, _listed(index, name)) for name in names], notes)
        for name, group, label, recording in zip(names, groups, labels, recordings, strict=True):
            if (content := recording.fingerprint()) in seen:
                twin = seen[content]
                raise UserError(f"{index} lists one recording twice: {twin} and {name}. Keep one.")
            seen[content] = name
            own = tuple(events[name]) if events is not None else (() if label else None)
            outside = [e for e in own or () if e.start_s > recording.time_s[-1] or e.end_s < 0]
            notes["events outside their recording"] += len(outside)
            yield replace(recording, group=group, label=label or None, events=own)

    def _each(self, named: list[tuple[str, Path]], notes: Notes) -> Iterator[Recording]:
        def read(pair: tuple[str, Path]) -> tuple[Recording, Notes]:
            own: Notes = Counter()
            return self._one(*pair, own), own

        def size(pair: tuple[str, Path]) -> float:
            return pair[1].stat().st_size if pair[1].is_file() else np.inf

        for recording, own in ahead(read, named, size):
            notes.update(own)
            yield recording

    def _one(self, name: str, path: Path, notes: Notes) -> Recording:
        files = list_tables(path)
        if len(files) == 1:
            try:
                return self._plain(name, files[0], notes)
            except LayoutError:
                if not is_export(files):
                    raise
        if not is_export(files):
            raise UserError(
                f"{path} holds {len(files)} tables, and is not one export of phyphox or Sensor "
                "Logger. Give one table, one export, or a folder of such."
            )
        return read_export(name, files, self.platform, notes)

    def _plain(
        self, name: str, source: InputFile | pd.DataFrame, notes: Notes, whole: bool = True
    ) -> Recording:
        try:
            table, units = self._table(source, self.columns), self.units
        except LayoutError as error:
            # A model keeps its training data's mapping, and still reads tables in our own names.
            try:
                table, units = self._table(source, dict.fromkeys(self._added)), {}
            except LayoutError:
                raise error from None
        ticks, unit_s, daily = self._times(table, units, whole, notes)
        if not len(rows := time_order(ticks, notes)):
            raise UserError(f"{table.where} has no row with a time.")
        time_s = ((ticks[rows] - ticks[rows[0]]) * unit_s).round(9)
        start_s = float(ticks[rows[0]] * unit_s) if clocks.TIME in table else np.nan
        added = {channel: self.units.get(channel) or "as recorded" for channel in self._added}
        all_units = UNITS | added
        numeric = [c for c, unit in all_units.items() if c in table and unit != CATEGORY]
        signals: dict[str, np.ndarray | Categories] = {}
        for channel, values in zip(numeric, table.numbers(numeric), strict=True):
            known = {} if channel in added else FACTORS[channel[:-2]]
            unit = units.get(channel[:-2]) or clocks.stated_unit(table.headers[channel], known)
            factor = known.get(unit or "", 1)
            if channel in added or not np.isnan(values).all():
                signals[channel] = (values * factor).astype(np.float32)[rows]
        for channel in added.keys() - numeric:
            signals[channel] = table.categories(channel, str.casefold)[rows]
        rate_hz = true_rate_hz(time_s) if clocks.TIME in table else 1 / unit_s
        return Recording(name, time_s, signals, all_units, rate_hz, start_s=start_s, daily=daily)

    def _times(
        self, table: Table, units: Mapping[str, str | None], whole: bool, notes: Notes
    ) -> clocks.Times:
        if clocks.TIME in table:
            return clocks.read_times(table, units.get(clocks.TIME), whole, notes)
        assert self.rate_hz
        notes[f"tables without times counted at {self.rate_hz:g} Hz"] += whole
        return clocks.Times(np.arange(len(table), dtype=float), 1 / self.rate_hz, False)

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
            needed = {clocks.TIME: clocks.HEADERS} | needed
        optional = {name: own for name, own in _SPELLINGS.items() if name not in needed}
        numeric = [name for name in (*needed, *optional) if self.units.get(name) != CATEGORY]
        try:
            return read_named(source, needed, optional, numeric, own_names=False, others=others)
        except LayoutError as error:
            advice = "Name its headers with data.columns.time=HEADER data.columns.acc_x=HEADER ..."
            advice += " Without times, state data.rate_hz." * ("no column time_s" in str(error))
            raise LayoutError(f"{error} {advice}" if "no column" in str(error) else error) from None


def _recordings_at(path: Path) -> Iterator[Path]:
    """Each file, export or indexed folder at or under `path`."""
    if not path.is_dir() or _find_index(path):
        yield path
    elif not (children := _children(path)):
        raise UserError(f"{path} holds no recording.")
    elif is_export(list(map(InputFile.at, children))):
        yield path
    else:
        for child in children:
            yield from _recordings_at(child)


def _find_index(path: Path) -> tuple[Path, Table] | None:
    """The table with a `path` column that `path` is, or that its folder holds as `recordings`."""
    if path.is_dir():
        named = (p for p in _children(path, "[Rr]*") if p.stem.lower() == "recordings")
        path = next((child for child in named if child.is_file()), path)
    if (
        path.is_dir()
        or path.suffix.lower() == ".zip"
        or is_long(path)
        or not (files := list_tables(path))
        or not may_have(files[0], "path")
    ):
        return None
    try:
        return path, read_named(files[0], {"path": []}, {"group": [], "label": []})
    except LayoutError:
        return None


def _listed(index: Path, name: str) -> Path:
    return index.parent / Path(name.replace("\\", "/")).expanduser()


def _children(folder: Path, names: str = "[!.]*") -> list[Path]:
    children = [p for p in folder.glob(names) if p.suffix.lower() in _INPUT_SUFFIXES or p.is_dir()]
    return sorted(
        (p for p in children if p.name != "__MACOSX"), key=lambda p: natural_order(p.name)
    )


def _labels(table: Table) -> Categories:
    return table.categories("label", str.casefold)


def _read_events(index: Path, names: list[str]) -> dict[str, list[Event]] | None:
    if not (files := tables_beside(index, "^events$")):
        return None
    times = ["start_s", "end_s"]
    table = read_named(files[0], {name: [] for name in ("path", *times, "label")}, numeric=times)
    paths, labels = table.identifiers("path"), _labels(table)
    starts, ends = table.numbers(times)
    table.require("path", paths.positions(names) >= 0, f"is not listed in {index.name}")
    table.require("start_s", ~np.isnan(starts), "is missing")
    table.require("end_s", ends >= starts, "is missing or before the start")
    table.require("label", labels.codes >= 0, "is missing")
    events = defaultdict(list)
    for name, label, start, end in zip(paths.tolist(), labels.tolist(), starts, ends, strict=True):
        events[name].append(Event(label, float(start), float(end), instant_s=float(start)))
    return events


COMPONENT = Recordings
