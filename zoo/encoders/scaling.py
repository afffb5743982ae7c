"""Centring and scaling that one wild reading cannot upset."""

import warnings

import numpy as np
import torch
from torch import nn

_LIMIT = 1000.0


class Scaler(nn.Module):
    """Each column less its median, over its mean absolute deviation. Missing becomes 0."""

    centre: torch.Tensor
    spread: torch.Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))

    def fit(self, values: torch.Tensor, min_max: bool = False) -> None:
        """`values` is (n, columns). With `min_max`, they are mapped to 0 to 1 instead."""
        columns = values.double().numpy().T
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all missing
            low, centre, high = np.nanquantile(columns, [0.001, 0.5, 0.999], axis=1, keepdims=True)
            spread = np.nanmean(abs(columns.clip(low, high) - centre), axis=1)
            if min_max:
                centre = np.nanmin(columns, axis=1, keepdims=True)
                spread = np.nanmax(columns, axis=1) - centre[:, 0]
        self.centre.copy_(torch.from_numpy(np.nan_to_num(centre[:, 0])))
        self.spread.copy_(torch.from_numpy(np.where(spread > 1e-6, spread, 1)))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        """`values` is (..., columns)."""
        return ((values - self.centre) / self.spread).nan_to_num().clamp(-_LIMIT, _LIMIT)


def median(series: torch.Tensor) -> torch.Tensor:
    """(n, signals, length) to (n, signals, 1); of an even number, the lower of the middle two."""
    # ONNX has no median, and CUDA's is not deterministic.
    strict = series.is_cuda and torch.are_deterministic_algorithms_enabled()
    if strict or torch.compiler.is_exporting():
        return series.topk((series.shape[2] + 1) // 2, largest=False).values[..., -1:]
    return series.median(dim=2, keepdim=True).values
