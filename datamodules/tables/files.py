"""A folder, a zip or one file, seen as a flat list of tables."""

import contextlib
import csv
import functools
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import python_calamine

from datamodules.errors import UserError
from datamodules.tables import records

MAX_FILE_BYTES, MAX_ZIP_BYTES = 2**30, 2**35
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls")
# How a bus log begins, where its ending may be that of another kind of file too.
_BUS_LOGS = {".mf4": b"", ".mdf": b"", ".blf": b"", ".asc": b"date ", ".log": b"("}
_MAX_ZIP_DEPTH = 2
_OPENING_BYTES = 2**14
OUTPUT_MARK = b"written by roadzoo"  # in the footer of a Parquet file
REFUSALS = "refused_by_roadzoo"  # the header of the list of them
_OUTPUT_HEADERS = (
    REFUSALS.encode(),
    b"recording,time_s,score,",
    b"recording,start_s,end_s,",
    b"row,score,",
    b"rank,size_km,",
    b"column,factor,level,",
    b'{"recording":',
)


@dataclass(frozen=True)
class InputFile:
    """A file on disk or a member of a zip or workbook."""

    name: str  # as messages show it
    path: Path  # what holds it on disk
    size: int
    load: Callable[[], bytes]
    encoding: str | None = None  # None: it is detected

    @classmethod
    def at(cls, path: Path) -> InputFile:
        return cls(str(path), path, path.stat().st_size, path.read_bytes)

    @classmethod
    def of(cls, name: str, content: bytes) -> InputFile:
        return cls(name, Path(name), len(content), lambda: content)

    def written_in(self, encoding: str | None) -> InputFile:
        """With the user's encoding, unless its own is known."""
        return replace(self, encoding=encoding) if encoding and not self.encoding else self

    def matches(self, pattern: str) -> bool:
        """Whether the regular expression is found in the lower-case stem of the name."""
        return re.search(pattern, self._stem) is not None

    @functools.cached_property
    def _stem(self) -> str:
        return Path(self.name).stem.casefold()

    def opening(self) -> bytes:
        """Its first bytes, without reading more of a file on disk."""
        if self.name != str(self.path) or self.load != self.path.read_bytes:
            return self.read()[:_OPENING_BYTES]
        with self.path.open("rb", buffering=0) as file:
            return file.read(_OPENING_BYTES)

    def read(self) -> bytes:
        require_small(self.name, self.size)
        try:
            return self.load()
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise UserError(f"{self.name} cannot be unpacked: {error}.") from None


def require_small(name: str, unpacked_bytes: int, limit: int = MAX_FILE_BYTES) -> None:
    if unpacked_bytes > limit:
        raise UserError(
            f"{name} is larger than the limit of {limit >> 30} GiB, unpacked. Split it."
        )


def list_tables(path: Path, encoding: str | None = None) -> list[InputFile]:
    """The tables at or under `path`, zips and workbooks opened, in natural order of their names."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if path.is_file() and path.suffix.lower() not in (
        ".zip",
        *_WORKBOOK_SUFFIXES,
        *records.SUFFIXES,
    ):
        return [InputFile.at(path).written_in(encoding)]
    paths = files_under(path) if path.is_dir() else [path]
    tables = [table.written_in(encoding) for p in paths for table in _expand(InputFile.at(p), 0)]
    return sorted(tables, key=lambda table: natural_order(table.name))


def files_under(folder: Path) -> list[Path]:
    """But for hidden ones, and roadzoo's own predictions."""
    depth = len(folder.parts)
    paths = (p for p in folder.rglob("*") if p.is_file() and not _hidden(p.parts[depth:]))
    return [path for path in paths if not is_output(path)]


def is_input(path: Path) -> bool:
    """Whether a file in a folder is of a kind that can be read."""
    if (suffix := path.suffix.lower()) in records.SUFFIXES:
        return path.is_file() and records.is_log(InputFile.at(path).opening())
    return suffix in (*_TABLE_SUFFIXES, *_WORKBOOK_SUFFIXES, ".zip") or is_bus_log(path)


