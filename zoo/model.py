"""A trained model: recordings in, predictions out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from datamodules.blocks import blocks, is_long
from datamodules.errors import UserError
from datamodules.recordings import REPEATED, Notes, Recording
from datamodules.samplers import Sampler
from datamodules.sources import Reader, build_source
from datamodules.streams import LATE, RESTARTS
from datamodules.windows import Windows
from zoo.estimators import Estimator
from zoo.stream import Stream
from zoo.tasks import Task

if TYPE_CHECKING:
    from zoo.scoring import Score

_ROWS_AT_ONCE = 20_000

Input: TypeAlias = str | PathLike[str] | pd.DataFrame


@dataclass(frozen=True)
class Model:
    reader: Reader
    sampler: Sampler
    task: Task
    estimator: Estimator
    simulated: bool

    @property
    def context_s(self) -> float:
        """How far back a prediction looks."""
        return self.sampler.context_s(self.estimator.past_windows)

    def predict(
        self,
        source: Input,
        *,
        notes: Notes | None = None,
        advance: Callable[[int], None] = lambda _: None,
        **settings: Any,
    ) -> pd.DataFrame:
        """A row for each window of a file, a folder, a zip, or a DataFrame with a file's columns.

        `notes`, a `collections.Counter`, receives what was repaired or left out. `advance` is
        called with the number of windows as they are done. `settings`, such as `columns` and
        `units`, replace those that the training data was read with.
        """
        frames = [
            frame
            for _, frame in self._predict(source, notes, advance, settings)
            if frame is not None
        ]
        if not frames:
            raise UserError(f"No recording is long enough: a window needs {self.sampler.needs()}.")
        if not (frames := [frame for frame in frames if len(frame)]):
            return self.no_predictions()
        predictions = pd.concat(frames, ignore_index=True).drop(columns="group", errors="ignore")
        return predictions.dropna(axis="columns", how="all")

    def events(self, source: Input, **options: Any) -> pd.DataFrame:
        """A row for each run of positive windows. Takes what `predict` does."""
        return self.task.events(self.predict(source, **options), self._stride_s)

    def submission(
        self,
        source: Input,
        *,
        notes: Notes | None = None,
        advance: Callable[[int], None] = lambda _: None,
        **settings: Any,
    ) -> pd.DataFrame:
        """The contest's label file: for each vehicle its surest event, if it has any."""
        self.reader.submission({})  # refuses another format before any work
        instants_s: dict[str, float | None] = {}
        for recordings, frame in self._predict(source, notes, advance, settings):
            alarms_s = {}
            if frame is not None:
                events = self.task.events(frame, self._stride_s).sort_values("peak_score")
                # The first positive window ends within a stride after the instant.
                alarms = events["alarm_s"] - self._stride_s / 2
                alarms_s = dict(zip(events["recording"], alarms, strict=True))
            for recording in recordings:
                alarm_s = alarms_s.get(recording.name)
                instants_s[recording.name] = (
                    None if alarm_s is None else recording.start_s + alarm_s
                )
        return self.reader.submission(instants_s)

    def stream(self, **settings: Any) -> Stream:
        """Gives the same answers as samples arrive. `settings` are those of `predict`."""
        return Stream(self.reading(**settings))

    def evaluate(
        self, source: Input, *, notes: Notes | None = None, **settings: Any
    ) -> dict[str, "Score"]:
        """The task's scores on labelled data, with intervals. Takes what `predict` does."""
        from zoo.evaluation import evaluate

        notes = Counter() if notes is None else notes
        return evaluate(self, _chunks(self.reading(**settings)._read(source, notes)), notes)

    def reading(self, **settings: Any) -> "Model":
        """This model with other settings for its reader. `kind="recordings"` reads plain tables."""
        reader, kind = self.reader, settings.pop("kind", self.reader.kind)
        if kind != reader.kind:
            if kind != "recordings" or not self.sampler.over_time:
                raise UserError(f"This model reads data={reader.kind}, not data={kind}.")
            channels = self.sampler.fitted.channels
            columns, units = {c.name: None for c in channels}, {c.name: c.unit for c in channels}
            reader = build_source({"kind": kind, "columns": columns, "units": units}).reader()
        return replace(self, reader=reader.with_settings(settings))

    def no_predictions(self) -> pd.DataFrame:
        """The columns of `predict`, without the truth and without a row."""
        windows = self.sampler([], Counter())
        classes = self.task.label(windows, []).classes
        return self.tabulate(replace(windows, classes=classes)).drop(columns="group")

    @property
    def _stride_s(self) -> float:
        return self.sampler.context_s(1) - self.sampler.context_s(0)

    def tabulate(self, windows: Windows) -> pd.DataFrame:
        none = np.empty((0, windows.classes) if windows.classes else 0)
        return self.task.tabulate(
            windows, self.estimator.predict(windows) if len(windows) else none
        )

    def _read(self, source: Input, notes: Notes) -> Iterator[Recording]:
        if isinstance(source, pd.DataFrame):
            return self.reader.read_table(source, notes)
        path = Path(source).expanduser()
        written = {str(path): fspath(source)}  # a Path drops "./" and a closing slash
        return (
            replace(own, name=written.get(own.name, own.name))
            for own in self.reader.read(path, notes)
        )

    def _in_pieces(self, source: Input, notes: Notes) -> pd.DataFrame | None:
        """A long plain table as a stream. None: it must be read whole, to be sorted or refused."""
        given = isinstance(source, pd.DataFrame)
        table = source if given else Path(source).expanduser()
        if not (self.reader.in_blocks and is_long(table)):
            return None
        stream, found = self.stream(), []
        try:
            for block in blocks(table):
                for piece in self.reader.read_table(block, stream.notes, False):
                    found += stream.feed(piece if given else replace(piece, name=fspath(source)))
                if (
                    stream.notes[LATE]
                    or stream.notes[RESTARTS]
                    or stream.notes[REPEATED] > len(piece.time_s) / 2
                ):
                    return None
        except UserError:
            return None
        notes.update(stream.notes)
        return stream.table(found)

    def _predict(
        self,
        source: Input,
        notes: Notes | None,
        advance: Callable[[int], None],
        settings: dict[str, Any],
    ) -> Iterator[tuple[Sequence[Recording], pd.DataFrame | None]]:
        """Some recordings at a time, with their predictions."""
        notes = Counter() if notes is None else notes
        model = self.reading(**settings)
        if (frame := model._in_pieces(source, notes)) is not None:
            advance(len(frame))
            yield [], frame
            return
        recordings = model._read(source, notes)
        for some in _chunks(recordings):
            windows = self.task.label(self.sampler(some, notes), some)
            # Without values, nothing was long enough. With values but no window, nothing happened.
            yield some, self.tabulate(windows) if len(windows.values) else None
            advance(len(windows))


def _chunks(recordings: Iterable[Recording]) -> Iterator[Sequence[Recording]]:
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
