"""A trained model, with a linear correction of its scores from its own features."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from datamodules.errors import UserError
from datamodules.windows import InputSpec, Windows
from zoo.estimators import Estimator, Node, load_estimator
from zoo.runtime.context import Context

_FILE, _BASE = "correction.safetensors", "base"
_LEAST_PROBABILITY, _MOST_DEVIATIONS = 1e-6, 5.0
_DIRECTIONS, _MOST_ROWS = 128, 20_000


class Correction(nn.Module):
    """Adds to a model's value, or to its log-probabilities.

    Attributes:
        centre, spread: (inputs,) standardise the model's features, and then its own scores.
        carry: (its outputs, outputs) 1 where an output of the model means the same as a new one.
        weights, bias: the correction; zero leaves the model as it is.
        moved: (classes,) those that it was fitted on. They share out what they had together, so a
            class without examples keeps its probability. Empty for a regression.
    """

    centre: Tensor
    spread: Tensor
    carry: Tensor
    weights: Tensor
    bias: Tensor
    moved: Tensor

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name in ("centre", "spread", "carry", "weights", "bias", "moved"):
            self.register_buffer(name, tensors[name].contiguous())

    def forward(self, scores: Tensor, features: Tensor) -> Tensor:
        evidence = _evidence(scores)
        inputs = _standardised(torch.cat([features, evidence], dim=1), self.centre, self.spread)
        return _corrected(evidence @ self.carry, inputs @ self.weights + self.bias, self.moved)


class Corrector:
    """Fits corrections of one model, on those of its windows that are `usable`."""

    def __init__(
        self, base: Estimator, windows: Windows, usable: np.ndarray, carry: np.ndarray, seed: int
    ) -> None:
        self.base, self.classes, self.usable, self.seed = base, windows.classes, usable, seed
        self.scores, self.carry = base.predict(windows), torch.tensor(carry, dtype=torch.float32)
        self.target = torch.tensor(windows.target)
        self.weights = torch.tensor(windows.weights, dtype=torch.float32)
        evidence = _evidence(torch.tensor(self.scores, dtype=torch.float32))
        inputs = torch.cat([torch.from_numpy(_features(base, windows)), evidence], dim=1)
        self.start = evidence @ self.carry
        self.centre, spread = inputs.mean(dim=0), inputs.std(dim=0)
        # What never varied here teaches nothing, and must not count where it does vary.
        self.spread = spread.where(spread > 1e-6, torch.finfo().max)
        inputs = _standardised(inputs, self.centre, self.spread)
        # The features, in their main directions, weigh as much together as the scores do.
        width = inputs.shape[1] - evidence.shape[1]
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            sample = inputs[:: 1 + len(inputs) // _MOST_ROWS, :width]
            main = torch.svd_lowrank(sample, min(_DIRECTIONS, *sample.shape))[2] if width else None
        for_scores = torch.eye(evidence.shape[1]) / evidence.shape[1] ** 0.5
        self.basis = for_scores if main is None else torch.block_diag(main / width**0.5, for_scores)
        self.inputs = inputs @ self.basis

    def out_of_fold(self, folds: np.ndarray, pull: float, by_features: bool) -> np.ndarray:
        """Each window's score, from a correction that was fitted on the other folds."""
        scores = np.empty((len(folds), self.classes) if self.classes else len(folds))
        for rows in (folds == number for number in np.unique(folds)):
            weights, bias, moved = self._solve(~rows, pull, by_features)
            scores[rows] = _corrected(self.start[rows], self.inputs[rows] @ weights + bias, moved)
        return scores

    def fitted(self, pull: float, by_features: bool) -> Corrected:
        weights, bias, moved = self._solve(np.ones(len(self.start), bool), pull, by_features)
        tensors = {"centre": self.centre, "spread": self.spread, "carry": self.carry, "bias": bias}
        return Corrected(
            self.base, Correction(**tensors, weights=self.basis @ weights, moved=moved)
        )

    def _solve(self, mask: np.ndarray, pull: float, by_features: bool) -> tuple[Tensor, ...]:
        """Lowers the mean error plus `pull` times half the squared size of the correction."""
        rows = np.random.default_rng(self.seed).permutation(np.flatnonzero(mask & self.usable))
        rows = rows[:_MOST_ROWS]
        start, target, shares = self.start[rows], self.target[rows], self.weights[rows]
        inputs = nn.functional.pad(self.inputs[rows] * by_features, (0, 1), value=1)
        shares = shares / shares.sum()
        if not self.classes:
            gram = inputs.T @ (inputs * shares[:, None]) + pull * torch.eye(inputs.shape[1])
            errors = (target.float() - start[:, 0]) * shares
            solved = torch.linalg.solve(gram.double(), (inputs.T @ errors[:, None]).double())
            return solved[:-1].float(), solved[-1].float(), torch.empty(0, dtype=torch.bool)
        moved = target.bincount(minlength=self.classes) > 0
        line = torch.zeros(inputs.shape[1], self.classes, requires_grad=True)
        search = torch.optim.LBFGS([line], max_iter=60, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            search.zero_grad()
            logits = (start + inputs @ line).masked_fill(~moved, -1e4)
            errors = nn.functional.cross_entropy(logits, target, reduction="none")
            total = errors @ shares + pull / 2 * line.square().sum()
            total.backward()
            return total.detach()

        if moved.sum() > 1:
            search.step(loss)
        return line.detach()[:-1], line.detach()[-1], moved


class Corrected(Estimator):
    def __init__(self, base: Estimator, correction: Correction) -> None:
        self.base, self.correction = base, correction

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        raise UserError("A correction comes from model=finetune.")

    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        raise UserError("A correction comes from model=finetune.")

    @property
    def name(self) -> str:
        return self.base.name

    @property
    def children(self) -> Sequence[Estimator]:
        return [self.base]

    @property
    def device(self) -> str:
        return self.base.device

    @property
    def past_windows(self) -> int:
        return self.base.past_windows

    def predict(self, windows: Windows) -> np.ndarray:
        scores = torch.tensor(self.base.predict(windows), dtype=torch.float32)
        features = torch.from_numpy(_features(self.base, windows))
        return np.asarray(self.correction(scores, features), float)

    def embed(self, windows: Windows) -> np.ndarray:
        return self.base.embed(windows)

    def save(self, folder: Path) -> Node:
        (folder / _FILE).write_bytes(safetensors.torch.save(self.correction.state_dict()))
        (folder / _BASE).mkdir()
        return Node(kind="corrected", params={}, children=(self.base.save(folder / _BASE),))

    @classmethod
    def load(cls, node: Node, folder: Path, signals: InputSpec, device: str) -> Self:
        base = load_estimator(node.children[0], folder / _BASE, signals, device)
        return cls(base, Correction(**safetensors.torch.load((folder / _FILE).read_bytes())))

    def describe(self) -> str:
        return self.base.describe()


def _features(base: Estimator, windows: Windows) -> np.ndarray:
    return base.embed(windows) if base.embeds else np.empty((len(windows), 0), np.float32)


def _evidence(scores: Tensor) -> Tensor:
    """(n, outputs): a value, or log-probabilities."""
    return scores[:, None] if scores.ndim == 1 else (scores + _LEAST_PROBABILITY).log()


def _standardised(inputs: Tensor, centre: Tensor, spread: Tensor) -> Tensor:
    return ((inputs - centre) / spread).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


def _corrected(start: Tensor, change: Tensor, moved: Tensor) -> Tensor:
    if not moved.shape[0]:
        return (start + change)[:, 0]
    before = start.softmax(dim=1)
    shares = (start + change).masked_fill(~moved, -1e4).softmax(dim=1)
    return torch.where(moved, shares * (before * moved).sum(dim=1, keepdim=True), before)


COMPONENT = Corrected
