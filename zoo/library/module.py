"""`zoo.Module`: one of the zoo's networks, or a user's own, for a Lightning Trainer."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import nn

from datamodules.errors import UserError
from datamodules.windows import InputSpec, Windows
from zoo import config
from zoo.config.overrides import with_keywords
from zoo.estimators.finetune import Finetune
from zoo.estimators.neural import Neural
from zoo.inference.model import Model
from zoo.library.datamodule import DataModule
from zoo.library.recipes import estimator_for
from zoo.library.saving import save_with_card
from zoo.runtime.devices import CPU, seeded
from zoo.tasks import Prepared, Task
from zoo.tasks.scoring import point_scores, with_missed
from zoo.training.module import NetworkModule
from zoo.training.settings import Training

_OF_THE_DATA = ("task", "data", "split", "sampler")
_NOT_OF_A_NETWORK = ("stack", "classifier", "features", "trainer", "logger", "callbacks")


class Module(NetworkModule):
    """Raw windows (n, channels, samples) in; values (n,) or probabilities (n, classes) out.

    Making one fits its scales on the training windows, loads any pretrained weights, and gives
    `data` the batch size and augmentation of its recipe. It logs `training_loss` and
    `validation_loss`; a test also logs the task's scores, such as `test_balanced_accuracy`.

    Args:
        data: what it will learn from. `load_from_checkpoint` needs it only for `save`.
        overrides: as on the command line, such as `"model.freeze=0.5"` or
            `"training.learning_rate=0.001"`.
        model: a network of the zoo, such as `"resnet18"` or `"lstm"`. Default: that of `data`.
        network: in place of `model`, a torch module from scaled windows (n, channels, samples) to
            logits (n, classes) or values (n,). Pass one of its class to `load_from_checkpoint` and
            `zoo.load` too.
        description: what a checkpoint holds of the network; Lightning passes it.
        settings: more overrides, as keywords. With `seed`, torch's own random state is not used.
    """

    data: DataModule | None = None

    def __init__(
        self,
        data: DataModule | None = None,
        *overrides: str,
        model: str | None = None,
        network: nn.Module | None = None,
        description: Mapping[str, Any] | None = None,
        **settings: object,
    ) -> None:
        if description:
            estimator = Neural.described(description, network)
            training = Training.check(description["training"], "training")
        elif isinstance(data, DataModule):
            chosen = {"model": model or "mlp"} if model or network else {}
            if model and network:
                raise UserError("Give a Module either model or network, not both.")
            estimator = _started(data, with_keywords(overrides, chosen | settings), network)
            training, description = estimator.plan.training, estimator.description
        else:
            raise UserError("A Module needs its data first, as in zoo.Module(zoo.DataModule(...)).")
        super().__init__(estimator.network, training, description)
        self._custom = (network,)  # in a tuple, so that torch does not count its weights twice
        if data:
            self._take(data)
            data.follow(training)

    def setup(self, stage: str) -> None:
        if isinstance(data := getattr(self.trainer, "datamodule", None), DataModule):
            self._take(data)

    def on_test_epoch_end(self) -> None:
        super().on_test_epoch_end()
        if self.data and self.data is getattr(self.trainer, "datamodule", None):
            data, task = self._prepared(), self._calibrated_task()
            predictions = with_missed(
                task.tabulate(data.test, self._scores(data.test)), data.missed
            )
            scores = point_scores(task, predictions)
            self.log_dict({f"test_{name}": value for name, value in scores.items()}, sync_dist=True)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a model folder with the present weights, calibrated on the validation groups.

        Args:
            folder: a new or empty folder, or an earlier model folder, which is replaced.
        """
        data, description = self._prepared(), self.hparams["description"]
        assert self.data
        if self._trainer and not self.trainer.is_global_zero:
            return
        estimator = Neural.described(
            description, copy.deepcopy(getattr(self, "_custom", [None])[0])
        )
        estimator.network.load_state_dict(self.network.state_dict())
        estimator.ready(CPU)
        source = self.data.source
        model = Model(
            source.reader(), data.sampler, self._calibrated_task(), estimator, source.simulated
        )
        save_with_card(model, folder)

    def _take(self, data: DataModule) -> None:
        description, windows = self.hparams["description"], data.train
        ours = InputSpec(**description["signals"]), description["length"], description["classes"]
        if (windows.signals, windows.length, windows.classes) != ours:
            raise UserError("This data has other channels, windows or classes than the Module.")
        if data.prepared:
            self.data = data

    def _prepared(self) -> Prepared:
        if not (self.data and self.data.prepared):
            raise UserError("This Module has no data. Pass data= to load_from_checkpoint.")
        return self.data.prepared

    def _calibrated_task(self) -> Task:
        data = self._prepared()
        task = data.task.calibrate(self._scores(data.validation), data.train, data.validation)
        return task.measured(self._scores, data)

    @torch.no_grad()
    def _scores(self, windows: Windows) -> np.ndarray:
        was_training = self.training
        self.eval()
        batches = map(torch.from_numpy, windows.batches(self.network.batch_size(self.device)))
        with torch.autocast(self.device.type, enabled=False):
            scores = [self(batch.to(self.device)).cpu().numpy() for batch in batches]
        self.train(was_training)
        return np.concatenate(scores).astype(float)


def _started(data: DataModule, overrides: Sequence[str], network: nn.Module | None) -> Neural:
    """A network that is ready to train on `data`."""
    for key in (word.lstrip("+~").partition("=")[0] for word in overrides):
        if key.partition(".")[0] in _NOT_OF_A_NETWORK:
            raise UserError(
                f"{key} has no effect on a Module, which is one network in your Trainer."
            )
    settings = config.compose_named([*data.overrides, *overrides])[0]
    if changed := [name for name in _OF_THE_DATA if settings[name] != data.config[name]]:
        raise UserError(f"These settings change the {changed[0]}: give them to the DataModule.")
    if network:
        settings["model"] = {
            "estimator": "neural",
            "kind": "custom",
            "name": type(network).__name__,
            "module": network,
        }
        settings["encoder"] = {"kind": "channels"}
    estimator = estimator_for(settings | {"stack": None})
    if isinstance(estimator, Finetune):
        estimator = estimator.first_network(data.train)
    if not isinstance(estimator, Neural):
        raise UserError("A Module is a network that gives scores. Choose one, as model='resnet18'.")
    if settings["model"].get("source") != data.config["model"].get("source"):
        raise UserError("To fine-tune, give model='finetune' and model.source to the DataModule.")
    given = any(word.startswith("seed=") for word in (*data.overrides, *overrides))
    with seeded(settings["seed"], CPU) if given else nullcontext():
        estimator.start(data.train)
    return estimator
