"""Statistics of each signal in a window, weighted towards its end."""

from typing import ClassVar

import torch

from datamodules.windows import Signals, Windows
from zoo.encoders import Encoder, EncoderSettings
from zoo.encoders.codes import SignalCodes

_LAGS = (1, 2, 5, 10, 20)
_SPANS = (10, 30)
_EXTREME_SPAN = 20
STATISTICS_PER_SIGNAL = len(_LAGS) + len(_SPANS) + 6


def window_statistics(scaled: torch.Tensor) -> torch.Tensor:
    """(n, signals, length) to (n, signals * STATISTICS_PER_SIGNAL). Lags and spans are samples."""
    length = scaled.shape[2]
    last, mean, recent = scaled[..., -1], scaled.mean(dim=2), scaled[..., -_EXTREME_SPAN:]
    columns = [last, mean, last - mean, last - recent.amin(dim=2), last - recent.amax(dim=2)]
    columns += [last - scaled[..., -min(lag + 1, length)] for lag in _LAGS]
    columns += [_deviation(scaled[..., -span:]) for span in (*_SPANS, length)]
    return torch.stack(columns, dim=2).flatten(1)


def _deviation(values: torch.Tensor) -> torch.Tensor:
    # Two passes are several times as fast as `std` on a CPU.
    return (values - values.mean(dim=2, keepdim=True)).square().mean(dim=2).sqrt()


class Statistics(EncoderSettings):
    draws_images: ClassVar[bool] = False

    orientation_free: bool

    def build(self, signals: Signals, length: int) -> Encoder:
        return StatisticsFeatures(SignalCodes(signals, ["one_hot"], self.orientation_free))


class StatisticsFeatures(Encoder):
    def __init__(self, codes: SignalCodes) -> None:
        super().__init__()
        self.codes = codes

    def fit(self, train: Windows) -> None:
        self.codes.fit(train)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return window_statistics(self.codes(windows))


COMPONENT = Statistics
