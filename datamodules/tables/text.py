"""A file's bytes as text, and its opening lines as cells."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import chardet

from datamodules.errors import UserError
from datamodules.recordings import Notes
from datamodules.tables.files import InputFile

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_ENCODINGS += ["cp1250", "cp1251", "cp1252", "gb18030", "cp949", "cp932"]
_SEPARATORS = "\t,;|"
MAX_TITLE_LINES = 30


class LayoutError(UserError):
    """The file is not the kind of table that was asked for."""

    def __init__(self, message: str, missing: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.missing = missing  # the names of the columns that it lacks


@dataclass(frozen=True)
class Text:
    """A file that is decoded already."""

    name: str
    content: bytes  # in UTF-8
    notes: Notes


@dataclass(frozen=True)
class Line:
    cells: list[str]
    separator: str
    start: int
    end: int


def decoded(file: InputFile | Text) -> Text:
    if isinstance(file, Text):
        return file
    content = file.read()
    encoding = file.encoding or chardet.detect(
        content,
        max_bytes=len(content) or 1,
        prefer_superset=False,
        compat_names=False,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
    ).get("encoding")
    if encoding is None:
        raise LayoutError(f"{file.name} is not a text table. Save it as CSV in UTF-8.")
    notes: Notes = Counter()
    if file.encoding or encoding not in ("ascii", "utf-8"):
        try:
            content = content.decode(encoding).removeprefix("\ufeff").encode()
        except LookupError:
            raise UserError(f"data.encoding={encoding} is no encoding. Try cp1252.") from None
        except UnicodeError:
            raise LayoutError(
                f"{file.name} is not text in {encoding}. Name its encoding: data.encoding=NAME."
            ) from None
        if not codecs.lookup(encoding).name.startswith("utf-8"):
            notes[f"files read in the encoding {encoding}"] = 1
    if not content or content.isspace():
        raise LayoutError(f"{file.name} is empty.")
    return Text(file.name, content, notes)


def first_lines(text: bytes) -> Iterator[Line]:
    """The opening lines, each split in every way that it might be meant."""
    for _, line in zip(range(MAX_TITLE_LINES), re.finditer(rb"[^\r\n]+", text), strict=False):
        head = line[0][: csv.field_size_limit()].decode(errors="ignore")
        for separator in _SEPARATORS:
            quoted = '"' in head
            cells = (
                next(csv.reader([head], delimiter=separator)) if quoted else head.split(separator)
            )
            yield Line([cell.strip() for cell in cells], separator, line.start(), line.end())


def header_line(text: bytes) -> Line:
    """The first line of the commonest width, for a table whose columns nobody has named."""
    lines = list(first_lines(text))
    widths = Counter((line.separator, len(line.cells)) for line in lines if len(line.cells) > 1)
    # A decimal comma cuts rows but not their header, so the right separator gives more like lines.
    separator, width = max(widths, key=lambda w: (widths[w], w[0] != ","), default=("", 0))
    lines_cut = [line for line in lines if line.separator == separator]
    if not any(line.cells[-1] for line in lines_cut if len(line.cells) == width):
        width -= 1  # a separator ends each row, but perhaps not the header
    for line in lines_cut:
        fits = len(line.cells) == width or (len(line.cells) > width and not any(line.cells[width:]))
        if fits and sum(map(bool, line.cells)) > width / 2:
            return line
    return lines[0]


def without_cut_line(text: Text) -> Text:
    """Without a last line that has no line end, and fewer cells than the one before."""
    end = text.content.rfind(b"\n") + 1
    last, before = text.content[end:], text.content[text.content.rfind(b"\n", 0, end - 1) + 1 : end]
    if not last.strip():
        return text
    separator = header_line(text.content).separator.encode()
    if last.count(separator) >= before.count(separator):
        return text
    notes = text.notes + Counter(["last lines that were cut off left out"])
    return Text(text.name, text.content[:end], notes)
