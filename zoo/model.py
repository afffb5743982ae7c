"""A trained model: recordings in, predictions out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Notes, Recording
from datamodules.samplers import Sampler
from datamodules.sources import Reader
from datamodules.windows import Windows
from zoo.estimators import Estimator
from zoo.stream import Stream
from zoo.tasks import Task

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
        predictions = pd.concat(frames, ignore_index=True).drop(columns="group")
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
        return Stream(replace(self, reader=self.reader.with_settings(settings)))

    def no_predictions(self) -> pd.DataFrame:
        """The columns of `predict`, without the truth and without a row."""
        windows = self.sampler([], Counter())
        return self._tabulate(windows, self.task.label(windows, []).classes).drop(columns="group")

    @property
    def _stride_s(self) -> float:
        return self.sampler.context_s(1) - self.sampler.context_s(0)

    def _tabulate(self, windows: Windows, classes: int) -> pd.DataFrame:
        none = np.empty((0, classes) if classes else 0)
        return self.task.tabulate(
            windows, self.estimator.predict(windows) if len(windows) else none
        )

    def _predict(
        self,
        source: Input,
        notes: Notes | None,
        advance: Callable[[int], None],
        settings: dict[str, Any],
    ) -> Iterator[tuple[Sequence[Recording], pd.DataFrame | None]]:
        """Some recordings at a time, with their predictions."""
        notes = Counter() if notes is None else notes
        reader = self.reader.with_settings(settings)
        if isinstance(source, pd.DataFrame):
            recordings = reader.read_table(source, notes)
        else:
            path = Path(source).expanduser()
            written = {str(path): fspath(source)}  # a Path drops "./" and a closing slash
            recordings = (
                replace(recording, name=written.get(recording.name, recording.name))
                for recording in reader.read(path, notes)
            )
        for some in _chunks(recordings):
            windows = self.task.label(self.sampler(some, notes), some)
            # Without values, nothing was long enough. With values but no window, nothing happened.
            yield some, self._tabulate(windows, windows.classes) if len(windows.values) else None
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
