"""Windows to images or features. Encoders are torch modules, and keep what they fit as buffers."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from datamodules.settings import Settings, find_component
from datamodules.windows import Signals, Windows

MAX_IMAGE_SIDE = 1024
_FIT_WINDOWS = 4096


class ImageEncoder(nn.Module):
    """Raw windows (n, channels, length) to images (n, 3, height, width), always in float32.

    It works in two steps, so that a head can read the scaled signals that the image is drawn from.
    """

    size: tuple[int, int]
    names: list[str]  # of the scaled signals
    legend: str  # how to read an image

    @abstractmethod
    def fit(self, train: Windows) -> None: ...

    @abstractmethod
    def scale(self, windows: torch.Tensor) -> torch.Tensor:
        """(n, channels, length) to (n, len(names), length), without NaN."""

    @abstractmethod
    def draw(self, scaled: torch.Tensor) -> torch.Tensor: ...

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return self.draw(self.scale(windows))


class EncoderSettings(Settings):
    """`encoder.<kind>` in the config."""

    @abstractmethod
    def build(self, signals: Signals, length: int) -> ImageEncoder: ...


def encoder_settings(values: Mapping[str, Any]) -> EncoderSettings:
    """Options are nested under their kind, so that choosing another leaves no stale keys."""
    kind = values.get("kind")
    component = find_component(kind, "encoder", "zoo.encoders")
    settings: EncoderSettings = component.check(values.get(str(kind), {}), f"encoder.{kind}")
    return settings


def spread_sample(windows: Windows) -> torch.Tensor:
    """Enough windows to fit a scale on, evenly spread, however many there are."""
    rows = np.linspace(0, len(windows) - 1, min(len(windows), _FIT_WINDOWS)).astype(int)
    return torch.from_numpy(windows[rows])
