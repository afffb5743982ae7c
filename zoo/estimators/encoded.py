"""An encoder's features, all of them or those that recursive elimination keeps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch

from datamodules.windows import InputSpec, Windows
from zoo.encoders import Encoder, encoder_settings
from zoo.estimators import Extractor, FeatureSelection, Node
from zoo.runtime.context import Context
from zoo.runtime.devices import repeatable

_ENCODER = "encoder.safetensors"
_VALUES_AT_ONCE = 2**19
_ELIMINATION_ROWS, _ELIMINATION_TREES, _MOST_ROUNDS = 3000, 40, 40


class Encoded(Extractor):
    encoder: Encoder
    length: int
    selection: FeatureSelection
    importance: np.ndarray  # of each kept feature

    def __init__(self, encoder: Mapping[str, Any]) -> None:
        self.encoding = encoder_settings(encoder, ["features"])
        self.kept: list[int] | None = None

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        extractor = cls(config["encoder"])
        extractor.selection = FeatureSelection.check(config["features"], "features")
        return extractor

    @property
    def name(self) -> str:
        return str(self.encoding.section()["kind"])

    def fit_features(self, train: Windows, validation: Windows, context: Context) -> None:
        self.encoder, self.length = self.encoding.build(train.signals, train.length), train.length
        self.encoder.fit(train)
        self.kept = None
        if (keep := self.selection.keep) and keep < len(self.encoder.names):
            with context.progress.bar("Eliminating features"):
                self._eliminate(train, keep, context.seed)

    def features(self, windows: Windows) -> np.ndarray:
        return self._encode(windows, self.kept)

    def training_features(self, train: Windows) -> np.ndarray:
        features = self._encode(train, None)
        self.encoder.hide_own_labels(train, features)
        return features if self.kept is None else features[:, self.kept]

    def refit_features(self, train: Windows, validation: Windows, context: Context) -> bool:
        if self.encoder.counts_labels:
            self.encoder.fit(train.join(validation))
        return self.encoder.counts_labels

    @repeatable()
    def _encode(self, windows: Windows, columns: list[int] | None) -> np.ndarray:
        width = max(len(windows.signals.channels), self.encoder.width)
        size = max(1, _VALUES_AT_ONCE // (windows.length * width))
        kept = columns or slice(None)
        found = np.empty((len(windows), len(columns or self.encoder.names)), np.float32)
        for start in range(0, len(windows), size):
            batch = torch.from_numpy(windows[start : start + size])
            found[start : start + size] = self.encoder(batch).numpy()[:, kept]
        return found

    def save(self, folder: Path) -> Node:
        (folder / _ENCODER).write_bytes(safetensors.torch.save(self.encoder.state_dict()))
        params = {"encoder": self.encoding.section(), "length": self.length, "kept": self.kept}
        return Node(kind="encoded", params=params)

    @classmethod
    def load(cls, node: Node, folder: Path, signals: InputSpec, device: str) -> Self:
        extractor = cls(node.params["encoder"])
        extractor.length, extractor.kept = node.params["length"], node.params["kept"]
        extractor.encoder = extractor.encoding.build(signals, extractor.length)
        extractor.encoder.load_state_dict(safetensors.torch.load_file(folder / _ENCODER))
        return extractor

    def describe(self) -> str:
        count = f"{len(self.encoder.names)} features ({self.name})"
        return f"{count}." if self.kept is None else f"the best {len(self.kept)} of {count}."

    def _eliminate(self, train: Windows, keep: int, seed: int) -> None:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
        from sklearn.feature_selection import RFE

        rows = train.sample_rows(_ELIMINATION_ROWS, seed)
        forest = (RandomForestClassifier if train.classes else RandomForestRegressor)(
            _ELIMINATION_TREES,
            min_samples_leaf=5,
            max_features="sqrt",
            random_state=seed,
            n_jobs=torch.get_num_threads(),
        )
        step = max(self.selection.step, len(self.encoder.names) // _MOST_ROUNDS)
        elimination = RFE(forest, n_features_to_select=keep, step=step)
        elimination.fit(self.training_features(train)[rows], train.target[rows])
        self.kept = np.flatnonzero(elimination.support_).tolist()
        self.importance = elimination.estimator_.feature_importances_


COMPONENT = Encoded
