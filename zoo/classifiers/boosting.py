"""Gradient boosting, by LightGBM."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from datamodules.errors import UserError
from datamodules.settings import Component
from zoo.classifiers import FeatureModel, Labelled
from zoo.classifiers.trees import Trees
from zoo.runtime.context import Context
from zoo.runtime.devices import threads_for_small_steps
from zoo.runtime.process import without

try:
    with without("sklearn"):
        import lightgbm
except OSError as error:
    _cure = "`brew install libomp`" if sys.platform == "darwin" else "installing OpenMP's runtime"
    raise UserError(f"LightGBM cannot be loaded ({str(error)[:200]}). Try {_cure}.") from None


_TREES = "trees.txt"
_MANY_ROWS = 300_000
_PATIENCE, _ROUNDS_A_STEP = 50, 25


def _threads() -> int:
    """On macOS, torch and LightGBM each bring an OpenMP, and LightGBM's threads then crash."""
    return 1 if sys.platform == "darwin" else torch.get_num_threads()


@contextmanager
def _limited_threads() -> Iterator[None]:
    """For the calls into LightGBM that take no `num_threads`, such as reading a model."""
    if sys.platform == "darwin":
        with threadpoolctl.threadpool_limits(1, "openmp"):
            yield
    else:
        yield


class BoostingSettings(Component):
    trees: PositiveInt
    leaves: int = Field(ge=2)
    learning_rate: PositiveFloat
    feature_share: float = Field(gt=0, le=1)
    min_leaf: PositiveInt
    l2: NonNegativeFloat
    random_cuts: bool
    refit: bool


class Boosting(FeatureModel):
    schema = BoostingSettings
    settings: BoostingSettings
    booster: lightgbm.Booster
    classes: int
    losses: dict[str, Any]

    @_limited_threads()
    def fit(self, train: Labelled, validation: Labelled, context: Context) -> np.ndarray:
        self.classes, self.losses = train.windows.classes, {}
        parameters = self._parameters(len(train.windows), context.seed)
        # Validation counts each class as training does, even if it lacks some.
        weights = train.windows.class_weights if self.classes else None

        def step(state: Any) -> None:
            advance(1)
            if state.iteration % _ROUNDS_A_STEP == 0:
                losses = {
                    f"{part}_loss": loss for part, _, loss, *_ in state.evaluation_result_list
                }
                if context.logger:
                    context.logger.log_metrics(losses, state.iteration)
                if context.report:
                    context.report(state.iteration // _ROUNDS_A_STEP, losses["validation_loss"])

        with context.progress.bar("Boosting", self.settings.trees) as advance:
            callbacks: list[Any] = [
                lightgbm.early_stopping(_PATIENCE, verbose=False),
                lightgbm.record_evaluation(self.losses),
                step,
            ]
            sets, names = (
                [_dataset(labelled, weights) for labelled in (train, validation)],
                ["training", "validation"],
            )
            self.booster = lightgbm.train(
                parameters, sets[0], self.settings.trees, sets, names, callbacks=callbacks
            )
        self._again = parameters, self.booster.best_iteration / len(train.windows), weights
        return self.predict(validation.features)

    @_limited_threads()
    def refit(self, both: Labelled, context: Context) -> None:
        """With as many more rounds as there are more rows."""
        parameters, rounds_a_row, weights = self._again
        rounds = min(self.settings.trees, round(rounds_a_row * len(both.windows)))
        self.booster = lightgbm.train(parameters, _dataset(both, weights), rounds)

    def predict(self, features: np.ndarray) -> np.ndarray:
        scores = np.asarray(self.booster.predict(features, num_threads=_threads()))
        return np.stack([1 - scores, scores], 1) if self.classes and scores.ndim == 1 else scores

    @_limited_threads()
    def contributions(self, features: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        """(rows, count + 1) LightGBM's SHAP values in log-odds, summed by each feature's group.

        The last column is the mean log-odds. A tree gives equal values to rows that answer all its
        splits alike, and a small tree has few such patterns: LightGBM is asked once for each.
        """
        adding = np.eye(count + 1)[[*groups, count]]

        def ask(rows: np.ndarray, **trees: Any) -> np.ndarray:
            found = self.booster.predict(rows, pred_contrib=True, num_threads=_threads(), **trees)
            return np.asarray(found @ adding)

        splits = self._splits
        if len(features) < 8 * 2 ** max(map(len, splits)):
            return ask(features)
        columns, total = np.ascontiguousarray(features.T), np.zeros((count + 1, len(features)))
        for number, tree in enumerate(splits):
            pattern = np.zeros(len(features), np.uint16)
            for feature, threshold in tree:
                pattern += pattern + (columns[feature] <= threshold)
            example, codes = np.full(2 ** len(tree), -1), pattern.astype(np.intp)
            example[codes] = np.arange(len(features))
            values = np.zeros((count + 1, len(example)))
            met = example >= 0
            values[:, met] = ask(features[example[met]], start_iteration=number, num_iteration=1).T
            for group in {count, *(groups[feature] for feature, _ in tree)}:
                total[group] += values[group].take(codes)
        return total.T

    @property
    def _splits(self) -> list[list[tuple[int, np.float64]]]:
        """For each tree, the feature and the threshold of each split."""
        lines = re.findall(
            r"(?m)^split_feature=(.*)\nsplit_gain=.*\nthreshold=(.*)",
            self.booster.model_to_string(),
        )
        return [
            list(zip(map(int, features.split()), map(np.float64, cuts.split()), strict=True))
            for features, cuts in lines
        ]

    @_limited_threads()
    def save(self, folder: Path) -> None:
        (folder / _TREES).write_text(self.booster.model_to_string(), "utf-8")

    @_limited_threads()
    def load(self, folder: Path, classes: int) -> None:
        self.booster = lightgbm.Booster(model_str=(folder / _TREES).read_text("utf-8"))
        self.classes = classes

    @_limited_threads()
    def as_trees(self) -> Trees:
        return Trees.of_lightgbm(self.booster.dump_model())

    def describe(self) -> str:
        return f"Gradient boosting with {self.booster.num_trees()} trees"

    def _parameters(self, rows: int, seed: int) -> dict[str, Any]:
        with threads_for_small_steps() if rows < _MANY_ROWS else nullcontext():
            threads = _threads()
        return {
            "objective": {0: "l2", 2: "binary"}.get(self.classes, "multiclass"),
            "num_class": self.classes if self.classes > 2 else 1,
            "num_leaves": self.settings.leaves,
            "learning_rate": self.settings.learning_rate,
            "feature_fraction": self.settings.feature_share,
            # On a small set, large leaves would allow no split at all.
            "min_data_in_leaf": min(self.settings.min_leaf, max(2, rows // 40)),
            "lambda_l2": self.settings.l2,
            "extra_trees": self.settings.random_cuts,
            "max_bin": 63,
            "seed": seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": threads,
            "verbose": -1,
        }


def _dataset(data: Labelled, weights: np.ndarray | None) -> lightgbm.Dataset:
    target = data.windows.target
    return lightgbm.Dataset(
        data.features, target, weight=None if weights is None else weights[target]
    )


COMPONENT = Boosting
