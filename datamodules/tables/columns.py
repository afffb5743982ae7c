"""Rows of text, a DataFrame or a Parquet file as Arrow columns, once their places are known."""

import csv
import io
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from datamodules.errors import UserError
from datamodules.tables.cells import NO_NUMBER, Table
from datamodules.tables.files import InputFile, require_small
from datamodules.tables.text import Line

HEAD_BYTES, _BLOCK_BYTES = 2**14, 2**18


def from_text(
    text: bytes,
    start: int,
    first: Line,
    positions: Mapping[str, int],
    numeric: Collection[str],
    where: str,
) -> Table:
    """The rows from `start` on, which have the shape of `first`."""
    names = [f"#{position}" for position in range(len(first.cells))]
    separator = first.separator.encode()
    row = text[start : start + HEAD_BYTES].lstrip(b"\r\n").partition(b"\n")[0].rstrip(b" \r")
    if row.endswith(separator) and row.count(separator) == len(names) and b'"' not in row:
        names.append("#last")  # a separator ends each row, but not the header
        first = replace(first, cells=[*first.cells, ""])
    for name, position in positions.items():
        names[position] = name
    # In Arrow's own memory: its threads must not hold Python's objects when the program ends.
    ended = text if text.endswith(b"\n") and start < len(text) else text + b"\n"
    data = pa.scalar(ended, pa.large_binary()).as_buffer()[start:]
    ragged = []

    def on_ragged_row(row: Any) -> str:
        if row.text.strip(f' \t"\x1a{first.separator}'):
            ragged.append(row)
            return "error"
        return "skip"

    # A clean table is read by threads. Numbers that are not plain stay text in the end, for
    # `Table.numbers` to respell or refuse.
    for number, clean in ((pa.float64(), True), (pa.float64(), False), (pa.string(), False)):
        types = {name: number if name in numeric else pa.string() for name in positions}
        try:
            columns = pyarrow.csv.read_csv(
                data,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    use_threads=clean and len(data) > _BLOCK_BYTES,
                    block_size=_BLOCK_BYTES if clean else None,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=first.separator,
                    newlines_in_values=b'"' in text,
                    invalid_row_handler=None if clean else on_ragged_row,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    include_columns=list(positions),
                    column_types=types,
                    null_values=NO_NUMBER,
                ),
            )
            return Table(where, without_empty_rows(columns, where))
        except pa.ArrowInvalid as error:
            if ragged and _has_spare_separators(ragged[0], first):
                evened = _evened(text[start:], first)
                if evened != text[start:]:
                    return from_text(evened, 0, first, positions, numeric, where)
            problem = f"it cannot be read as a table ({str(error)[:200]})."
    if ragged:
        problem = (
            f"the row {ragged[0].text[:40]!r} has {ragged[0].actual_columns} columns, not "
            f"{len(names)}. Mend or remove that row; the file may be cut off."
        )
    raise UserError(f"{where}: {problem}")


def _has_spare_separators(row: Any, first: Line) -> bool:
    """Whether a row and its header differ only in the separators that end them."""
    cells = next(csv.reader([row.text], delimiter=first.separator))
    spare = [*cells[len(first.cells) :], *first.cells[len(cells) :]]
    return not "".join(spare).strip()


def _evened(text: bytes, first: Line) -> bytes:
    """Rows with as many closing separators as their header."""
    width, named = len(first.cells), max(at + 1 for at, cell in enumerate(first.cells) if cell)
    rows = csv.reader(io.StringIO(text.decode(errors="replace"), None), delimiter=first.separator)
    even = io.StringIO()
    csv.writer(even, delimiter=first.separator).writerows(
        (row + [""] * width)[:width]
        if len(row) >= named and not "".join(row[width:]).strip()
        else row
        for row in rows
    )
    return even.getvalue().encode()


def read_parquet(file: InputFile) -> pd.DataFrame:
    try:
        shape = pyarrow.parquet.read_metadata(pa.BufferReader(content := file.read()))
        require_small(file.name, 8 * shape.num_rows * shape.num_columns)
        frame = pd.read_parquet(pa.BufferReader(content))
    except pa.ArrowException, OSError:
        raise UserError(f"{file.name} is not a whole Parquet file.") from None
    return frame


def from_frame(
    frame: pd.DataFrame, kinds: list[str], positions: Mapping[str, int], numeric: Collection[str]
) -> pa.Table:
    """`kinds` are those of its dtypes, which pandas is slow to list."""
    columns, numbers = {}, [kind in "fiu" for kind in kinds]
    # Taking columns out one by one would cost a stream more than its network does.
    matrix = frame.to_numpy(float).T if all(numbers) else None
    for name, position in positions.items():
        if name in numeric and numbers[position]:
            values = frame.iloc[:, position].to_numpy(float) if matrix is None else matrix[position]
            columns[name] = pa.array(values, pa.float64(), from_pandas=True)
        else:
            texts = frame.iloc[:, position].astype("string").fillna("")
            columns[name] = pa.array(texts).cast(pa.string())
    return pa.table(columns)


def without_empty_rows(columns: pa.Table, where: str) -> pa.Table:
    if columns.num_rows and any(
        c.type != pa.string() and not c.null_count for c in columns.itercolumns()
    ):
        return columns
    filled = pa.scalar(False)
    for column in columns.itercolumns():
        text = column.type == pa.string()
        present = pc.not_equal(pc.utf8_trim_whitespace(column), "") if text else column.is_valid()
        filled = pc.or_(filled, present)
        if pc.all(filled).as_py():
            return columns
    columns = columns.filter(filled)
    if not columns.num_rows:
        raise UserError(f"{where} has no rows.")
    return columns
