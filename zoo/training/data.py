"""The LightningDataModule. Batches are gathered whole, not sample by sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

import lightning
import numpy as np
import torch

from datamodules.errors import UserError
from datamodules.windows import Windows
from zoo.networks import Features
from zoo.runtime.devices import CPU
from zoo.training.settings import Training
from zoo.training.views import Views

Inputs = torch.Tensor | Features  # raw windows, or what a network's fixed part made of them
Batch = tuple[Inputs, torch.Tensor]

# With only a few steps, neither the weights nor BatchNorm's statistics get anywhere.
_MIN_STEPS, _SMALLEST_BATCH = 20, 16
_DEFAULT_BATCH = 64


@dataclass(frozen=True)
class Batches:
    """Some rows of a set of windows, as pairs of inputs and targets.

    Attributes:
        inputs, targets: of every window in the set, by its position.
        rows: the positions to give.
        shuffle: gives each epoch's generator. Shuffled batches are all whole; the few rows that
            are left over differ from epoch to epoch.
        share: the part of each batch that this process takes.
    """

    inputs: Callable[[torch.Tensor], Inputs]
    targets: torch.Tensor
    rows: torch.Tensor
    size: int
    shuffle: Callable[[], np.random.Generator] | None = None
    share: slice = field(default_factory=lambda: slice(None))

    def __len__(self) -> int:
        count = len(self.rows)
        return max(1, count // self.size) if self.shuffle else -(-count // self.size)

    def __iter__(self) -> Iterator[Batch]:
        rows = self.rows
        if self.shuffle:
            rows = rows[torch.from_numpy(self.shuffle().permutation(len(rows))).to(rows.device)]
        for batch in rows.split(self.size)[: len(self)]:
            yield self.inputs(batch[self.share]), self.targets[batch[self.share]]


class WindowsData(lightning.LightningDataModule):
    """Gives windows (n, channels, samples) with their targets (n,).

    The order of an epoch follows from the seed and its number, so a resumed run repeats it. Several
    processes share each training batch; each of them validates and tests on everything.

    Args:
        train, validation, test: cut from one array of signals.
        training: sets the batch size and the augmentation.
        seed: of the order and the augmentation.
        device: where the signals are kept.

    Attributes:
        features: if set, it gives cached features in place of the windows at some positions.
        refitting: whether the validation windows are trained on too.
    """

    def __init__(
        self,
        train: Windows,
        validation: Windows,
        test: Windows | None = None,
        training: Training | None = None,
        seed: int = 0,
        device: torch.device = CPU,
    ) -> None:
        super().__init__()
        self.train, self.validation, self.test = train, validation, test
        self.seed, self.device = seed, device
        self.features: Callable[[torch.Tensor], Features] | None = None
        self.refitting = False
        self.follow(training)

    @classmethod
    def around(
        cls,
        train: Windows,
        validation: Windows,
        training: Training,
        seed: int,
        device: torch.device,
    ) -> Self:
        """One of this class, for windows that are already cut."""
        data = cls.__new__(cls)
        WindowsData.__init__(data, train, validation, None, training, seed, device)
        return data

    def follow(self, training: Training | None) -> None:
        """Take the batch size and the augmentation of a model's recipe."""
        self.batch_size = training.batch_size if training else _DEFAULT_BATCH
        both = self.train.join(self.validation)
        self.views = Views(both, training.augment if training else None, self.seed, self.device)
        self._targets = self._targets_of(both).repeat(self.views.views)

    def train_dataloader(self) -> Batches:
        rows = self._rows[:, : None if self.refitting else len(self.train)].flatten()
        trainer = self.trainer
        rank, processes = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        if len(rows) < 2 * processes:
            raise UserError(f"{len(rows)} training samples are too few for {processes} devices.")
        size = min(self.batch_size, max(_SMALLEST_BATCH, len(rows) // _MIN_STEPS))
        size = max(2, size // processes) * processes  # BatchNorm needs two samples in each
        share = slice(rank, None, processes)
        return Batches(self._inputs, self._targets, rows, size, self._generator, share)

    def val_dataloader(self) -> Batches | list[None]:
        if self.refitting:
            return []
        rows = self._rows[0, len(self.train) :]
        return Batches(self._inputs, self._targets, rows, self.batch_size)

    def test_dataloader(self) -> Batches:
        """A window without a label, or of a class that training lacked, has the target -1."""
        assert self.test is not None
        windows, rows = Views(self.test, None, 0, self.device), torch.arange(len(self.test))
        return Batches(windows.__getitem__, self._targets_of(self.test), rows, self.batch_size)

    def predict_dataloader(self) -> Batches:
        return self.test_dataloader()

    @property
    def _rows(self) -> torch.Tensor:
        """(views, windows) positions."""
        return torch.arange(len(self.views), device=self.device).view(self.views.views, -1)

    def _inputs(self, rows: torch.Tensor) -> Inputs:
        return self.features(rows) if self.features else self.views[rows]

    def _targets_of(self, windows: Windows) -> torch.Tensor:
        if not windows.classes:
            return torch.tensor(windows.target, dtype=torch.float32, device=self.device)
        known = np.where(windows.target < windows.classes, windows.target, -1)
        return torch.tensor(known, dtype=torch.long, device=self.device)

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.trainer.current_epoch if self.trainer else 0])
