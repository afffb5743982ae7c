"""What the formats share that keep their series in many files, and their labels in one."""

import functools
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from datamodules.errors import Refuse, UserError, stop
from datamodules.recordings import Notes, Recording
from datamodules.sources import Piece, Reader
from datamodules.tables.cells import Table
from datamodules.tables.files import InputFile, list_tables, tables_beside
from datamodules.tables.prefetch import prefetched
from datamodules.tables.text import LayoutError


class TableReader(Reader):
    """A format of series tables, with a label table among them or beside them."""

    # Regular expressions for the lower-case stem of a file name.
    labels_pattern: ClassVar[str]
    series_pattern: ClassVar[str]  # such a file must be a series; any other is tried as one
    series: ClassVar[str]  # what a series is, for messages

    @abstractmethod
    def read_series(self, source: InputFile | pd.DataFrame) -> Table:
        """The columns of one series table, or a `LayoutError`."""

    @abstractmethod
    def read_labels(self, file: InputFile) -> Iterable[tuple[str, Any]]:
        """Each recording's name and label."""

    @abstractmethod
    def recordings(self, table: Table, labels: dict[str, Any], notes: Notes) -> Iterator[Recording]:
        """The recordings in one series table."""

    def files(self, path: Path) -> list[InputFile]:
        tables = list_tables(path, self.encoding)
        if any(table.matches(self.labels_pattern) for table in tables):
            return tables
        return tables + tables_beside(path, self.labels_pattern, self.encoding)

    def read_table(
        self, source: InputFile | pd.DataFrame, notes: Notes, whole: bool = True
    ) -> Iterator[Recording]:
        return self.recordings(self.read_series(source), {}, notes)

    def read(self, path: Path, notes: Notes, refuse: Refuse = stop) -> Iterator[Recording]:
        return self._read(self.files(path), path, notes, refuse)

    def pieces(self, path: Path) -> list[Piece]:
        files = self.files(path)
        labels = sorted({file.path for file in files if file.matches(self.labels_pattern)})
        series = [file for file in files if not file.matches(f"{self.labels_pattern}|^folds$")]
        paths = dict.fromkeys(file.path for file in series)
        # Second copies, as of a zip beside its unpacked files, are found only by reading both.
        copies = len({Path(file.name).name for file in series}) < len(series)
        if copies or len(paths) < 2 or paths.keys() & labels:
            return []
        return [Piece.of(str(member), (member, labels), *labels) for member in paths]

    def read_pieces(
        self, items: Sequence[Any], notes: Notes, refuse: Refuse
    ) -> Iterator[Recording]:
        paths = [*(member for member, _ in items), *items[0][1]]
        files = [file for member in paths for file in list_tables(member, self.encoding)]
        return self._read(files, None, notes, refuse)

    def _read(
        self, files: list[InputFile], path: Path | None, notes: Notes, refuse: Refuse
    ) -> Iterator[Recording]:
        """`path` holds the files. None: they are only some of an input's."""
        files = [file for file in files if not file.matches("^folds$")]
        labels = self._labels([file for file in files if file.matches(self.labels_pattern)])
        seen: dict[str, InputFile] = {}

        @functools.cache
        def contents(file: InputFile) -> dict[str, str]:
            again = self.recordings(self.read_series(file), labels, Counter())
            return {recording.name: recording.fingerprint() for recording in again}

        series, tried = [file for file in files if not file.matches(self.labels_pattern)], False
        for file, table in self._series(series, len(series) > 1 or not path, notes):
            tried = True
            try:
                if isinstance(table, UserError):
                    raise table
                notes.update(table.notes)
                recordings = list(self.recordings(table, labels, notes))
            except UserError as error:
                refuse(error)
                continue
            for recording in recordings:
                if recording.name not in seen:
                    seen[recording.name] = file
                    yield recording
                elif contents(seen[recording.name])[recording.name] == recording.fingerprint():
                    # as a zip beside its unpacked files gives
                    notes["second copies of a recording left out"] += 1
                else:
                    raise UserError(
                        f"{file.name} holds recording {recording.name}, and so does another "
                        "file, with other rows. Join the two, or remove one."
                    )
        if path and not tried:
            raise UserError(f"No file in {path} is {self.series}. Check the path and the format.")

    def _labels(self, files: list[InputFile]) -> dict[str, Any]:
        labels: dict[str, Any] = {}
        for file in files:
            for name, label in self.read_labels(file):
                if labels.setdefault(name, label) != label:
                    raise UserError(f"{file.name} gives {name} a second, different label.")
        return labels

    def _series(
        self, files: list[InputFile], several: bool, notes: Notes
    ) -> Iterator[tuple[InputFile, Table | UserError]]:
        def read(file: InputFile) -> Table | UserError | None:
            try:
                return self.read_series(file)
            except UserError as error:
                other = several and not file.matches(self.series_pattern)
                return None if other and isinstance(error, LayoutError) else error

        for file, table in zip(files, prefetched(read, files, lambda item: item.size), strict=True):
            if table is not None:
                yield file, table
            else:
                notes["files of another layout left out"] += 1
