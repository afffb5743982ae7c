"""The impact paper's classifier: a few templates for each class, and a ratio of DTW distances."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from datamodules.errors import UserError
from datamodules.settings import Settings
from datamodules.windows import Windows
from zoo.estimators.neighbours import nearest_by_class
from zoo.estimators.warping import Warping, dtw

_MOST_CANDIDATES = 200  # for each class: comparing all with all grows with the square


class TemplatesSettings(Settings):
    method: Literal["best", "mean", "median"]
    count: PositiveInt
    prune: bool
    channels: tuple[str, ...] = Field(min_length=1)
    rotation: bool
    rotation_channel: str
    refit: bool


def ratio_norms(frames: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """(frames, templates): the norm over channels of each distance, over the frame's largest."""
    squares = np.zeros((len(frames), len(templates)))
    for channel in range(frames.shape[1]):
        distances = dtw(frames[:, channel, None], templates[:, channel, None])
        squares += np.square(distances / distances.max(axis=1, keepdims=True).clip(min=1e-9))
    return np.sqrt(squares)


def most_typical(frames: np.ndarray, count: int, prune: bool) -> np.ndarray:
    """The `count` frames that are nearest to the others, once k-means has set outliers aside."""
    parts = [dtw(frames[:, c, None], frames[:, c, None]) for c in range(frames.shape[1])]
    distances = np.linalg.norm([part / (part.max() or 1) for part in parts], axis=0)
    kept = np.arange(len(frames))
    if prune and len(frames) > 2 and np.ptp(means := distances.mean(axis=1)) > 1e-9:
        from sklearn.cluster import KMeans

        clusters = KMeans(2, init=np.array([[means.min()], [means.max()]])).fit(means[:, None])
        kept = kept[clusters.labels_ == clusters.cluster_centers_.argmin()]
    return frames[kept[np.argsort(distances[kept][:, kept].mean(axis=1), kind="stable")[:count]]]


class Templates(Warping):
    schema = TemplatesSettings
    settings: TemplatesSettings

    @property
    def channels(self) -> list[str]:
        rotation = [self.settings.rotation_channel] if self.settings.rotation else []
        return [*self.settings.channels, *rotation]

    def frames(self, raw: np.ndarray) -> np.ndarray:
        if lacking := [name for name in self.channels if name not in self.encoder.names]:
            raise UserError(
                f"The data lacks {lacking[0]}. Set model.rotation=false or model.channels."
            )
        return super().frames(raw)[:, [self.encoder.names.index(name) for name in self.channels]]

    def choose(self, train: Windows, seed: int) -> None:
        train = train.take(train.sample_rows(_MOST_CANDIDATES * train.classes, seed))
        settings, frames, chosen = self.settings, self.frames(train[:]), []
        for label in range(train.classes):
            typical = most_typical(frames[train.target == label], settings.count, settings.prune)
            merge = {"mean": np.mean, "median": np.median}.get(settings.method)
            chosen.append(merge(typical, axis=0, keepdims=True) if merge else typical)  # type: ignore[operator]
        self.templates = np.concatenate(chosen)
        self.labels = np.repeat(np.arange(train.classes), [len(typical) for typical in chosen])

    def class_distances(self, frames: np.ndarray) -> np.ndarray:
        return nearest_by_class(ratio_norms(frames, self.templates), self.labels, 1)

    def describe(self) -> str:
        settings = self.settings
        kind = "" if settings.method == "best" else f"the {settings.method} of "
        return (
            f"DTW on {', '.join(self.channels)}, against {kind}each class's {settings.count} most "
            "typical frames."
        )


COMPONENT = Templates
