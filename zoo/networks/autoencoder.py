"""A dense autoencoder. It learns without labels, and its code is a classifier's features."""

import math
from itertools import pairwise

import torch
from pydantic import Field, PositiveInt
from torch import nn

from zoo.encoders import Encoder
from zoo.networks import Network, NetworkSettings
from zoo.networks.objective import Objective
from zoo.networks.scratch import ScratchNetwork


class Autoencoder(NetworkSettings):
    reads = ("signals",)
    supervised = False

    widths: tuple[PositiveInt, ...] = Field(min_length=1)

    def build(self, encoder: Encoder, classes: int) -> Network:
        mirror = _Mirror([math.prod(encoder.shape), *self.widths])
        return ScratchNetwork(self.kind, encoder, mirror, _Reconstruction())


class _Mirror(nn.Module):
    """Gives (n, 1, 1): how badly each window is rebuilt."""

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Flatten(), *_dense(sizes))
        self.decoder = nn.Sequential(*_dense(sizes[::-1])[:-1])

    def forward(self, signals: torch.Tensor) -> torch.Tensor:
        errors: torch.Tensor = self.decoder(self.hidden(signals)) - signals.flatten(1)
        return errors.square().mean(dim=1)[:, None, None]


class _Reconstruction(Objective):
    def __init__(self) -> None:
        super().__init__(0, [1.0], sigmoid=False)
        self.name = "reconstruction error"

    def loss(self, raw: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return raw.mean()

    def errors(self, raw: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return raw.flatten()


def _dense(sizes: list[int]) -> list[nn.Module]:
    return [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]


COMPONENT = Autoencoder
