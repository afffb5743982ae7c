"""A trained model: recordings in, predictions out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Notes, Recording
from datamodules.sampler import WindowSampler
from datamodules.sources import Reader
from zoo.estimators import Estimator
from zoo.tasks import Task

_ROWS_AT_ONCE = 20_000

Input: TypeAlias = str | PathLike[str] | pd.DataFrame


@dataclass(frozen=True)
class Model:
    reader: Reader
    sampler: WindowSampler
    task: Task
    estimator: Estimator
    simulated: bool

    @property
    def context_s(self) -> float:
        """How far back a prediction looks."""
        return self.sampler.window_s + self.estimator.past_windows * self.sampler.stride_s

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
            frame for _, frame in self._predict(source, notes, advance, settings) if len(frame)
        ]
        if not frames:
            raise UserError(f"No recording is long enough: a window needs {self.sampler.needs()}.")
        predictions = pd.concat(frames, ignore_index=True).drop(columns="group")
        return predictions.dropna(axis="columns", how="all")

    def events(self, source: Input, **options: Any) -> pd.DataFrame:
        """A row for each run of positive windows. Takes what `predict` does."""
        return self.task.events(self.predict(source, **options), self.sampler.stride_s)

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
            if len(frame):
                events = self.task.events(frame, self.sampler.stride_s).sort_values("peak_score")
                # The first positive window ends within a stride after the instant.
                alarms = events["alarm_s"] - self.sampler.stride_s / 2
                alarms_s = dict(zip(events["recording"], alarms, strict=True))
            for recording in recordings:
                alarm_s = alarms_s.get(recording.name)
                instants_s[recording.name] = (
                    None if alarm_s is None else recording.start_s + alarm_s
                )
        return self.reader.submission(instants_s)

    def _predict(
        self,
        source: Input,
        notes: Notes | None,
        advance: Callable[[int], None],
        settings: dict[str, Any],
    ) -> Iterator[tuple[Sequence[Recording], pd.DataFrame]]:
        """Some recordings at a time, with their predictions."""
        notes = Counter() if notes is None else notes
        reader = self.reader.with_settings(settings)
        if isinstance(source, pd.DataFrame):
            recordings = reader.read_frame(source, notes)
        else:
            path = Path(source).expanduser()
            written = {str(path): fspath(source)}  # a Path drops "./" and a closing slash
            recordings = (
                replace(recording, name=written.get(recording.name, recording.name))
                for recording in reader.read(path, notes)
            )
        for some in _chunks(recordings):
            windows = self.task.label(self.sampler(some, notes), some)
            if len(windows):
                yield some, self.task.tabulate(windows, self.estimator.predict(windows))
                advance(len(windows))
            else:
                yield some, windows.index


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
