"""Any table with a row for each accident. It is read as one recording, with a row a second."""

import contextlib
import hashlib
import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, PositiveFloat, field_validator

from datamodules.errors import Refuse, UserError, stop
from datamodules.readers import accident_headers, linked, outcomes, places
from datamodules.readers.linked import Joined, Layout
from datamodules.recognition import Guess
from datamodules.recordings import CATEGORY, Categories, Dataset, Notes, Recording
from datamodules.repeats import accident_numbers, numbered_by_id
from datamodules.sources import Reader
from datamodules.tables import dates as calendar
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile, list_tables
from datamodules.tables.headers import column_name, plain
from datamodules.tables.heads import Head
from datamodules.tables.parsing import read_named
from datamodules.tables.text import LayoutError
from datamodules.windows import COUNT, PART

OUTCOME, DATE, INJURY, PLACE = "outcome", "date", "injury", ("latitude", "longitude")
ACCIDENT = "accident number"  # of each row, where some rows are one accident
DEATHS, ROUTE, KM = "number of deaths", "name of the road", "km of the road"
CARRIED = "carried "  # starts the name of a column that goes into the predictions as it is
ROLES = (OUTCOME, DATE, "time", *PLACE, "type", "road", INJURY, "people", "vehicles")
_POINT, _GRID = "point", ("easting", "northing")  # roles only if they are named
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DERIVED = ("month", "day", "weekday", "hour", "half_day", "cluster", "people_per_vehicle")
_TOTALS = ("total", "totals", "grand total", "sum", "soma", "summe", "gesamt")
_IDENTIFIER = re.compile(r"(.*_)?(id|index|uuid|reference|row)|unnamed.*")
_OF_A_ROW = re.compile(r"(id|num)_.*|.*_(no|nr|ref|number)")  # in a table of vehicles or persons
_KEY = re.compile(r"(id|index|ref|reference|number|case|acc)$")
_ID = re.compile(
    r"id|(id|num)_?(acc|accident|acidente)|(.*_)?(accident|acidente|crash|collision|case|report)"
    r"_?(record_)?(id|index|key|no|nr|num|number|ref|reference)"
)

