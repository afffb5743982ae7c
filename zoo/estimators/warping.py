"""What the models share that compare a frame with kept ones by dynamic time warping."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.torch
import torch
from dtaidistance import dtw_cc
from scipy.special import softmax

from datamodules.settings import Settings
from datamodules.windows import InputSpec, Windows
from zoo.encoders import Encoder, encoder_settings
from zoo.estimators import Estimator, Node, model_section
from zoo.runtime.context import Context

_FILE = "templates.safetensors"
_FRAMES_AT_ONCE = 256
_SHARPNESS = np.geomspace(1, 300, 40)


def dtw(queries: np.ndarray, templates: np.ndarray, band: int | None = None) -> np.ndarray:
    """Series (n, channels, samples) to (queries, templates) distances.

    Squared differences are summed over the channels, which warp together. `band` is how many
    samples a path may stray from the diagonal.
    """
    series = np.ascontiguousarray(np.concatenate([queries, templates]).swapaxes(1, 2), float)
    options = {
        "block": ((0, len(queries)), (len(queries), len(series))),
        "window": 0 if band is None else band + 1,
    }
    if series.shape[2] == 1:
        found = dtw_cc.distance_matrix(series[..., 0], **options)
    else:
        found = dtw_cc.distance_matrix_ndim(series, series.shape[2], **options)
    return np.asarray(found).reshape(len(queries), len(templates))


class Warping(Estimator):
    schema: ClassVar[type[Settings]]
    encoder: Encoder
    length: int
    templates: np.ndarray  # (templates, signals, samples)
    labels: np.ndarray  # (templates,)
    sharpness: float

    def __init__(self, settings: Mapping[str, Any], encoder: Mapping[str, Any]) -> None:
        self.settings: Any = self.schema.check(settings, "model")
        self.encoding = encoder_settings(encoder, ["signals"])

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(model_section(config), config["encoder"])

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    @abstractmethod
    def choose(self, train: Windows, seed: int) -> None:
        """Set `templates` and `labels`."""

    @abstractmethod
    def class_distances(self, frames: np.ndarray) -> np.ndarray:
        """(frames, classes), about 1 for a class that is far."""

    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        self.encoder, self.length = self.encoding.build(train.signals, train.length), train.length
        self.encoder.fit(train)
        with context.progress.bar("Warping"):
            self.choose(train, context.seed)
            distances = self._distances(validation)
        truth = np.eye(train.classes)[validation.target]
        errors = [np.square(softmax(-s * distances, axis=1) - truth).sum() for s in _SHARPNESS]
        self.sharpness = float(_SHARPNESS[np.argmin(errors)])
        if context.refits(self.settings.refit):
            self.choose(train.join(validation), context.seed)
        return np.asarray(softmax(-self.sharpness * distances, axis=1))

    def predict(self, windows: Windows) -> np.ndarray:
        return np.asarray(softmax(-self.sharpness * self._distances(windows), axis=1))

    def training_samples(self) -> list[str]:
        return [f"{len(self.labels):,} frames that are training samples or made from a few"]

    def frames(self, raw: np.ndarray) -> np.ndarray:
        return np.asarray(self.encoder(torch.from_numpy(raw)))

    def save(self, folder: Path) -> Node:
        state = {f"encoder.{key}": value for key, value in self.encoder.state_dict().items()}
        state |= {
            "templates": torch.tensor(self.templates).contiguous(),
            "labels": torch.tensor(self.labels),
        }
        (folder / _FILE).write_bytes(safetensors.torch.save(state))
        params = {"model": self.settings.plain(), "encoder": self.encoding.section()}
        return Node(
            kind=self.name, params=params | {"length": self.length, "sharpness": self.sharpness}
        )

    @classmethod
    def load(cls, node: Node, folder: Path, signals: InputSpec, device: str) -> Self:
        estimator = cls(node.params["model"], node.params["encoder"])
        estimator.length, estimator.sharpness = node.params["length"], node.params["sharpness"]
        estimator.encoder = estimator.encoding.build(signals, estimator.length)
        # Not `load_file`: it keeps the file mapped, and Windows then cannot rename its folder.
        state = safetensors.torch.load((folder / _FILE).read_bytes())
        estimator.templates, estimator.labels = (
            state.pop(k).numpy() for k in ("templates", "labels")
        )
        estimator.encoder.load_state_dict({k.removeprefix("encoder."): v for k, v in state.items()})
        return estimator

    def _distances(self, windows: Windows) -> np.ndarray:
        batches = windows.batches(_FRAMES_AT_ONCE)
        return np.concatenate([self.class_distances(self.frames(batch)) for batch in batches])
