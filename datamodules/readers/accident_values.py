"""The cells of a table of accidents as numbers, categories, dates, places and outcomes."""

import contextlib
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import UserError
from datamodules.readers import outcomes, places
from datamodules.readers.accident_settings import (
    CARRIED,
    DATE,
    DEATHS,
    GRID,
    INJURY,
    KM,
    OUTCOME,
    PLACE,
    POINT,
    ROUTE,
)
from datamodules.readers.accident_tables import AccidentTables
from datamodules.readers.linked import Joined
from datamodules.recordings import CATEGORY, Categories, Notes, Recording
from datamodules.tables import dates as calendar
from datamodules.tables.cells import Table
from datamodules.windows import COUNT

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ID = re.compile(
    r"id|(id|num)_?(acc|accident|acidente)|(.*_)?(accident|acidente|crash|collision|case|report)"
    r"_?(record_)?(id|index|key|no|nr|num|number|ref|reference)"
)
ColumnValues = dict[str, np.ndarray | Categories]


class AccidentValues(AccidentTables):
    """From a joined table to a recording with a row for each accident."""

    def _ids(self, table: Table) -> list[str]:
        """The columns that name an accident."""
        stated = [self.name_of(header) for header in (*self.key, self.id) if header]
        found = [name for name in dict.fromkeys(stated) if name in table]
        return found or list(filter(_ID.fullmatch, table.names))[:1]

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
                written = next(n for n in (name, *GRID, POINT) if n in table)
                cells = table.categories(written) if written != name else None
                signals[name] = counted(name, values, cells)
        elif lone := [name for name in (*PLACE, *GRID) if name in table]:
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
        if POINT in named:
            return places.of_points(table, POINT, self.crs)
        if named >= {*GRID}:
            east, north = (self._numbers(table, name) for name in GRID)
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
        texts = only_numerals(cells.dictionary)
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


def _code(cell: str) -> str:
    """Some years write the code 7 as 07."""
    text = outcomes.spelling(cell)
    return text.lstrip("0") or "0" if text.isdecimal() else text


def _of_date(days: np.ndarray) -> ColumnValues:
    dates = pd.DatetimeIndex(pd.to_datetime(days.astype(float), unit="D"))
    weekdays = np.nan_to_num(dates.day_of_week.to_numpy(float), nan=-1).astype(int)
    month, day = (part.to_numpy(np.float32) for part in (dates.month, dates.day))
    return {DATE: days, "month": month, "day": day, "weekday": Categories(weekdays, WEEKDAYS)}


def only_numerals(cells: pa.Array) -> pa.Array:
    """The cells that look like numbers, tidied; the others empty."""
    cells = pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKD"))
    number = "^[-+\N{MINUS SIGN}]?[.,]?\\d[\\d.,' ]*([eE][-+]?\\d+)?$"
    return pc.if_else(pc.match_substring_regex(cells, number), cells, "")
