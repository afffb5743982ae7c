"""What a peer is given to learn from."""

from dataclasses import dataclass

import numpy as np

# A peer's scores of the validation windows, then of the test windows. For the second, it may learn
# from the validation windows too. Each is (n,) values or (n, classes) probabilities.
Scores = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Problem:
    windows: np.ndarray  # (n, channels, length): training, then validation, then test
    target: np.ndarray  # of the training and validation windows
    train: int  # how many are for training
    classes: int  # 0 for a regression
    weights: np.ndarray  # like `target`
    categorical: list[int]  # channels
    threads: int

    @property
    def known(self) -> int:
        return len(self.target)

    def standardised(self) -> np.ndarray:
        seen = self.windows[: self.train]
        centre, spread = (f(seen, axis=(0, 2), keepdims=True) for f in (np.nanmean, np.nanstd))
        return np.asarray(np.nan_to_num((self.windows - centre) / (spread + 1e-6)))
