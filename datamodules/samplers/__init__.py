"""From recordings to samples, a file for each way. A sampler is fitted and saved with the model."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

from datamodules import derived
from datamodules.errors import Refuse, UserError, stop
from datamodules.health.profile import Profile
from datamodules.recordings import Notes, Recording
from datamodules.settings import Component, build_component
from datamodules.windows import InputSpec, Windows


class Sampler(Component):
    """The `sampler` section of the config."""

    over_time: ClassVar[bool] = True  # False: its samples are the rows of a table
    # The settings that follow the data, not the model, when a model is fine-tuned.
    of_the_data: ClassVar[frozenset[str]] = frozenset({"exclude", "channels"})

    exclude: tuple[str, ...]
    signals: InputSpec | None = None
    profile: Profile | None = None  # None: saved before models recorded one
    trained_on: tuple[str, ...] = ()  # the `mark` of each recording that the model learned from

    @property
    def fitted(self) -> InputSpec:
        assert self.signals is not None, "fit the sampler first"
        return self.signals

    @property
    def measured(self) -> InputSpec:
        """What is read from a file: no derived channel, but all that those come from."""
        return derived.measured(self.fitted)

    @property
    def has_sensor_sets(self) -> bool:
        """Whether a recording may lack some channels."""
        return bool(getattr(self, "sensor_sets", None))

    def mark(self, recording: Recording) -> str:
        """A short hash, by which a model knows its own training data again."""
        return recording.fingerprint(sorted(c.name for c in self.measured.channels))[:12]

    def count_trained_on(self, recordings: Iterable[Recording]) -> int:
        known = set(self.trained_on)
        return sum(self.mark(recording) in known for recording in recordings) if known else 0

    def having_seen(self, recordings: Iterable[Recording]) -> Self:
        marks = sorted({*self.trained_on, *map(self.mark, recordings)})
        return self.model_copy(update={"trained_on": tuple(marks)})

    def continuing(self, start: Sampler, past_windows: int) -> Self:
        """Before `fit`, for fine-tuning: with the channels, rate and window of `start`."""
        if start.kind != self.kind:
            raise UserError(
                f"model.source reads {start.kind}, so it cannot be fine-tuned for this task, which "
                f"reads {self.kind}."
            )
        inherited = type(self).model_fields.keys() - self.of_the_data
        inherited |= {"stride_s"} if past_windows else set()  # a stack counts windows, not seconds
        return self.model_copy(update={name: getattr(start, name) for name in inherited})

    def for_all(self, recordings: Sequence[Recording], notes: Notes) -> Self:
        """Before `fit`: without the optional sensors that some recordings of any fold lack."""
        return self

    @abstractmethod
    def fit(self, recordings: Sequence[Recording]) -> Self:
        """Learn the channels, their categories and whatever else from training recordings."""

    @abstractmethod
    def __call__(
        self,
        recordings: Sequence[Recording],
        notes: Notes,
        training: Collection[str] = (),
        refuse: Refuse = stop,
    ) -> Windows:
        """The samples of the recordings. If some are not usable, the index has a `problem` column.

        `training` names the groups that will be trained on.
        """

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
