"""A mean or a forest over the scores that one model, or several, gave to consecutive windows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from datamodules.errors import UserError
from datamodules.holdout import each_units
from datamodules.settings import Settings
from datamodules.windows import InputSpec, Windows
from zoo.classifiers.trees import Trees
from zoo.estimators import Estimator, Node, build_estimator, load_estimator, with_model
from zoo.runtime.context import Context

SUREST = 1e-6  # so that no single window can outvote all others


class ForestOptions(Settings):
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
    forest: ForestOptions


class Stacked(Estimator):
    def __init__(self, settings: Stack, bases: Sequence[Estimator]) -> None:
        self.settings, self.bases = settings, bases
        self.forest: Trees | None = None
        self.unseen: list[np.ndarray] = []  # each base's scores of the validation windows

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        settings, alone = Stack.check(config["stack"], "stack"), {**config, "stack": None}
        if settings.windows > 1 and config["sampler"]["kind"] != "windows":
            raise UserError(
                "This task has no consecutive windows. Use stack=ensemble, or stack.windows=1."
            )
        configs = [alone, *(with_model(alone, name) for name in settings.others)]
        return cls(settings, [build_estimator(base) for base in configs])

    @property
    def past_windows(self) -> int:
        return self.settings.windows - 1 + max(base.past_windows for base in self.bases)

    @property
    def name(self) -> str:
        return self.settings.kind

    @property
    def children(self) -> Sequence[Estimator]:
        return self.bases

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
        parts, groups = [], set(validation.index["group"])
        uses_last = len(groups) >= options.min_groups
        if not uses_last:
            for fold, (inner, held_out) in enumerate(_cross(train.join(validation), options.folds)):
                if set(held_out.index["group"]) == groups:  # the last training is this very one
                    uses_last = True
                    continue
                context.progress.say(f"Scores for the forest, part {fold + 1}:")
                quiet = replace(context, final=False)
                parts.append((self._unseen(inner, held_out, quiet, f"part{fold}"), held_out))
        last = self._unseen(train, validation, context, "final")  # leaves the bases that are kept
        if uses_last or not parts:
            parts.append((last, validation))
        # The validation scores come from forests that have not seen those groups either.
        scores, folds = np.empty((len(last), train.classes)), _folds(validation, options.folds)
        for rows in (folds == number for number in np.unique(folds)):
            self._fit_forest(parts, set(validation.index["group"][rows]), context.seed)
            scores[rows] = self._combine(last[rows])
        self._fit_forest(parts, set(), context.seed)
        return scores

    def predict(self, windows: Windows) -> np.ndarray:
        return self.predict_parts(windows)[0]

    def predict_parts(self, windows: Windows) -> list[np.ndarray]:
        wanted, past = windows.with_past(self.settings.windows)
        scores = [base.predict(wanted) for base in self.bases]
        combined = self._combine(np.stack(scores, axis=1)[past])
        return [combined, *(base_scores[past[:, -1]] for base_scores in scores)]

    def combined(self, scores: Sequence[np.ndarray], windows: Windows) -> np.ndarray:
        """From each base's scores of these windows. A window that is not here acts as a gap."""
        return self._combine(np.stack(scores, axis=1)[windows.past_within(self.settings.windows)])

    def around(self, bases: Sequence[Estimator], same_classes: bool) -> Stacked:
        """The same stack on other bases. A forest knows only its own classes, so a mean follows."""
        if not same_classes:
            return Stacked(self.settings.model_copy(update={"kind": "mean"}), bases)
        stack = Stacked(self.settings, bases)
        stack.forest = self.forest
        return stack

    def embed(self, windows: Windows) -> np.ndarray:
        return np.concatenate([base.embed(windows) for base in self.bases], axis=1)

    def follower(self) -> Callable[[Windows, bool], np.ndarray]:
        count, earlier = self.settings.windows, np.empty(0)
        followers = [base.follower() for base in self.bases]

        def follow(windows: Windows, follows: bool) -> np.ndarray:
            nonlocal earlier
            scores = np.stack([base(windows, follows) for base in followers], axis=1)
            known = np.concatenate(
                [earlier if follows else scores[:1].repeat(count - 1, 0), scores]
            )
            earlier = known[len(scores) :]
            return self._combine(known[np.arange(len(scores))[:, None] + np.arange(count)])

        return follow

    def parts(self) -> dict[str, np.ndarray]:
        names = [f"{name} alone" for name in self.names] if self.settings.others else []
        return dict(zip(names or ["before stacking"], self.unseen, strict=True))

    def save(self, folder: Path) -> Node:
        children = []
        for number, base in enumerate(self.bases):
            (folder / f"base{number}").mkdir()
            children.append(base.save(folder / f"base{number}"))
        if self.forest:
            self.forest.save(folder)
        return Node(kind="stacked", params=self.settings.plain(), children=tuple(children))

    @classmethod
    def load(cls, node: Node, folder: Path, signals: InputSpec, device: str) -> Self:
        bases = [
            load_estimator(child, folder / f"base{number}", signals, device)
            for number, child in enumerate(node.children)
        ]
        estimator = cls(Stack.check(node.params, "stack"), bases)
        if estimator.settings.kind == "forest":
            estimator.forest = Trees.load(folder)
        return estimator

    def describe(self) -> str:
        mean = "The geometric mean" if self.settings.geometric else "The mean"
        how = f"A forest of {self.settings.forest.trees} trees" if self.forest else mean
        bases = " ".join(base.describe() for base in self.bases)
        count = self.settings.windows
        over = f"over the last {count} windows" if count > 1 else "over these models"
        return f"{bases} {how} {over} gives the score."

    @property
    def names(self) -> list[str]:
        return [self.bases[0].name, *self.settings.others]

    def _unseen(self, train: Windows, held_out: Windows, context: Context, name: str) -> np.ndarray:
        """Fit the bases. Returns their (held_out, windows, bases, ...) scores."""
        self.unseen = [
            base.fit(
                train, held_out, context.child(f"{name}-{number}", name == "final" and not number)
            )
            for number, base in enumerate(self.bases)
        ]
        return np.stack(self.unseen, axis=1)[held_out.past_within(self.settings.windows)]

    def _combine(self, scores: np.ndarray) -> np.ndarray:
        if not self.forest and self.settings.geometric and scores.ndim == 4:
            probabilities = np.exp(np.log(scores.clip(min=SUREST)).mean(axis=(1, 2)))
            return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))
        if not self.forest:
            return np.asarray(scores.mean(axis=(1, 2)))
        return self.forest.scores(_features(scores), scores.shape[-1])

    def _fit_forest(
        self, parts: list[tuple[np.ndarray, Windows]], without: set[str], seed: int
    ) -> None:
        from sklearn.ensemble import RandomForestClassifier

        options = self.settings.forest
        forest = RandomForestClassifier(
            options.trees,
            min_samples_leaf=options.min_leaf,
            class_weight="balanced" if parts[0][1].balanced else None,
            random_state=seed,
        )
        features = np.concatenate([_features(scores) for scores, _ in parts])
        target = np.concatenate([windows.target for _, windows in parts])
        kept = ~np.concatenate([windows.index["group"].isin(without) for _, windows in parts])
        kept |= not kept.any()
        self.forest = Trees.of(forest.fit(features[kept], target[kept]))


def _features(scores: np.ndarray) -> np.ndarray:
    """The first class's probability follows from the others'."""
    return scores[..., 1:].reshape(len(scores), -1)


def _folds(windows: Windows, folds: int) -> np.ndarray:
    """Each window's fold. Groups are dealt out, those with like classes apart."""
    return next(each_units(windows)).dealt(windows.target, folds)


def _cross(windows: Windows, folds: int) -> list[tuple[Windows, Windows]]:
    """The rest, and each fold."""
    fold = _folds(windows, folds)
    pairs = [(windows.take(fold != n), windows.take(fold == n)) for n in np.unique(fold)]
    return [pair for pair in pairs if len(set(pair[0].target)) > 1]


COMPONENT = Stacked
