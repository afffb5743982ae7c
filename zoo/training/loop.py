"""From a network and windows to a trained network, through Lightning's Trainer."""

import copy
import io
import logging
import signal
import threading
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from datamodules.errors import UserError
from datamodules.windows import Windows
from zoo.networks import Network
from zoo.networks.blocks import channels_last
from zoo.runtime.context import Context
from zoo.runtime.process import quiet_loggers
from zoo.runtime.writing import replacing
from zoo.training import distributed
from zoo.training.data import BatchModule, Examples
from zoo.training.features import feature_lookup
from zoo.training.module import Learner
from zoo.training.settings import TrainingPlan
from zoo.training.views import Views


def train_network(
    network: Network,
    train: Windows,
    validation: Windows,
    plan: TrainingPlan,
    context: Context,
    validated: Callable[[], None],
) -> dict[str, list[float]]:
    """Train with early stopping, and return each epoch's losses.

    `validated` is called while `network` has the best epoch's weights. With `training.refit`, it
    then starts again and learns from the validation groups too, for as many epochs as it ran.
    """
    context.folder.mkdir(parents=True, exist_ok=True)
    if plan.processes > 1:
        distributed.connect(plan.device)
    start = copy.deepcopy(channels_last(network.trained).state_dict())
    both = train.join(validation)
    views = Views(both, plan.training.augment, context.seed, plan.device)
    with ExitStack() as stack, _quiet_lightning():
        network.reduce_precision(plan.reduced)
        lookup = feature_lookup(network, views, plan, context, stack)
        kind = torch.long if both.classes else torch.float32
        targets = torch.tensor(both.target, dtype=kind, device=plan.device).repeat(views.views)
        every = torch.arange(len(views), device=plan.device).view(views.views, -1)

        def examples(rows: torch.Tensor) -> Examples:
            return Examples(lambda some: lookup(rows[some]), targets[rows])

        parts = examples(every[:, : len(train)].flatten()), examples(every[0, len(train) :])
        history = _fit(network, *parts, plan.trainer.max_epochs, plan, context)
        validated()
        if context.refits(plan.training.refit):
            network.trained.load_state_dict(start)
            epochs, quiet = len(history["training"]), replace(context, logger=None)
            if not plan.training.refit:  # such a recipe relies on going back to its best epoch
                epochs = 1 + int(np.argmin(history["validation"]))
            _fit(network, examples(every.flatten()), None, epochs, plan, quiet)
    return history


def _fit(
    network: Network,
    train: Examples,
    validation: Examples | None,
    epochs: int,
    plan: TrainingPlan,
    context: Context,
) -> dict[str, list[float]]:
    checkpoint = context.folder / ("last.ckpt" if validation else "refit.ckpt")
    network.reduce_precision(plan.reduced)
    module = Learner(network, plan.training, context.seed).train()
    data = BatchModule(
        train, validation, plan.training.batch_size, context.seed, plan.rank, plan.processes
    )
    with ExitStack() as stack:
        trainer = _trainer(plan, epochs, context, _Epochs(checkpoint, plan, context, stack))
        if not validation:
            trainer.limit_val_batches = 0
        resume = checkpoint if checkpoint.is_file() else None
        if resume and not _is_whole(resume):
            context.progress.say(f"{resume} is damaged, so this training starts again.")
            resume = None
        try:
            trainer.fit(module, datamodule=data, ckpt_path=resume, weights_only=True)
        except SystemExit:  # Lightning's answer to Ctrl-C
            raise KeyboardInterrupt from None
    if not module.best or (validation and not module.history["validation"]):
        raise UserError("Training ended before its first validation. Loosen the trainer's limits.")
    network.trained.load_state_dict(module.best)
    network.reduce_precision(False)
    return module.history


def _trainer(
    plan: TrainingPlan, epochs: int, context: Context, callback: lightning.Callback
) -> lightning.Trainer:
    try:
        return lightning.Trainer(
            accelerator=plan.device.type,
            devices=plan.trainer.numbers
            if plan.device.type == "cuda"
            else len(plan.trainer.numbers),
            num_nodes=plan.trainer.num_nodes,
            strategy="ddp" if plan.processes > 1 else "auto",
            use_distributed_sampler=False,
            max_epochs=epochs,
            callbacks=[_KeepSigterm(), callback],
            logger=context.logger or False,
            default_root_dir=context.folder,
            # No scheduler: zoo.runs.ranks starts the processes.
            plugins=[LightningEnvironment(), _WholeFiles()],
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
            num_sanity_val_steps=0,
            **{"log_every_n_steps": 1, **(plan.trainer.model_extra or {})},
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"Lightning refuses the trainer settings: {error}") from None


def _is_whole(checkpoint: Path) -> bool:
    """A checkpoint is a zip file with a checksum of each part, which `torch.load` does not test."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except Exception:  # damage in the zip's own index raises errors of many kinds
        return False


class _KeepSigterm(lightning.Callback):
    """SIGTERM may simply end the process, since each checkpoint is whole.

    Lightning's handler would exit with 0, and between processes it broadcasts out of turn, which
    can hang them.
    """

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, *_: Any, **__: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler or signal.SIG_DFL)


class _WholeFiles(TorchCheckpointIO):
    """Lightning's own saving is not atomic when the temporary folder is on another disk."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        content = io.BytesIO()
        torch.save(checkpoint, content)
        with replacing(Path(path)) as partial:
            partial.write_bytes(content.getbuffer())


class _Epochs(lightning.Callback):
    """Shows progress, stops early, and keeps a checkpoint of each epoch."""

    _advance: Callable[[int], None]

    def __init__(
        self, checkpoint: Path, plan: TrainingPlan, context: Context, stack: ExitStack
    ) -> None:
        self.checkpoint, self.patience = checkpoint, plan.training.patience
        self.progress, self.report, self.stack = context.progress, context.report, stack

    def on_train_start(self, trainer: lightning.Trainer, module: Any) -> None:
        if trainer.current_epoch:
            self.progress.say(f"Resuming after epoch {trainer.current_epoch}.")
            trainer.should_stop = self._stalled(module)
        steps = int(trainer.estimated_stepping_batches) - trainer.global_step
        self._advance = self.stack.enter_context(self.progress.bar("Training", steps))

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._advance(1)

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: Any) -> None:
        losses = ", ".join(f"{part} {loss:.5f}" for part, loss in module.end_epoch().items())
        trainer.save_checkpoint(self.checkpoint, weights_only=False)
        self.progress.say(f"Epoch {trainer.current_epoch + 1}: {module.objective.name} in {losses}")
        trainer.should_stop |= self._stalled(module)
        if self.report and (losses_so_far := module.history["validation"]):
            self.report(trainer.current_epoch, losses_so_far[-1])

    def _stalled(self, module: Learner) -> bool:
        losses = module.history["validation"]
        return bool(losses) and len(losses) - 1 - int(np.argmin(losses)) >= self.patience


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Lightning's notices and tips concern choices that are made on purpose here."""
    loggers = quiet_loggers("lightning.pytorch", "lightning.fabric", level=logging.WARNING)
    with loggers, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "It is recommended to use .* sync_dist=True")
        warnings.filterwarnings("ignore", "The `srun` command is available")
        warnings.filterwarnings("ignore", "GPU available but not used")
        warnings.filterwarnings("ignore", ".*LeafSpec.* is deprecated")
        yield
