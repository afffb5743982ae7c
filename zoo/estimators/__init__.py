"""Things that learn from labelled windows. `model.estimator` names the file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
from pydantic import PositiveInt

from datamodules.errors import UserError
from datamodules.samplers import Sampler
from datamodules.settings import Settings, find_component
from datamodules.windows import InputSpec, Windows
from zoo.runtime.context import Context
from zoo.tasks import Task

if TYPE_CHECKING:
    from zoo.runtime.devices import Choice


class Node(Settings):
    """An estimator as the manifest describes it."""

    kind: str
    params: dict[str, Any]
    children: tuple["Node", ...] = ()


class FeatureSelection(Settings):
    """The `features` section of the config."""

    others: tuple[str, ...]
    keep: PositiveInt | None
    step: PositiveInt


class Rival(NamedTuple):
    """The scores of something that is shown beside the model, and is calibrated by itself."""

    validation: np.ndarray
    test: np.ndarray
    further: np.ndarray | None = None


class Trained(Protocol):
    """The model that `model.source` names, which the caller has opened."""

    sampler: Sampler
    task: Task
    estimator: "Estimator"
    simulated: bool


class Part(ABC):
    """A node of a model's tree."""

    @classmethod
    @abstractmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Check the sections of the config that concern it, before any data is read."""

    @abstractmethod
    def save(self, folder: Path) -> Node:
        """Write data, never code, into `folder`."""

    @classmethod
    @abstractmethod
    def load(cls, node: Node, folder: Path, signals: InputSpec, device: str) -> Self: ...

    @property
    @abstractmethod
    def name(self) -> str:
        """A word for tables."""

    @property
    def device(self) -> str:
        """Where it computes."""
        return "cpu"

    def training_device(self) -> "Choice | None":
        """Before fitting: where its networks will train. None: it has none, and uses the CPU."""
        return next(filter(None, (child.training_device() for child in self.children)), None)

    @abstractmethod
    def describe(self) -> str:
        """A sentence on what was fitted, for the report and the model card."""

    @property
    def children(self) -> Sequence["Part"]:
        return ()

    def walk(self) -> Iterator["Part"]:
        """Itself, and every part within it."""
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def starting_model(self) -> Trained | None:
        """While fine-tuning: the model that it started from, if that answers the same question."""
        return next(filter(None, (child.starting_model for child in self.children)), None)

    def remarks(self) -> list[str]:
        """Sentences that must stand beside its scores."""
        return [text for child in self.children for text in child.remarks()]

    def training_samples(self) -> list[str]:
        """What its files hold from which training samples could be read, in words."""
        return [held for child in self.children for held in child.training_samples()]

    @property
    def fine_tuned(self) -> bool:
        """Whether it started from another roadzoo model."""
        return any(child.fine_tuned for child in self.children)

    def licences(self) -> list[str]:
        """Of the pretrained weights within it, a sentence for each."""
        return list(dict.fromkeys(text for child in self.children for text in child.licences()))


class Extractor(Part):
    """Gives features for a classifier."""

    @abstractmethod
    def fit_features(self, train: Windows, validation: Windows, context: Context) -> None:
        """Never learns from `validation`, on which the classifier will be tuned."""

    @abstractmethod
    def features(self, windows: Windows) -> np.ndarray:
        """(windows, features) float32."""

    def training_features(self, train: Windows) -> np.ndarray:
        """The same, of the windows that it was fitted on."""
        return self.features(train)

    def refit_features(self, train: Windows, validation: Windows, context: Context) -> bool:
        """Learn from the validation windows too, if that pays or is asked for. Says if it did."""
        return False

    def describe_features(self) -> str:
        """The end of a sentence that a classifier begins."""
        return self.describe()


class Estimator(Part):
    """Gives scores."""

    @abstractmethod
    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        """Returns the scores of the validation windows, from before it learned from them."""

    @abstractmethod
    def predict(self, windows: Windows) -> np.ndarray:
        """(windows,) values or (windows, classes) probabilities, computed in float32."""

    def embed(self, windows: Windows) -> np.ndarray:
        """(windows, features) float32: what its last step reads."""
        raise UserError(f"A model of kind {self.name} compares windows, and makes no features.")

    @property
    def embeds(self) -> bool:
        """Whether it has `embed`."""
        inner = (child.embeds for child in self.children if isinstance(child, Estimator))
        return type(self).embed is not Estimator.embed and all(inner)

    def calibrated(
        self, task: Task, scores: np.ndarray, train: Windows, validation: Windows
    ) -> Task:
        """After `fit`, which gave these scores: the task that turns its scores into answers."""
        return task.calibrate(scores, train, validation)

    @property
    def keeps_calibration(self) -> bool:
        """After `fit`: whether its scores are still those of the model that it started from."""
        return False

    @property
    def needs_validation(self) -> bool:
        """Whether it stops early or tunes itself on the validation windows."""
        return True

    @property
    def gives_scores(self) -> bool:
        """False: with these settings it serves only as an `Extractor`."""
        return True

    @property
    def past_windows(self) -> int:
        """How many windows before its own a score depends on."""
        return 0

    def follower(self) -> Callable[[Windows, bool], np.ndarray]:
        """`predict` for a stream: of consecutive windows, and whether they follow the last lot."""
        return lambda windows, _: self.predict(windows)

    def parts(self) -> dict[str, np.ndarray]:
        """After fitting: the validation scores of the estimators that it wraps, by name."""
        return {}

    def predict_parts(self, windows: Windows) -> list[np.ndarray]:
        """In one pass: what `predict` gives, then what each of its `parts` does."""
        return [self.predict(windows)]


def build_estimator(config: Mapping[str, Any]) -> Estimator:
    kind = config["model"].get("estimator")
    if (config.get("stack") or {}).get("kind", "none") != "none":
        kind = "stacked"
    elif config["classifier"]["kind"] != "none":
        kind = "tabular"
    estimator = find_component(kind, "estimator", "zoo.estimators").from_config(config)
    advice = "Add classifier=svm or classifier=forest."
    if not (isinstance(estimator, Estimator) and estimator.gives_scores):
        raise UserError(f"This model gives only features. {advice}")
    if not estimator.children and (config["features"]["others"] or config["features"]["keep"]):
        raise UserError(f"features.* needs a classifier. {advice}")
    return estimator


def with_model(config: Mapping[str, Any], name: str) -> dict[str, Any]:
    """`config` with another of its `recipes`. A backbone of the same kind changes only the name."""
    other = config["recipes"][name]
    if "name" in other["model"] and other["model"]["kind"] == config["model"].get("kind"):
        return {**config, "model": config["model"] | {"name": other["model"]["name"]}}
    return {**config, **other}


def load_estimator(node: Node, folder: Path, signals: InputSpec, device: str) -> Estimator:
    estimator: Estimator = find_part(node.kind, Estimator).load(node, folder, signals, device)
    return estimator


def model_section(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config["model"].items() if key != "estimator"}


def find_part(kind: object, role: type) -> Any:
    """The class in the module called `kind`, which must be an `Estimator` or an `Extractor`."""
    found = find_component(kind, "estimator", "zoo.estimators")
    if not issubclass(found, role):
        gives = "scores" if role is Estimator else "features for a classifier"
        raise UserError(f"A model of kind {kind} gives no {gives}.")
    return found
