"""The small networks that turn feature maps and window statistics into a score."""

from typing import Literal

import torch
from pydantic import Field, NonNegativeInt
from torch import nn

from datamodules.settings import Settings

_KNOTS = (0.5, 1.25, 2.0)


class Head(Settings):
    """`model.head` in the config."""

    pooling: Literal["latest", "average"]
    hidden: NonNegativeInt
    dropout: float = Field(ge=0, lt=1)
    sigmoid: bool
    statistics_share: float = Field(ge=0, lt=1)

    def for_maps(self, channels: int, rows: int) -> nn.Sequential:
        """(n, channels, rows, columns) to (n, 1)."""
        if self.pooling == "average":
            pool = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(self.dropout)]
            return nn.Sequential(*pool, *self._layers(channels))
        # A global average would forget which signal showed something, and when.
        size = channels * rows
        pool = [_LatestColumn(), nn.BatchNorm1d(size, affine=False), nn.Dropout(self.dropout)]
        return nn.Sequential(*pool, *self._layers(size))

    def for_statistics(self, count: int) -> nn.Sequential:
        """(n, count) to (n, 1)."""
        return nn.Sequential(_Hinges(self.dropout), *self._layers(count * (1 + 2 * len(_KNOTS))))

    def _layers(self, size: int) -> list[nn.Module]:
        if not self.hidden:
            return [nn.Linear(size, 1)]
        hidden = [nn.Linear(size, self.hidden), nn.SiLU(), nn.Dropout(self.dropout)]
        return [*hidden, nn.Linear(self.hidden, 1)]


class _LatestColumn(nn.Module):
    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps[..., -1].flatten(1)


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
