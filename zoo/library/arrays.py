"""`zoo.Classifier` and `zoo.Regressor`: the zoo's models on arrays, as scikit-learn has them."""

import copy
import functools
import tempfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from datamodules.errors import UserError
from datamodules.health.profile import ChannelProfile, Profile, outer_range
from datamodules.samplers import Sampler, build_sampler
from datamodules.samplers.arrays import as_windows, cut_already
from datamodules.samplers.channels import MAX_CHANNELS
from datamodules.signals import AXES, model_unit
from datamodules.sources import build_source
from datamodules.windows import PROBLEM, Channel, InputSpec, Windows
from zoo import config
from zoo.config.overrides import with_keywords
from zoo.inference.model import Model
from zoo.library.recipes import estimator_for
from zoo.runtime.context import Context
from zoo.runtime.process import left_alone
from zoo.tasks import Task
from zoo.tasks.classification import Classification
from zoo.tasks.regression import Regression

_OF_A_MODEL = ("model", "encoder", "classifier", "features", "stack", "training", "trainer")
_PARAMETERS = """

    `X` is (windows, channels, samples), or (windows, samples) for one channel. NaN is missing.

    Args:
        model: one of the zoo's, such as `"boosting"`, `"cnn1d"` or `"resnet18"`. The default is
            random kernels into a ridge.
        settings: overrides of its recipe, such as `{"training.learning_rate": 0.001}`.
        channels: their names, for the saved model. Known signals must be in their own units.
        rate_hz: of the samples, for a saved model that reads logs.
        gravity: whether the channels `acc_x` to `acc_z` include it. A model then does not depend on
            how the phone is held.
        validation_share: of the groups or windows, for a model that stops early or tunes itself.
        random_state: the seed of that choice and of the training.

    Attributes:
        model_: the fitted model, as `zoo.load` would give it.
    """


class _InvalidInput(UserError, ValueError):
    """scikit-learn's tools expect a ValueError."""


