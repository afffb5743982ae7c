"""The LightningModule: an optimiser on the trained part of a network."""

import copy
import math
from typing import Any

import lightning
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler

from datamodules.errors import UserError
from zoo.networks import Features, Network
from zoo.runtime.devices import seed_torch
from zoo.training.settings import Training

_WARM_UP_SHARE = 0.15


class Learner(lightning.LightningModule):
    """Remembers its losses and its best weights, in checkpoints too."""

    def __init__(self, network: Network, training: Training, seed: int) -> None:
        super().__init__()
        self.trained, self.settings, self.seed = network.trained, training, seed
        self.objective = network.objective
        self._backbone = network.backbone_parameters()
        self.history: dict[str, list[float]] = {"training": [], "validation": []}
        self.best: dict[str, torch.Tensor] = {}
        self._errors: dict[str, list[torch.Tensor]] = {"training": [], "validation": []}

    def configure_optimizers(self) -> OptimizerLRScheduler:
        rate, pretrained = self.settings.learning_rate, set(self._backbone)
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.parameters() if p not in pretrained], "lr": rate},
            {"params": self._backbone, "lr": rate * self.settings.backbone_rate_share},
        ]
        decay = self.settings.weight_decay
        optimizer: torch.optim.Optimizer
        if self.settings.optimizer == "adamw":
            optimizer = torch.optim.AdamW(groups, weight_decay=decay, fused=True)
        else:  # with the constants of Keras, which the crash-detection paper used
            optimizer = torch.optim.Adadelta(groups, rho=0.95, eps=1e-7, weight_decay=decay)
        if self.settings.schedule == "constant":
            return optimizer
        steps = self.trainer.estimated_stepping_batches

        def one_cycle(step: int) -> float:
            done = (step + 0.5) / steps
            cooled = (done - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
            return done / _WARM_UP_SHARE if cooled < 0 else (1 + math.cos(math.pi * cooled)) / 2

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, one_cycle)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }

    def on_train_epoch_start(self) -> None:
        # Dropout follows from the seed and the epoch, so a resumed run draws the same masks.
        seed = self.seed * 10_007 + self.current_epoch + 1_000_003 * self.global_rank
        seed_torch(seed, self.device)

    def training_step(self, batch: tuple[Features, torch.Tensor]) -> torch.Tensor:
        features, target = batch
        heads = self.trained(*features)
        self._keep_errors(heads, target, "training")
        return self.objective.loss(heads, target)

    def validation_step(self, batch: tuple[Features, torch.Tensor]) -> None:
        self._keep_errors(self.trained(*batch[0]), batch[1], "validation")

    def end_epoch(self) -> dict[str, float]:
        """The epoch's losses. Without validation, the latest weights count as the best."""
        # The mean over the processes, so that all of them stop at the same epoch.
        means = {part: torch.cat(errors).mean() for part, errors in self._errors.items() if errors}
        losses = {part: float(self.trainer.strategy.reduce(mean)) for part, mean in means.items()}
        if not all(map(math.isfinite, losses.values())):
            raise UserError("Training diverged. Lower training.learning_rate.")
        if losses.get("validation", 0) < min(self.history["validation"], default=math.inf):
            self.best = copy.deepcopy(self.trained.state_dict())
        for part, loss in losses.items():
            self.history[part].append(loss)
            self._errors[part].clear()
        self.log_dict({f"{part}_loss": loss for part, loss in losses.items()})
        return losses

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(history=self.history, best=self.best)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best = checkpoint["history"], checkpoint["best"]

    def _keep_errors(self, heads: torch.Tensor, target: torch.Tensor, part: str) -> None:
        """They stay on the device until the epoch ends, so that no step waits for it."""
        self._errors[part].append(self.objective.errors(heads.detach(), target))
