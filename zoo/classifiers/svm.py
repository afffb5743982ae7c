"""A support vector machine with an RBF kernel, each class against the rest."""

import itertools
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import Field, PositiveFloat
from scipy.special import expit

from datamodules.settings import Component
from zoo.calibration import fit_logistic
from zoo.classifiers import Classifier, Labelled
from zoo.estimators import Context

_FILE = "svm.safetensors"
_CLIP = 8.0  # standard deviations: one wild feature must not put a window far from all others
_ROWS_AT_ONCE = 1024


class SvmSettings(Component):
    c: tuple[PositiveFloat, ...] = Field(min_length=1)
    gamma: tuple[PositiveFloat, ...] = Field(min_length=1)
    max_rows: int = Field(ge=10, le=30_000)


@dataclass(frozen=True)
class _Machine:
    """As arrays, which outlast versions of scikit-learn and predict by one matrix product."""

    centre: np.ndarray  # (features,)
    spread: np.ndarray
    vectors: np.ndarray  # (support vectors, features), standardised
    weights: np.ndarray  # (support vectors, outputs)
    offsets: np.ndarray  # (outputs,)
    grid_point: np.ndarray  # C and gamma

    def standard(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(((features - self.centre) / self.spread).clip(-_CLIP, _CLIP), float)

    def outputs(self, distances: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(-self.grid_point[1] * distances) @ self.weights + self.offsets)


class Svm(Classifier):
    schema = SvmSettings
    settings: SvmSettings
    machine: _Machine
    classes: int

    def fit(self, train: Labelled, validation: Labelled, context: Context) -> np.ndarray:
        self.classes = train.windows.classes
        train = train.sample(self.settings.max_rows, context.seed)
        spread = train.features.std(axis=0, dtype=float)
        centre, spread = (
            train.features.mean(axis=0, dtype=float),
            np.where(spread > 1e-6, spread, 1),
        )
        blank = _Machine(centre, spread, *np.empty((4, 0)))
        vectors = blank.standard(train.features).astype(np.float32)
        tried = validation.sample(self.settings.max_rows, context.seed)
        among = _distances(vectors.astype(float), vectors)
        across = _distances(blank.standard(tried.features), vectors)
        found = []
        grid = list(itertools.product(self.settings.gamma, self.settings.c))
        with context.progress.bar("Support vectors", len(grid)) as advance:
            for gamma, c in grid:
                weights, offsets = self._solve(np.exp(-gamma * among), train, c)
                machine = replace(
                    blank, weights=weights, offsets=offsets, grid_point=np.array([c, gamma])
                )
                outputs = machine.outputs(across)
                slope, offset = self._line(outputs, tried)
                found.append((tried.loss(self._scores(slope * outputs + offset)), machine))
                advance(1)
        machine = min(found, key=lambda pair: pair[0])[1]
        used = machine.weights.any(axis=1)
        self.machine = machine = replace(
            machine, vectors=vectors[used], weights=machine.weights[used]
        )
        outputs = self._outputs(validation.features)
        slope, offset = self._line(outputs, validation)
        self.machine = replace(
            machine, weights=slope * machine.weights, offsets=slope * machine.offsets + offset
        )
        return self._scores(slope * outputs + offset)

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

    def describe(self) -> str:
        c, gamma = self.machine.grid_point
        count = len(self.machine.vectors)
        return f"An RBF SVM (C {c:g}, gamma {gamma:g}, {count:,} support vectors)"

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
        machine, starts = self.machine, range(0, len(features), _ROWS_AT_ONCE)
        batches = (machine.standard(features[start : start + _ROWS_AT_ONCE]) for start in starts)
        return np.concatenate([machine.outputs(_distances(b, machine.vectors)) for b in batches])

    def _scores(self, outputs: np.ndarray) -> np.ndarray:
        if not self.classes:
            return outputs[:, 0]
        chances = expit(outputs)
        chances = np.c_[1 - chances, chances] if self.classes == 2 else chances + 1e-12
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _distances(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Mean squared differences, so that one gamma suits any number of features."""
    vectors = vectors.astype(float)
    squares = rows @ (-2 * vectors.T)
    squares += np.square(rows).sum(axis=1)[:, None]
    squares += np.square(vectors).sum(axis=1)
    squares /= rows.shape[1]
    return np.asarray(squares)


COMPONENT = Svm
