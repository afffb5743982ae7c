"""The output of a network's fixed part: computed for each batch, or once and kept."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
import torch

from zoo.estimators import Context
from zoo.networks import Features, Network
from zoo.networks.blocks import folded
from zoo.training.settings import Plan
from zoo.training.views import Views

Lookup = Callable[[torch.Tensor], Features]  # positions of windows to their features


class Computed:
    """Features made when they are asked for, from signals that stay on the device."""

    def __init__(self, network: Network, windows: Views, device: torch.device) -> None:
        self.fixed, self.windows = folded(network.fixed).to(device), windows
        self.batch_size = network.batch_size(device)

    def __call__(self, rows: torch.Tensor) -> Features:
        return tuple(map(torch.cat, zip(*self.batches(rows), strict=True)))

    @torch.no_grad()
    def batches(self, rows: torch.Tensor) -> Iterator[Features]:
        for some in rows.split(self.batch_size):
            yield self.fixed(self.windows[some])


def feature_lookup(
    network: Network, windows: Views, plan: Plan, context: Context, stack: ExitStack
) -> Lookup:
    """Keep the features in memory if they fit, else on disk, else not at all.

    All three give the same features. `stack` closes what is opened here.
    """
    computed = Computed(network, windows, plan.device)
    # Without frozen blocks the features are the images: large, and quick to draw again.
    if not plan.training.cache or not list(network.fixed.parameters()):
        return computed
    rows = torch.arange(len(windows), device=plan.device)
    size = len(windows) * sum(part.nbytes for part in computed(rows[:1]))
    memory = plan.training.cache_memory_gb * 1e9
    if plan.device.type == "cuda":
        memory = torch.cuda.mem_get_info(plan.device)[0] / 2
    if size > memory and size > shutil.disk_usage(context.folder).free / 2:
        context.progress.say(f"No room to keep {size / 1e9:.1f} GB of features: recomputing them.")
        return computed
    with context.progress.bar("Frozen features", len(windows)) as advance:

        def batches() -> Iterator[Features]:
            for batch in computed.batches(rows):
                yield tuple(part.movedim(1, -1).contiguous() for part in batch)
                advance(len(batch[0]))

        if size <= memory:
            stored = _in_memory(batches(), len(windows))
        else:
            file = stack.enter_context(tempfile.TemporaryFile(dir=context.folder))  # noqa: SIM115
            stored = _on_disk(batches(), file)
    # Kept channels-last, which is how the blocks want them.
    return lambda rows: tuple(part.movedim(-1, 1) for part in stored(rows))


def _in_memory(batches: Iterable[Features], count: int) -> Lookup:
    parts: list[torch.Tensor] = []
    start = 0
    for batch in batches:
        parts = parts or [part.new_empty(count, *part.shape[1:]) for part in batch]
        for whole, part in zip(parts, batch, strict=True):
            whole[start : start + len(part)] = part
        start += len(batch[0])
    return lambda rows: tuple(part.index_select(0, rows) for part in parts)


def _on_disk(batches: Iterable[Features], file: IO[bytes]) -> Lookup:
    """A record of bytes for each window. Read, not mapped, so that it never counts as memory."""
    for batch in batches:
        records = torch.cat([part.flatten(1).view(torch.uint8) for part in batch], dim=1)
        file.write(records.cpu().numpy().data)
    sizes = [part[0].nbytes for part in batch]

    def lookup(rows: torch.Tensor) -> Features:
        data = np.empty((len(rows), sum(sizes)), np.uint8)
        for record, row in zip(data, rows.tolist(), strict=True):
            file.seek(row * len(record))
            file.readinto(record)  # type: ignore[attr-defined]
        parts = torch.from_numpy(data).to(rows.device).split(sizes, dim=1)
        return tuple(
            part.contiguous().view(like.dtype).view(-1, *like.shape[1:])
            for part, like in zip(parts, batch, strict=True)
        )

    return lookup
