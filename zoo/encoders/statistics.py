"""Statistics of each signal in a window, weighted towards its end."""

from collections.abc import Callable, Sequence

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


def window_statistics(scaled: torch.Tensor) -> torch.Tensor:
    """(n, signals, length) to (n, signals * len(STATISTICS)). Lags and spans are samples."""
    length = scaled.shape[2]
    last, mean, recent = scaled[..., -1], scaled.mean(dim=2), scaled[..., -_EXTREME_SPAN:]
    columns = [last, mean, last - mean, last - recent.amin(dim=2), last - recent.amax(dim=2)]
    columns += [last - scaled[..., -min(lag + 1, length)] for lag in _LAGS]
    columns += [deviation(scaled[..., -span:]) for span in (*_SPANS, length)]
    return torch.stack(columns, dim=2).flatten(1)


def deviation(values: torch.Tensor) -> torch.Tensor:
    # Two passes are several times as fast as `std` on a CPU. The floor keeps gradients finite.
    return (values - values.mean(dim=2, keepdim=True)).square().mean(dim=2).clamp(min=1e-30).sqrt()


class Statistics(EncoderSettings):
    gives = "features"

    orientation_free: bool

    def build(self, signals: InputSpec, length: int) -> Encoder:
        codes = SignalCodes(signals, ["one_hot"], self.orientation_free)
        return SignalFeatures(codes, window_statistics, STATISTICS)


class SignalFeatures(Encoder):
    """`measure` turns scaled signals (n, signals, length) into (n, signals * len(measures))."""

    smooth = False

    def __init__(
        self,
        codes: SignalCodes,
        measure: Callable[[torch.Tensor], torch.Tensor],
        measures: Sequence[str],
    ) -> None:
        super().__init__()
        self.codes, self.measure = codes, measure
        self.names = feature_names(codes.names, measures)

    def fit(self, train: Windows) -> None:
        self.codes.fit(train)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return self.measure(self.codes(windows))


COMPONENT = Statistics
