"""The crash-detection paper's 18 features of each signal."""

import torch

from datamodules.windows import InputSpec
from zoo.encoders import Encoder, EncoderSettings
from zoo.encoders.codes import SignalCodes
from zoo.encoders.statistics import SignalFeatures

MEASURES = (
    "maximum", "minimum", "percentile 20", "percentile 50", "percentile 80", "interquartile range",
    "average", "standard deviation", "skewness", "kurtosis", "zero crossings", "auto-correlation",
    "first-order mean", "second-order mean", "norm of the first-order mean",
    "norm of the second-order mean", "spectral energy", "spectral entropy",
)  # fmt: skip
_QUANTILES = (0.2, 0.5, 0.8, 0.25, 0.75)


def handcrafted(series: torch.Tensor) -> torch.Tensor:
    """(n, signals, length) to (n, signals * 18). A ratio is 0 for a constant signal."""
    series, length = series.double(), series.shape[2]
    ordered = series.sort().values
    at = torch.tensor(_QUANTILES, dtype=series.dtype, device=series.device) * (length - 1)
    quantiles = ordered[..., at.floor().long()].lerp(ordered[..., at.ceil().long()], at.frac())
    # Less the first sample, a constant signal is exactly 0, and rounding cannot give it a shape.
    centred = series - series[..., :1]
    centred = centred - centred.mean(dim=2, keepdim=True)
    deviation = centred.square().mean(dim=2).sqrt()
    unit = torch.where(deviation > 0, 1 / deviation, 0)
    standard = centred * unit[..., None]
    squares = standard.square()
    first, second = (
        series.diff(n=order).abs().sum(dim=2) / max(1, length - order) for order in (1, 2)
    )
    power = torch.view_as_real(torch.fft.rfft(series)).square().sum(dim=3)
    swings = power[..., 1:] * (deviation > 0)[..., None]
    shares = swings / swings.sum(dim=2, keepdim=True).clamp(min=1e-300)
    columns = [
        ordered[..., -1],
        ordered[..., 0],
        *quantiles[..., :3].unbind(2),
        quantiles[..., 4] - quantiles[..., 3],
        series.mean(dim=2),
        deviation,
        (squares * standard).mean(dim=2),
        torch.where(deviation > 0, squares.square().mean(dim=2) - 3, 0),
        (centred > 0).diff().sum(dim=2).double(),
        (standard[..., 1:] * standard[..., :-1]).sum(dim=2) / length,
        first,
        second,
        first * unit,
        second * unit,
        power.sum(dim=2) / length,
        torch.special.entr(shares).sum(dim=2),
    ]
    return torch.stack(columns, dim=2).flatten(1).float()


class Handcrafted(EncoderSettings):
    gives = "features"

    orientation_free: bool

    def build(self, signals: InputSpec, length: int) -> Encoder:
        codes = SignalCodes(signals, ["one_hot"], self.orientation_free)
        return SignalFeatures(codes, handcrafted, MEASURES)


COMPONENT = Handcrafted
