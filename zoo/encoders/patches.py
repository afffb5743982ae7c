"""Each signal standardised by itself and cut into patches, as Chronos reads a series."""

import torch
from pydantic import PositiveInt
from torch import nn

from datamodules.windows import InputSpec, Windows
from zoo.encoders import EncoderSettings, MapEncoder
from zoo.encoders.codes import SignalCodes

PATCH = 16  # samples
_SMALLEST_SCALE = 0.01  # in mean deviations, so that a constant signal's rounding is not magnified


class Patches(EncoderSettings):
    gives = "patches"

    samples: PositiveInt | None
    stretch: PositiveInt
    orientation_free: bool

    def build(self, signals: InputSpec, length: int) -> MapEncoder:
        codes = SignalCodes(signals, ["one_hot"], self.orientation_free)
        return PatchMaps(codes, min(self.samples or length, length), self.stretch)


class PatchMaps(MapEncoder):
    """A row for each signal and a column for each patch.

    The planes are a patch's samples, a 1 for each that is no padding, then the signal's mean and
    the logarithm of its deviation, which standardising took away.
    """

    planes = 2 * PATCH + 2

    def __init__(self, codes: SignalCodes, samples: int, stretch: int) -> None:
        super().__init__()
        self.codes, self.names, self.samples, self.stretch = codes, codes.names, samples, stretch
        self.cells = [[name] for name in self.names]
        self.size = len(self.names), -(-samples * stretch // PATCH)

    def fit(self, train: Windows) -> None:
        self.codes.fit(train)

    def scale(self, windows: torch.Tensor) -> torch.Tensor:
        scaled: torch.Tensor = self.codes(windows)
        return scaled

    def draw(self, scaled: torch.Tensor) -> torch.Tensor:
        series = scaled[..., -self.samples :]
        if self.stretch > 1:
            series = nn.functional.interpolate(series, self.samples * self.stretch, mode="linear")
        mean = series.mean(dim=2, keepdim=True)
        deviation = ((series - mean).square().mean(dim=2, keepdim=True) + _SMALLEST_SCALE**2).sqrt()
        padding = (self.size[1] * PATCH - series.shape[2], 0)
        patches = [
            nn.functional.pad(part, padding).unflatten(2, (-1, PATCH))
            for part in ((series - mean) / deviation, torch.ones_like(series))
        ]
        levels = torch.cat([mean.asinh(), deviation.log()], dim=2)[:, :, None]
        return torch.cat([*patches, levels.expand(-1, -1, self.size[1], -1)], dim=3).movedim(3, 1)

    def describe(self) -> str:
        return f"{self.size[0]} signals of {self.size[1]} patches"


COMPONENT = Patches
