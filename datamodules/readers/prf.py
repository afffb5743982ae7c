"""The Brazilian federal highway police's files, with a row for each accident or for each person."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from datamodules.readers.accident_settings import DATE, INJURY, OUTCOME, PLACE
from datamodules.readers.accident_values import ColumnValues
from datamodules.readers.accidents import Accidents
from datamodules.readers.outcomes import spelling
from datamodules.recognition import Fit, Guess
from datamodules.recordings import Categories, Notes
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile
from datamodules.tables.headers import column_name
from datamodules.tables.heads import Head
from datamodules.tables.text import LayoutError

_INJURED = ("feridos_leves", "feridos_graves")
_PERSON, _STATE = "pesid", "estado_fisico"
# Each count of an accident, and how a person's state says the same.
_COUNTS = {OUTCOME: "morto|bito", _INJURED[0]: "leve", _INJURED[1]: "grave"}


class Prf(Accidents):
    """`datatranYYYY`, and `acidentesYYYY`, whose persons are counted into accidents."""

    # There are no coordinates before 2017, and the tables of persons have no counts.
    optional_roles = (OUTCOME, *PLACE, "people", "vehicles")

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        names = [set(map(column_name, head.headers)) for head in heads]
        found = any("data_inversa" in some and some & {"mortos", _STATE} for some in names)
        return Guess(Fit.SURE if found else Fit.NO)

    def _table(self, source: InputFile | pd.DataFrame, notes: Notes, training: bool) -> Table:
        table = super()._table(source, notes, training)
        if all(name in table for name in ("id", _PERSON, _STATE)):
            table = _by_accident(table, notes)
        if DATE not in table and "time" not in table:
            raise LayoutError(
                f"{table.where} is no table of Brazil's federal highway police: it has no "
                f"{self.columns[DATE]}. For other tables, train a model: see roadzoo inspect."
            )
        if training and OUTCOME not in table:
            raise LayoutError(f"{table.where} has no column {self.columns[OUTCOME]}.")
        return table

    def _numbers(self, table: Table, name: str, small: bool = True) -> np.ndarray:
        return super()._numbers(table, name, small=True)

    def _categories(self, table: Table, name: str) -> Categories:
        """The highway 40 is also written 040 and BR-040."""
        if name != "br":
            return super()._categories(table, name)
        return table.categories(name, lambda cell: re.sub(r"^(br\W*)?0*(?=\d)", "", spelling(cell)))

    def _extra(self, table: Table) -> ColumnValues:
        """The worst injury among the survivors."""
        if not all(name in table for name in _INJURED):
            return {}
        minor, serious = (self._numbers(table, name) for name in _INJURED)
        codes = np.select([serious > 0, minor > 0, minor + serious == 0], [2, 1, 0], -1)
        return {INJURY: Categories(codes, ("none", "minor", "serious"))}


def _by_accident(table: Table, notes: Notes) -> Table:
    """The first row of each accident, with its counts. A person may have a row for each cause."""
    accident = table.identifiers("id").codes
    first = np.unique(accident, return_index=True)[1]

    def count(name: str, among: np.ndarray | bool = True) -> pa.Array:
        codes = table.categories(name).codes
        pairs = pd.DataFrame({"accident": accident, name: codes})[(codes >= 0) & among]
        counts = np.bincount(pairs.drop_duplicates()["accident"], minlength=len(first))
        return pa.array(counts).cast(pa.string())

    states = table.categories(_STATE, str.casefold)
    columns = dict(zip(table.names, table.columns.take(first).columns, strict=True))
    for name, pattern in _COUNTS.items():
        matches = pd.Series([*states.names, ""]).str.contains(pattern).to_numpy(bool)
        columns[name] = count(_PERSON, matches[states.codes])
    columns["people"] = count(_PERSON)
    if "id_veiculo" in table:
        columns["vehicles"] = count("id_veiculo")
    notes[f"rows of persons counted into {len(first):,} accidents"] = len(table)
    return Table(table.where, pa.table(columns), table.headers)


COMPONENT = Prf
