"""Inner folds for little data: by group if that works, else by recording, else by time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from datamodules.windows import Windows

FOLDS, GROUPS = 4, "groups"


class Units(NamedTuple):
    """Sets of windows that must stay together."""

    name: str
    numbers: np.ndarray  # (windows,) from 0

    def __len__(self) -> int:
        return int(self.numbers.max()) + 1

    def dealt(self, target: np.ndarray | None, folds: int) -> np.ndarray:
        """Each window's fold. Units with the same classes in `target` go to different folds."""
        order = np.arange(len(self))
        if target is not None:
            classes = pd.Series(target).groupby(self.numbers).agg(lambda c: str(sorted(set(c))))
            order = classes.to_numpy(str).argsort(kind="stable")
        return np.asarray((order.argsort() % folds)[self.numbers])


def each_units(windows: Windows) -> Iterator[Units]:
    """From the largest units to the smallest."""
    index = windows.index
    yield Units(GROUPS, pd.factorize(index["group"], sort=True)[0])
    if "recording" in index:
        recording = pd.factorize(index["recording"], sort=True)[0]
        yield Units("recordings", recording)
        shares = index["time_s"].groupby(recording).rank(method="first", pct=True).to_numpy()
        quarter = FOLDS * recording + np.ceil(shares * FOLDS)
        yield Units("quarters of recordings", pd.factorize(quarter, sort=True)[0])


def largest_units(windows: Windows, fewest: int, classes: Iterable[int] = ()) -> Units:
    """The largest of which there are `fewest` or more, and two or more with each of `classes`."""
    masks = [windows.target == number for number in classes]
    for units in each_units(windows):
        if len(units) >= fewest and all(len(set(units.numbers[mask])) > 1 for mask in masks):
            break
    return units


def inner_folds(windows: Windows, classes: Iterable[int]) -> tuple[np.ndarray, str]:
    """Each window's fold, and the name of the units. No fold holds all of one of `classes`."""
    units = largest_units(windows, 2, classes)
    return units.dealt(windows.target if windows.classes else None, FOLDS), units.name
