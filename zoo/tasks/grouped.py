"""What the tasks share whose data is recordings, split by vehicle or person."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Self

from datamodules.errors import UserError
from datamodules.recordings import Dataset, Notes, Recording
from datamodules.samplers import Sampler
from datamodules.splits import Split
from zoo.prepare import Prepared
from zoo.tasks import Task


class GroupedTask(Task):
    @abstractmethod
    def stratum(self, recordings: Sequence[Recording]) -> frozenset[str]:
        """The classes in a group's recordings. Splits give each part some of every class."""

    def fit(self, train: Sequence[Recording]) -> Self:
        """Settle what the target takes from training data."""
        return self

    def prepare(self, dataset: Dataset, split: Split, sampler: Sampler, notes: Notes) -> Prepared:
        members = defaultdict(list)
        for recording in dataset.recordings:
            members[str(recording.group)].append(recording)
        strata = {group: self.stratum(recordings) for group, recordings in members.items()}
        groups = split(strata, dataset.folds_file, notes)

        training = [recording for group in groups.train for recording in members[group]]
        sampler, task = sampler.fit(training), self.fit(training)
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
