"""Writing files so that a reader finds the old content or the new, never a part."""

import errno
import functools
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pandas as pd


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yields a path beside `target`. The file or folder made there then takes its place."""
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        yield partial
        for path in filter(Path.is_file, [partial, *partial.rglob("*")]):
            with path.open("r+b") as file:
                os.fsync(file.fileno())  # or a crash of the machine could leave it named and empty
        if partial.is_dir() and target.is_dir():
            discard(target.rename(partial.with_suffix(".old.partial")))
        partial.replace(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            advice = f"No room is left for {target}. Make some, and repeat the command"
            raise OSError(error.errno, advice) from None
        raise
    finally:
        discard(partial)


def discard(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")


def write_json(content: Any, path: Path) -> None:
    write_text(json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", path)


def write_table(table: pd.DataFrame, out: Path | TextIO) -> None:
    """CSV in which no name can be taken for a formula by a spreadsheet."""
    text = table.select_dtypes(exclude="number").astype("string")
    table = table.assign(
        **{name: text[name].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in text}
    )
    # A text stream ends lines as the system does: on Windows, pandas' default would double the CR.
    write = functools.partial(table.to_csv, index=False, float_format="%.10g", lineterminator="\n")
    if isinstance(out, Path) and (out.is_file() or not out.exists()):
        with replacing(out.resolve()) as partial:
            write(partial)
    else:  # a stream, a pipe or a device
        write(out)
