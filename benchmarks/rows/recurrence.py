"""Recurrence plots beside pyts, compiled and warm."""

from collections.abc import Iterator
from functools import partial
from importlib.metadata import version

import numpy as np
import torch
from pyts.image import RecurrencePlot

from benchmarks.common import Options, in_turns, machine, versus
from benchmarks.pages import Table
from zoo.encoders.embedding import recurrence_plots

_EMBEDDINGS = (1, 1, None), (3, 2, None), (10, 4, 4.0), (30, 3, 7.0)
_BATCHES = 24, 96, 384, 1200


def measure(_: Options) -> Iterator[Table]:
    series = np.random.default_rng(0).normal(size=(3600, 100))
    yield Table("speed", [_plots(series, *own) for own in _EMBEDDINGS], machine())


def _plots(
    series: np.ndarray, dimension: int, delay: int, threshold: float | None
) -> dict[str, str]:
    """Both sides draw batches, as an encoder does, and each gets its best batch size."""
    peer, tensor = RecurrencePlot(dimension, delay, threshold), torch.from_numpy(series).float()

    def ours(size: int) -> None:
        for batch in tensor.split(size):
            recurrence_plots(batch, dimension, delay, threshold)

    def theirs(size: int) -> None:
        for start in range(0, len(series), size):
            peer.transform(series[start : start + size])

    own, other = (
        min(in_turns(*(partial(side, size) for size in _BATCHES)), key=lambda t: t.seconds)
        for side in (ours, theirs)
    )
    kind = f"dimension {dimension}, delay {delay}{', binary' if threshold else ''}"
    return versus(f"3,600 recurrence plots: {kind}", own, f"pyts {version('pyts')}", other)
