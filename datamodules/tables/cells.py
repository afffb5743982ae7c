"""Columns turned into numbers and labels, or into an error that names the cell."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import UserError
from datamodules.recordings import Categories, Notes
from datamodules.units import is_unit, split_header

MISSING = ("", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "(null)")
NO_NUMBER = (*MISSING, "-", "--", "∞", "-∞")  # which may be names, in a column of text
_LARGEST = 1e30  # safely within float32, in any unit
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


@dataclass(frozen=True)
class Table:
    """The wanted columns of one file, as text. Those of numbers may be parsed already."""

    where: str
    columns: pa.Table
    headers: Mapping[str, str] = field(default_factory=dict)  # as the file writes them
    units: Mapping[str, str] = field(default_factory=dict)  # from a row under the header
    notes: Notes = field(default_factory=Counter)  # on how the file was read

    def __len__(self) -> int:
        return int(self.columns.num_rows)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    @functools.cached_property
    def names(self) -> list[str]:
        return list(self.columns.column_names)

    def stated_unit(self, name: str, quantity: str | None) -> str | None:
        """The unit under or in a column's header. For an unknown quantity, only a known unit."""
        in_header = split_header(self.headers.get(name, ""), quantity)[1]
        if in_header and is_unit(in_header) and not is_unit(self.units.get(name, "")):
            return in_header
        return self.units.get(name) or (in_header if quantity else None)

    def holds_times(self, name: str) -> bool:
        """Whether a column is text with times of day, as opposed to numbers."""
        column = self.columns[name]
        return column.type == pa.string() and bool(pc.any(pc.match_substring(column, ":")).as_py())

    def categories(self, name: str, spell: Callable[[str], str] = str) -> Categories:
        """Trimmed text. `spell` is called once for each distinct cell, and may merge them."""
        encoded = self.columns[name].dictionary_encode().combine_chunks()
        cells = [unicodedata.normalize("NFKC", c).strip() for c in encoded.dictionary.to_pylist()]
        names: dict[str, int] = {}
        codes = [-1 if c in MISSING else names.setdefault(spell(c), len(names)) for c in cells]
        return Categories(np.array(codes, np.int32).take(encoded.indices.to_numpy()), tuple(names))

    def ids(self, name: str, spell: Callable[[str], str] = str) -> Categories:
        """`categories`, for a column of many different cells. Plain digits stay as they are."""
        cells = self.columns[name].combine_chunks()
        odd = pc.invert(pc.ascii_is_decimal(cells))
        others = Table(self.where, pa.table({name: cells.filter(odd)})).categories(name, spell)
        spelt = pa.array([*others.names, None], cells.type).take(
            others.codes % (len(others.names) + 1)
        )
        encoded = pc.replace_with_mask(cells, odd, spelt).dictionary_encode()
        codes = encoded.indices.fill_null(-1).to_numpy()
        return Categories(codes, tuple(encoded.dictionary.to_pylist()))

    def identifiers(self, name: str) -> Categories:
        """Text that names something: never missing, and whole numbers as plain digits."""
        found = self.categories(name, plain_code)
        self.require(name, found.codes >= 0, "is missing")
        return found

    def split_by(self, name: str) -> Iterator[tuple[str, np.ndarray]]:
        """Each identifier in a column, with the positions of its rows."""
        found = self.identifiers(name)
        if len(found.names) == 1:
            return iter([(found.names[0], np.arange(len(self)))])
        order = np.argsort(found.codes, kind="stable")
        return zip(
            found.names, np.split(order, np.bincount(found.codes).cumsum()[:-1]), strict=True
        )

    def numbers(self, names: Sequence[str], lenient: bool = False) -> np.ndarray:
        """(len(names), rows) float64. Missing, infinite and absurdly large cells are NaN.

        With `lenient`, so are cells that are no number, or an ambiguous one.
        """
        chosen = self.columns.select(names)
        if not len(self) or not names:
            return np.empty((len(names), len(self)))
        if (texts := chosen.schema.types.count(pa.string())) == len(names):
            cells = pa.chunked_array(
                [chunk for column in chosen.columns for chunk in column.chunks]
            )
            try:
                numbers = (cells := without_missing(cells)).cast(pa.float64())
            except pa.ArrowInvalid:
                numbers = self._respell(cells, names, lenient).cast(pa.float64())
            parts = [numbers.to_numpy().reshape(len(names), len(self))]
        elif texts:
            return np.concatenate([self.numbers([name], lenient) for name in names])
        else:
            parts = [
                batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().T
                for batch in chosen.to_batches()
            ]
        values = np.concatenate(parts, axis=1)
        values[(values >= _LARGEST) | (values <= -_LARGEST)] = np.nan
        return values

    def is_empty(self, name: str) -> bool:
        """Whether a column is there, but has no value."""
        if name not in self:
            return False
        column = self.columns[name]
        return (
            not self.first(name) if column.type == pa.string() else column.null_count == len(self)
        )

    def first(self, name: str) -> str:
        """The first cell of a text column that is not missing; or nothing."""
        for cells in (self.columns[name][:100], self.columns[name]):
            if len(present := without_missing(cells).drop_null()):
                return str(present[0])
        return ""

    def require(self, name: str, good: np.ndarray, otherwise: str) -> None:
        """Refuse the table at the first row of column `name` that is not `good`."""
        if not good.all():
            self._refuse(name, int(np.argmin(good)), otherwise)

    def _refuse(self, name: str, row: int, problem: str) -> NoReturn:
        cell = self.columns[name][row].as_py()
        cell = "" if cell is None else str(cell)[:40]
        raise UserError(f"{self.where}, data row {row + 1}: {name} {cell!r} {problem}.")

    def _respell(
        self, cells: pa.ChunkedArray, names: Sequence[str], lenient: bool
    ) -> pa.ChunkedArray:
        """Write decimal commas and thousands marks as Python does."""

        def refuse(bad: pa.ChunkedArray, problem: str) -> None:
            nonlocal cells
            if lenient:
                cells = pc.if_else(bad, None, cells)
            elif (first := pc.index(bad, True).as_py()) >= 0:
                self._refuse(names[first // len(self)], first % len(self), problem)

        def unlike_thousands(mark: str) -> pa.ChunkedArray:
            grouped = rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^{mark}\d]\d+)?$"
            fits = pc.match_substring_regex(cells, grouped)
            return pc.and_not(pc.match_substring(cells, mark), fits)

        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        cells = pc.replace_substring_regex(cells, "[ '\u00a0\u202f](\\d{3})", r"\1")
        points, commas = (pc.sum(unlike_thousands(mark)).as_py() or 0 for mark in ".,")
        if not points and not commas:
            unclear = "may hold a decimal or a thousands mark. Save it without thousands marks"
            refuse(pc.match_substring(cells, ","), unclear)
        decimal, thousands = (",", ".") if commas > points else (".", ",")
        refuse(unlike_thousands(thousands), f"is not a number with {decimal!r} before its decimals")
        cells = pc.replace_substring(pc.replace_substring(cells, thousands, ""), decimal, ".")
        refuse(pc.invert(pc.match_substring_regex(cells, _NUMBER)), "is not a number")
        return cells


def plain_code(cell: str) -> str:
    """Undo what a spreadsheet does to a number: `1200.0`, `1,200` and `1.2E+03` are `1200`."""
    if cell.isdecimal():
        return cell
    if re.fullmatch(r"[1-9]\d{0,2}(([, ]\d{3})+|\.(?!000)\d{3})", cell):
        return re.sub(r"\D", "", cell)
    if re.fullmatch(r"\d+[.,]0+|\d([.,]\d+)?[eE]\+\d\d", cell):
        return f"{Decimal(cell.replace(',', '.')).normalize():f}"
    return cell


def without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed, and null where a number or a time is missing."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(NO_NUMBER)), None, cells)
