"""A transformer encoder over the steps of a window."""

from typing import Self

import torch
from pydantic import PositiveInt, model_validator
from torch import nn

from zoo.networks.scratch import Scratch, Steps


class SelfAttention(Scratch):
    width: PositiveInt
    layers: PositiveInt
    heads: PositiveInt
    steps: PositiveInt

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads.")
        return self

    def body(self, shape: tuple[int, ...]) -> nn.Module:
        steps = Steps(shape, self.steps)
        return nn.Sequential(nn.BatchNorm1d(shape[0]), steps, _Attention(self, steps))


class _Attention(nn.Module):
    """Gives the last step beside the mean of all."""

    def __init__(self, settings: SelfAttention, steps: Steps) -> None:
        super().__init__()
        width, heads = settings.width, settings.heads
        self.tokens = nn.Linear(steps.size, width)
        self.positions = nn.Parameter(0.2 * torch.randn(steps.count, width))
        layers = (
            nn.TransformerEncoderLayer(
                width, heads, 2 * width, 0, batch_first=True, norm_first=True
            )
            for _ in range(settings.layers)
        )
        self.layers = nn.Sequential(*layers, nn.LayerNorm(width))

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        tokens = self.layers(self.tokens(steps) + self.positions)
        return torch.cat([tokens[:, -1], tokens.mean(dim=1)], dim=1)


COMPONENT = SelfAttention
