"""Windows to images or features. Encoders are torch modules, and keep what they fit as buffers."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import nn

from datamodules.errors import UserError
from datamodules.settings import Settings, find_component
from datamodules.windows import InputSpec, Windows

MAX_IMAGE_SIDE = 1024
_FIT_WINDOWS = 4096
_READ_BY = {"features": "boosting", "signals": "lstm", "images": "resnet18", "patches": "chronos"}


class Encoder(nn.Module):
    """Raw windows (n, channels, length) to features (n, features), always in float32."""

    names: list[str]  # of the features
    width = 0  # how many values it makes of each sample, if that is far more than the channels
    smooth = True  # whether autograd gives its derivative
    in_torch = True  # whether it computes in torch alone, and so can be exported
    counts_labels = False  # whether its features are statistics of the training labels

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one window's output."""
        return (len(self.names),)

    @abstractmethod
    def fit(self, train: Windows) -> None: ...

    def hide_own_labels(self, train: Windows, features: np.ndarray) -> None:
        """Rewrite those features of the training windows that were fitted on their labels."""


class MapEncoder(Encoder):
    """Raw windows to maps (n, planes, height, width), for a pretrained network.

    It works in two steps, so that a head can read the scaled signals that the maps are drawn from.
    """

    planes: int
    size: tuple[int, int]
    names: list[str]  # of the scaled signals
    cells: list[list[str]]  # what each band or tile shows, as rows of columns

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.planes, *self.size)

    @abstractmethod
    def describe(self) -> str:
        """What it gives, in a few words."""

    @abstractmethod
    def scale(self, windows: torch.Tensor) -> torch.Tensor:
        """(n, channels, length) to (n, len(names), length), without NaN."""

    @abstractmethod
    def draw(self, scaled: torch.Tensor) -> torch.Tensor: ...

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return self.draw(self.scale(windows))


class ImageEncoder(MapEncoder):
    """Its maps are images, with three planes."""

    planes = 3
    legend: str  # how to read an image

    def describe(self) -> str:
        return f"a {self.size[0]} x {self.size[1]} image"


class EncoderSettings(Settings):
    """`encoder.<kind>` in the config."""

    gives: ClassVar[Literal["images", "patches", "signals", "features"]] = "images"
    _kind: str = ""  # under which it was found

    @abstractmethod
    def build(self, signals: InputSpec, length: int) -> Encoder: ...

    def section(self) -> dict[str, Any]:
        """The `encoder` section that gives these settings."""
        kind = self._kind or type(self).__module__.rpartition(".")[2]
        return {"kind": kind, kind: self.plain()}


def encoder_settings(values: Mapping[str, Any], wanted: Collection[str]) -> EncoderSettings:
    """Options are nested under their kind, so that choosing another leaves no stale keys."""
    kind = values.get("kind")
    component = find_component(kind, "encoder", "zoo.encoders")
    if (gives := component.gives) not in wanted:
        model = _READ_BY[gives]
        raise UserError(f"encoder={kind} gives {gives}: it needs a model such as model={model}.")
    settings: EncoderSettings = component.check(values.get(str(kind), {}), f"encoder.{kind}")
    settings._kind = str(kind)
    return settings


def feature_names(signals: Sequence[str], measures: Sequence[str]) -> list[str]:
    return [f"{signal}: {measure}" for signal in signals for measure in measures]


def spread(windows: Windows, count: int = _FIT_WINDOWS) -> Windows:
    """Enough windows to fit on, evenly spread, however many there are."""
    return windows.take(np.linspace(0, len(windows) - 1, min(len(windows), count)).astype(int))


def spread_sample(windows: Windows) -> torch.Tensor:
    return torch.from_numpy(spread(windows)[:])
