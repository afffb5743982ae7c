"""From a source to labelled windows in three parts, fitting only on the training groups."""

from collections import defaultdict
from dataclasses import asdict, dataclass

import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Dataset, Notes
from datamodules.samplers import Sampler
from datamodules.splits import Groups, Split
from datamodules.windows import Windows
from zoo.tasks import Task


@dataclass(frozen=True)
class Prepared:
    task: Task
    sampler: Sampler
    groups: Groups
    fingerprint: str  # of all the data, whichever the fold
    train: Windows
    validation: Windows
    test: Windows
    missed: pd.DataFrame | None = None  # see `Task.missed`


def prepare(dataset: Dataset, split: Split, sampler: Sampler, task: Task, notes: Notes) -> Prepared:
    members = defaultdict(list)
    for recording in dataset.recordings:
        members[str(recording.group)].append(recording)
    strata = {group: task.stratum(recordings) for group, recordings in members.items()}
    groups = split(strata, dataset.folds_file, notes)

    training = [recording for group in groups.train for recording in members[group]]
    sampler, task = sampler.fit(training), task.fit(training)
    used = {*groups.train, *groups.validation, *groups.test}
    recordings = [recording for recording in dataset.recordings if recording.group in used]
    windows = task.label(sampler(recordings, notes, set(groups.train)), recordings)

    parts = {}
    for name, listed in asdict(groups).items():
        own = windows.take(windows.index["group"].isin(listed).to_numpy())
        if name != "test" or not task.scores_unlabelled:
            own = own.take(own.index["target"].notna().to_numpy())
        if name != "test" and own.classes:
            own = own.take(own.target < own.classes)  # nothing can be tuned for an unseen class
        parts[name] = own
        if not len(parts[name]):
            raise UserError(f"The {name} groups give no window: one needs {sampler.needs()}.")
        task.require_usable(parts[name], name)
    parts["test"].index["fold"] = split.fold
    missed = task.missed(parts["test"], [r for group in groups.test for r in members[group]])
    return Prepared(task, sampler, groups, dataset.fingerprint(), **parts, missed=missed)