_FEW_CODES = 32  # a column of vehicles or persons with no more values is counted by value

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
    date_parts: tuple[str, ...] = ()
    crs: str | None = None
    id: str | None = None
    carry: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    tables: dict[str, Layout] = Field(default_factory=dict)
    route: tuple[str, ...] = ()
    km: str | None = None
    site_km: PositiveFloat | None = None
    unknown: tuple[str, ...] = ()
    aliases: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    names: dict[str, str] = Field(default_factory=dict)
    codes: dict[str, dict[str, str]] = Field(default_factory=dict)

    @field_validator("columns")
    @classmethod
    def _roles(cls, columns: dict[str, str | None]) -> dict[str, str | None]:
        if unknown := sorted(columns.keys() - {*ROLES, _POINT, *_GRID}):
            raise ValueError(f"{unknown[0]} is no role. Name other columns in data.inputs.")
        return columns

    @field_validator("inputs", "categories")
    @classmethod
    def _as_column_names(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and tuple(map(column_name, names))

    @field_validator("key", "carry", "route", mode="before")
    @classmethod
    def _as_list(cls, headers: object) -> object:
        return [headers] if isinstance(headers, str) else headers

    @field_validator("date_parts")
    @classmethod
    def _three(cls, parts: tuple[str, ...]) -> tuple[str, ...]:
        if len(parts) not in (0, 3):
            raise ValueError("takes the headers of the year, the month and the day.")
        return parts

    def name_of(self, header: str) -> str:
        """What a column is called once it is read: by its role, if it has one."""
        roles = (role for role in self._roles_read if plain(self.header_of(role)) == plain(header))
        return next(roles, column_name(header))

    def header_of(self, name: str) -> str:
        return self.columns.get(name) or name

    def readable(self, name: str) -> str:
        """A column's name for people."""
        given = {self.name_of(header): text for header, text in self.names.items()}
        name, _, part = name.partition(PART)
        return f"{part} {given.get(name) or self.header_of(name).replace('_', ' ')}".strip()

    @property
    def _roles_read(self) -> list[str]:
        return [*ROLES, *(role for role in (_POINT, *_GRID) if self.columns.get(role))]

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        guesses = (accident_headers.guess(head, given) for head in heads)
        return max(guesses, key=lambda g: (g.fit, len(g.settings["columns"])), default=Guess())

    def with_settings(self, changes: Mapping[str, Any]) -> Reader:
        if fixed := changes.keys() & {"path", "inputs", "categories", "tables", "codes"}:
            raise UserError(f"There is no setting data.{min(fixed)} for a trained model.")
        columns = self.columns | changes.get("columns", {})
        forgotten: dict[str, Any] = {"survived": []} if "fatal" in changes else {}
        return self.check({**self.plain(), **forgotten, **changes, "columns": columns}, "data")

    def files(self, path: Path) -> list[InputFile]:
        return list_tables(path, self.encoding)

    def settled(self, notes: Notes) -> Self:
        """Which columns are inputs and which are text, and how dates and hours are written."""
        table = self._joined(self.location, notes, training=True)
        if self.crs and not {_POINT, *_GRID} & {*self._roles_read}:
            raise UserError("data.crs needs data.columns.point, or .easting and .northing.")
        survived, names = self._survived(table.having(OUTCOME)), self._candidates(table)
        inputs, categories = [], {*self.categories, *map(self.name_of, self.codes)}
        if lacking := [name for name in self.categories if name not in table.having(name)]:
            raise UserError(f"{table.where} has no column {lacking[0]} for data.categories.")
        ids = self._accidents(table)[1] if self.inputs is None else []
        numbering, fatal = list(ids), None
        for name in names if self.inputs is None else self.inputs:
            if name not in names:
                raise UserError(
                    f"{table.where} has no column {name} for data.inputs, or it has a role."
                )
            holder = table.having(name)
            values = holder.categories(name)
            counts = np.bincount(values.codes + 1, minlength=len(values.names) + 1)[1:]
            numerals = _numerals(pa.array(values.names, pa.string()))
            numbers = counts @ (pc.binary_length(numerals).to_numpy() > 0)
            if numbers < 0.9 * counts.sum() or (holder is not table and len(counts) <= _FEW_CODES):
                categories.add(name)
            flaw = "it numbers the accidents" if name in ids else None
            if self.inputs is None:
                flaw = flaw or self._flaw(holder, name, counts, categories)
            if holder is table:
                unique = len(counts) == len(table) and not name.startswith("unnamed")
                numbering += [name] * bool(flaw and unique and _IDENTIFIER.fullmatch(name))
            elif not flaw:
                if fatal is None:
                    reader = self.model_copy(update={"survived": survived})
                    fatal = np.asarray(reader._outcomes(table, True, Counter())[OUTCOME])
                flaw = self._linked_flaw(table, name, values, name in categories, fatal)
            if flaw:
                notes[f"column {name} left out: {flaw}"] = 1
            else:
                inputs.append(name)
        dates, clocks = self._calendar(table)
        found = {
            "inputs": tuple(inputs),
            "survived": survived,
            "categories": tuple(name for name in inputs if name in categories),
            "date_order": dates and calendar.date_order(dates, self.date_order, table.where),
            "hhmm": bool(clocks and calendar.is_hhmm(clocks)) if self.hhmm is None else self.hhmm,
            "id": self.id or next(iter([*self._ids(table), *numbering]), None),
            "tables": dict(table.layouts),
        }
        if self.id and self.name_of(self.id) not in table:
            raise UserError(f"{table.where} has no column {self.id} for data.id.")
        return self.model_copy(update=found)

    def _candidates(self, table: Joined) -> list[str]:
        """The columns that could be inputs."""
        names = [*table.names, *(n for rows in table.linked.values() for n in rows.table.names)]
        listed = {name for layout in table.layouts.values() for name in layout.columns}
        used = [*self.key, *filter(None, [self.id]), *(self.date_parts if DATE in table else ())]
        taken = {*self._roles_read, *map(self.name_of, used)}
        return [
            name
            for name in dict.fromkeys(names)
            if name not in taken and (name in listed or not self.key or name in (self.inputs or ()))
            if name in table.having(name)
        ]

    def _linked_flaw(
        self, table: Joined, name: str, values: Categories, coded: bool, fatal: np.ndarray
    ) -> str | None:
        """Why a column of vehicles or persons is no input. An outcome is none even if named."""
        rows = table.holder(name)
        assert rows
        if outcomes.is_of_a_person(name) or rows.marks_deaths(values, fatal):
            return "it tells a person's own outcome"
        if self.inputs is None and _OF_A_ROW.fullmatch(name):
            return "it names or describes single rows"
        return "it has too many codes" if coded and len(values.names) > linked.MOST_CODES else None

    def load(self, notes: Notes) -> Dataset:
        table = self._joined(self.location, notes, training=True)
        rows = self.records(table, notes, training=True)
        return Dataset([_numbered(rows, self._accidents(table)[0], "kept in its fold", notes)])

    def _accidents(self, table: Table) -> tuple[np.ndarray | None, list[str]]:
        if self.key:  # joining has shown that no accident repeats
            return None, []
        return accident_numbers(table, [name for name in (DATE, "time") if name in table])

    def _ids(self, table: Table) -> list[str]:
        """The columns that name an accident."""
        stated = [self.name_of(header) for header in (*self.key, self.id) if header]
        found = [name for name in dict.fromkeys(stated) if name in table]
        return found or list(filter(_ID.fullmatch, table.names))[:1]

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
        yield self._to_predict(self._joined(path, notes, training=False), notes)

    def read_table(
        self, source: InputFile | pd.DataFrame, notes: Notes, whole: bool = True
    ) -> Iterator[Recording]:
        table = self._table(source, notes, training=False)
        yield self._to_predict(self._join([table], table.where, notes, training=False), notes)

    def _to_predict(self, table: Joined, notes: Notes) -> Recording:
        """Folds keep together what may be one accident. Totals trust an id, if there is one."""
        ids = [] if self.key else self._ids(table)
        when = [name for name in (DATE, "time") if name in table]
        accidents = numbered_by_id(table, ids[0], when) if ids else None
        accidents = self._accidents(table)[0] if accidents is None else accidents
        if accidents is not None and accidents.max() == len(table) - 1:
            accidents = None
        return _numbered(self.records(table, notes), accidents, "counted once in totals", notes)

    def records(self, table: Joined, notes: Notes, training: bool = False) -> Recording:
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
        if (place := self._place(table)) is not None:
            # Some write 77.7777 and 777.7777 for unknown, of which only one is impossible.
            place[:, (abs(place) > [[90], [180]]).any(axis=0)] = np.nan
            place[:, (place == 0).all(axis=0)] = np.nan  # what many systems write for unknown
            for name, values in zip(PLACE, place, strict=True):
                written = next(n for n in (name, *_GRID, _POINT) if n in table)
                cells = table.categories(written) if written != name else None
                signals[name] = counted(name, values, cells)
        elif lone := [name for name in (*PLACE, *_GRID) if name in table]:
            notes[f"column {lone[0]} left out: the other coordinate is not named"] = 1
        counts: ColumnValues = {}
        for name in ("type", "road", INJURY, "people", "vehicles", *(self.inputs or ())):
            coded = name in ("type", "road", INJURY, *self.categories)
            if name in table and coded:
                signals[name] = self._categories(table, name)
            elif name in table:
                signals[name] = counted(name, self._numbers(table, name))
            elif name == INJURY or not (rows := table.holder(name)):
                continue
            elif coded:
                counts |= rows.counts(name, self._categories(rows.table, name))
            else:
                values = counted(name, self._numbers(rows.table, name), rows.table.categories(name))
                signals |= rows.extremes(name, values)
        for kind, rows in table.linked.items():
            signals.setdefault(kind, rows.total(np.ones(len(rows.table))))
        if {"people", "vehicles"} <= signals.keys():
            people, vehicles = (np.asarray(signals[name]) for name in ("people", "vehicles"))
            signals["people_per_vehicle"] = people / np.maximum(vehicles, 1)
        signals |= counts | self._outcomes(table, training, notes) | self._extra(table)
        signals |= self._along_the_road(table) | self._carried(table)
        units = {n: CATEGORY if isinstance(v, Categories) else "number" for n, v in signals.items()}
        units |= dict.fromkeys(counts, COUNT)
        return Recording(table.where, np.arange(len(table), dtype=float), signals, units, 1.0)

    def _place(self, table: Table) -> np.ndarray | None:
        """(2, rows) latitudes and longitudes, from the first form that the table has."""
        named = {*self._roles_read} & {*table.names}
        if _POINT in named:
            return places.of_points(table, _POINT, self.crs)
        if named >= {*_GRID}:
            east, north = (self._numbers(table, name) for name in _GRID)
            return places.of_grid(east, north, self.crs, table.where)
        if named >= {*PLACE}:
            return np.stack([self._numbers(table, name, small=True) for name in PLACE])
        return None

    def _categories(self, table: Table, name: str) -> Categories:
        """Under their names in `codes`. Codes with one name become one category."""
        stated = next((v for k, v in self.codes.items() if self.name_of(k) == name), None)
        if stated is None and not self.key:
            return table.categories(name, outcomes.spelling)
        labels = {_code(code): label for code, label in (stated or {}).items()}
        return table.categories(name, lambda cell: labels.get(code := _code(cell), code))

    def _along_the_road(self, table: Table) -> ColumnValues:
        """Each accident's road and kilometre, for hot spots."""
        *route, km = (self.name_of(header) for header in (*self.route, self.km or ""))
        if not route or not all(name in table for name in (*route, km)):
            return {}
        parts = [table.categories(name, lambda cell: _code(cell).upper()) for name in route]
        numbers = np.ravel_multi_index(
            [part.codes + 1 for part in parts], [len(part.names) + 1 for part in parts]
        )
        _, first, codes = np.unique(numbers, return_index=True, return_inverse=True)
        names = [" ".join(words) for words in zip(*(p[first].tolist() for p in parts), strict=True)]
        # The police give the number 0 to a road that has none.
        known = np.all([part.positions(["0"]) < 0 for part in parts], axis=0)
        return {
            ROUTE: Categories(np.where(known, codes, -1), tuple(names)),
            KM: self._numbers(table, km, small=True).astype(np.float32),
        }

    def _carried(self, table: Table) -> ColumnValues:
        """The ids and `carry`, as text, under the table's own headers."""
        names = [*self._ids(table), *map(self.name_of, self.carry)]
        if lacking := [name for name in names if name not in table]:
            raise UserError(
                f"{table.where} has no column {lacking[0]} for data.carry. Name others, or none: "
                "'data.carry=[]'."
            )
        return {CARRIED + table.headers.get(name, name): table.ids(name) for name in names}

    def _outcomes(self, table: Joined, training: bool, notes: Notes) -> ColumnValues:
        """Whether someone died, and how many. A linked table tells it of each person."""
        found: ColumnValues = {}
        if persons := table.holder(OUTCOME):
            deaths = persons.total(self._deaths(persons.table, training, notes))
            found = {OUTCOME: np.minimum(deaths, 1), DEATHS: deaths}
        if OUTCOME in table:
            own = self._deaths(table, training, notes)
            deaths = np.where(own > 0, np.fmax(own, deaths), own) if persons else own
            found = {OUTCOME: np.minimum(own, 1), DEATHS: deaths}
        return found

    def _extra(self, table: Table) -> ColumnValues:
        """What a format derives from its own columns."""
        return {}

    def _numbers(self, table: Table, name: str, small: bool = False) -> np.ndarray:
        """With `small`, no value is large enough for thousands marks, so a comma is a point."""
        column = table.columns[name]
        with contextlib.suppress(pa.ArrowInvalid):  # plain numbers are usual, and quick
            commas = small and pc.any(pc.match_substring(column[:100], ",")).as_py()
            plain_numbers = (pc.replace_substring(column, ",", ".") if commas else column).cast(
                "f8"
            )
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

    def _deaths(self, table: Table, training: bool, notes: Notes) -> np.ndarray:
        """Of each row: their number where the column counts them, else 1 or 0."""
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
        if not self.fatal:  # 99 and above are the usual codes for an unknown number
            values *= [*(int(t) if re.fullmatch(r"\d\d?(?<!99)", t) else 1 for t in cells.names), 1]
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
        aliases = {self.name_of(header): others for header, others in self.aliases.items()}
        others = [*self.key, *self.carry, *self.route, *filter(None, [self.id, self.km]), *aliases]
        names = [*self._roles_read, *(self.inputs or ()), *map(self.name_of, others)]
        optional = {name: [self.header_of(name), *aliases.get(name, ())] for name in names}
        optional[OUTCOME] += [] if self.columns.get(OUTCOME) else ["fatal"]
        needed = self._needed_roles if training and not self.key else []
        required = {role: optional.pop(role) for role in needed}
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
        columns = table.columns.drop_columns(twins)[:rows]
        for at, name in enumerate(columns.column_names if self.unknown else ()):
            if name not in PLACE:
                unknown = pc.is_in(pc.utf8_trim_whitespace(columns[name]), pa.array(self.unknown))
                columns = columns.set_column(at, name, pc.if_else(unknown, "", columns[name]))
        return Table(table.where, columns, table.headers)

    @property
    def _needed_roles(self) -> list[str]:
        """Those that a table must have, to train on it."""
        named = [role for role in self._roles_read if self.columns.get(role) or role == OUTCOME]
        return [role for role in named if role not in self.optional_roles]

    def _of_accidents(self, files: list[InputFile], notes: Notes) -> list[InputFile]:
        """Without the tables of something else, such as vehicles or persons."""
        if len(files) < 2 or self.key:
            return files
        roles = {plain(self.columns.get(role) or role) for role in ROLES} | {"fatal"}
        outcome = {plain(self.columns.get(OUTCOME) or OUTCOME), "fatal"}
        heads = {file: Head.of(file).headers for file in files}
        headers = [set(map(plain, heads[file])) for file in files]
        best = max(headers, key=lambda names: (bool(names & outcome), len(names & roles)))
        kept = []
        for file, names in zip(files, headers, strict=True):
            if names >= best & roles or 2 * len(names & best) > len(names | best):
                kept.append(file)
            else:
                notes[f"table {Path(file.name).name} left out: it has other columns"] = 1
                keys = [h for h in heads[file] if plain(h) in best and _KEY.search(plain(h))]
                if keys:
                    notes[f"tables left out that data.key={keys[0]} might join"] = 1
        return kept

    def _joined(self, path: Path, notes: Notes, training: bool) -> Joined:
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
        return self._join(list(tables.values()), str(path), notes, training)

    def _join(self, tables: list[Table], where: str, notes: Notes, training: bool) -> Joined:
        if not self.key:
            whole = linked.stacked(tables, where)
            return self._with_date(Joined(where, whole.columns, whole.headers))
        key = list(map(self.name_of, self.key))
        keyed = [table for table in tables if all(name in table for name in key)]
        if not keyed:
            raise UserError(f"No table in {where} has {' and '.join(self.key)}, for data.key.")
        for name in sorted({t.where for t in tables} - {t.where for t in keyed}):
            notes[f"table {Path(name).name} left out: it lacks the key"] = 1
        layouts = {
            kind: Layout(columns=tuple(map(self._listed_name, layout.columns)), many=layout.many)
            for kind, layout in self.tables.items()
        } or linked.find_layouts(keyed, key, ROLES, shared=OUTCOME)
        told: Notes = Counter()
        table = linked.join(keyed, key, layouts, where, told)
        notes |= told  # the larger count of the two: tables are read more than once
        for kind in [kind for kind in layouts if kind not in table.layouts]:
            needed = [
                n for n in layouts[kind].columns if n in (self.inputs or ()) and n not in table
            ]
            if needed or (layouts[kind].many and kind not in table and not training):
                raise UserError(
                    f"{where} lacks the table of {kind}, which the model needs. Give a folder or a "
                    "zip with all the tables."
                )
            notes[f"tables of {kind} that are not there"] = 1
        for role in self._needed_roles if training else ():
            if role not in table.having(role):
                raise UserError(
                    f"No table in {where} has {self.header_of(role)}. Add that table, or name the "
                    f"right column, as in data.columns.{role}=HEADER."
                )
        return self._with_date(table)

    def _listed_name(self, column: str) -> str:
        return column if column in self._roles_read else self.name_of(column)

    def _with_date(self, table: Joined) -> Joined:
        """With a date from `date_parts`, if the table has all three."""
        names = list(map(self.name_of, self.date_parts))
        if not names or DATE in table or not all(name in table for name in names):
            return table
        year, month, day = table.numbers(names, lenient=True)
        year = np.select([year < 69, year < 100], [year + 2000, year + 1900], year)
        number = pa.array(year * 10_000 + month * 100 + day, from_pandas=True)
        dates = number.cast(pa.int64(), safe=False).cast(pa.string()).fill_null("")
        return replace(table, columns=table.columns.append_column(DATE, dates))


def is_input(name: str) -> bool:
    """Whether a model may read this signal of a table."""
    return name not in (OUTCOME, DATE, ACCIDENT, DEATHS, ROUTE, KM) and not name.startswith(CARRIED)


def _numbered(rows: Recording, accidents: np.ndarray | None, how: str, notes: Notes) -> Recording:
    if accidents is None:
        return rows
    notes[f"rows of an earlier row's accident, {how}"] += len(accidents) - 1 - int(accidents.max())
    signals, units = {**rows.signals, ACCIDENT: accidents}, {**rows.units, ACCIDENT: "number"}
    return replace(rows, signals=signals, units=units)


def _code(cell: str) -> str:
    """Some years write the code 7 as 07."""
    text = outcomes.spelling(cell)
    return text.lstrip("0") or "0" if text.isdecimal() else text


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
