"""Gradient boosting on window statistics: a model, and the baseline of every run."""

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
from zoo.encoders.codes import SignalCodes
from zoo.encoders.statistics import window_statistics
from zoo.estimators import Context, Estimator, Node, model_section

if TYPE_CHECKING:
    from zoo.reports.figures import Figure

_TREES, _CODES = "trees.txt", "codes.safetensors"
_PATIENCE = 50


class BoostingSettings(Settings):
    trees: PositiveInt
    leaves: int = Field(ge=2)
    learning_rate: PositiveFloat
    feature_share: float = Field(gt=0, le=1)
    min_leaf: PositiveInt


class Boosting(Estimator):
    codes: SignalCodes
    booster: lightgbm.Booster

    def __init__(self, settings: BoostingSettings) -> None:
        self.settings = settings
        self.losses: dict[str, Any] = {}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(BoostingSettings.check(model_section(config), "model"))

    def fit(self, train: Windows, validation: Windows, context: Context) -> None:
        self.codes = SignalCodes(train.signals, ["one_hot"])
        self.codes.fit(train)
        parameters = {
            "objective": "l2",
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
        sets = [lightgbm.Dataset(self._features(part), part.target) for part in (train, validation)]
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

    def predict(self, windows: Windows) -> np.ndarray:
        threads = torch.get_num_threads()
        return np.asarray(self.booster.predict(self._features(windows), num_threads=threads))

    def save(self, folder: Path) -> Node:
        (folder / _TREES).write_text(self.booster.model_to_string(), "utf-8")
        (folder / _CODES).write_bytes(safetensors.torch.save(self.codes.state_dict()))
        return Node(kind="boosting", params=self.settings.plain())

    @classmethod
    def load(cls, node: Node, folder: Path, signals: Signals, device: str) -> Self:
        estimator = cls(BoostingSettings.check(node.params, "estimator"))
        estimator.codes = SignalCodes(signals, ["one_hot"])
        estimator.codes.load_state_dict(safetensors.torch.load_file(folder / _CODES))
        estimator.booster = lightgbm.Booster(model_str=(folder / _TREES).read_text("utf-8"))
        return estimator

    def describe(self) -> str:
        trees, features = self.booster.num_trees(), self.booster.num_feature()
        return f"Gradient boosting: {trees} trees over {features} window statistics."

    def figures(self, windows: Windows) -> list["Figure"]:
        from zoo.reports.figures import learning_curves

        return [learning_curves({name: loss["l2"] for name, loss in self.losses.items()}, "tree")]

    def _features(self, windows: Windows) -> np.ndarray:
        batches = map(torch.from_numpy, windows.batches(1024))
        return np.concatenate([window_statistics(self.codes(batch)).numpy() for batch in batches])


COMPONENT = Boosting
