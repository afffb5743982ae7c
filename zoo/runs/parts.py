"""A folder of predictions in parts. A part counts once its receipt is written.

Readers of Parquet folders skip names that start with `.` or `_`, as all but the parts do.
"""

import csv
import hashlib
import json
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa

from datamodules.errors import UserError
from datamodules.sources import Piece
from datamodules.tables.files import REFUSALS
from zoo.runtime.writing import (
    PARQUET,
    discard,
    parquet_writer,
    replacing,
    text_file,
    write_json,
    write_table,
    write_text,
)

REFUSED = "_refused.csv"


@dataclass
class Receipt:
    pieces: dict[str, str]  # each one's stamp
    rows: int = 0
    columns: list[str] = field(default_factory=list)  # none: the part has no file
    recordings: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    notes: dict[str, int] = field(default_factory=dict)
    passing: bool = False  # whether a refusal may pass, as that of a disk that was away


@dataclass(frozen=True)
class Parts:
    path: Path
    suffix: str
    kept: bool  # False: the parts serve only to be joined into one table

    @staticmethod
    def name(number: int, pieces: Sequence[Piece]) -> str:
        stamps = repr([(piece.name, piece.stamp) for piece in pieces]).encode()
        return f"part-{number:07}-{hashlib.sha256(stamps).hexdigest()[:8]}"

    def begin(self, identity: str, stamps: Mapping[str, str]) -> None:
        """Makes the folder, or drops the parts that no longer hold for the files' `stamps`."""
        marker, identity = self.path / ".request", f"{identity}{self.suffix}"
        if marker.is_file() and marker.read_text() != identity:
            if self.kept:
                raise UserError(
                    f"{self.path} holds the predictions of another model, release, format or "
                    "setting. Choose another folder, or delete it."
                )
            discard(self.path)
        if not marker.is_file() and any(self.path.glob("[!.]*")):
            raise UserError(f"{self.path} holds other files. Choose a new or empty folder.")
        self._receipts.mkdir(parents=True, exist_ok=True)
        write_text(identity, marker)
        receipts, covered = self.receipts(), set[str]()
        earlier = {piece for own in receipts.values() if own.rows for piece in own.pieces}
        gone = earlier - stamps.keys()
        # Under another spelling of their path, the same files would be in the folder twice.
        if self.kept and gone and (gone == earlier or any(Path(own).exists() for own in gone)):
            raise UserError(
                f"{self.path} holds predictions of {min(gone)}, which is not among the inputs. "
                "Name the inputs as before, or choose another folder."
            )
        for name, receipt in receipts.items():
            # Predictions of a file that has gone stay, where they are what the user keeps.
            lasting = self.kept and not receipt.refusals
            same = all(
                stamps.get(piece, stamp if lasting else None) == stamp
                for piece, stamp in receipt.pieces.items()
            )
            whole = self._file(name).is_file() or not receipt.columns
            if same and whole and not receipt.passing and covered.isdisjoint(receipt.pieces):
                covered.update(receipt.pieces)
            else:
                (self._receipts / f"{name}.json").unlink()
        for file in self.path.glob(f"part-*{self.suffix}"):
            if not self.has(file.stem):
                file.unlink()
        for file in self.path.glob(".part-*.partial"):  # of a process that was killed
            file.unlink(missing_ok=True)

    def has(self, name: str) -> bool:
        return (self._receipts / f"{name}.json").exists()

    def finished(self) -> list[str]:
        return sorted(file.stem for file in self._receipts.glob("part-*.json"))

    def receipts(self, without: Collection[str] = ()) -> dict[str, Receipt]:
        return {
            name: Receipt(**json.loads((self._receipts / f"{name}.json").read_bytes()))
            for name in self.finished()
            if name not in without
        }

    def add(self, name: str, frames: Sequence[pd.DataFrame], receipt: Receipt) -> None:
        if frames:
            table = pd.concat([f for f in frames if len(f)] or frames, ignore_index=True)
            write_table(table, self._file(name))
            receipt.rows, receipt.columns = len(table), list(table.columns)
            receipt.recordings = list(map(str, pd.unique(table.get("recording", pd.Series()))))
        write_json(asdict(receipt), self._receipts / f"{name}.json")

    def finish(self, refusals: Sequence[str]) -> None:
        """Gives every part the same columns, so that the folder reads as one table."""
        files, columns = self._written()
        schema = self._schema(files, columns) if self.suffix == PARQUET else None
        for file in files:
            if (_schema_of(file) != schema) if schema else (_header(file) != columns):
                self._copy([file], columns, schema, file)
        discard(self.path / REFUSED)
        if refusals:
            write_table(pd.DataFrame({REFUSALS: refusals}), self.path / REFUSED)

    def join(self, out: Path | TextIO) -> None:
        """Writes them as one table, a part at a time."""
        files, columns = self._written()
        schema = self._schema(files, columns) if self.suffix == PARQUET else None
        self._copy(files, columns, schema, out)

    @property
    def _receipts(self) -> Path:
        return self.path / ".receipts"

    def _file(self, name: str) -> Path:
        return self.path / f"{name}{self.suffix}"

    def _written(self) -> tuple[list[Path], list[str]]:
        """The parts, and all their columns: `problem`, for one, is only where it is needed."""
        receipts = {name: own for name, own in self.receipts().items() if own.columns}
        filled = [own for own in receipts.values() if own.rows] or receipts.values()
        widest_first = sorted((own.columns for own in filled), key=len, reverse=True)
        columns = dict.fromkeys(column for own in widest_first for column in own)
        return list(map(self._file, receipts)), list(columns)

    @staticmethod
    def _schema(files: Sequence[Path], columns: Sequence[str]) -> pa.Schema:
        """Whole numbers with empty cells are floats in pandas, so the parts' types may differ."""
        import pyarrow.parquet

        filled = [file for file in files if pyarrow.parquet.read_metadata(file).num_rows]
        schemas = list(dict.fromkeys(map(_schema_of, filled or files[:1])))
        widest = pa.unify_schemas(schemas or [pa.schema([])], promote_options="permissive")
        return pa.schema([widest.field(name) for name in columns])

    @staticmethod
    def _copy(
        files: Sequence[Path], columns: list[str], schema: pa.Schema | None, out: Path | TextIO
    ) -> None:
        if schema is None:
            with text_file(out) as text:
                _copy_csv(files, columns, text)
            return
        import pyarrow.parquet

        assert isinstance(out, Path)
        with replacing(out.resolve()) as partial, parquet_writer(partial, schema) as writer:
            for file in files:
                with pyarrow.parquet.ParquetFile(file) as opened:
                    table = opened.read()
                if len(table):
                    empty = pa.nulls(len(table))
                    cells = [table[c] if c in table.column_names else empty for c in columns]
                    writer.write_table(pa.table(cells, names=columns).cast(schema))


def _schema_of(file: Path) -> pa.Schema:
    import pyarrow.parquet

    return pyarrow.parquet.read_schema(file).remove_metadata()


def _header(file: Path) -> list[str]:
    with file.open(encoding="utf-8", newline="") as text:
        return next(csv.reader(text))


def _copy_csv(files: Sequence[Path], columns: list[str], out: TextIO) -> None:
    writer = csv.DictWriter(out, columns, lineterminator="\n")
    writer.writeheader()
    for file in files:
        with file.open(encoding="utf-8", newline="") as text:
            if (header := next(csv.reader(text))) == columns:
                shutil.copyfileobj(text, out)
            else:
                writer.writerows(csv.DictReader(text, header))
