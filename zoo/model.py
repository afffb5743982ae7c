"""A trained model: recordings in, predictions out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Notes, Recording
from datamodules.sources import Reader
from datamodules.windows import Windows, WindowSampler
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
        return self.sampler.context_s

    def predict(
        self,
        source: str | PathLike[str] | pd.DataFrame,
        *,
        notes: Notes | None = None,
        advance: Callable[[int], None] = lambda _: None,
    ) -> pd.DataFrame:
        """A row for each window of a file, a folder, a zip, or a DataFrame with a file's columns.

        `notes`, a `collections.Counter`, receives what was repaired or left out. `advance` is
        called with the number of windows as they are done.
        """
        notes = Counter() if notes is None else notes
        if isinstance(source, pd.DataFrame):
            recordings = self.reader.read_frame(source, notes)
        else:
            recordings = self.reader.read(Path(source).expanduser(), notes)
        frames = []
        for some in _chunks(recordings):
            windows = self.task.label(self.sampler(some, notes), some)
            if len(windows):
                frames.append(self.predict_windows(windows))
                advance(len(windows))
        if not frames:
            raise UserError(f"No recording is long enough: a window needs {self.sampler.needs()}.")
        predictions = pd.concat(frames, ignore_index=True).drop(columns="group")
        return predictions.dropna(axis="columns", how="all")

    def predict_windows(self, windows: Windows) -> pd.DataFrame:
        return tabulate(windows, self.task.answers(self.estimator.predict(windows)))


def tabulate(windows: Windows, answers: dict[str, np.ndarray]) -> pd.DataFrame:
    """The common columns, then the task's answers, then what else it knows of the truth."""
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
