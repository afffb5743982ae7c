"""Any table with a row for each accident. It is read as one recording, with a row a second."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import Refuse, UserError, stop
from datamodules.readers import accident_headers, linked, outcomes
from datamodules.readers.accident_settings import (
    ACCIDENT,
    DATE,
    GRID,
    OUTCOME,
    POINT,
)
from datamodules.readers.accident_values import AccidentValues, only_numerals
from datamodules.readers.linked import Joined
from datamodules.recognition import Guess
from datamodules.recordings import Categories, Dataset, Notes, Recording
from datamodules.repeats import accident_numbers, numbered_by_id
from datamodules.tables import dates as calendar
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile
from datamodules.tables.heads import Head

_IDENTIFIER = re.compile(r"(.*_)?(id|index|uuid|reference|row)|unnamed.*")
_OF_A_ROW = re.compile(r"(id|num)_.*|.*_(no|nr|ref|number)")  # in a table of vehicles or persons

_FEW_CODES = 32  # a column of vehicles or persons with no more values is counted by value


class Accidents(AccidentValues):
    """The settings are those of `conf/data/accidents.yaml`."""

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        guesses = (accident_headers.guess(head, given) for head in heads)
        return max(guesses, key=lambda g: (g.fit, len(g.settings["columns"])), default=Guess())

    def settled(self, notes: Notes) -> Self:
        """Which columns are inputs and which are text, and how dates and hours are written."""
        table = self._joined(self.location, notes, training=True)
        if self.crs and not {POINT, *GRID} & {*self._roles_read}:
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
            numerals = only_numerals(pa.array(values.names, pa.string()))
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


def _numbered(rows: Recording, accidents: np.ndarray | None, how: str, notes: Notes) -> Recording:
    if accidents is None:
        return rows
    notes[f"rows of an earlier row's accident, {how}"] += len(accidents) - 1 - int(accidents.max())
    signals, units = {**rows.signals, ACCIDENT: accidents}, {**rows.units, ACCIDENT: "number"}
    return replace(rows, signals=signals, units=units)


COMPONENT = Accidents
