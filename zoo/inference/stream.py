"""A model's predictions as samples arrive."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Notes, Recording
from datamodules.samplers.streams import RowStream
from datamodules.samplers.timed import SignalSampler
from datamodules.sensors import SENSORS_COLUMN
from datamodules.windows import PROBLEM, count_problems
from zoo.inference.pipeline import Pipeline

type Samples = pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]
type Answers = dict[str, np.ndarray]


@functools.lru_cache(maxsize=16)  # pandas is slow to make one
def _index(windows: int, sensors: str | None) -> pd.DataFrame:
    return pd.DataFrame({SENSORS_COLUMN: sensors} if sensors else {}, index=range(windows))


class Stream:
    """Predicts on one recording as its rows arrive. `Model.stream` makes one.

    If the format names its recordings, rows of another one start a new stream.

    Args:
        model: a trained model of a task on signals.

    Attributes:
        notes: what was skipped or repaired, and how often.
    """

    def __init__(self, model: Pipeline) -> None:
        if not isinstance(model.sampler, SignalSampler):
            raise UserError(
                f"A model of {model.task.kind} reads a table, not a stream. Use predict."
            )
        self.model, self._sampler = model, model.sampler
        self.notes: Notes = Counter()  # what was skipped or repaired
        self._rows: RowStream | None = None
        self._follow = model.estimator.follower()
        self._answered = False
        self._nothing: pd.DataFrame | None = None

    def push(self, samples: Samples) -> pd.DataFrame:
        """The predictions that these rows complete, often none.

        `samples` has the columns of a file: a DataFrame, one row as a dict, a list of those, or a
        dict of columns. Rows that are not later than the last are skipped, and counted in `notes`.
        """
        if not isinstance(samples, pd.DataFrame):
            single = isinstance(samples, Mapping) and not any(map(np.ndim, samples.values()))
            samples = pd.DataFrame([samples] if single else samples)
        pieces = (
            list(self.model.reader.read_table(samples, self.notes, False)) if len(samples) else []
        )
        found = [columns for piece in pieces for columns in self.feed(piece)]
        return self.table(found)

    def table(self, found: Sequence[Answers]) -> pd.DataFrame:
        if len(found) == 1:
            return pd.DataFrame(found[0], copy=False)
        if found:
            return pd.concat(map(pd.DataFrame, found), ignore_index=True).infer_objects()
        if self._nothing is None:
            self._nothing = self.model.no_predictions()
        return self._nothing.copy(deep=False)

    def feed(self, piece: Recording) -> list[Answers]:
        """Like `push`, for rows that a reader has read."""
        if self._rows is None or self._rows.name != piece.name:
            self._rows = RowStream(self._sampler, piece.name, self.notes)
        found, task = [], self.model.task
        for cut, follows in self._rows.push(piece):
            read = cut.columns.pop(SENSORS_COLUMN, None)
            index = _index(len(cut.ends), None if read is None else read[0])
            windows = self._sampler.windows(cut, index)
            if cut.problems is None:
                answers = task.answers(self._follow(windows, follows), windows)
            else:
                answers = self._unanswered(len(windows))
                count_problems(cut.problems, self.notes, f"{task.unit} without a score")
            place = {
                "recording": np.full(len(windows), piece.name, object),
                "time_s": task.judged_s(cut.columns["time_s"]),
            }
            problems = {} if cut.problems is None else {PROBLEM: cut.problems}
            found.append(place | answers | cut.columns | place | problems)
        if found and not self._answered:
            self.model.reader.require_settings_used(self.notes)
            self._answered = True
        return found

    def outline(self) -> Recording:
        """What has arrived of the present recording, without its signals."""
        assert self._rows
        return self._rows.outline()

    def _unanswered(self, count: int) -> Answers:
        columns = self.table([]).drop(columns=["recording", "time_s"])
        kinds = {
            name: float if dtype.kind in "fi" else object for name, dtype in columns.dtypes.items()
        }
        return {name: np.full(count, np.nan, kind) for name, kind in kinds.items()}
