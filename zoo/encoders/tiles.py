"""What the encoders share that draw a square plot of each signal, and tile the plots."""

from abc import abstractmethod

import torch
from pydantic import Field, PositiveFloat
from torch.nn import functional

from datamodules.errors import UserError
from datamodules.windows import InputSpec, Windows
from zoo.encoders import MAX_IMAGE_SIDE, EncoderSettings, ImageEncoder
from zoo.encoders.codes import SignalCodes

_ACROSS = 3


class Tiles(EncoderSettings):
    orientation_free: bool
    samples: int | None = Field(ge=2, le=MAX_IMAGE_SIDE)
    planes: bool
    image_side: int | None = Field(ge=8, le=MAX_IMAGE_SIDE)
    last_s: PositiveFloat | None = None


class TileImage(ImageEncoder):
    """With `planes`, three signals share a tile as red, green and blue; else tiles are grey."""

    means: torch.Tensor

    def __init__(self, settings: Tiles, signals: InputSpec, length: int) -> None:
        super().__init__()
        self.codes = SignalCodes(signals, ["one_hot"], settings.orientation_free)
        self.names, self.coloured = self.codes.names, settings.planes
        drawn = max(2, round(settings.last_s * signals.rate_hz)) if settings.last_s else length
        self.drawn = min(drawn, length)
        self.samples = min(settings.samples or length, self.drawn)
        labels = [", ".join(self.names[i : i + 3]) for i in range(0, len(self.names), 3)]
        labels = labels if self.coloured else self.names
        self.cells = [labels[i : i + _ACROSS] for i in range(0, len(labels), _ACROSS)]
        self.grid = len(self.cells), len(self.cells[0])
        natural = self.grid[0] * self.samples, self.grid[1] * self.samples
        self.size = (settings.image_side,) * 2 if settings.image_side else natural
        if max(*self.size, self.samples) > MAX_IMAGE_SIDE:
            raise UserError(
                f"An image of {natural[0]} x {natural[1]} is past the limit of {MAX_IMAGE_SIDE} "
                "pixels a side. Lower the encoder's samples."
            )
        self.register_buffer("means", _means(self.drawn, self.samples), persistent=False)

    @abstractmethod
    def plots(self, series: torch.Tensor) -> torch.Tensor:
        """(n, signals, samples) to (n, signals, side, side), with values of about -2 to 2."""

    def fit(self, train: Windows) -> None:
        self.codes.fit(train)

    def scale(self, windows: torch.Tensor) -> torch.Tensor:
        scaled: torch.Tensor = self.codes(windows[..., -self.drawn :])
        return scaled

    def shorten(self, scaled: torch.Tensor) -> torch.Tensor:
        return scaled if self.samples == self.drawn else scaled @ self.means

    def draw(self, scaled: torch.Tensor) -> torch.Tensor:
        (rows, columns), depth = self.grid, 3 if self.coloured else 1
        plots = self.plots(self.shorten(scaled))
        plots = resized(plots, (-(-self.size[0] // rows), -(-self.size[1] // columns)))
        if empty := rows * columns * depth - plots.shape[1]:
            plots = functional.pad(plots, (0, 0, 0, 0, 0, empty))
        # To (n, row, y, column, x, depth), which is the channels-last layout.
        image = plots.unflatten(1, (rows, columns, depth)).permute(0, 1, 4, 2, 5, 3)
        image = image.flatten(3, 4).flatten(1, 2)[:, : self.size[0], : self.size[1]]
        return image.expand(-1, -1, -1, 3).permute(0, 3, 1, 2)


def _means(length: int, count: int) -> torch.Tensor:
    """(length, count): adaptive average pooling as a matrix, which is far quicker than torch's."""
    at, part = torch.arange(length)[:, None], torch.arange(count)
    inside = (at >= part * length // count) & (at * count < (part + 1) * length)
    return inside / inside.sum(dim=0)


def resized(plots: torch.Tensor, size: tuple[int, int]) -> torch.Tensor:
    if plots.shape[2:] == size:
        return plots
    return functional.interpolate(plots, size, mode="bilinear")
