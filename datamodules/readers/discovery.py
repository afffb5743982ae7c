"""Which of the other columns of a user's tables are channels.

Anything that tells the time, the recording or the label would give a score that means nothing.
"""

import re
from collections.abc import Collection, Iterable

import numpy as np

from datamodules.errors import UserError
from datamodules.recordings import MAX_CATEGORIES, Notes
from datamodules.tables.cells import Table
from datamodules.tables.headers import words

_NAMES = re.compile(
    r"(.* )?(label|target|class|event|crash|collision|accident|id|index|timestamp|date|utc)s?( .*)?"
    r"|time|t|frame|sync|row|group|fold|vehicle|person|driver|trip|recording|path|unnamed.*"
    r"|lat|latitude|lon|lng|long|longitude"
)
_PLACE_OR_CLOCK = re.compile(r"\b(latitude|longt?itude|timestamp|since ?1970|gps (lat|lon|lng))\b")
_MOST_COLUMNS = 2000
_CLOCKLIKE_VALUES = 10  # a column that never falls, with this many values, is counting something


class _Column:
    def __init__(self) -> None:
        self.tables = 0
        self.texts: set[str] = set()
        self.named = self.filled = self.varies = self.swings = self.rich = False
        self.error: UserError | None = None

    def see(self, table: Table, name: str, parts: list[np.ndarray]) -> None:
        self.tables += 1
        self.named |= bool(
            _NAMES.fullmatch(re.sub(r"[\W_]+", " ", name).strip())
            or _PLACE_OR_CLOCK.search(words(table.headers.get(name, name)))
            or (name == "y" and "x" not in table)  # beside x it is an axis
            or (table.holds_times(name) and re.search(r"\d:\d\d:\d\d", table.first(name)))
        )
        if self.named:
            return
        self.filled |= not table.is_empty(name)
        try:
            values = table.numbers([name])[0]
        except UserError as error:
            found = table.categories(name, str.casefold)
            digits = np.array(
                [bool(re.fullmatch(r"[-+., ]*\d[-+\d.,e ]*", text)) for text in found.names]
            )
            if digits[found.codes[found.codes >= 0]].mean() > 0.5:
                self.error = error  # numbers with a bad cell
            if len(self.texts) <= MAX_CATEGORIES:
                self.texts.update(found.names)
            self.varies |= len(found.names) > 1
            self.swings = True
            return
        steps = np.concatenate([np.diff(values[rows][~np.isnan(values[rows])]) for rows in parts])
        self.varies |= bool(steps.any())
        self.swings |= bool((steps > 0).any() and (steps < 0).any())
        self.rich |= bool(np.count_nonzero(steps) >= _CLOCKLIKE_VALUES)

    def flaw(self, tables: int) -> str | None:
        if self.named:
            return "named like a label, clock, place or id"
        if not self.filled:
            return "empty"
        if self.tables < tables:
            return "not in every table"
        if len(self.texts) > MAX_CATEGORIES:
            return "free text"
        if not self.varies:
            return "never changes within a recording"
        if self.rich and not self.swings:
            return "counts time, rows or distance"
        return None


def find_channels(
    tables: Iterable[tuple[Table, list[str], list[np.ndarray]]],
    notes: Notes,
    optional: Collection[str] = (),
) -> dict[str, bool]:
    """For each channel, whether it is text.

    Each table comes with the names of its other columns, and the rows of each recording in it.
    Some tables may lack the `optional` channels.
    """
    columns: dict[str, _Column] = {}
    count = 0
    for table, names, parts in tables:
        count += 1
        for name in names:
            columns.setdefault(name, _Column()).see(table, name, parts)
        if len(columns) > _MOST_COLUMNS:
            raise UserError(
                f"{table.where} has over {_MOST_COLUMNS} columns. Set data.other_columns=false, "
                "and name each channel, as in +data.columns.speed=HEADER."
            )
    channels = {}
    for name, column in columns.items():
        if flaw := column.flaw(1 if name in optional else count):
            notes[f"column {name} left out: {flaw}"] = 1
        elif column.error:
            raise column.error
        else:
            channels[name] = bool(column.texts)
    return channels
