"""tsai's InceptionTimePlus, as its tutorials train it."""

import time
from typing import Any

import numpy as np
import torch

from benchmarks.peers.problem import Problem, Scores

# fastai imports TorchScript, which torch no longer has, for two activations that are not used here.
vars(torch.jit).setdefault("script", lambda function: function)

import tsai.inference  # noqa: E402, F401  # gives a learner `get_X_preds`
from tsai.tslearner import TSClassifier, TSRegressor  # noqa: E402

_BATCH, _RATE = 64, 1e-3


def five_epochs(problem: Problem) -> Scores:
    """On the latest 25 samples, like roadzoo's own networks: its pooling forgets the time."""
    windows, train, known = (
        np.arcsinh(problem.standardised()[..., -25:]),
        problem.train,
        problem.known,
    )
    learner = _learner(problem, windows, train, known - train)
    learner.fit_one_cycle(5, _RATE)
    found = learner.get_X_preds(windows[train:], bs=256)[0].numpy().astype(float)
    found = found if problem.classes else found.ravel()
    return found[: known - train], found[known - train :]


def time_epochs(problem: Problem, epochs: int, steps: int | None) -> float:
    """With `steps`, extrapolated from that many, and from as large a share of the validation."""
    windows = problem.standardised()
    share = steps * _BATCH / problem.train if steps else 1
    sizes = round(share * problem.train), round(share * (problem.known - problem.train))
    _learner(problem, windows, 3 * _BATCH, _BATCH).fit_one_cycle(1, _RATE)  # warm-up
    learner, started = _learner(problem, windows, *sizes), time.perf_counter()
    learner.fit_one_cycle(1 if steps else epochs, _RATE)
    return (time.perf_counter() - started) * (epochs / share if steps else 1)


def _learner(problem: Problem, windows: np.ndarray, train: int, validation: int) -> Any:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    splits = (
        random.permutation(problem.train)[:train].tolist(),
        list(range(problem.train, problem.train + validation)),
    )
    return (TSClassifier if problem.classes else TSRegressor)(
        windows[: problem.known],
        problem.target if problem.classes else problem.target.astype(np.float32),
        splits=splits,
        arch="InceptionTimePlus",
        bs=[_BATCH, 2 * _BATCH],
    )
