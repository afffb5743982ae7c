"""A support vector machine with an RBF kernel, each class against the rest."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import Field, PositiveFloat
from scipy.special import expit

from datamodules.settings import Component
from zoo.classifiers import FeatureModel, Labelled
from zoo.runtime.context import Context
from zoo.runtime.products import product
from zoo.tasks.calibration import fit_logistic

_FILE = "svm.safetensors"
CLIP = 8.0  # standard deviations: one wild feature must not put a window far from all others
_ROWS_AT_ONCE = 1024


class SvmSettings(Component):
    c: tuple[PositiveFloat, ...] = Field(min_length=1)
    gamma: tuple[PositiveFloat, ...] = Field(min_length=1)
    max_rows: int = Field(ge=10, le=30_000)
    refit: bool


@dataclass(frozen=True)
class _Machine:
    """As arrays, which outlast versions of scikit-learn and predict by one matrix product."""

    centre: np.ndarray  # (features,)
    spread: np.ndarray
    vectors: np.ndarray  # (support vectors, features), standardised
    weights: np.ndarray  # (support vectors, outputs)
    offsets: np.ndarray  # (outputs,)
    grid_point: np.ndarray  # C and gamma

    @cached_property
    def _exact(self) -> tuple[np.ndarray, np.ndarray]:
        return self.vectors.astype(float), np.square(self.vectors, dtype=float).sum(axis=1)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        distances = _distances(_standard(features, self.centre, self.spread), *self._exact)
        nearness = np.exp(-self.grid_point[1] * distances)
        return np.asarray(product(nearness, self.weights) + self.offsets)


class Svm(FeatureModel):
    schema = SvmSettings
    settings: SvmSettings
    machine: _Machine
    classes: int

    def fit(self, train: Labelled, validation: Labelled, context: Context) -> np.ndarray:
        self.classes, settings = train.windows.classes, self.settings
        grid = list(itertools.product(settings.c, settings.gamma))
        tried, found = validation.sample(settings.max_rows, context.seed), []
        with context.progress.bar("Support vectors", len(grid)) as advance:
            for machine in self._machines(train, grid, context.seed):
                self.machine = machine
                outputs = self._outputs(tried.features)
                slope, offset = self._line(outputs, tried)
                found.append((tried.loss(self._scores(slope * outputs + offset)), self.machine))
                advance(1)
            self.machine = min(found, key=lambda pair: pair[0])[1]
            outputs = self._outputs(validation.features)
            slope, offset = self._line(outputs, validation)
        self._fitted_line = slope, offset
        self._keep(self.machine)
        return self._scores(slope * outputs + offset)

    def refit(self, both: Labelled, context: Context) -> None:
        self._keep(*self._machines(both, [tuple(self.machine.grid_point)], context.seed))

    def _keep(self, machine: _Machine) -> None:
        slope, offset = self._fitted_line
        weights, offsets = slope * machine.weights, slope * machine.offsets + offset
        self.machine = replace(machine, weights=weights, offsets=offsets)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._scores(self._outputs(features))

    def save(self, folder: Path) -> None:
        arrays = {field.name: getattr(self.machine, field.name) for field in fields(_Machine)}
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        (folder / _FILE).write_bytes(safetensors.numpy.save(contiguous))

    def load(self, folder: Path, classes: int) -> None:
        self.machine, self.classes = (
            _Machine(**safetensors.numpy.load_file(folder / _FILE)),
            classes,
        )

    def training_samples(self) -> list[str]:
        return [
            f"the features of {len(self.machine.vectors):,} training samples, as support vectors"
        ]

    def describe(self) -> str:
        c, gamma = self.machine.grid_point
        count = len(self.machine.vectors)
        return f"An RBF SVM (C {c:g}, gamma {gamma:g}, {count:,} support vectors)"

    def _machines(
        self, train: Labelled, grid: Sequence[tuple[float, ...]], seed: int
    ) -> Iterator[_Machine]:
        train = train.sample(self.settings.max_rows, seed)
        centre, spread = (
            train.features.mean(axis=0, dtype=float),
            train.features.std(axis=0, dtype=float),
        )
        spread = np.where(spread > 1e-6, spread, 1)
        vectors = _standard(train.features, centre, spread).astype(np.float32)
        among = _distances(
            vectors.astype(float),
            vectors.astype(float),
            np.square(vectors, dtype=float).sum(axis=1),
        )
        for c, gamma in grid:
            weights, offsets = self._solve(np.exp(-gamma * among), train, c)
            used = weights.any(axis=1)
            yield _Machine(
                centre, spread, vectors[used], weights[used], offsets, np.array([c, gamma])
            )

    def _solve(
        self, kernel: np.ndarray, train: Labelled, c: float
    ) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.svm import SVC, SVR

        targets = self._targets(train)
        weights, offsets = np.zeros(targets.shape), np.full(targets.shape[1], -1.0)
        for output, target in enumerate(targets.T):
            if np.ptp(target):
                solver = SVC() if self.classes else SVR(epsilon=0.1 * target.std())
                solver.set_params(C=c, kernel="precomputed").fit(kernel, target, train.weights)
                weights[solver.support_, output] = solver.dual_coef_[0]
                offsets[output] = solver.intercept_[0]
        return weights, offsets

    def _targets(self, data: Labelled) -> np.ndarray:
        """(windows, outputs). Two classes need one machine."""
        if not self.classes:
            return data.windows.target[:, None]
        return np.eye(self.classes)[data.windows.target, int(self.classes == 2) :]

    def _line(self, outputs: np.ndarray, data: Labelled) -> tuple[float, float]:
        """The slope and offset that turn margins into log-odds, or into the mean of a target."""
        targets, weights = self._targets(data).ravel(), data.weights.repeat(outputs.shape[1])
        if self.classes:
            return fit_logistic(outputs.ravel(), targets, weights)
        slope, offset = np.linalg.lstsq(np.c_[outputs, np.ones(len(outputs))], targets)[0]
        return float(slope), float(offset)

    def _outputs(self, features: np.ndarray) -> np.ndarray:
        starts = range(0, len(features), _ROWS_AT_ONCE)
        return np.concatenate([self.machine(features[at : at + _ROWS_AT_ONCE]) for at in starts])

    def _scores(self, outputs: np.ndarray) -> np.ndarray:
        if not self.classes:
            return outputs[:, 0]
        probabilities = expit(outputs)
        probabilities = (
            np.c_[1 - probabilities, probabilities] if self.classes == 2 else probabilities + 1e-12
        )
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


def _standard(features: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.asarray(((features - centre) / spread).clip(-CLIP, CLIP), float)


def _distances(rows: np.ndarray, vectors: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Mean squared differences, so that one gamma suits any number of features."""
    squares = product(-2 * rows, vectors.T)
    squares += np.square(rows).sum(axis=1)[:, None]
    squares += energies
    squares /= rows.shape[1]
    return np.asarray(squares)


COMPONENT = Svm
