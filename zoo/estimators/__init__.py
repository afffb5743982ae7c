"""Things that learn scores from labelled windows. `model.estimator` names the file."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from datamodules.settings import Settings, find_component
from datamodules.windows import Signals, Windows
from zoo.progress import Progress

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger

    from zoo.reports.figures import Figure


@dataclass(frozen=True)
class Context:
    """What a run lends to an estimator while it fits."""

    folder: Path  # for checkpoints; what an unfinished fit left here is picked up
    seed: int
    progress: Progress = field(default_factory=lambda: Progress(quiet=True))
    logger: "Logger | None" = None


class Node(Settings):
    """An estimator as the manifest describes it."""

    kind: str
    params: dict[str, Any]
    children: tuple["Node", ...] = ()


class Estimator(ABC):
    @classmethod
    @abstractmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Check the sections of the config that concern it, before any data is read."""

    @abstractmethod
    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        """Returns the scores of the validation windows, from before it learned from them."""

    @abstractmethod
    def predict(self, windows: Windows) -> np.ndarray:
        """(windows,) values or (windows, classes) probabilities, computed in float32."""

    @abstractmethod
    def save(self, folder: Path) -> Node:
        """Write data, never code, into `folder`."""

    @classmethod
    @abstractmethod
    def load(cls, node: Node, folder: Path, signals: Signals, device: str) -> Self: ...

    @property
    def past_windows(self) -> int:
        """How many windows before its own a score depends on."""
        return 0

    def parts(self, windows: Windows) -> dict[str, np.ndarray]:
        """The scores of the estimators that it wraps, by name."""
        return {}

    @property
    def device(self) -> str:
        """Where it computes."""
        return "cpu"

    @abstractmethod
    def describe(self) -> str:
        """A sentence on the fitted estimator, for the report and the model card."""

    def figures(self, examples: Windows) -> list["Figure"]:
        """How it learned, and what it makes of a task's examples."""
        return []


def build_estimator(config: Mapping[str, Any]) -> Estimator:
    stacked = (config.get("stack") or {}).get("kind", "none") != "none"
    return _find("stacked" if stacked else config["model"].get("estimator")).from_config(config)


def load_estimator(node: Node, folder: Path, signals: Signals, device: str) -> Estimator:
    return _find(node.kind).load(node, folder, signals, device)


def model_section(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config["model"].items() if key != "estimator"}


def _find(kind: object) -> type[Estimator]:
    found: type[Estimator] = find_component(kind, "estimator", "zoo.estimators")
    return found
