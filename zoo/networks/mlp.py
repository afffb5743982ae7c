"""Dense layers on the flattened window, or on an encoder's features."""

import math
from itertools import pairwise

from pydantic import PositiveInt
from torch import nn

from zoo.networks.scratch import Scratch


class Mlp(Scratch):
    reads = ("signals", "features")

    widths: tuple[PositiveInt, ...]

    def body(self, shape: tuple[int, ...]) -> nn.Module:
        size = math.prod(shape)
        layers = [
            layer
            for inputs, outputs in pairwise([size, *self.widths])
            for layer in (nn.Dropout(self.dropout), nn.Linear(inputs, outputs), nn.ReLU())
        ]
        return nn.Sequential(nn.Flatten(), nn.BatchNorm1d(size), *layers)


COMPONENT = Mlp
