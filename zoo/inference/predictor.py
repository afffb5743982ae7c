"""From any input to its recordings, windows and predictions, a few recordings at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from datamodules.errors import Refuse, UserError
from datamodules.recordings import REPEATED, Notes, Recording
from datamodules.samplers.arrays import cut_already
from datamodules.samplers.streams import LATE, RESTARTS
from datamodules.sources import Share
from datamodules.tables.blocks import blocks
from datamodules.windows import PROBLEM, Windows, count_problems
from zoo.inference.pipeline import Pipeline
from zoo.inference.stream import Stream

if TYPE_CHECKING:
    pass

_ROWS_AT_ONCE = 20_000
SERIOUS = re.compile(
    ", since |taken as missing|restarts|trained on|far outside|too few|not measured"
)  # notes that change an answer
type Input = str | PathLike[str] | pd.DataFrame | np.ndarray | Share
type Observe = Callable[[Recording, pd.DataFrame], None]


class Predictor(Pipeline):
    """The steps that the methods of `Model` share."""

    def _read(self, source: Input, notes: Notes, refuse: Refuse) -> Iterator[Recording]:
        if isinstance(source, pd.DataFrame):
            return self.reader.read_table(source, notes)
        if isinstance(source, np.ndarray):
            raise UserError("An array has no labels or times. Give files or a DataFrame.")
        if isinstance(source, Share):
            return source.reader.read_pieces([p.item for p in source.pieces], notes, refuse)
        path = Path(source).expanduser()
        written = {str(path): fspath(source)}  # a Path drops "./" and a closing slash
        return (
            replace(recording, name=written.get(recording.name, recording.name))
            for recording in self.reader.read(path, notes, refuse)
        )

    def _in_pieces(self, source: Input, notes: Notes) -> tuple[Recording, pd.DataFrame] | None:
        """A long plain table as a stream. None: it must be read whole, to be sorted or refused.

        The recording that comes with the predictions has only its first and last time.
        """
        if isinstance(source, np.ndarray | Share):
            return None
        given = isinstance(source, pd.DataFrame)
        table = source if given else Path(source).expanduser()
        if not self.reader.reads_in_blocks(table):
            return None
        stream, found = Stream(self), []
        try:
            for block in blocks(table):
                for piece in self.reader.read_table(block, stream.notes, False):
                    found += stream.feed(piece if given else replace(piece, name=fspath(source)))
                if (
                    stream.notes[LATE]
                    or stream.notes[RESTARTS]
                    or stream.notes[REPEATED] > len(piece.time_s) / 4
                ):
                    return None
        except UserError:
            return None
        frame = stream.table(found)
        if frame["score"].isna().all() and any(map(SERIOUS.search, +stream.notes)):
            return None
        notes.update(stream.notes)
        return stream.outline(), frame

    def _predict(
        self,
        source: Input,
        notes: Notes,
        advance: Callable[[int], None],
        refuse: Refuse,
        observe: Observe | None,
    ) -> Iterator[tuple[Sequence[Recording], pd.DataFrame | None]]:
        """Some recordings at a time, with their predictions."""
        if not observe and (streamed := self._in_pieces(source, notes)):
            advance(len(streamed[1]))
            yield [streamed[0]], streamed[1]
            return
        for some, windows in self._windows(source, notes, refuse):
            # Without values, nothing was long enough. With values but no window, nothing happened.
            frame = self.tabulate(windows) if len(windows.values) else None
            if frame is not None and not self.sampler.over_time:
                from zoo.inference.accidents.reasons import with_reasons

                frame = with_reasons(self, windows, frame)
            if observe and frame is not None:
                _show_each(some, frame, observe)
            yield some, frame
            advance(len(windows))

    def _windows(
        self, source: Input, notes: Notes, refuse: Refuse
    ) -> Iterator[tuple[Sequence[Recording], Windows]]:
        """Some recordings at a time, with their labelled windows."""
        given = isinstance(source, np.ndarray)
        for some in [[]] if given else chunks(self._read(source, notes, refuse)):
            if given:
                windows = cut_already(source, self.sampler, notes)
                windows = replace(
                    windows, classes=self.task.label(self.sampler([], notes), []).classes
                )
            else:
                windows = self.task.label(self.sampler(some, notes, refuse=refuse), some)
            if PROBLEM in windows.index:
                windows = windows if given else self._without_unusable_recordings(windows, refuse)
                count_problems(windows.index[PROBLEM], notes, f"{self.task.unit} without a score")
            yield some, windows

    def _without_unusable_recordings(self, windows: Windows, refuse: Refuse) -> Windows:
        """Refuses each recording in which no window is usable."""
        index = windows.index
        names = index["recording"] if "recording" in index else pd.Series("", index.index)
        unusable = index[PROBLEM].notna().groupby(names).transform("all")
        for name, problems in index[PROBLEM][unusable].groupby(names, sort=False):
            what = f"Recording {name}" if name else "The table"
            refuse(UserError(f"{what} has no usable data: {problems.mode()[0]}."))
        return windows.take(~unusable.to_numpy())


def _show_each(recordings: Sequence[Recording], frame: pd.DataFrame, observe: Observe) -> None:
    frame = frame.drop(columns="group", errors="ignore")
    for recording in recordings:
        rows = frame[frame["recording"] == recording.name] if "recording" in frame else frame
        if len(rows):
            observe(recording, rows.reset_index(drop=True))


def chunks(recordings: Iterable[Recording]) -> Iterator[Sequence[Recording]]:
    """A few recordings at a time: enough to fill batches, and never a whole folder in memory."""
    chunk, rows = [], 0
    for recording in recordings:
        chunk.append(recording)
        rows += len(recording.time_s)
        if rows >= _ROWS_AT_ONCE:
            yield chunk
            chunk, rows = [], 0
    if chunk:
        yield chunk
