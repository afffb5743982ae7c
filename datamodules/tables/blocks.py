"""A long table in pieces, so that it is never in memory whole."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from datamodules.tables.files import InputFile

_LONG_BYTES, _BLOCK_BYTES = 2**24, 2**22
_LONG_ROWS, _BLOCK_ROWS = 500_000, 100_000
_A_NUMBER = re.compile(rb'(^|[,;\t|])[ "]*[-+]?\.?\d')
MAX_HEAD_LINES = 30


def is_data(line: bytes) -> bool:
    """Whether a line is a row, as opposed to a title or a header."""
    return _A_NUMBER.search(line) is not None


def is_long(source: Path | pd.DataFrame) -> bool:
    if isinstance(source, pd.DataFrame):
        return len(source) > _LONG_ROWS
    tabular = source.suffix.lower() in (".csv", ".tsv", ".txt", ".parquet")
    return tabular and source.is_file() and source.stat().st_size > _LONG_BYTES


def blocks(source: Path | pd.DataFrame) -> Iterator[InputFile | pd.DataFrame]:
    """Each is a table of its own, with the header."""
    if isinstance(source, pd.DataFrame):
        return (source.iloc[n : n + _BLOCK_ROWS] for n in range(0, len(source), _BLOCK_ROWS))
    return _of_file(source)


def _of_file(path: Path) -> Iterator[InputFile | pd.DataFrame]:
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet

        with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as table:
            yield from (batch.to_pandas() for batch in table.iter_batches(_BLOCK_ROWS))
        return
    with path.open("rb") as file:
        lines = [file.readline(_BLOCK_BYTES) for _ in range(MAX_HEAD_LINES)]
        head = b"".join(lines[: next((n for n, line in enumerate(lines) if is_data(line)), 0)])
        file.seek(len(head))
        while rows := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
            if rows.strip():
                yield InputFile.of(str(path), head + rows)
