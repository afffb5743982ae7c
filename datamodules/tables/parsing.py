"""Tables as people save them, cut into columns.

A reader knows the names or the shape of the columns that it wants. That decides the separator and
where the table starts, so nothing is guessed from statistics.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from datamodules.errors import UserError
from datamodules.signals import TIME
from datamodules.tables.cells import MISSING, Table
from datamodules.tables.columns import (
    HEAD_BYTES,
    from_frame,
    from_text,
    read_parquet,
    without_empty_rows,
)
from datamodules.tables.files import InputFile
from datamodules.tables.grids import Grid
from datamodules.tables.headers import (
    Wanted,
    column_name,
    is_data,
    is_units_row,
    listed,
    locate,
    plain,
    unit_in_row,
    without_unit,
)
from datamodules.tables.text import LayoutError, Line, Text, decoded, first_lines, header_line

type TableSource = InputFile | Text | Grid | pd.DataFrame


def read_named(
    source: TableSource,
    required: Mapping[str, Sequence[str]],
    optional: Mapping[str, Sequence[str]] | None = None,
    numeric: Collection[str] = (),
    own_names: bool = True,
    others: bool = False,
    quantities: Mapping[str, str | None] | None = None,
    texts: Collection[str] = (),
    may_repeat: bool = False,
) -> Table:
    """Read a table with a header.

    Args:
        required, optional: each column's name and its spellings. Of several spellings that a
            table has, the first is taken.
        numeric: the columns that should hold numbers.
        own_names: whether a column's name is one of its spellings too.
        others: also read the remaining columns, under their `column_name`. A DataFrame then keeps
            its empty rows.
        quantities: the columns whose header may end in a unit, each with its quantity if known.
        texts: the columns that must be text even where a `Grid` has numbers.
        may_repeat: of a header that stands twice, take the first. The time may never repeat.
    """
    measured = quantities or {}
    wanted = tuple(
        Wanted(name, (*spellings, *[name] * own_names), name in measured, measured.get(name))
        for name, spellings in {**required, **(optional or {})}.items()
    )

    def find(
        header: Sequence[str], where: str, seen: Callable[[], Sequence[str]]
    ) -> dict[str, int]:
        found, cells = dict(locate(tuple(header), wanted)), list(map(plain, header))
        single = [at for name, at in found.items() if name == TIME or not may_repeat]
        if twice := [header[at] for at in single if cells.count(cells[at]) > 1]:
            raise UserError(f"{where} has {twice[0]} twice. Remove one.")
        if len(set(found.values())) < len(found):
            raise UserError(f"{where}: one column is named for two channels.")
        if missing := [name for name in required if name not in found]:
            shown = ", ".join((*required[name], name)[0] for name in missing)
            lacking = () if is_data(seen()) else tuple(missing)  # no mapping would help
            raise LayoutError(f"{where} has no column {shown}. {listed(seen())}", lacking)
        if not found and not (others and any(header) and not is_data(header)):
            raise LayoutError(f"{where} has no column such as {wanted[0].name}. {listed(seen())}")
        if not others:
            return found
        for position, cell in enumerate(header):
            repeat = may_repeat and cells.index(cells[position]) < position
            if position not in found.values() and cells[position] and not repeat:
                short = column_name(without_unit(cell) if measured else cell)
                found.setdefault(column_name(cell) if short in found else short, position)
        return dict(sorted(found.items(), key=lambda item: item[1])) if measured else found

    def units_in(rows: Sequence[Sequence[str]], positions: dict[str, int]) -> dict[str, str] | None:
        """From the two rows under the header. None: the first is data."""
        cells = ["" if cell in MISSING else cell for cell in rows[0]] if rows else []
        numbers = [positions[name] for name in numeric if name in positions]
        if not is_units_row(cells, numbers, rows[1] if others and len(rows) > 1 else ()):
            return None
        return {name: unit for name, at in positions.items() if (unit := unit_in_row(cells[at]))}

    if isinstance(source, Grid):
        table = source.table(find(source.headers, source.name, lambda: source.headers), texts)
        if missing := [required[name][0] for name in required if name not in table]:
            raise UserError(f"{source.name} has no sample of {', '.join(missing)}.")
        return table
    if isinstance(source, pd.DataFrame) or (isinstance(source, InputFile) and is_parquet(source)):
        where = "The DataFrame" if isinstance(source, pd.DataFrame) else source.name
        frame = source if isinstance(source, pd.DataFrame) else read_parquet(source)
        frame = frame.reset_index() if frame.index.name not in (None, *frame.columns) else frame
        cells = list(map(_header_text, frame.columns))
        positions, units = find(cells, where, lambda: cells), None
        # As pandas reads a file with a row of units.
        kinds = [dtype.kind for dtype in frame.dtypes]
        if len(frame) > 1 and any(kind in "OUT" for kind in kinds):
            units = units_in(frame[:2].astype("string").fillna("").to_numpy().tolist(), positions)
        columns = from_frame(frame if units is None else frame[1:], kinds, positions, numeric)
        columns = columns if others and len(frame) else without_empty_rows(columns, where)
        return Table(where, columns, {n: cells[at] for n, at in positions.items()}, units or {})
    text = (file := decoded(source)).content
    header, most, sought = Line([], ",", 0, 0), 0, wanted[: len(required)] or wanted
    for line in first_lines(text):
        if (count := len(locate(tuple(line.cells), sought))) > most:
            header, most = line, count
        if count == len(sought):
            break
    if not most:
        header = header_line(text)

    def section(text: bytes, header: Line) -> Table:
        positions = find(header.cells, file.name, lambda: header_line(text).cells)
        lines = first_lines(text[header.end : header.end + HEAD_BYTES], header.separator)
        below = list(islice(lines, 2))
        alike = [line.cells for line in below if len(line.cells) == len(header.cells)]
        units = units_in(alike, positions)
        start = header.end + (0 if units is None else below[0].end)
        table = from_text(text, start, header, positions, numeric, file.name)
        headers = {name: header.cells[at] for name, at in positions.items()}
        return replace(table, headers=headers, units=units or {}, notes=file.notes)

    with contextlib.suppress(UserError):  # which is raised again below, unless sections explain it
        if not _holds_its_header(table := section(text, header)):
            return table
    if not most or not (sections := _sections(text, header)):
        return section(text, header)
    starts = (next(first_lines(part, header.separator)) for part in sections)
    return _joined(list(map(section, sections, starts, strict=True)))


def _holds_its_header(table: Table) -> bool:
    """A header among the rows would have turned every column into text."""
    if not table.names or {*table.columns.schema.types} != {pa.string()}:
        return False
    name = TIME if TIME in table else table.names[0]
    return bool(pc.any(pc.match_substring(table.columns[name], table.headers[name])).as_py())


def _sections(text: bytes, header: Line) -> list[bytes]:
    """A logger that starts again writes its header again, perhaps with other columns."""
    separator = header.separator.encode()
    opening = separator.join(text[header.start : header.end].split(separator)[:2])
    if len(opening) < 4 or text.find(b"\n" + opening, header.end) < 0:
        return []
    parts = (b"\n" + text[header.start :]).split(b"\n" + opening)[1:]
    return [opening + part for part in parts if part.partition(b"\n")[2].strip()]


def _joined(tables: list[Table]) -> Table:
    first, parts = tables[0], []
    headers: dict[str, str] = {}
    for table in tables:
        for name, header in table.headers.items():
            if plain(headers.setdefault(name, header)) != plain(header):
                raise UserError(
                    f"{first.where} has {headers[name]} and, under a later header, {header}. "
                    "Give each part a file."
                )
        parts.append(table.columns.cast(pa.schema((name, pa.string()) for name in table.names)))
    joined = pa.concat_tables(parts, promote_options="default")
    columns = pa.table([column.fill_null("") for column in joined.columns], joined.column_names)
    notes = first.notes + Counter({"repeated header rows left out": len(tables) - 1})
    return replace(first, columns=columns, headers=headers, notes=notes)


def headers_of(source: TableSource) -> list[str]:
    if isinstance(source, Grid):
        return source.headers
    if isinstance(source, pd.DataFrame):
        return list(map(_header_text, source.columns))
    if isinstance(source, InputFile) and is_parquet(source):
        try:
            return list(pyarrow.parquet.read_schema(pa.BufferReader(source.read())).names)
        except pa.ArrowException, OSError:
            return []  # reading it says what is wrong
    return header_line(decoded(source).content).cells


def read_at(file: InputFile | Text, positions: Mapping[str, int]) -> Table:
    """Columns of numbers, by their places in `headers_of`, which may have a name twice."""
    text = decoded(file)
    header = header_line(text.content)
    table = from_text(text.content, header.end, header, positions, positions, file.name)
    return replace(table, notes=text.notes)


def _header_text(label: Hashable) -> str:
    """pandas gives a header with a row of units as pairs."""
    if not (isinstance(label, tuple) and len(label) == 2):
        return str(label)
    unit = None if str(label[1]).startswith("Unnamed") else unit_in_row(str(label[1]))
    return f"{label[0]} ({unit})" if unit else str(label[0])


def is_parquet(file: InputFile) -> bool:
    return file.name.lower().endswith(".parquet")


def may_have(file: InputFile, word: str) -> bool:
    """A quick look for a lower-case ASCII word among the headers, to spare reading the table."""
    content = file.read() if is_parquet(file) else file.opening()
    if is_parquet(file):  # which ends with its description, then its length
        content = content[-8 - int.from_bytes(content[-8:-4], "little") :]
    return word.encode() in content[:HEAD_BYTES].replace(b"\0", b"").lower()


def read_positional(
    source: InputFile | pd.DataFrame,
    positions: Mapping[str, int],
    numeric: Collection[str],
    is_row: Callable[[list[str]], bool],
    expected: str,
) -> Table:
    """Read a table without a header, from the first line whose cells `is_row` accepts."""
    if isinstance(source, pd.DataFrame):
        if source.empty or not is_row([str(cell) for cell in source.iloc[0]]):
            raise LayoutError(f"The DataFrame is not {expected}.")
        columns = from_frame(source, [dtype.kind for dtype in source.dtypes], positions, numeric)
        return Table("The DataFrame", without_empty_rows(columns, "The DataFrame"))
    text = (file := decoded(source)).content
    first = next((line for line in first_lines(text) if is_row(line.cells)), None)
    if first is None:
        raise LayoutError(f"{source.name} is not {expected}.")
    table = from_text(text, first.start, first, positions, numeric, source.name)
    return replace(table, notes=file.notes)
