"""Writing files so that a reader finds the old content or the new, never a part."""

import errno
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa

from datamodules.tables.files import OUTPUT_MARK

PARQUET = ".parquet"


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


@contextmanager
def text_file(out: Path | TextIO) -> Iterator[TextIO]:
    """A file appears whole or not at all. A stream, a pipe or a device is written as it goes."""
    if not isinstance(out, Path):
        yield out
        return
    with ExitStack() as stack:
        if out.is_file() or not out.exists():
            out = stack.enter_context(replacing(out.resolve()))
        yield stack.enter_context(out.open("w", encoding="utf-8", newline=""))


@contextmanager
def parquet_writer(path: Path, schema: pa.Schema) -> Iterator[Any]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        writer.add_key_value_metadata({OUTPUT_MARK: ""})
        yield writer


def write_table(table: pd.DataFrame, out: Path | TextIO) -> None:
    """Parquet if it is named so. Else CSV, in which a spreadsheet takes no name for a formula."""
    if isinstance(out, Path) and out.suffix.lower() == PARQUET:
        names = table.select_dtypes("category").columns
        plain = table.astype(dict.fromkeys(names, "string"))
        arrow = pa.Table.from_pandas(plain, preserve_index=False).replace_schema_metadata()
        with replacing(out.resolve()) as partial, parquet_writer(partial, arrow.schema) as writer:
            writer.write_table(arrow)
        return
    text = table.select_dtypes(exclude="number").astype("string")
    formula = r"^([=+@\t\r]|-$|-[\d.,]*[^\d.,])"  # but not a plain negative number
    table = table.assign(
        **{name: text[name].str.replace(formula, r"'\1", regex=True) for name in text}
    )
    # A text stream ends lines as the system does: on Windows, pandas' default would double the CR.
    with text_file(out) as file:
        table.to_csv(file, index=False, float_format="%.10g", lineterminator="\n")
