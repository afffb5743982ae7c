"""`zoo.DataModule`: a task's data, split by group, for a Lightning Trainer."""

from collections import Counter

from datamodules.recordings import Notes
from datamodules.sources import Source
from zoo import config
from zoo.config.overrides import with_keywords
from zoo.library.preparation import Preparation
from zoo.runtime.process import left_alone
from zoo.tasks import Prepared
from zoo.training.data import WindowsData
from zoo.training.settings import Training


class DataModule(WindowsData):
    """Reads, checks and splits a task's data at once, as `zoo.train` does.

    Each loader gives pairs of raw windows (n, channels, samples) and targets (n,): positions in
    `classes`, or values. `predict_dataloader` gives the test fold.

    Args:
        overrides: as on the command line, such as `"data.path=phones"` or `"split.fold=1"`.
        settings: the same as keywords, such as `task="vru"` or `data="recordings"`.

    Attributes:
        train, validation, test: the windows. Each `.index` is a DataFrame with a row for each.
        notes: what was repaired or left out, and how often.
    """

    source: Source
    prepared: Prepared | None = None
    notes: Notes

    def __init__(self, *overrides: str, **settings: object) -> None:
        self.overrides, self.notes = with_keywords(overrides, settings), Counter()
        with left_alone():
            self.config = config.compose_named(self.overrides)[0]
            self.source, self.prepared, self.notes = Preparation(self.config).read()
        data, seed, recipe = self.prepared, self.config["seed"], self.config.get("training")
        train, validation = data.sampler.for_training(data.train, data.validation, seed)
        training = Training.check(recipe, "training") if recipe else None
        super().__init__(train, validation, data.test, training, seed)

    @property
    def channels(self) -> list[str]:
        return [channel.name for channel in self.train.signals.channels]

    @property
    def shape(self) -> tuple[int, int]:
        """Of a window: channels and samples."""
        return len(self.channels), self.train.length

    @property
    def classes(self) -> list[str]:
        """Their names, by position. Empty for a regression."""
        return list(self.train.outputs[: self.train.classes])

    @property
    def outputs(self) -> int:
        """How many numbers a network must give for each window."""
        return self.train.classes or 1