class _OnArrays(ABC, BaseEstimator):
    _task: ClassVar[str]
    model_: Model

    def __init__(
        self,
        model: str = "best",
        settings: Mapping[str, Any] | None = None,
        channels: Sequence[str] | None = None,
        rate_hz: float = 1.0,
        gravity: bool = False,
        validation_share: float = 0.2,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model, self.settings, self.channels = model, settings, channels
        self.rate_hz, self.gravity = rate_hz, gravity
        self.validation_share, self.random_state = validation_share, random_state

    @abstractmethod
    def _labelled(self, windows: Windows, y: np.ndarray) -> tuple[Task, Windows]: ...

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` are the people or vehicles: validation then holds none that is trained on."""
        with _as_value_error():
            values, labels = as_windows(X), column_or_1d(y, warn=True)
            check_consistent_length(values, labels, groups)
            seed = int(check_random_state(self.random_state).randint(2**31))
            settings = copy.deepcopy(_composed(self._overrides()))
            estimator, sampler = estimator_for(settings), self._sampler(settings, values)
            task, windows = self._labelled(_usable(cut_already(values, sampler, Counter())), labels)
            if groups is not None:
                windows.index["group"] = pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
            with left_alone(), tempfile.TemporaryDirectory() as folder:
                context = Context(Path(folder), seed, final=estimator.needs_validation)
                parts = windows, windows.take(np.arange(1))
                if estimator.needs_validation:
                    parts = _split(windows, self.validation_share, seed)
                estimator.fit(*parts, context)
        columns = dict.fromkeys(channel.name for channel in sampler.fitted.channels)
        reader = build_source({"kind": "recordings", "columns": columns, "rate_hz": self.rate_hz})
        self.model_ = Model(reader.reader(), sampler, task, estimator, simulated=False)
        self.n_features_in_ = np.shape(X)[1]
        return self

    def embed(self, X: ArrayLike) -> np.ndarray:
        """(windows, features): what the model's last step reads."""
        windows = self._windows(X)
        return self.model_.estimator.embed(windows)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a model folder. `zoo.load` opens it, and its `predict` takes arrays and logs."""
        from zoo.library.saving import save_with_card

        check_is_fitted(self)
        save_with_card(self.model_, folder)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    def _windows(self, X: ArrayLike) -> Windows:
        check_is_fitted(self)
        with _as_value_error():
            return _usable(self.model_.windows_of(X))

    def _scores(self, X: ArrayLike) -> np.ndarray:
        windows = self._windows(X)
        return self.model_.estimator.predict(windows)

    def _overrides(self) -> tuple[str, ...]:
        for key in (settings := self.settings or {}):
            if key.lstrip("+").partition(".")[0] not in _OF_A_MODEL:
                raise UserError(f"{key} has no effect on arrays. Set {', '.join(_OF_A_MODEL)}.")
        if self.model == "finetune":
            raise UserError("model=finetune takes recordings. Use zoo.train or zoo.Module.")
        chosen = [f"task={self._task}", "data=recordings", f"model={self.model}"]
        return tuple(with_keywords(chosen, settings))

    def _sampler(self, settings: Mapping[str, Any], values: np.ndarray) -> Sampler:
        count, length = values.shape[1:]
        names = list(self.channels or (f"channel_{number}" for number in range(count)))
        if len(names) != count or len(set(names)) != count or count > MAX_CHANNELS:
            raise UserError(f"X has {count} channels: name each once, and at most {MAX_CHANNELS}.")
        if self.gravity and not set(AXES[:3]) <= set(names):
            raise UserError("gravity needs the channels acc_x, acc_y and acc_z.")
        if not self.rate_hz > 0:
            raise UserError("rate_hz must be above 0.")
        channels = tuple(Channel(name=name, unit=model_unit(name, [])) for name in names)
        lows, highs = (end.reduce(values, axis=(0, 2)).tolist() for end in (np.fmin, np.fmax))
        # Nothing is known of where these windows come from, so none counts as stuck.
        seen = [
            ChannelProfile(empty=1, constant=1, **outer_range(*ends))
            for ends in zip(lows, highs, strict=True)
        ]
        spans = dict.fromkeys(("window_s", "stride_s", "max_gap_s"), length / self.rate_hz)
        fitted = {
            "signals": InputSpec(channels=channels, rate_hz=self.rate_hz, gravity=self.gravity),
            "profile": Profile(
                channels=dict(zip(names, seen, strict=True)), fastest_hz=self.rate_hz
            ),
        }
        return build_sampler(settings["sampler"] | spans | fitted)


class Classifier(ClassifierMixin, _OnArrays):
    __doc__ = (
        f"A class for each window.{_PARAMETERS}    classes_: the labels, in sorted order.\n    "
    )
    _task = "classification"

    def _labelled(self, windows: Windows, y: np.ndarray) -> tuple[Task, Windows]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(names := tuple(map(str, self.classes_))) < 2:
            raise UserError("y has only one class.")
        index = windows.index.assign(target=pd.Categorical.from_codes(codes, names))
        labelled = replace(windows, index=index, classes=len(names), balanced=False)
        return Classification(kind=self._task, names=names), labelled

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(windows, classes), in the order of `classes_`."""
        return self._scores(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class Regressor(RegressorMixin, _OnArrays):
    __doc__ = f"A number for each window.{_PARAMETERS}"
    _task = "regression"

    def _labelled(self, windows: Windows, y: np.ndarray) -> tuple[Task, Windows]:
        if not np.isfinite(y := y.astype(float)).all():
            raise UserError("y holds NaN or an infinite value.")
        task = Regression(kind=self._task).spanning(y)
        return task, task.with_targets(windows, y)

    def predict(self, X: ArrayLike) -> np.ndarray:
        scores = self._scores(X)
        assert isinstance(self.model_.task, Regression)
        return self.model_.task.unscaled(scores)


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise _InvalidInput(str(error)) from None


@functools.lru_cache(maxsize=64)  # composing takes longer than a small fit
def _composed(overrides: tuple[str, ...]) -> config.Config:
    with left_alone():
        return config.with_recipes(config.compose_named(overrides)[0])


def _usable(windows: Windows) -> Windows:
    if PROBLEM in windows.index:
        problems = windows.index[PROBLEM].dropna()
        raise UserError(f"Window {problems.index[0]} has no usable data: {problems.iloc[0]}.")
    return windows


def _split(windows: Windows, share: float, seed: int) -> tuple[Windows, Windows]:
    """Whole groups for validation, each class in its share. Training keeps some of every class."""
    if not 0 < share < 1:
        raise UserError("validation_share must lie between 0 and 1.")
    classes = windows.target if windows.classes else np.zeros(len(windows), int)
    groups = windows.index["group"].to_numpy()
    counts = np.zeros((groups.max() + 1, classes.max() + 1), int)
    np.add.at(counts, (groups, classes), 1)
    totals, held, chosen = counts.sum(axis=0), np.zeros(counts.shape[1], int), []
    for group in np.random.default_rng(seed).permutation(len(counts)):
        wanted = ((held < share * totals) & (counts[group] > 0)).any()
        if wanted and (held + counts[group] < totals).all():
            held += counts[group]
            chosen.append(group)
    if not chosen:
        raise UserError(
            "No group can be spared for validation. Add some, or use the default model."
        )
    in_validation = np.isin(groups, chosen)
    return windows.take(~in_validation), windows.take(in_validation)
