"""A recurrence plot of each signal: how near its state at one time is to that at another."""

import torch

from datamodules.windows import Signals, Windows
from zoo.encoders import spread
from zoo.encoders.embedding import FIT_WINDOWS, Embedding, Recurrences
from zoo.encoders.tiles import TileImage, Tiles, resized

_NOISE_FLOOR = 0.01  # in mean deviations; smaller distances look alike


class Recurrence(Tiles, Embedding):
    def build(self, signals: Signals, length: int) -> TileImage:
        return RecurrenceImage(self, signals, length)


class RecurrenceImage(TileImage):
    def __init__(self, settings: Recurrence, signals: Signals, length: int) -> None:
        super().__init__(settings, signals, length)
        self.recurrences = Recurrences(settings, len(self.names), self.samples)
        self.legend = "Each tile has time on both axes, and is dark where the signal recurs."

    def fit(self, train: Windows) -> None:
        super().fit(train)
        sample = spread(train, FIT_WINDOWS)
        self.recurrences.fit(self.shorten(self.scale(torch.from_numpy(sample[:]))), sample)

    def plots(self, series: torch.Tensor) -> torch.Tensor:
        plots = self.recurrences(series)
        side = max(plot.shape[1] for plot in plots)
        return torch.cat([resized(_shade(plot)[:, None], (side, side)) for plot in plots], dim=1)


def _shade(plot: torch.Tensor) -> torch.Tensor:
    if plot.dtype == torch.bool:
        return torch.where(plot, -1.5, 1.5)
    # A logarithm keeps the amplitude, from a waiting train to a runner, which a threshold loses.
    return plot.add_(_NOISE_FLOOR).log_().add_(1.5).div_(1.5)


COMPONENT = Recurrence
