"""From recordings to samples, a file for each way. A sampler is fitted and saved with the model."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Self

from datamodules.recordings import Notes, Recording
from datamodules.settings import Component, build_component
from datamodules.windows import Signals, Windows


class Sampler(Component):
    """The `sampler` section of the config."""

    over_time: ClassVar[bool] = True  # False: its samples are the rows of a table

    signals: Signals | None = None

    @property
    def fitted(self) -> Signals:
        assert self.signals is not None, "fit the sampler first"
        return self.signals

    @abstractmethod
    def fit(self, recordings: Sequence[Recording]) -> Self:
        """Learn the channels, their categories and whatever else from training recordings."""

    @abstractmethod
    def __call__(
        self, recordings: Sequence[Recording], notes: Notes, training: Collection[str] = ()
    ) -> Windows:
        """`training` names the groups that will be trained on."""

    def for_training(
        self, train: Windows, validation: Windows, seed: int
    ) -> tuple[Windows, Windows]:
        """What a model is fitted on. The validation samples stay as they are."""
        return train, validation

    @abstractmethod
    def context_s(self, past_windows: int) -> float:
        """How far back a prediction looks, if it also uses so many earlier samples."""

    @abstractmethod
    def needs(self) -> str:
        """What a recording must have to give a sample, for messages."""

    @abstractmethod
    def describe(self, past_windows: int) -> str:
        """When a prediction is made and from what, for the report and the model card."""


def build_sampler(values: Mapping[str, Any]) -> Sampler:
    sampler: Sampler = build_component(values, "sampler", "datamodules.samplers")
    return sampler
