"""What a task on driving adds to its split: ordinary driving, other sensors and varied copies."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from datamodules import variations
from datamodules.recordings import Dataset, Notes, Recording
from datamodules.samplers.timed import SignalSampler
from datamodules.sensors import SENSORS_COLUMN, named, restricted
from datamodules.splits import Groups, Split, group_key
from datamodules.windows import Windows, concatenated

CASE, EVENT = "case", "event"  # columns of further windows: what each tests, and its event
RECORDED, SMOOTHED, ORDINARY = "as recorded", "smoothed", "ordinary"
_LOOKS = 4  # varied copies of each recording, among which its varied windows are shared out
_HARD = 2 / 3
_FEWEST_GROUPS = 3

Label = Callable[[Windows, Sequence[Recording]], Windows]
Rules = Callable[[Windows], dict[str, np.ndarray]]


class OrdinaryParts(NamedTuple):
    train: list[Recording]
    held_out: list[Recording]  # never learned from: they set the threshold
    test: list[Recording]


def split_ordinary(
    ordinary: Dataset, split: Split, groups: Groups, folds: int, learn: bool
) -> OrdinaryParts:
    """By group. A vehicle that has labelled recordings too is tested where those are."""
    names = sorted({str(recording.group) for recording in ordinary.recordings})
    tested = {*map(group_key, groups.test)}
    others = {*map(group_key, [*groups.train, *groups.validation])}
    if len(names) >= _FEWEST_GROUPS:  # fewer are all needed for the threshold
        fold_of = {name: number % folds for number, name in enumerate(names)}
        if ordinary.folds_file and not split.folds:
            strata, own = (
                dict.fromkeys(names, frozenset[str]()),
                split.model_copy(update={"file": None}),
            )
            listed = own.members(strata, ordinary.folds_file)
            fold_of |= {name: fold for fold, members in listed.items() for name in members}
        tested |= {group_key(name) for name in names if fold_of[name] == split.fold} - others
    rest = [name for name in names if group_key(name) not in tested]
    learned = rest[2::_FEWEST_GROUPS] if learn else []
    parts = learned, {*rest} - {*learned}, {*names} - {*rest}
    return OrdinaryParts(*([r for r in ordinary.recordings if r.group in part] for part in parts))


@dataclass(frozen=True)
class Cutter:
    """Cuts labelled windows from recordings, as each of the sampler's sets of sensors sees them."""

    sampler: SignalSampler
    label: Label

    def copies(
        self,
        recordings: Sequence[Recording],
        count: int,
        random: np.random.Generator,
        rules: Rules | None = None,
    ) -> Windows:
        """At most `count` training windows, from copies that each have another look and set.

        With `rules`, most are those that a rule scores highest: calm windows teach little.
        """
        sampler, sets = self.sampler, self.sampler.sensor_sets or [()]
        vary = partial(variations.varied, signals=sampler.measured, random=random)
        looks = []
        for _ in range(_LOOKS):
            options = ([c for s in sets for c in restricted([r], s)] for r in recordings)
            chosen = [some[random.integers(len(some))] for some in options]
            looks.append(self._labelled(sampler.altered(chosen, vary, training=True), chosen))
        windows = concatenated(looks)
        order = random.permutation(len(windows))
        if rules and (scores := rules(windows)):
            hardness = pd.DataFrame(scores).rank().max(axis="columns").to_numpy()
            order = pd.unique(np.append(np.argsort(-hardness)[: round(_HARD * count)], order))
        return windows.take(np.sort(order[:count]))

    def in_each_set(self, recordings: Sequence[Recording], case: str) -> Iterator[Windows]:
        """A recording serves every set that it has the sensors for."""
        sampler = self.sampler
        smooth = partial(variations.smoothed, signals=sampler.measured)
        for sensors in sampler.sensor_sets or [()]:
            if some := restricted(recordings, sensors):
                windows = sampler.altered(some, smooth if case == SMOOTHED else None)
                windows = self._labelled(windows, some)
                index = windows.index.assign(**{SENSORS_COLUMN: named(sensors), CASE: case})
                windows = replace(windows, index=index)
                yield windows.take(index[EVENT].notna().to_numpy()) if case == SMOOTHED else windows

    def _labelled(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        unheard: Notes = Counter()
        windows = self.label(windows, recordings).usable(unheard, "")
        return windows.take(windows.index[["target", EVENT]].notna().any(axis=1).to_numpy())
