"""Networks, each in two parts: one that training never changes, and one that it does."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import nn

from datamodules.settings import Component, build_component
from datamodules.windows import Windows
from zoo.encoders import Encoder
from zoo.networks.objective import Objective

Features = tuple[torch.Tensor, ...]


class Network(nn.Module):
    """Raw windows (n, channels, length) to scores.

    `fixed` turns windows into `Features`. It has no trainable parameter, no randomness and no
    dependence on the batch, so its output may be computed once and kept. `trained` turns those
    into (n, heads, outputs), which `objective` makes into scores and losses.
    """

    fixed: nn.Module
    trained: nn.Module
    objective: Objective
    values_per_window: int  # in the largest tensor that the network makes
    fixed_settings: object = None  # what decides the output of `fixed`, besides its modules

    @abstractmethod
    def fit(self, train: Windows) -> None:
        """Before training, on the CPU: load pretrained weights, and fit scales and codes."""

    @property
    @abstractmethod
    def encoder(self) -> Encoder: ...

    @abstractmethod
    def embed(self, windows: torch.Tensor) -> torch.Tensor:
        """(n, features): what the last layer reads."""

    @abstractmethod
    def last_layers(self) -> list[nn.Linear]:
        """Those that give its outputs."""

    def backbone_parameters(self) -> list[nn.Parameter]:
        """The pretrained parameters of `trained`, which may learn more slowly than the others."""
        return []

    def reduce_precision(self, reduced: bool) -> None:
        """Use bfloat16 in the parts where it is safe and faster."""

    @abstractmethod
    def describe(self) -> str:
        """A sentence for the report and the model card."""

    def batch_size(self, device: torch.device) -> int:
        """For inference: on a CPU the feature maps should stay in its cache, and on the heap."""
        budget = 2**22 if device.type == "cpu" else 2**27
        return max(1, min(4096, budget // self.values_per_window))

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.objective(self.trained(*self.fixed(windows)))
        return scores


class NetworkSettings(Component):
    """The `model` section of the config, for `estimator: neural`."""

    reads: ClassVar[tuple[str, ...]] = ("images",)  # what its encoder may give
    supervised: ClassVar[bool] = True  # False: it gives features, and no scores

    @property
    def title(self) -> str:
        """A word for tables."""
        return self.kind

    @abstractmethod
    def build(self, encoder: Encoder, classes: int) -> Network:
        """The network's shape. This reads no file and needs no network connection."""

    def licences(self) -> list[str]:
        return []

    def public(self) -> dict[str, Any]:
        """The settings for a manifest, which holds no local path."""
        return self.plain()


def network_settings(values: Mapping[str, Any]) -> NetworkSettings:
    settings: NetworkSettings = build_component(values, "model", "zoo.networks")
    return settings
