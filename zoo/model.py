"""A trained model: recordings in, predictions out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Notes, Recording
from datamodules.sampler import WindowSampler
from datamodules.sources import Reader
from datamodules.windows import Windows
from zoo.estimators import Estimator
from zoo.tasks import Task

_FIRST_COLUMNS = ["recording", "time_s", "score", "prediction", "target", "group", "fold"]
_ROWS_AT_ONCE = 20_000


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
        source: str | PathLike[str] | pd.DataFrame,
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
        frames = []
        for some in _chunks(recordings):
            windows = self.task.label(self.sampler(some, notes), some)
            if len(windows):
                frames.append(self.tabulate(windows, self.estimator.predict(windows)))
                advance(len(windows))
        if not frames:
            raise UserError(f"No recording is long enough: a window needs {self.sampler.needs()}.")
        predictions = pd.concat(frames, ignore_index=True).drop(columns="group")
        return predictions.dropna(axis="columns", how="all")

    def tabulate(self, windows: Windows, scores: np.ndarray) -> pd.DataFrame:
        """The common columns, then the task's answers, then what else it knows of the truth."""
        answers = self.task.answers(scores)
        frame = windows.index.assign(**answers)
        order = dict.fromkeys([*_FIRST_COLUMNS, *answers, *frame.columns])
        return frame[[name for name in order if name in frame]]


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
