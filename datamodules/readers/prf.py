"""The Brazilian federal highway police's files, with a row for each accident (`datatranYYYY`)."""

import numpy as np

from datamodules.readers.accidents import INJURY, Accidents, ColumnValues
from datamodules.recordings import Categories
from datamodules.tables.cells import Table

_INJURED = ("feridos_leves", "feridos_graves")


class Prf(Accidents):
    def _numbers(self, table: Table, name: str, plain: bool = True) -> np.ndarray:
        return super()._numbers(table, name, plain=True)

    def _extra(self, table: Table) -> ColumnValues:
        """The worst injury among the survivors."""
        if not all(name in table for name in _INJURED):
            return {}
        minor, serious = (self._numbers(table, name) for name in _INJURED)
        codes = np.select([serious > 0, minor > 0, minor + serious == 0], [2, 1, 0], -1)
        return {INJURY: Categories(codes, ("none", "minor", "serious"))}


COMPONENT = Prf
