"""The window as scaled signals, for networks that read a sequence."""

from typing import Literal

import torch
from pydantic import PositiveInt

from datamodules.windows import Signals, Windows
from zoo.encoders import Encoder, EncoderSettings, spread_sample
from zoo.encoders.codes import CODES, SignalCodes

_KNEE = 3.0  # in mean deviations: the squashing is linear below it and a square root above


class Series(EncoderSettings):
    gives = "signals"

    scaling: Literal["planes", "min_max"]
    samples: PositiveInt | None
    orientation_free: bool
    one_hot: bool
    collision_share: bool
    collision_frequency: bool

    def build(self, signals: Signals, length: int) -> Encoder:
        chosen = [code for code in CODES if getattr(self, code)]
        codes = SignalCodes(signals, chosen, self.orientation_free)
        return ScaledSignals(codes, min(self.samples or length, length), self.scaling == "planes")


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
        median = scaled.median(dim=2, keepdim=True).values
        change = scaled.diff(dim=2, prepend=scaled[..., :1])[..., -self.samples :]
        level = scaled[..., -self.samples :]
        planes = torch.cat([level, level - median, change / self.step], dim=1) / _KNEE
        # Like asinh, in a fraction of its time.
        return planes * (1 + planes.square()).sqrt().sqrt().reciprocal()


COMPONENT = Series