def is_bus_log(path: Path) -> bool:
    """MDF, or CAN frames as BLF, ASC or candump writes them."""
    start = _BUS_LOGS.get(path.suffix.lower())
    return start is not None and path.is_file() and InputFile.at(path).opening().startswith(start)


def is_output(path: Path) -> bool:
    """Whether a file holds roadzoo's own predictions, which may lie among its inputs."""
    if path.suffix.lower() not in (*_TABLE_SUFFIXES, *records.SUFFIXES) or not path.is_file():
        return False
    with path.open("rb", buffering=0) as file:
        if not (opening := file.read(64)).startswith(b"PAR1"):
            return opening.startswith(_OUTPUT_HEADERS)
        file.seek(max(0, path.stat().st_size - _OPENING_BYTES))
        return OUTPUT_MARK in file.read()


def tables_beside(path: Path, pattern: str, encoding: str | None = None) -> list[InputFile]:
    """The tables in the folder that holds `path`, with `pattern` in their lower-case stem."""
    siblings = sorted(path.resolve().parent.glob("[!.]*"))
    named = [p for p in siblings if p.is_file() and re.search(pattern, p.stem.casefold())]
    tables = (table for p in named for table in _expand(InputFile.at(p), _MAX_ZIP_DEPTH))
    return [table.written_in(encoding) for table in tables]


def natural_order(name: str) -> list[str]:
    """A sort key that puts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _hidden(parts: Sequence[str]) -> bool:
    return any(part.startswith((".", "~$")) or part == "__MACOSX" for part in parts)


def _expand(file: InputFile, depth: int) -> Iterator[InputFile]:
    suffix = file.name[file.name.rfind(".") :].lower()
    if suffix in _TABLE_SUFFIXES or (not depth and is_bus_log(file.path)):
        yield file
    elif suffix in records.SUFFIXES and records.is_log(file.opening()):
        try:
            tables = records.as_csv(file.read())
        except (ValueError, RecursionError) as error:
            raise UserError(f"{file.name} is not whole JSON in UTF-8: {error}.") from None
        for name, text in tables.items():
            name = f"{file.name}/{name}.csv" if name else file.name
            yield InputFile(name, file.path, len(text), text.encode, "utf-8")
    elif suffix in _WORKBOOK_SUFFIXES:
        yield from _sheets(file)
    elif suffix == ".zip" and depth < _MAX_ZIP_DEPTH:
        try:
            archive = zipfile.ZipFile(io.BytesIO(file.read()) if depth else file.path)
        except zipfile.BadZipFile:
            raise UserError(f"{file.name} is not a whole zip file. Copy it again.") from None
        require_small(
            file.name, sum(member.file_size for member in archive.infolist()), MAX_ZIP_BYTES
        )
        for member in archive.infolist():
            if not member.is_dir() and not _hidden(PurePosixPath(member.filename).parts):
                load = functools.partial(archive.read, member)
                name = f"{file.name}/{member.filename}"
                yield from _expand(InputFile(name, file.path, member.file_size, load), depth + 1)


def _sheets(file: InputFile) -> Iterator[InputFile]:
    """Each sheet that has cells, as CSV, so that one reader serves both."""
    content = io.BytesIO(file.read())
    if zipfile.is_zipfile(content):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(content) as parts:
            require_small(file.name, sum(part.file_size for part in parts.infolist()))
    try:
        sheets = _as_csv(content.getvalue())
    except python_calamine.CalamineError as error:
        raise UserError(f"{file.name} is not a whole workbook: {error}.") from None
    for name, text in sheets.items():
        if text:
            yield InputFile(f"{file.name}/{name}.csv", file.path, len(text), text.encode, "utf-8")


@functools.lru_cache(maxsize=1)  # a reader may list a file twice, and parsing is slow
def _as_csv(workbook: bytes) -> dict[str, str]:
    book = python_calamine.load_workbook(io.BytesIO(workbook))
    sheets = {name: io.StringIO() for name in book.sheet_names}
    for name, text in sheets.items():
        csv.writer(text).writerows(
            book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        )
    return {name: text.getvalue() for name, text in sheets.items()}
