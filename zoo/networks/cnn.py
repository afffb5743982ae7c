"""A small convolutional network on the window's image."""

from itertools import pairwise

from pydantic import Field, PositiveInt
from torch import nn

from zoo.networks.scratch import Scratch

_MOST_CELLS = 32, 4  # down and across: they keep bands apart, and bound the dense layer


class Cnn(Scratch):
    reads = ("images",)

    filters: tuple[PositiveInt, ...] = Field(min_length=1)

    def body(self, shape: tuple[int, ...]) -> nn.Module:
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([shape[0], *self.filters]):
            convolution = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
        sides = [-(-side // 2 ** len(self.filters)) for side in shape[1:]]
        down, across = (-(-side // most) for side, most in zip(sides, _MOST_CELLS, strict=True))
        return nn.Sequential(*layers, nn.AvgPool2d((down, across), ceil_mode=True), nn.Flatten())


COMPONENT = Cnn
