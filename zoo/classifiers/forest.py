"""A random forest, or with every feature at each split, bagged trees."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt

from datamodules.settings import Component
from zoo.classifiers import FeatureModel, Labelled
from zoo.classifiers.trees import Trees
from zoo.runtime.context import Context


class ForestSettings(Component):
    trees: tuple[Annotated[int, Field(ge=1, le=10_000)], ...] = Field(min_length=1)
    min_leaf: tuple[PositiveInt, ...] = Field(min_length=1)
    feature_share: Literal["sqrt"] | Annotated[float, Field(gt=0, le=1)]
    criterion: Literal["gini", "entropy"]
    max_rows: PositiveInt


class Forest(FeatureModel):
    schema = ForestSettings
    settings: ForestSettings
    trees: Trees
    classes: int

    def fit(self, train: Labelled, validation: Labelled, context: Context) -> np.ndarray:
        settings, self.classes = self.settings, train.windows.classes
        best: tuple[float, np.ndarray] | None = None
        with context.progress.bar("Forests", len(settings.min_leaf)) as advance:
            for min_leaf in settings.min_leaf:
                forest = self._grow(train, max(settings.trees), min_leaf, context.seed)
                # A smaller forest is the start of the largest. Of equals, the smaller is kept.
                for count in sorted(settings.trees, reverse=True):
                    del forest.estimators_[count:]
                    trees = Trees.of(forest)
                    scores = trees.scores(validation.features, self.classes)
                    if (loss := validation.loss(scores)) <= (best[0] if best else np.inf):
                        best, self.trees = (loss, scores), trees
                advance(1)
        assert best
        return best[1]

    def refit(self, both: Labelled, context: Context) -> None:
        count, min_leaf = len(self.trees.roots), int(self.trees.min_leaf[0])
        self.trees = Trees.of(self._grow(both, count, min_leaf, context.seed))

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.trees.scores(features, self.classes)

    def save(self, folder: Path) -> None:
        self.trees.save(folder)

    def load(self, folder: Path, classes: int) -> None:
        self.trees, self.classes = Trees.load(folder), classes

    def describe(self) -> str:
        kind = "bagged trees" if self.settings.feature_share == 1 else "trees in a random forest"
        return f"{len(self.trees.roots)} {kind} (leaves of {self.trees.min_leaf[0]} up)"

    def _grow(self, train: Labelled, count: int, min_leaf: int, seed: int) -> Any:
        return grow_forest(
            train,
            seed,
            n_estimators=count,
            min_samples_leaf=min_leaf,
            max_features=self.settings.feature_share,
            max_samples=min(self.settings.max_rows, len(train.windows)),
            **({"criterion": self.settings.criterion} if self.classes else {}),
        )


def grow_forest(train: Labelled, seed: int, **options: Any) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind = RandomForestClassifier if train.windows.classes else RandomForestRegressor
    forest = kind(random_state=seed, n_jobs=torch.get_num_threads(), **options)
    return forest.fit(train.features, train.windows.target, train.weights)


COMPONENT = Forest
