"""The output of a network's fixed part: computed for each batch, or once and kept."""

import functools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
import torch

from zoo.networks import Features, Network
from zoo.networks.blocks import folded
from zoo.runtime.cache import digest
from zoo.runtime.context import Context
from zoo.training.settings import TrainingPlan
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
    network: Network, windows: Views, plan: TrainingPlan, context: Context, stack: ExitStack
) -> Lookup:
    """Keep the features in memory if they fit, else on disk, else not at all.

    They come from the shared cache if there is one. All ways give the same features.
    `stack` closes what is opened here.
    """
    computed = Computed(network, windows, plan.device)
    # Without frozen blocks the features may be the images: large, and quick to draw again.
    costly = list(network.fixed.parameters()) or len(network.encoder.shape) == 1
    if not plan.training.cache or not costly:
        return computed
    rows = torch.arange(len(windows), device=plan.device)
    like = tuple(part.movedim(1, -1).contiguous() for part in computed(rows[:1]))
    size = len(windows) * sum(part.nbytes for part in like)
    memory = plan.training.cache_memory_gb * 1e9
    if plan.device.type == "cuda":
        memory = torch.cuda.mem_get_info(plan.device)[0] / 2

    def records() -> Iterator[torch.Tensor]:
        """The bytes of each window's features in a row, channels-last as the blocks want them."""
        with context.progress.bar("Frozen features", len(windows)) as advance:
            for batch in computed.batches(rows):
                parts = [part.movedim(1, -1).contiguous().flatten(1) for part in batch]
                yield torch.cat([part.view(torch.uint8) for part in parts], dim=1)
                advance(len(batch[0]))

    def blocks() -> Iterator[memoryview]:
        return (batch.cpu().numpy().data for batch in records())

    def key() -> str:
        weights = [value.cpu().numpy() for value in network.fixed.state_dict().values()]
        how = (
            network.fixed,
            network.fixed_settings,
            plan.reduced,
            plan.device.type,
            torch.__version__,
        )
        return digest("features", *how, *weights, *windows.identity)

    shape = len(windows), size // len(windows)
    if file := context.cache.file(key, size, blocks()):
        stack.enter_context(file)
    elif size > memory:
        if size > shutil.disk_usage(context.folder).free / 2:
            context.progress.say(
                f"No room to keep {size / 1e9:.1f} GB of features: recomputing them."
            )
            return computed
        file = stack.enter_context(tempfile.TemporaryFile(dir=context.folder))  # noqa: SIM115
        file.writelines(blocks())
    stored = _on_disk(file, shape[1]) if file else None
    if size <= memory:
        whole, start = torch.empty(shape, dtype=torch.uint8, device=plan.device), 0
        for batch in map(stored, rows.split(1024)) if stored else records():
            whole[start : (start := start + len(batch))] = batch
        stored = functools.partial(whole.index_select, 0)
    assert stored
    return lambda some: _unpacked(stored(some), like)


def _on_disk(file: IO[bytes], size: int) -> Callable[[torch.Tensor], torch.Tensor]:
    """Records of `size` bytes. Read, not mapped, so that they never count as memory."""

    def read(rows: torch.Tensor) -> torch.Tensor:
        data = np.empty((len(rows), size), np.uint8)
        for record, row in zip(data, rows.tolist(), strict=True):
            file.seek(row * size)
            file.readinto(record)  # type: ignore[attr-defined]
        return torch.from_numpy(data).to(rows.device)

    return read


def _unpacked(records: torch.Tensor, like: Features) -> Features:
    parts = records.split([part.nbytes for part in like], dim=1)
    return tuple(
        part.clone(memory_format=torch.contiguous_format)
        .view(example.dtype)
        .view(-1, *example.shape[1:])
        .movedim(-1, 1)
        for part, example in zip(parts, like, strict=True)
    )
