"""The window as scaled signals, for networks that read a sequence."""

import math
from typing import Literal

import torch
from pydantic import PositiveInt

from datamodules.windows import InputSpec, Windows
from zoo.encoders import Encoder, EncoderSettings, spread_sample
from zoo.encoders.codes import CODES, SignalCodes
from zoo.encoders.scaling import median

_KNEE = 3.0  # in mean deviations: the squashing is linear below it and a square root above


class Series(EncoderSettings):
    gives = "signals"

    scaling: Literal["planes", "min_max", "rms"]
    samples: PositiveInt | None
    orientation_free: bool
    one_hot: bool
    collision_share: bool
    collision_frequency: bool

    def build(self, signals: InputSpec, length: int) -> Encoder:
        chosen = [code for code in CODES if getattr(self, code)]
        codes = SignalCodes(signals, chosen, self.orientation_free)
        samples = min(self.samples or length, length)
        if self.scaling == "rms":
            return UnitFrames(codes, length, samples, 0)
        return ScaledSignals(codes, samples, self.scaling == "planes")


class ScaledSignals(Encoder):
    """Raw windows to (n, len(names), samples): the latest samples of each signal.

    With `planes`, a signal comes as its level, that less the window's median, and its change.
    """

    step: torch.Tensor

    def __init__(self, codes: SignalCodes, samples: int, planes: bool) -> None:
        super().__init__()
        self.codes, self.samples, self.planes = codes, samples, planes
        self.names = codes.names * (3 if planes else 1)
        self.register_buffer("step", torch.ones(len(codes.names), 1))

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.names), self.samples

    def fit(self, train: Windows) -> None:
        self.codes.fit(train, min_max=not self.planes)
        step = self.codes(spread_sample(train)).diff().abs().mean(dim=(0, 2))
        self.step.copy_(2 * step.nan_to_num().clamp(min=0.01)[:, None])

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        scaled: torch.Tensor = self.codes(windows).contiguous()
        if not self.planes:
            return scaled[..., -self.samples :].clamp(-1, 2)
        change = scaled.diff(dim=2, prepend=scaled[..., :1])[..., -self.samples :]
        level = scaled[..., -self.samples :]
        planes = torch.cat([level, level - median(scaled), change / self.step], dim=1) / _KNEE
        # Like asinh, in a fraction of its time.
        return planes * (1 + planes.square()).sqrt().sqrt().reciprocal()


class UnitFrames(Encoder):
    """Raw windows to (n, len(names), samples), each divided by its own root mean square.

    That removes the strength of an impact. The axes of a sensor keep their proportions. Each sensor
    is divided by the square root of its own size, so a weak one counts and noise stays small.
    """

    gains: torch.Tensor
    filter: torch.Tensor
    sensors: torch.Tensor

    def __init__(self, codes: SignalCodes, length: int, samples: int, high_pass: float) -> None:
        """`high_pass` is the cut-off of a first-order filter, as a share of the rate; or 0."""
        super().__init__()
        self.codes, self.samples, self.names = codes, samples, codes.names
        self.register_buffer("gains", torch.ones(len(self.names), 1))
        channels = codes.orientation.signals.channels
        units = [channels[number].unit for number in codes.numeric.tolist()]
        units += self.names[len(units) :]  # a category's code stands alone
        same = torch.tensor([[unit == other for other in units] for unit in units])
        self.register_buffer("sensors", same / same.sum(dim=1, keepdim=True), False)
        # Row i says how much of sample i is in each output: itself, less a fading mean of the past.
        kept, lags = (
            math.exp(-2 * math.pi * high_pass),
            torch.arange(length) - torch.arange(length)[:, None],
        )
        past = ((1 - kept) * kept ** (lags - 1.0).clamp(min=0)).triu(1)
        if high_pass:  # the first sample stands for earlier ones
            past[0] += 1 - past.sum(dim=0)
        self.register_buffer("filter", (torch.eye(length) - past)[:, -samples:], False)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.names), self.samples

    def fit(self, train: Windows) -> None:
        self.codes.fit(train)
        spread = self.codes.scaler.spread
        self.gains.fill_(1)[: len(spread), 0] = spread
        energy = (self.codes(spread_sample(train)) * self.gains).square().mean(dim=(0, 2))
        self.gains /= (self.sensors @ energy[:, None]).sqrt().clamp(min=1e-6)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        frames: torch.Tensor = (self.codes(windows) * self.gains) @ self.filter
        energy = self.sensors @ frames.square().mean(dim=2, keepdim=True)
        frames = frames * (energy + 1e-8).rsqrt().sqrt()
        return frames * (frames.square().mean(dim=(1, 2), keepdim=True) + 1e-8).rsqrt()


COMPONENT = Series
