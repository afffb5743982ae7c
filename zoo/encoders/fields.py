"""Tiles that pyts draws, on the CPU. It takes seconds to import, so only they import it."""

import importlib.util
import warnings
from typing import Any, Self

import torch
from pydantic import model_validator

from datamodules.windows import InputSpec
from zoo.encoders.tiles import TileImage, Tiles


class PytsTiles(Tiles):
    @model_validator(mode="after")
    def _installed(self) -> Self:
        if not importlib.util.find_spec("pyts"):
            raise ValueError("pyts is not installed. Install roadzoo's extra, '.[pyts]'.")
        return self


class FieldImage(TileImage):
    """`field` is a transformer of `pyts.image`, whose values lie in `lowest` to 1."""

    smooth = in_torch = False

    def __init__(
        self, settings: Tiles, signals: InputSpec, length: int, field: Any, lowest: float
    ) -> None:
        super().__init__(settings, signals, length)
        self.field, self.lowest = field, lowest
        self.legend = f"Each tile is a {type(field).__name__}, with time on both axes."

    def plots(self, series: torch.Tensor) -> torch.Tensor:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Some quantiles are equal")  # in a steady signal
            fields = self.field.fit_transform(series.flatten(0, 1).double().cpu().numpy())
        shares = (torch.from_numpy(fields).to(series) - self.lowest) / (1 - self.lowest)
        return (3 * shares - 1.5).unflatten(0, series.shape[:2])
