"""Statistics of each signal in a window, weighted towards its end."""

from collections.abc import Callable, Sequence
from functools import partial

import torch

from datamodules.windows import InputSpec, Windows
from zoo.encoders import Encoder, EncoderSettings, feature_names
from zoo.encoders.codes import SignalCodes

_LAGS = (1, 2, 5, 10, 20)
_SPANS = (10, 30)
_EXTREME_SPAN = 20
STATISTICS = ["last", "mean", "last less mean", "rise from minimum", "fall from maximum"]
STATISTICS += [f"change over {lag}" for lag in _LAGS]
STATISTICS += [*(f"deviation of last {span}" for span in _SPANS), "deviation"]


def window_statistics(scaled: torch.Tensor, exact: bool = False) -> torch.Tensor:
    """(n, signals, length) to (n, signals * len(STATISTICS)). Lags and spans are samples."""
    length = scaled.shape[2]
    last, mean, recent = scaled[..., -1], average(scaled, exact), scaled[..., -_EXTREME_SPAN:]
    columns = [last, mean, last - mean, last - recent.amin(dim=2), last - recent.amax(dim=2)]
    columns += [last - scaled[..., -min(lag + 1, length)] for lag in _LAGS]
    columns += [deviation(scaled[..., -span:], exact) for span in (*_SPANS, length)]
    return torch.stack(columns, dim=2).flatten(1)


def average(values: torch.Tensor, exact: bool) -> torch.Tensor:
    """Over the last axis. If `exact`, the order of the additions cannot change the result.

    Trees need that: they split even between values that differ in the last bit, and each engine
    and processor adds in an order of its own.
    """
    return (values.double() if exact else values).mean(dim=-1).to(values.dtype)


def deviation(values: torch.Tensor, exact: bool) -> torch.Tensor:
    # Two passes are several times as fast as `std` on a CPU. The floor keeps gradients finite.
    squares = (values - average(values, exact)[..., None]).square()
    variance = (squares.double() if exact else squares).mean(dim=2)
    return variance.clamp(min=1e-30).sqrt().to(values.dtype)


class Statistics(EncoderSettings):
    gives = "features"

    orientation_free: bool
    exact: bool = False

    def build(self, signals: InputSpec, length: int) -> Encoder:
        codes = SignalCodes(signals, ["one_hot"], self.orientation_free)
        measure = partial(window_statistics, exact=self.exact)
        return SignalFeatures(codes, measure, STATISTICS, self.exact)


class SignalFeatures(Encoder):
    """`measure` turns scaled signals (n, signals, length) into (n, signals * len(measures))."""

    smooth = False

    def __init__(
        self,
        codes: SignalCodes,
        measure: Callable[[torch.Tensor], torch.Tensor],
        measures: Sequence[str],
        exact: bool = False,
    ) -> None:
        super().__init__()
        self.codes, self.measure = codes, measure
        # Turning a phone's axes takes sums too.
        self.precision = torch.float64 if exact and len(codes.orientation.rows) else torch.float32
        self.names = feature_names(codes.names, measures)

    def fit(self, train: Windows) -> None:
        self.codes.fit(train)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return self.measure(self.codes(windows.to(self.precision)).float())


COMPONENT = Statistics
