"""Samples of a windowed task: positions in an array of signals, with what is known of each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveFloat

from datamodules.recordings import Notes
from datamodules.settings import Settings

PROBLEM = "problem"  # the column that says why a sample has no score
LEARNED = "learned_target"  # the column that models learn, where `target` is on another scale
PART = ": "  # in `vehicle_type: car`, one of the channels that sum up a column of a linked table
COUNT = "count"  # the unit of such a channel, if it counts the rows that have one code


class Channel(Settings):
    """One signal. A category is stored as its position in `categories`, or -1 if unseen."""

    name: str
    unit: str
    categories: tuple[str, ...] | None = None
    derived: bool = False  # whether it is computed from other signals, and never read
    absent: bool = False  # whether fine-tuning had to do without it, so that it is always missing

    @property
    def column(self) -> str:
        """Its name, without the part."""
        return self.name.partition(PART)[0]


class InputSpec(Settings):
    """What a model needs of its input."""

    channels: tuple[Channel, ...]
    rate_hz: PositiveFloat
    gravity: bool = False  # whether acc_x, acc_y and acc_z are known to include it
    linear: bool = False  # whether the model has also learned to do without gravity


@dataclass(frozen=True)
class Windows:
    """Windows as positions in one array of signals, which all their subsets share."""

    values: np.ndarray  # (rows, channels) float32, recordings end to end; NaN is missing
    ends: np.ndarray  # (windows,) the row of each window's last sample
    firsts: np.ndarray  # (stretches,) the same for the first window after each start or gap
    length: int
    stride: int
    signals: InputSpec
    index: pd.DataFrame  # a row for each window: recording, time_s, group, then what a task adds
    classes: int = 0  # how many a model tells apart; 0 for a regression
    balanced: bool = True  # whether each class counts the same in training, however rare

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        """A batch of (windows, channels, length): the only copy that is ever made."""
        every = sliding_window_view(self.values, self.length, axis=0)
        return every[self.ends[rows] - (self.length - 1)]

    def batches(self, size: int) -> Iterator[np.ndarray]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def take(self, rows: np.ndarray) -> Self:
        """The windows that a mask or an array of positions selects."""
        index = self.index.iloc[rows].reset_index(drop=True)
        return replace(self, ends=self.ends[rows], index=index)

    def usable(self, notes: Notes, what: str) -> Self:
        """Those without a problem. The others are counted, as in `windows left out`."""
        if PROBLEM not in self.index:
            return self
        count_problems(self.index[PROBLEM], notes, what)
        kept = self.take(self.index[PROBLEM].isna().to_numpy())
        return replace(kept, index=kept.index.drop(columns=PROBLEM))

    def parts(self, size: int) -> Iterator[Self]:
        if len(self) <= size:
            return iter([self])
        return map(self.take, np.split(np.arange(len(self)), range(size, len(self), size)))

    def sample_rows(self, count: int, seed: int) -> np.ndarray:
        """At most `count` positions. Rare classes are kept whole, and the common ones thinned."""
        order = np.random.default_rng(seed).permutation(len(self))
        if self.classes:
            target = pd.Series(self.target[order])
            order = order[np.argsort(target.groupby(target).cumcount().to_numpy(), kind="stable")]
        return np.sort(order[:count])

    def latest(self, channel: str) -> np.ndarray | None:
        """The last sample of a channel in each window, if there is such a channel."""
        names = [known.name for known in self.signals.channels]
        return self.values[self.ends, names.index(channel)] if channel in names else None

    @property
    def target(self) -> np.ndarray:
        """Numbers, or for classes their positions."""
        column = self.index[LEARNED if LEARNED in self.index else "target"]
        if isinstance(column.dtype, pd.CategoricalDtype):
            return np.asarray(column.cat.codes, int)
        return np.asarray(column, int if self.classes else float)

    @property
    def identity(self) -> tuple[object, ...]:
        """All that decides what these windows hold, and how they are weighted."""
        return self.values, self.ends, self.length, self.signals, self.classes, self.balanced

    @property
    def class_weights(self) -> np.ndarray:
        """(classes,) how much a window of each class counts."""
        if not self.balanced:
            return np.ones(self.classes)
        counts = np.bincount(self.target, minlength=self.classes)
        return np.asarray(len(self) / np.count_nonzero(counts) / counts.clip(min=1))

    @property
    def weights(self) -> np.ndarray:
        """(windows,) how much each counts."""
        return self.class_weights[self.target] if self.classes else np.ones(len(self))

    @property
    def outputs(self) -> tuple[str, ...]:
        """The classes that a model of these windows tells apart; one name for a regression."""
        count = max(1, self.classes)
        names = getattr(self.index["target"].dtype, "categories", range(count))
        return tuple(map(str, names[:count]))

    def squared_errors(self, scores: np.ndarray) -> np.ndarray:
        """(windows,) of values, or for classes the Brier score."""
        truth = np.eye(self.classes)[self.target] if self.classes else self.target
        return np.asarray(np.square(scores - truth).reshape(len(scores), -1).sum(axis=1))

    def join(self, other: Self) -> Self:
        """These windows, then the others, which are cut from the same recordings' array."""
        assert self.values is other.values
        index = pd.concat([self.index, other.index], ignore_index=True)
        return replace(self, ends=np.concatenate([self.ends, other.ends]), index=index)

    def with_past(self, count: int) -> tuple[Self, np.ndarray]:
        """The windows, labelled or not, that make up each one's last `count`, oldest first.

        Also gives (windows, count) positions among them. A stretch's first window stands in for
        those before it.
        """
        wanted = self.ends[:, None] - self.stride * np.arange(count)[::-1]
        ends, positions = np.unique(np.maximum(wanted, self._first()[:, None]), return_inverse=True)
        unknown = pd.DataFrame(index=range(len(ends)))
        return replace(self, ends=ends, index=unknown), positions.reshape(len(self), count)

    def past_within(self, count: int) -> np.ndarray:
        """Like `with_past`, but among these windows alone: one that is not here acts as a gap."""
        order = np.argsort(self.ends)
        wanted = self.ends - self.stride
        found = order[np.searchsorted(self.ends, wanted, sorter=order)]
        there = (self.ends[found] == wanted) & (wanted >= self._first())
        before, past = np.where(there, found, np.arange(len(self))), [np.arange(len(self))]
        for _ in range(count - 1):
            past.append(before[past[-1]])
        return np.stack(past[::-1], axis=1)

    def _first(self) -> np.ndarray:
        """For each window, the end of the first one in its stretch."""
        return self.firsts[np.searchsorted(self.firsts, self.ends, side="right") - 1]


def concatenated(parts: Sequence[Windows]) -> Windows:
    """Windows of one sampler, each part with an array of its own. The first keeps its places."""
    offsets = np.cumsum([0, *(len(part.values) for part in parts[:-1])])
    placed = list(zip(parts, offsets, strict=True))
    return replace(
        parts[0],
        values=np.concatenate([part.values for part in parts]),
        ends=np.concatenate([part.ends + at for part, at in placed]),
        firsts=np.concatenate([part.firsts + at for part, at in placed]),
        index=pd.concat([part.index for part in parts], ignore_index=True),
    )


def count_problems(problems: Iterable[object], notes: Notes, what: str) -> None:
    for problem, count in Counter(p for p in problems if isinstance(p, str)).items():
        notes[f"{what}, since {problem}"] += count
