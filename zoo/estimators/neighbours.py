"""Nearest neighbours by dynamic time warping, over all channels together."""

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from datamodules.settings import Settings
from datamodules.windows import Windows
from zoo.estimators.warping import Warping, dtw


class NeighboursSettings(Settings):
    neighbours: PositiveInt
    band: NonNegativeInt | None
    max_rows: int
    refit: bool


def nearest_by_class(distances: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """(queries, templates) to (queries, classes): the mean over each class's `count` nearest."""
    classes = (distances[:, labels == label] for label in range(labels.max() + 1))
    return np.stack(
        [np.sort(of_class, axis=1)[:, :count].mean(axis=1) for of_class in classes], axis=1
    )


class Neighbours(Warping):
    schema = NeighboursSettings

    def choose(self, train: Windows, seed: int) -> None:
        rows = train.sample_rows(max(self.settings.max_rows, train.classes), seed)
        self.templates, self.labels = self.frames(train[rows]), train.target[rows]

    def class_distances(self, frames: np.ndarray) -> np.ndarray:
        distances = dtw(frames, self.templates, self.settings.band)
        nearest = nearest_by_class(distances, self.labels, self.settings.neighbours)
        return np.asarray(nearest / nearest.max(axis=1, keepdims=True).clip(min=1e-9))

    def describe(self) -> str:
        count, kept = self.settings.neighbours, len(self.labels)
        return f"The class whose {count} nearest of {kept:,} training frames are nearest by DTW."


COMPONENT = Neighbours
