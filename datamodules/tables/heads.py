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
from datamodules.tables.columns import read_parquet
from datamodules.tables.files import (
    InputFile,
    files_under,
    is_bus_log,
    is_input,
    list_tables,
    natural_order,
)
from datamodules.tables.parsing import is_parquet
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
    def of(cls, file: InputFile) -> Head:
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
    if path.is_dir():  # an archive's zips are too many to open, and some may be damaged
        tables, problems = [], []
        for file in _a_few(
            [InputFile.at(found_path) for found_path in files_under(path) if is_input(found_path)]
        ):
            try:
                tables += list_tables(file.path, encoding)
            except UserError as error:
                problems.append(error)
        if problems and not tables:
            raise problems[0]
    else:
        tables = list_tables(path, encoding)
    if not tables:
        raise UserError(f"{path} holds no table: no CSV, Parquet, Excel, bus log or JSON log.")
    heads = []
    for file in _a_few(tables):
        with contextlib.suppress(UserError):  # the reader says what is wrong with it
            heads.append(Head.of(file))
    return heads


def _a_few(files: list[InputFile]) -> list[InputFile]:
    alike: dict[str, list[InputFile]] = defaultdict(list)
    for file in sorted(files, key=lambda file: natural_order(file.name)):
        alike[re.sub(r"\d+", "", Path(file.name).name)].append(file)
    few = [file for some in alike.values() for file in some[:_MOST_ALIKE]]
    return sorted(few, key=lambda file: len(Path(file.name).parts))[:_MOST_FILES]
