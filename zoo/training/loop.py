"""From a network and windows to a trained network, through Lightning's Trainer."""

import logging
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from datamodules.batches import BatchModule, Examples
from datamodules.errors import UserError
from datamodules.windows import Windows
from zoo.artifacts.writing import replacing
from zoo.devices import repeatable
from zoo.estimators import Context
from zoo.networks import Network
from zoo.progress import Progress
from zoo.training.features import feature_lookup
from zoo.training.module import Regression
from zoo.training.settings import Plan


def train_network(
    network: Network, train: Windows, validation: Windows, plan: Plan, context: Context
) -> dict[str, list[float]]:
    """Leave `network` with the weights of its best epoch, and return the losses of each."""
    context.folder.mkdir(parents=True, exist_ok=True)
    checkpoint = context.folder / "last.ckpt"
    network.reduce_precision(plan.reduced)
    network.trained.to(memory_format=torch.channels_last)
    module = Regression(network, plan.training, context.seed)
    with ExitStack() as stack:
        stack.enter_context(repeatable())
        stack.enter_context(_quiet_lightning())
        trainer = _trainer(plan, context, _Epochs(checkpoint, plan, context.progress, stack))
        data = _data(network, train, validation, plan, context, stack)
        resume = checkpoint if checkpoint.is_file() else None
        try:
            trainer.fit(module, datamodule=data, ckpt_path=resume, weights_only=True)
        except SIGTERMException:  # Lightning would exit with 0
            raise SystemExit(128 + signal.SIGTERM) from None
        except SystemExit:  # Lightning's answer to Ctrl-C
            raise KeyboardInterrupt from None
    if not module.best:
        raise UserError("Training ended before its first validation. Loosen the trainer's limits.")
    network.trained.load_state_dict(module.best)
    network.reduce_precision(False)
    return module.history


def _data(
    network: Network,
    train: Windows,
    validation: Windows,
    plan: Plan,
    context: Context,
    stack: ExitStack,
) -> BatchModule:
    assert train.values is validation.values, "both are cut from one array of signals"
    both = replace(train, ends=np.concatenate([train.ends, validation.ends]))
    lookup = feature_lookup(network, both, plan, context, stack)

    def examples(part: Windows, offset: int) -> Examples:
        targets = torch.tensor(part.target, dtype=torch.float32, device=plan.device)
        return Examples(lambda rows: lookup(rows + offset), targets)

    parts = examples(train, 0), examples(validation, len(train))
    return BatchModule(*parts, plan.training.batch_size, context.seed)


def _trainer(plan: Plan, context: Context, epochs: lightning.Callback) -> lightning.Trainer:
    try:
        return lightning.Trainer(
            accelerator=plan.device.type,
            devices=[plan.device.index] if plan.device.type == "cuda" else 1,
            max_epochs=plan.trainer.max_epochs,
            callbacks=[epochs],
            logger=context.logger or False,
            default_root_dir=context.folder,
            plugins=[LightningEnvironment()],  # one process, whatever scheduler started it
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
            num_sanity_val_steps=0,
            **{"log_every_n_steps": 1, **(plan.trainer.model_extra or {})},
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"Lightning refuses the trainer settings: {error}") from None


class _Epochs(lightning.Callback):
    """Shows progress, stops early, and keeps a checkpoint that is never half written."""

    _advance: Callable[[int], None]

    def __init__(self, checkpoint: Path, plan: Plan, progress: Progress, stack: ExitStack) -> None:
        self.checkpoint, self.patience = checkpoint, plan.training.patience
        self.progress, self.stack = progress, stack

    def on_train_start(self, trainer: lightning.Trainer, module: Any) -> None:
        if trainer.current_epoch:
            self.progress.say(f"Resuming after epoch {trainer.current_epoch}.")
            trainer.should_stop = self._stalled(module)
        steps = int(trainer.estimated_stepping_batches) - trainer.global_step
        self._advance = self.stack.enter_context(self.progress.bar("Training", steps))

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._advance(1)

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: Any) -> None:
        if len(module.history["validation"]) <= trainer.current_epoch:
            return
        with replacing(self.checkpoint) as partial:
            trainer.save_checkpoint(partial, weights_only=False)
        losses = ", ".join(f"{part} {loss[-1]:.5f}" for part, loss in module.history.items())
        self.progress.say(f"Epoch {trainer.current_epoch + 1}: mean squared error in {losses}")
        trainer.should_stop |= self._stalled(module)

    def _stalled(self, module: Regression) -> bool:
        losses = module.history["validation"]
        return len(losses) - 1 - int(np.argmin(losses)) >= self.patience


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Lightning's notices and tips concern choices that are made on purpose here."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "GPU available but not used")
        warnings.filterwarnings("ignore", ".*LeafSpec.* is deprecated")
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
