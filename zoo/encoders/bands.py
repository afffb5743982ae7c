"""The window as an image: a band of rows for each signal, and time across."""

import torch
from pydantic import Field

from datamodules.windows import InputSpec, Windows
from zoo.encoders import MAX_IMAGE_SIDE, EncoderSettings, ImageEncoder, spread_sample
from zoo.encoders.codes import CODES, SignalCodes
from zoo.encoders.scaling import median

_KNEE = 3.0  # in mean deviations: asinh is linear below it and logarithmic above


class Bands(EncoderSettings):
    height: int = Field(ge=1, le=MAX_IMAGE_SIDE)
    width: int = Field(ge=1, le=MAX_IMAGE_SIDE)
    whole: bool = False
    orientation_free: bool
    one_hot: bool
    collision_share: bool
    collision_frequency: bool

    def build(self, signals: InputSpec, length: int) -> ImageEncoder:
        chosen = [code for code in CODES if getattr(self, code)]
        codes = SignalCodes(signals, chosen, self.orientation_free)
        return BandImage(codes, length, self.height, self.width, self.whole)


class BandImage(ImageEncoder):
    """The planes are the level, the level less the window's median, and the first difference."""

    legend = (
        "Time runs to the right. Red is a signal's level, green its distance from the window's "
        "median, and blue its change; grey is usual and steady."
    )
    rows: torch.Tensor
    columns: torch.Tensor
    step: torch.Tensor

    def __init__(
        self, codes: SignalCodes, length: int, height: int, width: int, whole: bool
    ) -> None:
        super().__init__()
        self.codes, self.names = codes, codes.names
        self.cells = [[name] for name in self.names]
        count, shown = len(self.names), min(length, width)
        height = max(height, count)
        self.size = (height, width)
        self.register_buffer("rows", torch.arange(height) * count // height, False)
        self.shrunk = width if whole and length > width else None
        first = 0 if self.shrunk else length - shown
        self.register_buffer("columns", first + torch.arange(width) * shown // width, False)
        self.register_buffer("step", torch.ones(count, 1))

    def fit(self, train: Windows) -> None:
        self.codes.fit(train)
        step = self.codes(spread_sample(train)).diff().abs().mean(dim=(0, 2))
        self.step.copy_(2 * step.nan_to_num().clamp(min=0.01)[:, None])

    def scale(self, windows: torch.Tensor) -> torch.Tensor:
        scaled: torch.Tensor = self.codes(windows)
        return scaled

    def draw(self, scaled: torch.Tensor) -> torch.Tensor:
        if self.shrunk:
            scaled = torch.nn.functional.adaptive_avg_pool1d(scaled, self.shrunk)
        level = scaled[..., self.columns]
        change = level - scaled[..., (self.columns - 1).clamp(min=0)]
        planes = torch.stack([level, level - median(scaled), change / self.step], dim=3)
        # Built as (n, height, width, 3), which is the channels-last layout.
        return (planes / _KNEE).asinh()[:, self.rows].permute(0, 3, 1, 2)


COMPONENT = Bands
