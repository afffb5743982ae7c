"""Any table with a row for each accident. It is read as one recording, with a row a second."""

import contextlib
import hashlib
import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import field_validator

from datamodules.errors import Refuse, UserError, stop
from datamodules.readers import accident_headers, outcomes
from datamodules.recognition import Guess
from datamodules.recordings import CATEGORY, Categories, Dataset, Notes, Recording
from datamodules.repeats import accident_numbers
from datamodules.sources import Reader
from datamodules.tables import dates as calendar
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile, list_tables
from datamodules.tables.headers import column_name, plain
from datamodules.tables.heads import Head
from datamodules.tables.parsing import read_named
from datamodules.tables.text import LayoutError

OUTCOME, DATE, INJURY, PLACE = "outcome", "date", "injury", ("latitude", "longitude")
ACCIDENT = "accident number"  # of each row, where some rows are one accident
ROLES = (OUTCOME, DATE, "time", *PLACE, "type", "road", INJURY, "people", "vehicles")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DERIVED = ("month", "day", "weekday", "hour", "half_day", "cluster", "people_per_vehicle")
_TOTALS = ("total", "totals", "grand total", "sum", "soma", "summe", "gesamt")
_IDENTIFIER = re.compile(r"(.*_)?(id|index|uuid|reference|row)|unnamed.*")

ColumnValues = dict[str, np.ndarray | Categories]


