"""The small networks that turn feature maps and window statistics into a score."""

from typing import Literal

import torch
from pydantic import Field, NonNegativeInt
from torch import nn

from datamodules.settings import Settings

_KNOTS = (0.5, 1.25, 2.0)


class HeadSettings(Settings):
    """`model.head` in the config."""

    pooling: Literal["latest", "cells", "average", "none"]
    hidden: NonNegativeInt
    dropout: float = Field(ge=0, lt=1)
    sigmoid: bool
    levels: NonNegativeInt = 0
    statistics_share: float = Field(ge=0, lt=1)

    def pool(self, shape: torch.Size, cells: tuple[int, int]) -> tuple[nn.Module, int]:
        """What turns maps of `shape` into vectors, and their size.

        A global average forgets which signal showed something, and when.
        """
        if self.pooling == "latest":
            return _LatestColumn(), shape[0] * shape[1]
        if self.pooling == "cells":
            return _Cells(shape, *cells), 2 * shape[0] * cells[0] * cells[1]
        if self.pooling == "none":
            return _Whole(), shape.numel()
        return _Average(), shape[0]

    def for_maps(self, size: int, outputs: int) -> nn.Sequential:
        """Pooled maps (n, size) to (n, outputs)."""
        norm = [nn.BatchNorm1d(size, affine=False)] if self.hidden else []
        return nn.Sequential(*norm, nn.Dropout(self.dropout), *self._layers(size, outputs))

    def for_statistics(self, count: int, outputs: int) -> nn.Sequential:
        """(n, count) to (n, outputs)."""
        layers = self._layers(count * (1 + 2 * len(_KNOTS)), outputs)
        return nn.Sequential(_Hinges(self.dropout), *layers)

    def _layers(self, size: int, outputs: int) -> list[nn.Module]:
        if not self.hidden:
            return [nn.Linear(size, outputs)]
        hidden = [nn.Linear(size, self.hidden), nn.SiLU(), nn.Dropout(self.dropout)]
        return [*hidden, nn.Linear(self.hidden, outputs)]


class _Average(nn.Module):
    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps.float().mean(dim=(2, 3))


class _Whole(nn.Module):
    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps.flatten(1).float()


class _Cells(nn.Module):
    """The mean and the maximum over each band or tile."""

    def __init__(self, shape: torch.Size, rows: int, columns: int) -> None:
        super().__init__()
        down, across = (
            [slice(n * pixels // cells, -(-(n + 1) * pixels // cells)) for n in range(cells)]
            for pixels, cells in zip(shape[1:], (rows, columns), strict=True)
        )
        self.cells = [(y, x) for y in down for x in across]

    def extra_repr(self) -> str:
        return repr(self.cells)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        pixels = maps.float().movedim(1, 3)
        cells = (pixels[:, y, x] for y, x in self.cells)
        # One axis at a time is several times as quick as both at once.
        pairs = ((cell.mean(1).mean(1), cell.amax(1).amax(1)) for cell in cells)
        return torch.cat([pooled for pair in pairs for pooled in pair], dim=1)


class _LatestColumn(nn.Module):
    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps[..., -1].flatten(1).float()


class _Hinges(nn.Module):
    """Each value with its excess over a few thresholds, which trees find and plain layers miss."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        parts = [values, *((side - knot).relu() for side in (values, -values) for knot in _KNOTS)]
        # A statistic is dropped whole, with its hinges.
        kept: torch.Tensor = self.dropout(torch.ones_like(values))
        return (torch.stack(parts, dim=1) * kept[:, None]).flatten(1)
