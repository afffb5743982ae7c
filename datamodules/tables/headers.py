"""Finding the wanted columns among a table's headers, which may state a unit."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from datamodules.units import is_unit, split_header

_A_NUMBER = re.compile(r"[-+.,]?\d(?!/[^\W\d])")  # but not the unit 1/min
_NO_WORD = re.compile(r"[\W_]*")


class Wanted(NamedTuple):
    """A column to look for. Of several spellings that a table has, the first is taken."""

    name: str
    spellings: tuple[str, ...]
    measured: bool = False  # whether its header may end in a unit
    quantity: str | None = None  # of that unit, if it is known


def column_name(header: str) -> str:
    return "_".join(header.casefold().split())


@functools.lru_cache(maxsize=4096)
def plain(header: str) -> str:
    return re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFKC", header)).casefold()


def words(header: str) -> str:
    """`gps latitude` for `GPS_Latitude`, `gpsLatitude` and the like."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", header)
    return re.sub(r"[\W_]+", " ", apart).strip().casefold()


def is_data(cells: Sequence[str]) -> bool:
    """Whether a line that should be a header is mostly numbers."""
    return 2 * sum(bool(_A_NUMBER.match(cell)) for cell in cells) > len(cells)


def listed(headers: Sequence[str]) -> str:
    """A sentence for a refusal, on the headers that a table does have."""
    if is_data(headers):
        return "It has no header row: add one that names the columns."
    names = [re.sub(r"[\x00-\x1f]", "?", header[:40]) for header in headers if header]
    shown = [name for n, name in enumerate(names) if len(", ".join(names[: n + 1])) < 240]
    more = f" and {len(names) - len(shown):,} more" if len(shown) < len(names) else ""
    return f"Its headers are: {', '.join(shown)}{more}."


def without_unit(header: str, quantity: str | None = None) -> str:
    """For a known quantity, any closing bracket counts as a unit; otherwise only a known unit."""
    name, unit = split_header(header, quantity)
    return name if name and (quantity or unit is None or is_unit(unit)) else header


@functools.lru_cache(maxsize=256)
def locate(headers: tuple[str, ...], wanted: tuple[Wanted, ...]) -> dict[str, int]:
    """The position of each column that is there. Do not change the result: it is cached."""
    cells, found = list(map(plain, headers)), {}
    for column in wanted:
        if spelling := next((s for s in map(plain, column.spellings) if s in cells), None):
            found[column.name] = cells.index(spelling)
    for column in (each for each in wanted if each.measured and each.name not in found):
        free = [at for at in range(len(headers)) if at not in found.values()]
        free.sort(key=lambda at: not is_unit(split_header(headers[at], column.quantity)[1] or ""))
        names = [plain(without_unit(headers[at], column.quantity)) for at in free]
        spellings = (plain(without_unit(spelling)) for spelling in column.spellings)
        if spelling := next((s for s in spellings if s in names), None):
            found[column.name] = free[names.index(spelling)]
    return {column.name: found[column.name] for column in wanted if column.name in found}


def is_units_row(cells: Sequence[str], numeric: Sequence[int], below: Sequence[str] = ()) -> bool:
    """Whether the line under a header holds units or dashes, and no data.

    It has no number, and has words over columns that are `numeric` or hold numbers `below`.
    """
    if any(map(_A_NUMBER.match, cells)) or not any(cells):
        return False
    numbers = [at for at, cell in enumerate(below[: len(cells)]) if _A_NUMBER.match(cell)]
    worded = sum(bool(cells[at]) for at in numbers)
    ruled = bool(below) and all(map(_NO_WORD.fullmatch, cells))
    return ruled or any(cells[at] for at in numeric) or worded >= min(2, len(numbers) or 2)


def unit_in_row(cell: str) -> str | None:
    return (
        None
        if _NO_WORD.fullmatch(cell.replace("°", "d").replace("%", "p"))
        else cell.strip("[]() ")
    )
