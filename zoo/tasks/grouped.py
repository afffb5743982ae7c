"""What the tasks share whose data is recordings, split by vehicle or person."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Self

from datamodules.errors import UserError
from datamodules.holdout import inner_folds
from datamodules.recordings import Dataset, Notes, Recording
from datamodules.repeats import require_no_copies
from datamodules.samplers import Sampler
from datamodules.signals import CONTROLS, KNOWN
from datamodules.splits import ALL, Split, with_one_spelling
from zoo.tasks import Prepared, Task
from zoo.tasks.leaks import require_no_leak

ONE_GROUP = "recordings of a single vehicle or person, each taken as a group"


class GroupedTask(Task):
    @abstractmethod
    def stratum(self, recordings: Sequence[Recording]) -> frozenset[str]:
        """The classes in a group's recordings. Splits give each part some of every class."""

    def fit(self, train: Sequence[Recording]) -> Self:
        """Settle what the target takes from training data."""
        return self

    def remarks(self, data: Prepared) -> list[str]:
        if not self.named_columns:
            return []
        trained, tested = (set(part.index["target"].dropna()) for part in (data.train, data.test))
        tested |= set() if data.missed is None else set(data.missed["target"])
        found = []
        if unseen := sorted(tested - trained):
            found.append(
                f"Only the test fold has {', '.join(unseen)}: the model cannot give that answer, "
                "and each such case counts as an error."
            )
        if untested := sorted(trained - tested):
            found.append(f"The test fold has no {', '.join(untested)}, so no score covers that.")
        return found

    def folds(self, dataset: Dataset, split: Split) -> dict[int, list[str]]:
        dataset = _grouped(dataset, split, Counter())
        return split.members(self._strata(_by_group(dataset.recordings)), dataset.folds_file)

    def prepare(self, dataset: Dataset, split: Split, sampler: Sampler, notes: Notes) -> Prepared:
        fingerprint, dataset = dataset.fingerprint(), _grouped(dataset, split, notes)
        everything = dataset.recordings
        require_no_copies(everything)
        members, final = _by_group(everything), split.fold == ALL
        groups = split(self._strata(members), dataset.folds_file, notes)

        sampler = sampler.for_all(everything, notes)
        # A final model knows the ranges and categories of all groups.
        known = [*groups.train, *groups.validation] if final else groups.train
        training = [recording for group in known for recording in members[group]]
        sampler, task = sampler.fit(training), self._inheriting(training) or self.fit(training)
        used = {*groups.train, *groups.validation, *groups.test}
        recordings = [recording for recording in everything if recording.group in used]
        windows = task.label(sampler(recordings, notes, set(groups.train)), recordings)
        windows = windows.usable(notes, f"{task.unit} left out")

        parts = {}
        for name, listed in asdict(groups).items():
            item = windows.take(windows.index["group"].isin(listed).to_numpy())
            if name != "test" or not task.scores_unlabelled:
                item = item.take(item.index["target"].notna().to_numpy())
            if name != "test" and item.classes:
                item = item.take(
                    item.target < item.classes
                )  # nothing can be tuned for an unseen class
            parts[name] = item
        if not groups.validation and len(train := parts["train"]):
            chosen = inner_folds(train, set(train.target) if train.classes else ())[0] == 0
            parts |= {"train": train.take(~chosen), "validation": train.take(chosen)}
        for name in list(parts)[: 2 if final else 3]:
            if not len(parts[name]):
                raise UserError(f"The {name} groups give no window: one needs {sampler.needs()}.")
            # A starting model knows the classes that a few recordings lack.
            if not split.pooled if name == "test" else not self._inheriting(training):
                task.require_usable(parts[name], name)
        task.require_known(sampler)
        # A format's own channels and the known signals are measurements, whatever they foretell.
        measured = {c.name for c in sampler.fitted.channels} - {*everything[0].added} | {
            *KNOWN,
            *CONTROLS,
        }
        require_no_leak(parts["train"], task.allow, sampler.exclude, measured)
        parts["test"].index["fold"] = split.fold
        tested = [recording for group in groups.test for recording in members[group]]
        missed = task.missed(parts["test"], tested)
        reused = sampler.count_trained_on(recordings if final else tested)
        sampler = sampler.having_seen(item for item in recordings if item.group not in groups.test)
        return Prepared(task, sampler, groups, fingerprint, **parts, missed=missed, reused=reused)

    def _inheriting(self, train: Sequence[Recording]) -> Self | None:
        """With the target of the model that is fine-tuned, unless the data has a new class."""
        start = self._start
        if not start or ("names" in self.fitted_fields and self.stratum(train) - {*start.outputs}):
            return None
        return self.model_copy(update={key: getattr(start, key) for key in self.fitted_fields})

    def _strata(self, members: Mapping[str, Sequence[Recording]]) -> dict[str, frozenset[str]]:
        return {group: self.stratum(recordings) for group, recordings in members.items()}


def _grouped(dataset: Dataset, split: Split, notes: Notes) -> Dataset:
    """Each group under one name. To fine-tune on a single group, each recording is one."""
    recordings = with_one_spelling(dataset.recordings, notes)
    if split.few_groups and len(_by_group(recordings)) == 1 < len(recordings):
        notes[ONE_GROUP] += len(recordings)
        apart = [replace(recording, group=recording.name) for recording in recordings]
        return replace(dataset, recordings=apart, folds_file=None)
    return replace(dataset, recordings=recordings)


def _by_group(recordings: Sequence[Recording]) -> dict[str, list[Recording]]:
    members = defaultdict(list)
    for recording in recordings:
        members[str(recording.group)].append(recording)
    return members
