"""The LightningModule: a network, its loss and its optimiser."""

import math
from collections.abc import Mapping
from typing import Any, Self

import lightning
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler

from datamodules.errors import UserError
from zoo.networks import Network
from zoo.training.data import Batch, Inputs
from zoo.training.settings import Training

_WARM_UP_SHARE = 0.15


class NetworkModule(lightning.LightningModule):
    """Raw windows (n, channels, samples) in; values (n,) or probabilities (n, classes) out.

    After each epoch it logs `training_loss` and `validation_loss`, and after a test `test_loss`.

    Args:
        network: with its scales fitted and any pretrained weights loaded.
        training: the optimiser and its schedule.
        description: JSON values from which the network can be built again; kept in checkpoints.
    """

    def __init__(
        self, network: Network, training: Training, description: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.network, self.settings = network, training
        self.save_hyperparameters({"description": dict(description)})
        self._errors: dict[str, list[torch.Tensor]] = {"training": [], "validation": [], "test": []}
        self.train()

    @classmethod
    def around(cls, network: Network, training: Training, description: Mapping[str, Any]) -> Self:
        """One of this class, for a network that is already built."""
        module = cls.__new__(cls)
        NetworkModule.__init__(module, network, training, description)
        return module

    def forward(self, windows: Inputs) -> torch.Tensor:
        scores: torch.Tensor = self.network.objective(self._outputs(windows))
        return scores

    def configure_optimizers(self) -> OptimizerLRScheduler:
        rate, backbone = self.settings.learning_rate, self.network.backbone_parameters()
        pretrained = set(backbone)
        others = [p for p in self.network.trained.parameters() if p not in pretrained]
        groups: list[dict[str, Any]] = [
            {"params": others, "lr": rate},
            {"params": backbone, "lr": rate * self.settings.backbone_rate_share},
        ]
        decay = self.settings.weight_decay
        optimizer: torch.optim.Optimizer
        if self.settings.optimizer == "adamw":
            # Under mixed precision, Lightning cannot clip the gradients of a fused optimiser.
            fused = not (self.trainer.gradient_clip_val and "mixed" in self.trainer.precision)
            optimizer = torch.optim.AdamW(groups, weight_decay=decay, fused=fused)
        else:  # with the constants of Keras, which the crash-detection paper used
            optimizer = torch.optim.Adadelta(groups, rho=0.95, eps=1e-7, weight_decay=decay)
        steps = self.trainer.estimated_stepping_batches
        if self.settings.schedule == "constant" or not 0 < steps < math.inf:
            return optimizer

        def one_cycle(step: int) -> float:
            done = (step + 0.5) / steps
            cooled = (done - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
            return done / _WARM_UP_SHARE if cooled < 0 else (1 + math.cos(math.pi * cooled)) / 2

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, one_cycle)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }

    def training_step(self, batch: Batch, batch_idx: int = 0) -> torch.Tensor:
        return self.network.objective.loss(self._step(batch, "training"), batch[1])

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        self._step(batch, "validation")

    def test_step(self, batch: Batch, batch_idx: int = 0) -> None:
        windows, target = batch
        known = target >= 0 if self.network.objective.classes else ~target.isnan()
        if isinstance(windows, torch.Tensor) and known.any():
            self._step((windows[known], target[known]), "test")

    def predict_step(self, batch: Batch | torch.Tensor, batch_idx: int = 0) -> torch.Tensor:
        scores: torch.Tensor = self(batch if isinstance(batch, torch.Tensor) else batch[0])
        return scores

    def on_train_epoch_end(self) -> None:
        self._log_loss("training")

    def on_validation_epoch_end(self) -> None:
        self._log_loss("validation")

    def on_test_epoch_end(self) -> None:
        self._log_loss("test")

    def _outputs(self, inputs: Inputs) -> torch.Tensor:
        """(n, heads, outputs). Encoders need float32, whatever the Trainer's precision."""
        if isinstance(inputs, torch.Tensor):
            with torch.no_grad(), torch.autocast(inputs.device.type, enabled=False):
                inputs = self.network.fixed(inputs.float())
        outputs: torch.Tensor = self.network.trained(*inputs)
        return outputs.float()

    def _step(self, batch: Batch, part: str) -> torch.Tensor:
        """The errors stay on the device until the epoch ends, so that no step waits for it."""
        outputs = self._outputs(batch[0])
        self._errors[part].append(self.network.objective.errors(outputs.detach(), batch[1]))
        return outputs

    def _log_loss(self, part: str) -> None:
        errors, self._errors[part] = self._errors[part], []
        if not errors:
            return
        loss = torch.cat(errors).mean()
        # The mean over the processes, so that all of them stop at the same epoch.
        if not self.trainer.strategy.reduce(loss.clone()).isfinite():
            raise UserError("Training diverged. Lower training.learning_rate.")
        self.log(f"{part}_loss", loss, prog_bar=True, sync_dist=True)
