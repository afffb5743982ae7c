"""Batches for Lightning, gathered whole instead of sample by sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import lightning
import numpy as np
import torch

from datamodules.errors import UserError

Inputs = tuple[torch.Tensor, ...]

# With only a few steps, neither the weights nor BatchNorm's statistics get anywhere.
_MIN_STEPS, _SMALLEST_BATCH = 20, 16


@dataclass(frozen=True)
class Examples:
    """Targets, and a function from their positions to the network's inputs."""

    inputs: Callable[[torch.Tensor], Inputs]
    targets: torch.Tensor  # on the device where the positions are wanted


@dataclass(frozen=True)
class _Batches:
    examples: Examples
    size: int
    # With a shuffle, batches are all whole: the few left over differ from epoch to epoch.
    shuffle: Callable[[], np.random.Generator] | None = None
    share: slice = field(default_factory=lambda: slice(None))  # of each batch, for this process

    def __len__(self) -> int:
        count = len(self.examples.targets)
        return max(1, count // self.size) if self.shuffle else -(-count // self.size)

    def __iter__(self) -> Iterator[tuple[Inputs, torch.Tensor]]:
        targets = self.examples.targets
        order = (
            self.shuffle().permutation(len(targets)) if self.shuffle else np.arange(len(targets))
        )
        for rows in torch.from_numpy(order).to(targets.device).split(self.size)[: len(self)]:
            yield self.examples.inputs(rows[self.share]), targets[rows[self.share]]


class BatchModule(lightning.LightningDataModule):
    """The order of an epoch follows from the seed and its number, so a resumed run repeats it.

    Several processes share each training batch. Each of them validates on everything.
    """

    def __init__(
        self,
        train: Examples,
        validation: Examples | None,
        batch_size: int,
        seed: int,
        rank: int,
        processes: int,
    ) -> None:
        super().__init__()
        size = min(batch_size, max(_SMALLEST_BATCH, len(train.targets) // _MIN_STEPS))
        size = max(2, size // processes) * processes  # BatchNorm needs two samples in each
        if len(train.targets) < 2 * processes:
            raise UserError(
                f"{len(train.targets)} training samples are too few for {processes} devices."
            )
        self.train = _Batches(train, size, self._generator, slice(rank, None, processes))
        self.validation: _Batches | list[None] = (
            _Batches(validation, batch_size) if validation else []
        )
        self.seed = seed

    def train_dataloader(self) -> _Batches:
        return self.train

    def val_dataloader(self) -> _Batches | list[None]:
        return self.validation

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.trainer.current_epoch if self.trainer else 0])
