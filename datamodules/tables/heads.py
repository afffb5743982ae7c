"""The headers and first rows of a file, from which a reader tells whether it is its format."""

import csv
import functools
import io
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile
from datamodules.tables.parsing import is_parquet, read_parquet
from datamodules.tables.text import decoded, header_line

_ROWS, _BYTES = 500, 2**20


@dataclass(frozen=True)
class Head:
    """What a table begins with."""

    file: InputFile
    headers: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, file: InputFile) -> "Head":
        if is_parquet(file):
            frame = read_parquet(file)[:_ROWS]
            rows = frame.astype("string").fillna("").to_numpy().tolist()
            return cls(file, list(map(str, frame.columns)), rows)
        text = decoded(file).content
        line = header_line(text)
        below = io.StringIO(text[line.end : line.end + _BYTES].decode(errors="ignore"), None)
        try:
            rows = list(islice(filter(any, csv.reader(below, delimiter=line.separator)), _ROWS))
        except csv.Error:  # whoever reads the table says what is wrong with it
            rows = []
        return cls(file, line.cells, rows)

    @functools.cached_property
    def table(self) -> Table:
        """The first rows as text, under the file's headers."""
        columns = {
            header: pa.array([row[at] if at < len(row) else "" for row in self.rows], pa.string())
            for at, header in reversed(list(enumerate(self.headers)))
        }
        return Table(self.file.name, pa.table(columns))
