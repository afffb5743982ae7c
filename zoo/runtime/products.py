"""Matrix products for prediction."""

import numpy as np


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right` in float64, by torch: NumPy's idle threads would compete with torch's."""
    import torch

    return (torch.from_numpy(left).double() @ torch.from_numpy(right).double()).numpy()
