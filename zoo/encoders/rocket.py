"""Random dilated kernels, pooled over the window, after ROCKET and MiniRocket (Dempster et al.)."""

import math
from collections import Counter
from collections.abc import Iterator

import torch
from pydantic import Field
from torch.nn import functional

from datamodules.windows import InputSpec, Windows
from zoo.encoders import Encoder, EncoderSettings, spread
from zoo.encoders.codes import SignalCodes

_TAPS, _DILATIONS, _MOST_SIGNALS, _FIT_WINDOWS = 9, 8, 9, 16
# A response is scaled to this spread, and passes a level within ±1. A hard step would let rounding
# change a feature.
_SPREAD = 20.0
_MEASURES = ("above its first level", "when above", "above its second level", "maximum", "minimum")


class Rocket(EncoderSettings):
    gives = "features"

    count: int = Field(ge=_DILATIONS, le=10_000)
    orientation_free: bool

    def build(self, signals: InputSpec, length: int) -> Encoder:
        codes = SignalCodes(signals, ["one_hot"], self.orientation_free)
        return RocketFeatures(codes, self.count // _DILATIONS, length)


class RocketFeatures(Encoder):
    """Raw windows (n, channels, length) to (n, 5 * kernels).

    Dilations rise geometrically until a kernel spans the window. Each kernel reads a few signals.
    """

    smooth = False
    weights: torch.Tensor  # (kernels, signals, taps)
    levels: torch.Tensor  # (2, kernels)
    pooling: torch.Tensor

    def __init__(self, codes: SignalCodes, each: int, length: int) -> None:
        super().__init__()
        widest = max(1, (length - 1) / (_TAPS - 1))
        counts = Counter(int(widest ** (n / (_DILATIONS - 1))) for n in range(_DILATIONS))
        self.codes, self.dilations = codes, list(counts)
        self.sizes = [each * count for count in counts.values()]
        self.width = max(self.sizes)
        self.register_buffer("weights", torch.zeros(sum(self.sizes), len(codes.names), _TAPS))
        self.register_buffer("levels", torch.zeros(2, sum(self.sizes)))
        pooling = torch.stack([torch.ones(length), torch.linspace(-1, 1, length)]) / length
        self.register_buffer("pooling", pooling, persistent=False)
        self.names = [
            f"kernel {number} at dilation {dilation}: {measure}"
            for dilation, size in zip(self.dilations, self.sizes, strict=True)
            for measure in _MEASURES
            for number in range(size)
        ]

    def fit(self, train: Windows) -> None:
        """A level is a kernel's response at a random sample of a training window."""
        self.codes.fit(train)
        random, (kernels, signals, _) = torch.Generator().manual_seed(0), self.weights.shape
        most = math.log2(min(signals, _MOST_SIGNALS) + 1)
        counts = (2 ** (most * torch.rand(kernels, 1, generator=random))).floor()
        used = torch.rand(kernels, signals, generator=random).argsort(dim=1) < counts
        weights = torch.randn(self.weights.shape, generator=random)
        self.weights.copy_((weights - weights.mean(dim=2, keepdim=True)) * used[..., None])
        self.levels.zero_()
        sample = self.codes(torch.from_numpy(spread(train, _FIT_WINDOWS)[:]))
        responses = torch.cat(list(self._responses(sample)), dim=2).flatten(0, 1)
        gains = _SPREAD / responses.abs().mean(dim=0).clamp(min=1e-3)
        self.weights *= gains[:, None, None]
        rows = torch.randint(len(responses), self.levels.shape, generator=random)
        self.levels.copy_(responses.gather(0, rows) * gains)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        columns = []
        steps = (self.levels[1] - self.levels[0]).split(self.sizes)
        firsts = self.levels[0].split(self.sizes)
        for response, first, step in zip(
            self._responses(self.codes(windows)), firsts, steps, strict=True
        ):
            extremes = torch.stack([response.amax(dim=1), response.amin(dim=1)], dim=1) + first
            second = self.pooling[:1] @ (response - step).clamp_(-1, 1)
            above = self.pooling @ response.clamp_(-1, 1)
            columns += [above, second, extremes.sign() * extremes.abs().sqrt()]
        return torch.cat([column.flatten(1) for column in columns], dim=1)

    def _responses(self, scaled: torch.Tensor) -> Iterator[torch.Tensor]:
        """For each dilation, (n, length, kernels) less their first level."""
        parts = self.weights.mT.flatten(1).split(self.sizes), self.levels[0].split(self.sizes)
        length, series = scaled.shape[2], scaled.mT.contiguous()
        for dilation, weights, level in zip(self.dilations, *parts, strict=True):
            # As one matrix product, which is quicker than a convolution of so few channels.
            padded = functional.pad(series, (0, 0, *[_TAPS // 2 * dilation] * 2))
            taps = [padded[:, tap * dilation : tap * dilation + length] for tap in range(_TAPS)]
            yield functional.linear(torch.cat(taps, dim=2), weights, -level)


COMPONENT = Rocket
