"""ResNet-18 (He et al. 2016) in timm's layout, without timm.

The phone models use it, and importing timm would double the time of a short prediction.
"""

import torch
from torch import nn

NAME = "resnet18.tv_in1k"


class ResNet(nn.Module):
    """Only a holder of blocks, under the names that the published weights have."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(3, 64, 7, 2)
        self.act1, self.maxpool = nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
        for number, (inputs, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
            stage = nn.Sequential(_Block(inputs, width), _Block(width, width))
            self.add_module(f"layer{number}", stage)


class _Block(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        stride = width // inputs
        self.conv1, self.bn1 = _convolution(inputs, width, 3, stride)
        self.conv2, self.bn2 = _convolution(width, width, 3, 1)
        self.downsample = nn.Sequential(*_convolution(inputs, width, 1, 2) if stride > 1 else ())

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        change: torch.Tensor = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu_()))
        return change.add_(self.downsample(maps)).relu_()


def _convolution(inputs: int, width: int, side: int, stride: int) -> tuple[nn.Module, nn.Module]:
    return nn.Conv2d(inputs, width, side, stride, side // 2, bias=False), nn.BatchNorm2d(width)
