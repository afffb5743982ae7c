"""The small networks that turn feature maps and window statistics into a score."""

from typing import Literal

import torch
from pydantic import Field, NonNegativeInt
from torch import nn

from datamodules.settings import Settings

_KNOTS = (0.5, 1.25, 2.0)


class Head(Settings):
    """`model.head` in the config."""

    pooling: Literal["latest", "cells", "average"]
    hidden: NonNegativeInt
    dropout: float = Field(ge=0, lt=1)
    sigmoid: bool
    statistics_share: float = Field(ge=0, lt=1)

    def pool(self, shape: torch.Size, cells: tuple[int, int]) -> tuple[nn.Module, int]:
        """What turns maps of `shape` into vectors, and their size.

        A global average forgets which signal showed something, and when.
        """
        if self.pooling == "latest":
            return _LatestColumn(), shape[0] * shape[1]
        rows, columns = cells if self.pooling == "cells" else (1, 1)
        return _CellMeans(shape, rows, columns), shape[0] * rows * columns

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


class _CellMeans(nn.Module):
    """Adaptive average pooling as a matrix product, whose gradient is repeatable on a GPU."""

    shares: torch.Tensor

    def __init__(self, shape: torch.Size, rows: int, columns: int) -> None:
        super().__init__()
        down, across = (
            nn.functional.adaptive_avg_pool1d(torch.eye(pixels), cells).T.contiguous()
            for pixels, cells in zip(shape[1:], (rows, columns), strict=True)
        )
        self.register_buffer("shares", torch.kron(down, across), persistent=False)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return (self.shares @ maps.float().movedim(1, 3).flatten(1, 2)).flatten(1)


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
