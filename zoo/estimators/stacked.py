"""A mean or a forest over the scores that one model, or several, gave to consecutive windows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from datamodules.errors import UserError
from datamodules.settings import Settings
from datamodules.windows import Signals, Windows
from zoo.estimators import Context, Estimator, Node, build_estimator, load_estimator

if TYPE_CHECKING:
    from zoo.reports.figures import Figure

_FOREST = "forest.skops"
_SUREST = 1e-6  # so that no single window can outvote all others


class Forest(Settings):
    trees: int = Field(ge=1, le=10_000)
    min_leaf: PositiveInt
    min_groups: PositiveInt
    folds: int = Field(ge=2)


class Stack(Settings):
    """The `stack` section of the config."""

    kind: Literal["mean", "forest"]
    windows: int = Field(ge=1, le=1000)
    geometric: bool
    others: tuple[str, ...]
    forest: Forest


class Stacked(Estimator):
    def __init__(self, settings: Stack, bases: Sequence[Estimator]) -> None:
        self.settings, self.bases = settings, bases
        self.forest: Any = None

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        from zoo.config import with_model

        settings, alone = Stack.check(config["stack"], "stack"), {**config, "stack": None}
        configs = [alone, *(with_model(alone, name) for name in settings.others)]
        return cls(settings, [build_estimator(own) for own in configs])

    @property
    def past_windows(self) -> int:
        return self.settings.windows - 1

    @property
    def device(self) -> str:
        return self.bases[0].device

    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        options = self.settings.forest
        if self.settings.kind == "mean":
            return self._combine(self._unseen(train, validation, context, "final"))
        if not train.classes:
            raise UserError("stack=forest needs a task with classes. Use stack=mean.")
        # The forest must learn how the bases behave on groups that they were not fitted on.
        parts = []
        if validation.index["group"].nunique() < options.min_groups:
            for fold, (inner, held_out) in enumerate(_cross(train.join(validation), options.folds)):
                context.progress.say(f"Scores for the forest, part {fold + 1}:")
                quiet = replace(context, logger=None)
                parts.append((self._unseen(inner, held_out, quiet, f"part{fold}"), held_out))
        last = self._unseen(train, validation, context, "final")  # leaves the bases that are kept
        self._fit_forest(parts or [(last, validation)], context.seed)
        return self._combine(last)

    def predict(self, windows: Windows) -> np.ndarray:
        wanted, past = windows.with_past(self.settings.windows)
        return self._combine(np.stack([base.predict(wanted) for base in self.bases], axis=1)[past])

    def parts(self, windows: Windows) -> dict[str, np.ndarray]:
        names = ["before stacking", *(f"{name} alone" for name in self.settings.others)]
        return {name: base.predict(windows) for name, base in zip(names, self.bases, strict=True)}

    def save(self, folder: Path) -> Node:
        children = []
        for number, base in enumerate(self.bases):
            (folder / f"base{number}").mkdir()
            children.append(base.save(folder / f"base{number}"))
        if self.forest:
            from zoo.estimators.forests import save_forest

            save_forest(self.forest, folder / _FOREST)
        return Node(kind="stacked", params=self.settings.plain(), children=tuple(children))

    @classmethod
    def load(cls, node: Node, folder: Path, signals: Signals, device: str) -> Self:
        bases = [
            load_estimator(child, folder / f"base{number}", signals, device)
            for number, child in enumerate(node.children)
        ]
        estimator = cls(Stack.check(node.params, "stack"), bases)
        if estimator.settings.kind == "forest":
            from zoo.estimators.forests import load_forest

            estimator.forest = load_forest(folder / _FOREST)
        return estimator

    def describe(self) -> str:
        mean = "The geometric mean" if self.settings.geometric else "The mean"
        how = f"A forest of {self.settings.forest.trees} trees" if self.forest else mean
        bases = " ".join(base.describe() for base in self.bases)
        return f"{bases} {how} over the last {self.settings.windows} windows gives the score."

    def figures(self, examples: Windows) -> list["Figure"]:
        return self.bases[0].figures(examples)

    def _unseen(self, train: Windows, held_out: Windows, context: Context, name: str) -> np.ndarray:
        """Fit the bases. Returns their (held_out, windows, bases, ...) scores."""
        scores = [
            base.fit(train, held_out, replace(context, folder=context.folder / f"{name}-{number}"))
            for number, base in enumerate(self.bases)
        ]
        return np.stack(scores, axis=1)[held_out.past_within(self.settings.windows)]

    def _combine(self, scores: np.ndarray) -> np.ndarray:
        if not self.forest and self.settings.geometric and scores.ndim == 4:
            chances = np.exp(np.log(scores.clip(min=_SUREST)).mean(axis=(1, 2)))
            return np.asarray(chances / chances.sum(axis=1, keepdims=True))
        if not self.forest:
            return np.asarray(scores.mean(axis=(1, 2)))
        chances = np.zeros((len(scores), scores.shape[-1]))
        chances[:, self.forest.classes_] = self.forest.predict_proba(_features(scores))
        return chances

    def _fit_forest(self, parts: list[tuple[np.ndarray, Windows]], seed: int) -> None:
        from sklearn.ensemble import RandomForestClassifier

        options = self.settings.forest
        self.forest = RandomForestClassifier(
            options.trees,
            min_samples_leaf=options.min_leaf,
            class_weight="balanced",
            random_state=seed,
        )
        features = np.concatenate([_features(scores) for scores, _ in parts])
        self.forest.fit(features, np.concatenate([windows.target for _, windows in parts]))


def _features(scores: np.ndarray) -> np.ndarray:
    """The first class's probability follows from the others'."""
    return scores[..., 1:].reshape(len(scores), -1)


def _cross(windows: Windows, folds: int) -> list[tuple[Windows, Windows]]:
    """Groups dealt into folds, those with like classes apart: the rest, and each fold."""
    groups = windows.index["group"]
    classes = windows.index["target"].cat.codes.groupby(groups).agg(lambda c: str(sorted(set(c))))
    order = classes.sort_values(kind="stable").index
    fold = groups.map(dict(zip(order, np.arange(len(order)) % folds, strict=True))).to_numpy()
    pairs = [(windows.take(fold != n), windows.take(fold == n)) for n in np.unique(fold)]
    return [pair for pair in pairs if len(set(pair[0].target)) > 1]


COMPONENT = Stacked
