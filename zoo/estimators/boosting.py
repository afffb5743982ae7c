"""Gradient boosting on a feature encoder: a model, and the baseline of every run."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import lightgbm
import numpy as np
import safetensors.torch
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from datamodules.settings import Settings
from datamodules.windows import Signals, Windows
from zoo.encoders import Encoder, encoder_settings
from zoo.estimators import Context, Estimator, Node, model_section

if TYPE_CHECKING:
    from zoo.reports.figures import Figure

_TREES, _ENCODER = "trees.txt", "encoder.safetensors"
_PATIENCE = 50


class BoostingSettings(Settings):
    trees: PositiveInt
    leaves: int = Field(ge=2)
    learning_rate: PositiveFloat
    feature_share: float = Field(gt=0, le=1)
    min_leaf: PositiveInt


class Boosting(Estimator):
    encoder: Encoder
    booster: lightgbm.Booster
    length: int

    def __init__(self, settings: Mapping[str, Any], encoder: Mapping[str, Any]) -> None:
        self.settings = BoostingSettings.check(settings, "model")
        self.encoding = encoder_settings(encoder, images=False)
        self.losses: dict[str, Any] = {}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(model_section(config), config["encoder"])

    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        self.encoder, self.length = self.encoding.build(train.signals, train.length), train.length
        self.encoder.fit(train)
        weights = train.class_weights if train.classes else None
        parameters = {
            "objective": "multiclass" if train.classes else "l2",
            "num_class": train.classes or 1,
            "num_leaves": self.settings.leaves,
            "learning_rate": self.settings.learning_rate,
            "feature_fraction": self.settings.feature_share,
            "min_data_in_leaf": self.settings.min_leaf,
            "max_bin": 63,
            "seed": context.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": torch.get_num_threads(),
            "verbose": -1,
        }
        features = [self._features(part) for part in (train, validation)]
        sets = [
            lightgbm.Dataset(
                x, part.target, weight=None if weights is None else weights[part.target]
            )
            for x, part in zip(features, (train, validation), strict=True)
        ]
        self.losses = {}
        with context.progress.bar("Boosting", self.settings.trees) as advance:
            callbacks: list[Any] = [
                lightgbm.early_stopping(_PATIENCE, verbose=False),
                lightgbm.record_evaluation(self.losses),
                lambda _: advance(1),
            ]
            names = ["training", "validation"]
            self.booster = lightgbm.train(
                parameters, sets[0], self.settings.trees, sets, names, callbacks=callbacks
            )
        return self._scores(features[1])

    def predict(self, windows: Windows) -> np.ndarray:
        return self._scores(self._features(windows))

    def save(self, folder: Path) -> Node:
        (folder / _TREES).write_text(self.booster.model_to_string(), "utf-8")
        (folder / _ENCODER).write_bytes(safetensors.torch.save(self.encoder.state_dict()))
        sections = {"model": self.settings.plain(), "encoder": self.encoding.section()}
        return Node(kind="boosting", params={**sections, "length": self.length})

    @classmethod
    def load(cls, node: Node, folder: Path, signals: Signals, device: str) -> Self:
        estimator = cls(node.params["model"], node.params["encoder"])
        estimator.length = node.params["length"]
        estimator.encoder = estimator.encoding.build(signals, estimator.length)
        estimator.encoder.load_state_dict(safetensors.torch.load_file(folder / _ENCODER))
        estimator.booster = lightgbm.Booster(model_str=(folder / _TREES).read_text("utf-8"))
        return estimator

    def describe(self) -> str:
        trees, features = self.booster.num_trees(), self.booster.num_feature()
        kind = self.encoding.section()["kind"]
        return f"Gradient boosting: {trees} trees over {features} features ({kind})."

    def figures(self, examples: Windows) -> list["Figure"]:
        from zoo.reports.figures import learning_curves

        (metric,) = self.losses["training"]
        losses = {part: values[metric] for part, values in self.losses.items()}
        name = "mean squared error" if metric == "l2" else "cross-entropy"
        return [learning_curves(losses, "round", name)]

    def _features(self, windows: Windows) -> np.ndarray:
        batches = map(torch.from_numpy, windows.batches(256))
        return np.concatenate([self.encoder(batch).numpy() for batch in batches])

    def _scores(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster.predict(features, num_threads=torch.get_num_threads()))


COMPONENT = Boosting
