"""Whether a frame is like any class that a model knows, whichever the model."""

import base64
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt, model_validator

from datamodules.settings import Settings
from datamodules.windows import Windows

if TYPE_CHECKING:
    import torch

_DIRECTIONS, _EVENTS_FOR_EACH = 8, 3
_MOST_FRAMES = 5000


class Shapes(Settings):
    """Each class as a mean frame and the few directions in which its frames vary most.

    Frames have unit length, so the squared distance from a class is the share of a frame's energy
    that the class does not explain. No single training frame is kept.
    """

    scales: tuple[PositiveFloat, ...]  # for each channel, the size of its sensor's readings
    size: tuple[PositiveInt, PositiveInt, PositiveInt]  # classes, 1 + directions, values in a frame
    values: str  # float16, in base64
    limit: PositiveFloat

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not np.isfinite(self._bases).all():
            raise ValueError("holds values that are not finite")
        return self

    @classmethod
    def fit(cls, train: Windows, validation: Windows, slack: float) -> Self:
        """The limit lies `slack` of the way from validation's 95th percentile to 1."""
        train = train.take(train.sample_rows(_MOST_FRAMES, 0))
        frames, channels = np.nan_to_num(train[:]), train.signals.channels
        units = np.array([channel.unit for channel in channels])
        scales = [float(np.sqrt(np.square(frames[:, units == unit]).mean())) or 1 for unit in units]
        frames = _unit(frames, scales)
        bases = np.zeros((train.classes, 1 + _DIRECTIONS, frames.shape[1]))
        for basis, of_class in zip(
            bases, (frames[train.target == n] for n in range(train.classes)), strict=True
        ):
            basis[0], count = (
                of_class.mean(axis=0),
                min(_DIRECTIONS, len(of_class) // _EVENTS_FOR_EACH),
            )
            directions = np.linalg.svd(of_class - basis[0], full_matrices=False)[2][:count]
            basis[1 : 1 + len(directions)] = directions
        values = base64.b64encode(bases.astype("<f2").tobytes()).decode()
        shapes = cls(scales=tuple(scales), size=bases.shape, values=values, limit=1)
        usual = float(np.quantile(shapes.distances(validation), 0.95))
        return shapes.model_copy(update={"limit": usual + slack * max(1 - usual, 0.1)})

    def distances(self, windows: Windows) -> np.ndarray:
        """(windows,) from the nearest class."""
        import torch

        return self.of_tensor(torch.from_numpy(windows[:])).numpy() if len(windows) else np.empty(0)

    def of_tensor(self, windows: "torch.Tensor") -> "torch.Tensor":
        frames = windows.nan_to_num().double()
        frames = (frames / frames.new_tensor(self.scales)[:, None]).flatten(1)
        frames = frames / (frames * frames).sum(dim=1, keepdim=True).sqrt().clamp(min=1e-9)
        bases = frames.new_tensor(self._bases)
        means, directions, shared = bases[:, 0], bases[:, 1:], bases @ frames.T
        along = shared[:, 1:] - directions @ means[:, :, None]
        apart = 1 - 2 * shared[:, 0] + (means * means).sum(dim=1, keepdim=True)
        return (apart - (along * along).sum(dim=1)).amin(dim=0)

    @cached_property
    def _bases(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.values), "<f2").reshape(self.size).astype(float)


def _unit(frames: np.ndarray, scales: tuple[float, ...] | list[float]) -> np.ndarray:
    flat = (frames / np.array(scales)[:, None]).reshape(len(frames), -1)
    return np.asarray(flat / np.linalg.norm(flat, axis=1, keepdims=True).clip(min=1e-9))
