"""A recurrence plot of each signal: how near its state at one time is to that at another."""

import torch

from datamodules.windows import InputSpec, Windows
from zoo.encoders import spread, spread_sample
from zoo.encoders.embedding import FIT_WINDOWS, Embedding, Recurrences
from zoo.encoders.orientation import Orientation
from zoo.encoders.tiles import TileImage, Tiles, resized

_NOISE_FLOOR = 0.04  # of a typical window's deviation; smaller distances look alike


class Recurrence(Tiles, Embedding):
    orientation_free: Orientation  # type: ignore[assignment]  # a plot ignores its signal's sign

    def build(self, signals: InputSpec, length: int) -> TileImage:
        return RecurrenceImage(self, signals, length)


class RecurrenceImage(TileImage):
    legend = "Each tile has time on both axes, and is dark where the signal recurs."
    smooth = False  # plots are drawn in place, and may be binary
    typical: torch.Tensor

    def __init__(self, settings: Recurrence, signals: InputSpec, length: int) -> None:
        super().__init__(settings, signals, length)
        self.recurrences = Recurrences(settings, len(self.names), self.samples)
        self.register_buffer("typical", torch.ones(len(self.names)))

    def fit(self, train: Windows) -> None:
        super().fit(train)
        deviations = self.scale(spread_sample(train)).std(dim=2, correction=0)
        self.typical.copy_(deviations.median(dim=0).values.clamp(min=0.01))
        sample = spread(train, FIT_WINDOWS)
        self.recurrences.fit(self.shorten(self.scale(torch.from_numpy(sample[:]))), sample)

    def plots(self, series: torch.Tensor) -> torch.Tensor:
        if self.recurrences.alike:  # at once, which is quicker for few windows
            return _shade(self.recurrences.together(series), self.typical[:, None, None])
        plots = list(map(_shade, self.recurrences(series), self.typical, strict=True))
        side = max(plot.shape[1] for plot in plots)
        return torch.cat([resized(plot[:, None], (side, side)) for plot in plots], dim=1)


def _shade(plot: torch.Tensor, typical: torch.Tensor) -> torch.Tensor:
    if plot.dtype == torch.bool:
        return torch.where(plot, -1.5, 1.5)
    # Log distances keep the amplitude, from a train at rest to a runner; a threshold loses it.
    return plot.div_(typical).add_(_NOISE_FLOOR).log_().add_(1).div_(1.5)


COMPONENT = Recurrence
