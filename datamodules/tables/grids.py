"""Logs that are no table of a row for each time, but can be made into one."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa

from datamodules.errors import UserError
from datamodules.signals import TIME
from datamodules.tables.cells import Table
from datamodules.tables.headers import plain
from datamodules.units import factor

MAX_CELLS = 10**8


class Grid(ABC):
    """Signals on clocks of their own. A table is made only of those that are wanted."""

    name: str
    headers: list[str]  # that of the time comes first

    @abstractmethod
    def table(self, positions: Mapping[str, int], text: Collection[str]) -> Table:
        """A cell is empty where its signal has no sample. A signal without any is left out.

        `positions` are places in `headers`, by name. Columns that are not `text` may be numbers.
        """

    def require_small(self, rows: int, columns: int) -> None:
        if rows * columns > MAX_CELLS:
            raise UserError(
                f"{self.name} has {columns:,} signals at {rows:,} times, which is too much. Choose "
                "some: data.other_columns=false +data.columns.speed=NAME."
            )


class Pivot(Grid):
    """A table with a row for each reading: the columns `time`, `name`, `value` and perhaps `unit`.

    `seconds` are its times as numbers, in any unit.
    """

    def __init__(self, readings: Table, seconds: np.ndarray) -> None:
        spellings: dict[str, str] = {}  # the first of each name
        names = readings.categories("name", lambda name: spellings.setdefault(plain(name), name))
        self._readings = readings
        self.name, self.headers = readings.where, [readings.headers[TIME], *names.names]
        kept = np.flatnonzero((names.codes >= 0) & ~np.isnan(seconds))
        lost = Counter({"readings without a time or a name left out": len(readings) - len(kept)})
        self._notes = readings.notes + lost
        by_name = kept[np.argsort(names.codes[kept], kind="stable")]
        back = (np.diff(seconds[by_name]) < -1) & (np.diff(names.codes[by_name]) == 0)
        if not back.any():  # else the clock starts again, which the order of the rows must show
            kept = kept[np.argsort(seconds[kept], kind="stable")]
        self._kept, self._codes, self._seconds = kept, names.codes[kept], seconds[kept]

    def table(self, positions: Mapping[str, int], text: Collection[str]) -> Table:
        wanted = np.isin(self._codes + 1, list(positions.values()))
        if not wanted.any():
            wanted[:] = True
        kept, codes = self._kept[wanted], self._codes[wanted]
        moment = np.cumsum(np.diff(self._seconds[wanted], prepend=np.nan) != 0)
        order = np.lexsort((codes, moment))
        starts = (np.diff(codes[order], prepend=-1) != 0) | (np.diff(moment[order], prepend=0) != 0)
        repeat, places = np.empty(len(kept), int), np.arange(len(kept))
        repeat[order] = places - np.maximum.accumulate(places * starts)
        # Under a coarse clock each repeated reading needs a row. Otherwise the last counts.
        notes = self._notes.copy()
        if (repeat > 0).sum() < 0.4 * len(repeat):
            notes["readings with a repeated time left out"] += int((repeat > 0).sum())
            repeat[:] = 0
        key = moment * (repeat.max(initial=0) + 1) + repeat
        _, firsts, rows = np.unique(key, return_index=True, return_inverse=True)
        self.require_small(len(firsts), len(positions))

        source, columns, units = self._readings.columns, {}, dict(self._readings.units)
        stated = self._readings.categories("unit") if "unit" in self._readings else None
        for name, position in positions.items():
            if not position:
                columns[name] = source[TIME].take(kept[firsts])
                continue
            taken = np.full(len(firsts), -1)
            taken[rows[codes == position - 1]] = samples = kept[codes == position - 1]
            columns[name] = source["value"].take(pa.array(taken, mask=taken < 0)).fill_null("")
            found = stated[samples].present() if stated else []
            if others := [unit for unit in found if factor(unit, found[0]) != 1]:
                raise UserError(
                    f"{self.name} gives {self.headers[position]} in {found[0]} and in {others[0]}. "
                    "Keep one."
                )
            units |= dict.fromkeys([name], found[0]) if found else {}
        headers = {name: self.headers[position] for name, position in positions.items()}
        return Table(self.name, pa.table(columns), headers, units, notes)
