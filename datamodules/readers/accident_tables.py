"""Opening the tables of accidents, vehicles and persons, and joining them."""

import hashlib
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import UserError
from datamodules.readers import linked
from datamodules.readers.accident_settings import (
    DATE,
    OUTCOME,
    PLACE,
    ROLES,
    AccidentSettings,
)
from datamodules.readers.linked import Joined, Layout
from datamodules.recordings import Notes
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile, list_tables
from datamodules.tables.headers import plain
from datamodules.tables.heads import Head
from datamodules.tables.parsing import read_named
from datamodules.tables.text import LayoutError

_DERIVED = ("month", "day", "weekday", "hour", "half_day", "cluster", "people_per_vehicle")
_TOTALS = ("total", "totals", "grand total", "sum", "soma", "summe", "gesamt")
_KEY = re.compile(r"(id|index|ref|reference|number|case|acc)$")


class AccidentTables(AccidentSettings):
    """From files to one joined table of text."""

    def files(self, path: Path) -> list[InputFile]:
        return list_tables(path, self.encoding)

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
