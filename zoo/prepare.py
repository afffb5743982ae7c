"""From a source to labelled windows in three parts, fitting only on the training groups."""

from collections import defaultdict
from dataclasses import asdict, dataclass

from datamodules.errors import UserError
from datamodules.recordings import Dataset, Notes
from datamodules.sampler import WindowSampler
from datamodules.splits import Groups, Split
from datamodules.windows import Windows
from zoo.tasks import Task


@dataclass(frozen=True)
class Prepared:
    task: Task
    sampler: WindowSampler
    groups: Groups
    fingerprint: str  # of all the data, whichever the fold
    train: Windows
    validation: Windows
    test: Windows


def prepare(
    dataset: Dataset, split: Split, sampler: WindowSampler, task: Task, notes: Notes
) -> Prepared:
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
        index = windows.index
        parts[name] = windows.take(
            (index["group"].isin(listed) & index["target"].notna()).to_numpy()
        )
        if not len(parts[name]):
            raise UserError(f"The {name} groups give no window: one needs {sampler.needs()}.")
        task.require_usable(parts[name], name)
    parts["test"].index["fold"] = split.fold
    return Prepared(task, sampler, groups, dataset.fingerprint(), **parts)
