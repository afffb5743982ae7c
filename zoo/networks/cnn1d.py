"""Convolutions along time: blocks of convolution, batch norm, activation and pooling."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator
from torch import nn

from zoo.networks.scratch import Scratch

_NOMINAL_SAMPLES = 100


class Cnn1d(Scratch):
    filters: PositiveInt
    kernels: tuple[PositiveInt, ...] = Field(min_length=1)
    pools: tuple[PositiveInt, ...]
    pooling: Literal["max", "stride"]
    activation: Literal["silu", "tanh"]
    per_channel: bool

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self.kernels) != len(self.pools):
            raise ValueError("kernels and pools need a value for each block.")
        return self

    def body(self, shape: tuple[int, ...]) -> nn.Module:
        # Each block takes an equal part in fitting the window, so the pools' product follows it.
        length, factor = shape[1], (shape[1] / _NOMINAL_SAMPLES) ** (1 / len(self.pools))
        inputs, rows = (1, shape[0]) if self.per_channel else (shape[0], 1)
        layers: list[nn.Module] = [nn.Unflatten(1, (inputs, rows))]
        for nominal_kernel, nominal_pool in zip(self.kernels, self.pools, strict=True):
            pool = max(1, round(nominal_pool * factor))
            stride = pool if self.pooling == "stride" else 1
            kernel, pooled = max(2, stride, round(nominal_kernel * factor)), -(-length // pool)
            layers += [
                # On the left alone, so that the last kernel and pool end on the latest sample.
                nn.ZeroPad2d((pooled * pool - length + kernel - stride, 0, 0, 0)),
                nn.Conv2d(inputs, self.filters, (1, kernel), (1, stride), bias=False),
                nn.BatchNorm2d(self.filters),
                nn.Tanh() if self.activation == "tanh" else nn.SiLU(),
                nn.MaxPool2d((1, pool)) if pool > stride else nn.Identity(),
            ]
            inputs, length = self.filters, pooled
        return nn.Sequential(*layers, nn.Flatten())


COMPONENT = Cnn1d
