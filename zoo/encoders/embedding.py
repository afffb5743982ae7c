"""Delay embedding: distances between a signal's states, and choosing how to embed it."""

import functools
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

from datamodules.errors import UserError
from datamodules.settings import Settings
from datamodules.windows import Windows
from zoo.encoders.measures import recurrence_measures

_FEW_DIMENSIONS = 4
_BINS = 16
_FALSE_NEIGHBOUR_RATIO, _FEW_FALSE = 10.0, 0.05  # Kennel, Brown and Abarbanel's first criterion
_RECURRENCE_RATES = (0.05, 0.1, 0.2, 0.35, 0.5)
FIT_WINDOWS = 512


def recurrence_plots(
    series: torch.Tensor, dimension: int = 1, delay: int = 1, threshold: float | None = None
) -> torch.Tensor:
    """(n, length) to (n, side, side), with `side = length - (dimension - 1) * delay`.

    The distances between states or, with a threshold, whether they lie below it.
    """
    side = series.shape[1] - (dimension - 1) * delay
    if dimension > _FEW_DIMENSIONS:
        # A matrix product is quicker, but in float32 it would lose small distances.
        states = (series.double() - series.mean(dim=1, keepdim=True)).unfold(1, side, delay)
        states = states.contiguous()
        energy = states.square().sum(dim=1, keepdim=True)
        squares = (energy + energy.mT).baddbmm_(states.mT, states, alpha=-2)
    else:
        difference = series[:, :, None] - series[:, None, :]
        if dimension == 1:
            return difference.abs_() if threshold is None else difference.abs_() < threshold
        difference.square_()
        shifted = [
            difference[:, n:, n:][:, :side, :side] for n in range(0, dimension * delay, delay)
        ]
        squares = functools.reduce(torch.Tensor.add_, shifted[2:], shifted[0] + shifted[1])
    return squares.float().relu_().sqrt_() if threshold is None else squares < threshold**2


def choose_delay(series: torch.Tensor, longest: int) -> int:
    """The first minimum of the average mutual information of (windows, length) with its past."""
    centred = (series - series.mean(dim=1, keepdim=True)) / (series.std(dim=1, keepdim=True) + 1e-6)
    edges = np.quantile(centred, np.linspace(0, 1, _BINS + 1)[1:-1])
    bins, previous = np.searchsorted(edges, centred.numpy()), np.inf
    for delay in range(1, longest + 1):
        pairs = (bins[:, :-delay] * _BINS + bins[:, delay:]).ravel()
        joint = np.bincount(pairs, minlength=_BINS**2).reshape(_BINS, _BINS) / len(pairs)
        apart, seen = np.outer(joint.sum(axis=1), joint.sum(axis=0)), joint > 0
        information = (joint[seen] * np.log(joint[seen] / apart[seen])).sum()
        if information >= previous:
            return delay - 1
        previous = information
    return longest


def choose_dimension(series: torch.Tensor, delay: int, largest: int) -> int:
    """The first dimension in which few nearest neighbours fly apart when one more is added."""
    for dimension in range(1, largest):
        near = recurrence_plots(series[:, :-delay], dimension, delay)
        near.diagonal(dim1=1, dim2=2).fill_(torch.inf)
        gap, neighbour = near.min(dim=2)
        following = series[:, dimension * delay :]
        false = (following - following.gather(1, neighbour)).abs() > _FALSE_NEIGHBOUR_RATIO * gap
        if false.float().mean() < _FEW_FALSE:
            return dimension
    return largest


def choose_threshold(plots: torch.Tensor, windows: Windows) -> float:
    """The distance under which a forest on recurrence measures best classes held-out groups."""
    from sklearn.ensemble import RandomForestClassifier

    labels = windows.target if windows.classes else windows.target > 0
    held_out = windows.index["group"].factorize()[0] % 3 == 1
    if not held_out.any():
        held_out = np.arange(len(windows)) % 3 == 1

    def accuracy(threshold: float) -> float:
        features = recurrence_measures(plots < threshold).numpy()
        forest = RandomForestClassifier(20, min_samples_leaf=3, random_state=0)
        forest.fit(features[~held_out], labels[~held_out])
        return float(forest.score(features[held_out], labels[held_out]))

    candidates = np.quantile(plots.flatten()[::7], _RECURRENCE_RATES).clip(min=1e-6)
    return max(candidates.tolist(), key=accuracy)


class Embedding(Settings):
    """`auto` is chosen for each signal from training windows."""

    delay: PositiveInt | Literal["auto"]
    dimension: PositiveInt | Literal["auto"]
    threshold: PositiveFloat | Literal["auto"] | None


class Recurrences(nn.Module):
    """(n, signals, samples) to plots (n, side, side), one for each signal, whose sides may differ.

    With a threshold they are boolean; without, they hold the distances.
    """

    lags: torch.Tensor
    thresholds: torch.Tensor

    def __init__(self, settings: Embedding, signals: int, samples: int) -> None:
        super().__init__()
        self.settings = settings
        delay, dimension = (1 if x == "auto" else x for x in (settings.delay, settings.dimension))
        if (dimension - 1) * delay > samples - 2:
            raise UserError(
                f"Dimension {dimension} with delay {delay} does not fit in {samples} samples. "
                "Lower one of them in the encoder."
            )
        threshold = settings.threshold if isinstance(settings.threshold, float) else 0.0
        self.register_buffer("lags", torch.tensor([[dimension, delay]] * signals))
        self.register_buffer("thresholds", torch.full((signals,), threshold))
        self._note_choices()
        self.register_load_state_dict_post_hook(Recurrences._note_choices)

    def fit(self, series: torch.Tensor, windows: Windows) -> None:
        """`series` is (len(windows), signals, samples). A plot keeps a third of the samples."""
        span = series.shape[2] * 2 // 3
        for signal, samples in enumerate(series.unbind(1)):
            dimension, delay = self.lags[signal].tolist()
            if self.settings.delay == "auto":
                delay = choose_delay(samples, max(1, span // max(dimension - 1, 4)))
            if self.settings.dimension == "auto":
                dimension = choose_dimension(samples, delay, largest=1 + span // delay)
            self.lags[signal] = torch.tensor([dimension, delay])
            if self.settings.threshold == "auto":
                plots = recurrence_plots(samples, dimension, delay)
                self.thresholds[signal] = choose_threshold(plots, windows)
        self._note_choices()

    def forward(self, series: torch.Tensor) -> list[torch.Tensor]:
        each = zip(series.unbind(1), *self._choices, strict=True)
        return [
            recurrence_plots(signal, dimension, delay, threshold or None)
            for signal, (dimension, delay), threshold in each
        ]

    def together(self, series: torch.Tensor) -> torch.Tensor:
        """(n, signals, side, side), if all signals are drawn `alike`."""
        lags, thresholds = self._choices
        plots = recurrence_plots(
            series.flatten(0, 1), lags[0][0], lags[0][1], thresholds[0] or None
        )
        return plots.unflatten(0, (-1, len(lags)))

    def _note_choices(self, *_: object) -> None:
        """As plain numbers, since they decide shapes: an exporter cannot take them from tensors."""
        self._choices = self.lags.tolist(), self.thresholds.tolist()
        self.alike = all(choices.count(choices[0]) == len(choices) for choices in self._choices)
