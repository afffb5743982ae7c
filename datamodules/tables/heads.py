"""The headers and first rows of a file, from which a reader tells whether it is its format."""

import contextlib
import csv
import functools
import io
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa

from datamodules.errors import UserError
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile, is_bus_log, list_tables
from datamodules.tables.parsing import is_parquet, read_parquet
from datamodules.tables.text import decoded, header_line

_ROWS, _BYTES = 500, 2**20
_MOST_ALIKE, _MOST_FILES = 2, 40


@dataclass(frozen=True)
class Head:
    """What a table begins with."""

    file: InputFile
    headers: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, file: InputFile) -> "Head":
        if is_bus_log(file.path):
            return cls(file, [], [])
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


def heads_of(path: Path, encoding: str | None) -> list[Head]:
    """Of each kind of file name, a few files."""
    alike: dict[str, list[InputFile]] = defaultdict(list)
    for file in list_tables(path, encoding):
        alike[re.sub(r"\d+", "", Path(file.name).name)].append(file)
    if not alike:
        raise UserError(f"{path} holds no table: no CSV, Parquet, Excel, bus log or JSON log.")
    files = [file for some in alike.values() for file in some[:_MOST_ALIKE]]
    heads = []
    for file in sorted(files, key=lambda file: len(Path(file.name).parts))[:_MOST_FILES]:
        with contextlib.suppress(UserError):  # the reader says what is wrong with it
            heads.append(Head.of(file))
    return heads
