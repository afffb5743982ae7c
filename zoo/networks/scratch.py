"""What the networks share that start from random weights: a body, a dense layer and an output."""

from abc import abstractmethod
from typing import ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import nn

from datamodules.windows import Windows
from zoo.encoders import Encoder
from zoo.networks import Features, Network, NetworkSettings
from zoo.networks.objective import Objective


class Scratch(NetworkSettings):
    reads: ClassVar[tuple[str, ...]] = ("signals",)

    dense: PositiveInt
    dropout: float = Field(ge=0, lt=1)

    @abstractmethod
    def body(self, shape: tuple[int, ...]) -> nn.Module:
        """From (n, *shape) to (n, anything)."""

    def build(self, encoder: Encoder, classes: int) -> Network:
        body = self.body(encoder.shape).eval()
        with torch.no_grad():
            size = body(torch.zeros(1, *encoder.shape)).shape[1]
        hidden = nn.Sequential(
            body, nn.Dropout(self.dropout), nn.Linear(size, self.dense), nn.ReLU()
        )
        trained = _Supervised(hidden, nn.Linear(self.dense, classes or 1))
        return ScratchNetwork(self.title, encoder, trained, Objective(classes, [1.0], True))


class ScratchNetwork(Network):
    fixed: _Encoded

    def __init__(
        self, title: str, encoder: Encoder, trained: nn.Module, objective: Objective
    ) -> None:
        super().__init__()
        self.title, self.objective = title, objective
        self.fixed, self.trained = _Encoded(encoder), trained
        self.values_per_window = 16 * torch.Size(encoder.shape).numel()

    @property
    def encoder(self) -> Encoder:
        return self.fixed.encoder

    @torch.no_grad()
    def fit(self, train: Windows) -> None:
        self.encoder.fit(train)
        if layers := self.last_layers():
            self.objective.start(layers, train)

    def last_layers(self) -> list[nn.Linear]:
        return [self.trained.output] if isinstance(self.trained, _Supervised) else []

    def embed(self, windows: torch.Tensor) -> torch.Tensor:
        features: torch.Tensor = self.trained.get_submodule("hidden")(self.encoder(windows))
        return features

    def describe(self) -> str:
        count = sum(parameter.numel() for parameter in self.trained.parameters())
        shape = " x ".join(map(str, self.encoder.shape))
        return f"{self.title} from random weights, on an input of {shape}: {count:,} parameters."


class Steps(nn.Module):
    """(n, signals, samples) to (n, count, size): a long window is read several samples a step."""

    def __init__(self, shape: tuple[int, ...], most: int) -> None:
        super().__init__()
        self.samples = -(-shape[1] // most)
        self.count, self.size = -(-shape[1] // self.samples), shape[0] * self.samples

    def forward(self, signals: torch.Tensor) -> torch.Tensor:
        padded = nn.functional.pad(signals, (self.count * self.samples - signals.shape[2], 0))
        return padded.mT.reshape(-1, self.count, self.size)


class _Encoded(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, windows: torch.Tensor) -> Features:
        return (self.encoder(windows),)


class _Supervised(nn.Module):
    def __init__(self, hidden: nn.Module, output: nn.Linear) -> None:
        super().__init__()
        self.hidden, self.output = hidden, output

    def forward(self, encoded: torch.Tensor) -> torch.Tensor:
        raw: torch.Tensor = self.output(self.hidden(encoded))
        return raw[:, None]
