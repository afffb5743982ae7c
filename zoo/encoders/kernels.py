"""How strongly random kernels respond anywhere in the window, as in ROCKET (Dempster et al. 2020).

A kernel spans several signals, so it sees their signs relative to each other. Only its extremes are
kept, so it does not matter where in the window an event lies.
"""

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch.nn import functional

from datamodules.windows import InputSpec, Windows
from zoo.encoders import Encoder, EncoderSettings
from zoo.encoders.codes import SignalCodes
from zoo.encoders.signals import UnitFrames

_TAPS = 5


class Kernels(EncoderSettings):
    gives = "features"

    count: int = Field(ge=1, le=10_000)
    dilations: tuple[PositiveInt, ...] = Field(min_length=1)
    high_pass_hz: NonNegativeFloat
    orientation_free: bool

    def build(self, signals: InputSpec, length: int) -> Encoder:
        codes = SignalCodes(signals, ["one_hot"], self.orientation_free)
        return KernelFeatures(
            self, UnitFrames(codes, length, length, self.high_pass_hz / signals.rate_hz)
        )


class KernelFeatures(Encoder):
    weights: torch.Tensor

    def __init__(self, settings: Kernels, frames: UnitFrames) -> None:
        super().__init__()
        self.frames, self.dilations, self.width = frames, settings.dilations, settings.count
        shape = len(self.dilations), settings.count, len(frames.names), _TAPS
        self.register_buffer("weights", torch.zeros(shape))
        self.names = [
            f"kernel {number} at dilation {dilation}: {measure}"
            for dilation in self.dilations
            for measure in ("balance", "range")
            for number in range(settings.count)
        ]

    def fit(self, train: Windows) -> None:
        self.frames.fit(train)
        random, shape = torch.Generator().manual_seed(0), self.weights.shape
        shares = 0.3 + 0.7 * torch.rand(*shape[:2], 1, 1, generator=random)
        used = torch.rand(*shape[:3], 1, generator=random) < shares
        self.weights.copy_(torch.randn(shape, generator=random) * used)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        # As images in the channels-last layout, where extremes over time are quick to find.
        frames, columns = self.frames(windows).mT.contiguous()[:, None].movedim(3, 1), []
        for weights, dilation in zip(self.weights, self.dilations, strict=True):
            padding = 0, _TAPS // 2 * dilation
            maps = functional.conv2d(frames, weights[:, :, None], None, 1, padding, (1, dilation))
            response = maps[:, :, 0].mT
            low, high = response.amin(dim=1), response.amax(dim=1)
            columns += [high + low, high - low]
        return torch.cat(columns, dim=1)


COMPONENT = Kernels
