"""From a network and windows to a trained network, through Lightning's Trainer."""

import copy
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import lightning
from lightning.pytorch.loggers.logger import DummyLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from datamodules.errors import UserError
from datamodules.windows import Windows
from zoo.networks import Network
from zoo.networks.blocks import channels_last
from zoo.runtime.context import Context
from zoo.runtime.devices import threads_for_small_steps
from zoo.runtime.process import quiet_loggers
from zoo.training import callbacks, distributed
from zoo.training.data import WindowsData
from zoo.training.features import feature_lookup
from zoo.training.module import NetworkModule
from zoo.training.settings import TrainingPlan

History = dict[str, list[float]]
_SMALL_PARAMETERS = 1_000_000


def train_network(
    network: Network,
    description: Mapping[str, Any],
    train: Windows,
    validation: Windows,
    plan: TrainingPlan,
    context: Context,
    validated: Callable[[], None],
) -> History:
    """Train with early stopping, and return each epoch's losses.

    `validated` is called while `network` has the best epoch's weights. With `training.refit`, it
    then starts again and learns from the validation groups too, for as many epochs as it ran.
    """
    context.folder.mkdir(parents=True, exist_ok=True)
    if plan.processes > 1:
        distributed.connect(plan.device)
    start = copy.deepcopy(channels_last(network.trained).state_dict())
    module_class, data_class = context.lightning_classes or (NetworkModule, WindowsData)
    data = data_class.around(train, validation, plan.training, context.seed, plan.device)

    def fit(epochs: int, context: Context) -> History:
        network.reduce_precision(plan.reduced)
        module = module_class.around(network, plan.training, description)
        with threads_for_small_steps() if _is_small(network) else nullcontext():
            history = _fit(module, data, epochs, plan, context)
        network.reduce_precision(False)
        return history

    with ExitStack() as stack, _quiet_lightning():
        network.reduce_precision(plan.reduced)
        data.features = feature_lookup(network, data.views, plan, context, stack)
        history = fit(plan.trainer.max_epochs, context)
        validated()
        if context.refits(plan.training.refit):
            network.trained.load_state_dict(start)
            data.refitting = True
            # A recipe without a refit relies on going back to its best epoch.
            best = 1 + history["validation"].index(min(history["validation"]))
            fit(
                len(history["training"]) if plan.training.refit else best,
                replace(context, logger=None),
            )
    return history


def _is_small(network: Network) -> bool:
    size = sum(parameter.numel() for parameter in network.trained.parameters())
    return size < _SMALL_PARAMETERS and not network.backbone_parameters()


def _fit(
    module: NetworkModule, data: WindowsData, epochs: int, plan: TrainingPlan, context: Context
) -> History:
    checkpoint = context.folder / ("refit.ckpt" if data.refitting else "last.ckpt")
    resume = checkpoint if checkpoint.is_file() else None
    if resume and not callbacks.is_whole(resume):
        context.progress.say(f"{resume} is damaged, so this training starts again.")
        resume = None
    added = context.callbacks(context.folder)
    if data.refitting:  # there is no validation loss to monitor
        added = [callback for callback in added if not getattr(callback, "monitor", None)]
    with ExitStack() as stack:
        record = callbacks.Epochs(context, stack)
        stopping = [] if data.refitting else [callbacks.Patience(plan.training.patience)]
        ours = [callbacks.KeepSigterm(), record, *stopping, callbacks.LastEpoch(checkpoint)]
        # Some callbacks refuse to run without a logger.
        logger = context.logger or (DummyLogger() if added else False)
        trainer = _trainer(plan, max_epochs=epochs, callbacks=ours + added, logger=logger)
        if data.refitting:
            trainer.limit_val_batches = 0
        try:
            trainer.fit(module, datamodule=data, ckpt_path=resume, weights_only=True)
        except SystemExit:  # Lightning's answer to Ctrl-C
            raise KeyboardInterrupt from None
    if not record.best or not (data.refitting or record.history["validation"]):
        raise UserError("Training ended before its first validation. Loosen the trainer's limits.")
    module.network.trained.load_state_dict(record.best)
    return record.history


def _trainer(plan: TrainingPlan, **arguments: Any) -> lightning.Trainer:
    numbers = plan.trainer.numbers
    try:
        return lightning.Trainer(
            accelerator=plan.device.type,
            devices=numbers if plan.device.type == "cuda" else len(numbers),
            num_nodes=plan.trainer.num_nodes,
            strategy="ddp" if plan.processes > 1 else "auto",
            use_distributed_sampler=False,
            # No scheduler: the run has started the processes.
            plugins=[LightningEnvironment(), callbacks.WholeFiles()],
            enable_model_summary=False,
            enable_progress_bar=False,
            num_sanity_val_steps=0,
            **arguments,
            **{"log_every_n_steps": 1, **(plan.trainer.model_extra or {})},
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"Lightning refuses the trainer settings: {error}") from None


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Lightning's notices and tips concern choices that are made on purpose here."""
    loggers = quiet_loggers("lightning.pytorch", "lightning.fabric", level=logging.WARNING)
    with loggers, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The `srun` command is available")
        warnings.filterwarnings("ignore", "GPU available but not used")
        warnings.filterwarnings("ignore", ".*LeafSpec.* is deprecated")
        warnings.filterwarnings("ignore", "Checkpoint directory .* exists and is not empty")
        warnings.filterwarnings("ignore", "The dirpath has changed")  # a run folder was moved
        warnings.filterwarnings("ignore", r"Found \d+ module\(s\) in eval mode")  # frozen blocks
        yield