class Accidents(Reader):
    """The settings are those of `conf/data/accidents.yaml`."""

    over_time = False
    optional_roles: ClassVar[tuple[str, ...]] = ()  # that a table may lack, though they are named

    columns: dict[str, str | None]  # for each role, its header if that is another
    fatal: tuple[str, ...]
    survived: tuple[str, ...] = ()
    inputs: tuple[str, ...] | None
    categories: tuple[str, ...]
    date_order: calendar.DateOrder | None
    hhmm: bool | None

    @field_validator("columns")
    @classmethod
    def _roles(cls, columns: dict[str, str | None]) -> dict[str, str | None]:
        if unknown := sorted(columns.keys() - {*ROLES}):
            raise ValueError(f"{unknown[0]} is no role. Name other columns in data.inputs.")
        return columns

    @field_validator("inputs", "categories")
    @classmethod
    def _as_column_names(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and tuple(map(column_name, names))

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        guesses = (accident_headers.guess(head, given) for head in heads)
        return max(guesses, key=lambda g: (g.fit, len(g.settings["columns"])), default=Guess())

    def with_settings(self, changes: Mapping[str, Any]) -> Reader:
        if fixed := changes.keys() & {"path", "inputs", "categories"}:
            raise UserError(f"There is no setting data.{min(fixed)} for a trained model.")
        columns = self.columns | changes.get("columns", {})
        forgotten: dict[str, Any] = {"survived": []} if "fatal" in changes else {}
        return self.check({**self.plain(), **forgotten, **changes, "columns": columns}, "data")

    def files(self, path: Path) -> list[InputFile]:
        return list_tables(path, self.encoding)

    def settled(self, notes: Notes) -> Self:
        """Which columns are inputs and which are text, and how dates and hours are written."""
        table = self._joined(self.location, notes, training=True)
        names = [name for name in table.names if name not in ROLES]
        inputs, categories = [], set(self.categories)
        if lacking := sorted(categories - {*table.names}):
            raise UserError(f"{table.where} has no column {lacking[0]} for data.categories.")
        ids = self._accidents(table)[1] if self.inputs is None else []
        for name in names if self.inputs is None else self.inputs:
            if name not in names:
                raise UserError(
                    f"{table.where} has no column {name} for data.inputs, or it has a role."
                )
            values = table.categories(name)
            counts = np.bincount(values.codes + 1, minlength=len(values.names) + 1)[1:]
            numerals = _numerals(pa.array(values.names, pa.string()))
            numbers = counts @ (pc.binary_length(numerals).to_numpy() > 0)
            if numbers < 0.9 * counts.sum():
                categories.add(name)
            flaw = "it numbers the accidents" if name in ids else None
            if self.inputs is None and (
                flaw := flaw or self._flaw(table, name, counts, categories)
            ):
                notes[f"column {name} left out: {flaw}"] = 1
            else:
                inputs.append(name)
        dates, clocks = self._calendar(table)
        found = {
            "inputs": tuple(inputs),
            "survived": self._survived(table),
            "categories": tuple(name for name in inputs if name in categories),
            "date_order": dates and calendar.date_order(dates, self.date_order, table.where),
            "hhmm": bool(clocks and calendar.is_hhmm(clocks)) if self.hhmm is None else self.hhmm,
        }
        return self.model_copy(update=found)

    def load(self, notes: Notes) -> Dataset:
        table = self._joined(self.location, notes, training=True)
        rows = self.records(table, notes, training=True)
        if (accidents := self._accidents(table)[0]) is not None:
            repeats = len(accidents) - 1 - int(accidents.max())
            notes["rows of an earlier row's accident, kept in its fold"] += repeats
            rows = replace(rows, signals={**rows.signals, ACCIDENT: accidents})
        return Dataset([rows])

    def _accidents(self, table: Table) -> tuple[np.ndarray | None, list[str]]:
        return accident_numbers(table, [name for name in (DATE, "time") if name in table])

    def _survived(self, table: Table) -> tuple[str, ...]:
        """The outcome's other values. Refuses one that reads like a death."""
        values, fatal = (
            table.categories(OUTCOME, outcomes.spelling).present(),
            set(map(outcomes.spelling, self.fatal)),
        )
        listed = set(map(outcomes.spelling, self.survived))
        shown, header = ", ".join(values[:8])[:200], self.columns.get(OUTCOME) or ""
        if not fatal and outcomes.are_grades(values, header):
            raise UserError(
                f"{header} in {table.where} holds the codes {shown}. Name those that mean a death, "
                "as in 'data.fatal=[1]', or another column: data.columns.outcome=HEADER."
            )
        if not fatal:
            return tuple(listed)
        if fatal.isdisjoint(values):
            raise UserError(f"The outcome in {table.where} holds {shown}, and none of data.fatal.")
        if unclear := [v for v in outcomes.doubtful(values, fatal, header) if v not in listed]:
            items = json.dumps(
                [*sorted(fatal), *unclear[:4]], ensure_ascii=False, separators=(",", ":")
            )
            setting = shlex.quote(f"data.fatal={items}")
            raise UserError(
                f"The outcome in {table.where} also holds {', '.join(unclear[:4])[:200]}, which "
                f"may mean a death. Write {setting}, or list it in data.survived."
            )
        return tuple(sorted(listed | {*outcomes.presumed_survived(values, fatal)}))

    def _flaw(self, table: Table, name: str, counts: np.ndarray, texts: set[str]) -> str | None:
        """Why a column that nobody named is no input."""
        if len(counts) < 2 and counts.sum() in (0, len(table)):
            return "it never changes"
        if _IDENTIFIER.fullmatch(name) or (name in texts and len(counts) > max(20, len(table) / 2)):
            return "it names or describes single rows"
        if name in texts:
            return None
        cells = table.categories(name).names[:1000] if len(counts) > 0.99 * len(table) else ()
        if cells and all(cell.isdecimal() for cell in cells):
            return "it numbers the rows"
        try:
            self._numbers(table, name)
        except UserError:
            return "its numbers are ambiguous"
        return None

    def read(self, path: Path, notes: Notes, refuse: Refuse = stop) -> Iterator[Recording]:
        yield self.records(self._joined(path, notes, training=False), notes)

    def read_table(
        self, source: InputFile | pd.DataFrame, notes: Notes, whole: bool = True
    ) -> Iterator[Recording]:
        yield self.records(self._table(source, notes, training=False), notes)

    def records(self, table: Table, notes: Notes, training: bool = False) -> Recording:
        def counted(name: str, values: np.ndarray, cells: Categories | None = None) -> np.ndarray:
            """What cannot be read counts as missing, unless most of the column is such."""
            if not np.isnan(values).any():
                return values.astype(np.float32)
            cells = cells or table.categories(name)
            bad = np.isnan(values) & (cells.codes >= 0)
            if bad.sum() > max(5, (cells.codes >= 0).sum() / 2):
                example = cells.names[cells.codes[bad][0]][:40]
                raise UserError(
                    f"{table.where}: most values of {name}, such as {example!r}, cannot be one."
                )
            notes[f"impossible values of {name} taken as missing"] += int(bad.sum())
            return values.astype(np.float32)

        signals: ColumnValues = {}
        dates, clocks = self._calendar(table)
        if dates:
            order = calendar.date_order(dates, self.date_order, table.where)
            signals |= _of_date(counted(DATE, calendar.days(dates, order), dates))
        if clocks:
            hhmm = calendar.is_hhmm(clocks) or bool(
                self.hhmm and max(map(len, clocks.names), default=0) < 3
            )
            signals["hour"] = hour = counted("time", calendar.hours(clocks, hhmm), clocks)
            signals["half_day"] = Categories(
                np.nan_to_num(hour // 12, nan=-1).astype(int), ("am", "pm")
            )
        if all(name in table for name in PLACE):
            place = np.stack([self._numbers(table, name, small=True) for name in PLACE])
            # Some write 77.7777 and 777.7777 for unknown, of which only one is impossible.
            place[:, (abs(place) > [[90], [180]]).any(axis=0)] = np.nan
            place[:, (place == 0).all(axis=0)] = np.nan  # what many systems write for unknown
            for name, values in zip(PLACE, place, strict=True):
                signals[name] = counted(name, values)
        elif lone := [name for name in PLACE if name in table]:
            notes[f"column {lone[0]} left out: the other coordinate is not named"] = 1
        for name in ("type", "road", INJURY, "people", "vehicles", *(self.inputs or ())):
            if name in table and name in ("type", "road", INJURY, *self.categories):
                signals[name] = table.categories(name, outcomes.spelling)
            elif name in table:
                signals[name] = counted(name, self._numbers(table, name))
        if {"people", "vehicles"} <= signals.keys():
            people, vehicles = (np.asarray(signals[name]) for name in ("people", "vehicles"))
            signals["people_per_vehicle"] = people / np.maximum(vehicles, 1)
        if OUTCOME in table:
            signals[OUTCOME] = self._outcome(table, training, notes)
        signals |= self._extra(table)
        units = {n: CATEGORY if isinstance(v, Categories) else "number" for n, v in signals.items()}
        return Recording(table.where, np.arange(len(table), dtype=float), signals, units, 1.0)

    def _extra(self, table: Table) -> ColumnValues:
        """What a format derives from its own columns."""
        return {}

    def _numbers(self, table: Table, name: str, small: bool = False) -> np.ndarray:
        """With `small`, no value is large enough for thousands marks, so a comma is a point."""
        column = table.columns[name]
        with contextlib.suppress(pa.ArrowInvalid):  # plain numbers are usual, and quick
            plain_numbers = (pc.replace_substring(column, ",", ".") if small else column).cast("f8")
            return np.asarray(Table("", pa.table({name: plain_numbers})).numbers([name])[0])
        cells = column.dictionary_encode().combine_chunks()
        texts = _numerals(cells.dictionary)
        if small:
            texts = pc.replace_substring(texts, ",", ".")
            texts = pc.if_else(pc.greater(pc.count_substring(texts, "."), 1), "", texts)
        distinct, rows = Table(table.where, pa.table({name: texts})), cells.indices.to_numpy()
        values = distinct.numbers([name], lenient=True)[0]
        odd = np.isnan(values) & (pc.binary_length(texts).to_numpy() > 0)
        if odd[rows].sum() > max(5, len(rows) / 100):  # fewer count as missing
            try:
                distinct.numbers([name])
            except UserError as error:  # its row is a place among the distinct values
                raise UserError(re.sub(r", data row \d+", "", str(error))) from None
        return np.asarray(values[rows])

    def _outcome(self, table: Table, training: bool, notes: Notes) -> np.ndarray:
        cells = table.categories(OUTCOME, outcomes.spelling)
        lists = (set(map(outcomes.spelling, listed)) for listed in (self.fatal, self.survived))
        known = outcomes.meanings(cells.names, *lists)
        values = np.array([*(known.get(text, np.nan) for text in cells.names), np.nan], np.float32)
        unknown = np.isnan(values[cells.codes]) & (cells.codes >= 0)
        share = values[cells.codes][~np.isnan(values[cells.codes])].sum() / len(table)
        if training and ((unknown.mean() > 0.05 and not self.fatal) or not 0 < share < 0.5):
            raise UserError(
                f"The outcome in {table.where} holds {', '.join(cells.present()[:8])[:200]}, of "
                f"which {share:.0%} read as fatal. Name the fatal values, as in 'data.fatal=[1]'."
            )
        if unknown.any():
            shown = ", ".join(cells[unknown].present()[:3])[:80]
            notes[f"outcomes that are neither fatal nor survived ({shown})"] += int(unknown.sum())
        return values[cells.codes]

    def _calendar(self, table: Table) -> tuple[Categories | None, Categories | None]:
        """The dates, and the times of day."""
        found = calendar.split(table.columns[DATE]) if DATE in table else None
        dates = found.dates if found else None
        if "time" in table:
            return dates, table.categories("time")
        # Spreadsheets write midnight after every plain date.
        if not found or not np.nan_to_num(found.seconds + ~found.has_seconds).any():
            return dates, None
        hours = np.nan_to_num(found.seconds // 3600, nan=-1).astype(int)
        return dates, Categories(hours, tuple(f"{hour}:00" for hour in range(25)))

    def _table(self, source: InputFile | pd.DataFrame, notes: Notes, training: bool) -> Table:
        headers = {role: [self.columns.get(role) or role] for role in ROLES}
        headers[OUTCOME] += [] if self.columns.get(OUTCOME) else ["fatal"]
        named = [role for role in ROLES if self.columns.get(role) or role == OUTCOME]
        named = [role for role in named if training and role not in self.optional_roles]
        required = {role: headers.pop(role) for role in named}
        optional = headers | {name: [name] for name in self.inputs or ()}
        try:
            table = read_named(source, required, optional, own_names=False, others=True)
        except LayoutError as error:
            if not error.missing:
                raise
            advice = f"Name the right one, as in data.columns.{error.missing[0]}=HEADER."
            raise LayoutError(f"{error} {advice}") from None
        notes.update(dict.fromkeys(table.notes - notes, 1))  # a file is read more than once
        # Of a file's own `hour` and the one derived from its time, the derived one is used.
        derived = {"month": DATE, "day": DATE, "weekday": DATE, "hour": "time", "half_day": "time"}
        twins = [name for name in _DERIVED if name in table and derived.get(name, name) in table]
        last = {
            str(cell).strip(" :").casefold() for cell in table.columns[-1:].to_pylist()[0].values()
        }
        rows = len(table) - (len(table) > 1 and "" in last and not last.isdisjoint(_TOTALS))
        notes["rows of totals left out"] += len(table) - rows
        return Table(table.where, table.columns.drop_columns(twins)[:rows])

    def _of_accidents(self, files: list[InputFile], notes: Notes) -> list[InputFile]:
        """Without the tables of something else, such as vehicles or persons."""
        if len(files) < 2:
            return files
        roles = {plain(self.columns.get(role) or role) for role in ROLES} | {"fatal"}
        outcome = {plain(self.columns.get(OUTCOME) or OUTCOME), "fatal"}
        headers = [set(map(plain, Head.of(file).headers)) for file in files]
        best = max(headers, key=lambda names: (bool(names & outcome), len(names & roles)))
        kept = []
        for file, names in zip(files, headers, strict=True):
            if names >= best & roles or 2 * len(names & best) > len(names | best):
                kept.append(file)
            else:
                notes[f"table {Path(file.name).name} left out: it has other columns"] = 1
        return kept

    def _joined(self, path: Path, notes: Notes, training: bool) -> Table:
        """Every table at `path`, in the order of their names."""
        tables: dict[bytes, Table] = {}
        for file in (files := self._of_accidents(self.files(path), notes)):
            content = hashlib.sha256(file.read()).digest() if len(files) > 1 else b""
            if content in tables:  # as a zip beside its unpacked file gives
                notes["second copies of a table left out"] = 1
            else:
                tables[content] = self._table(file, notes, training)
        if not tables:
            raise UserError(f"{path} holds no table.")
        parts = [table.columns for table in tables.values()]
        joined = pa.concat_tables(parts, promote_options="default")
        filled = [
            column.fill_null("") if column.null_count else column for column in joined.columns
        ]
        return Table(str(path), pa.table(filled, joined.column_names))


def _of_date(days: np.ndarray) -> ColumnValues:
    dates = pd.DatetimeIndex(pd.to_datetime(days.astype(float), unit="D"))
    weekdays = np.nan_to_num(dates.day_of_week.to_numpy(float), nan=-1).astype(int)
    month, day = (part.to_numpy(np.float32) for part in (dates.month, dates.day))
    return {DATE: days, "month": month, "day": day, "weekday": Categories(weekdays, WEEKDAYS)}


def _numerals(cells: pa.Array) -> pa.Array:
    """The cells that look like numbers, tidied; the others empty."""
    cells = pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKD"))
    number = "^[-+\N{MINUS SIGN}]?[.,]?\\d[\\d.,' ]*([eE][-+]?\\d+)?$"
    return pc.if_else(pc.match_substring_regex(cells, number), cells, "")


COMPONENT = Accidents
