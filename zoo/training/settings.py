"""The `training` and `trainer` sections of the config."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import lightning
import torch
from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from datamodules.errors import UserError
from datamodules.settings import Settings
from zoo.runtime.devices import (
    CPU,
    Choice,
    choose_device,
    gains_from_bfloat16,
    gpu_problem,
    has_gpu,
)

# Arguments that `train_network` sets itself, or that would break its epochs.
_RESERVED = {
    "self", "barebones", "callbacks", "check_val_every_n_epoch", "default_root_dir",
    "enable_checkpointing", "enable_model_summary", "enable_progress_bar", "fast_dev_run", "logger",
    "num_sanity_val_steps", "plugins", "use_distributed_sampler", "val_check_interval",
}  # fmt: skip


class Augment(Settings):
    views: int = Field(ge=0, le=64)
    gain: NonNegativeFloat
    slow_down: float = Field(ge=0, lt=1)
    drop: float = Field(ge=0, lt=1)
    mirror: tuple[str, ...]
    in_hand: float = Field(default=0, ge=0, le=1)
    other_sensor: float = Field(default=0, ge=0, le=1)
    without_gravity: float = Field(default=0, ge=0, le=1)


class Training(Settings):
    optimizer: Literal["adamw", "adadelta"]
    learning_rate: PositiveFloat
    backbone_rate_share: NonNegativeFloat
    schedule: Literal["one_cycle", "constant"]
    weight_decay: NonNegativeFloat
    batch_size: int = Field(ge=2)
    patience: PositiveInt
    refit: bool
    augment: Augment
    cache: bool
    cache_memory_gb: NonNegativeFloat


class TrainerSettings(Settings):
    """Other keys go to Lightning's Trainer as they are."""

    model_config = ConfigDict(extra="allow")

    accelerator: Literal["auto", "cpu", "gpu", "cuda"]
    devices: PositiveInt | Literal["auto"] | list[NonNegativeInt]
    num_nodes: PositiveInt
    strategy: Literal["auto", "ddp"]
    max_epochs: PositiveInt
    precision: Literal["auto", "32-true", "32", 32, "bf16-mixed", "bf16"]

    @property
    def numbers(self) -> list[int]:
        """Of a node's devices."""
        if isinstance(self.devices, list):
            return self.devices
        return list(range(1 if self.devices == "auto" else self.devices))


@dataclass(frozen=True)
class TrainingPlan:
    """Both sections. The device is tried when it is first asked for, where the training runs."""

    training: Training
    trainer: TrainerSettings

    @cached_property
    def choice(self) -> Choice:
        """Of this process."""
        asked, numbers = self.trainer.accelerator, self.trainer.numbers
        if asked == "auto" and not isinstance(self.trainer.devices, list):
            if not has_gpu():
                return Choice(CPU)
            # All of a node's processes must agree, so one working GPU rules out the CPU.
            problem = gpu_problem(numbers[self._local_rank])
            if problem and all(map(gpu_problem, numbers)):
                return Choice(CPU, problem)
        return choose_device("cpu" if asked == "cpu" else f"cuda:{numbers[self._local_rank]}")

    @property
    def _local_rank(self) -> int:
        return int(os.environ.get("LOCAL_RANK", 0)) if self.processes > 1 else 0

    @property
    def rank(self) -> int:
        return int(os.environ["RANK"]) if self.processes > 1 else 0

    @property
    def device(self) -> torch.device:
        return self.choice.device

    @property
    def processes(self) -> int:
        return len(self.trainer.numbers) * self.trainer.num_nodes

    @property
    def reduced(self) -> bool:
        """Whether blocks compute in bfloat16."""
        if self.trainer.precision == "auto":
            return gains_from_bfloat16(self.device)
        return str(self.trainer.precision).startswith("bf16")

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        trainer = TrainerSettings.check(config["trainer"], "trainer")
        allowed = inspect.signature(lightning.Trainer.__init__).parameters.keys() - _RESERVED
        if unknown := sorted((trainer.model_extra or {}).keys() - allowed):
            if unknown[0] in ("callbacks", "logger"):
                raise UserError(f"Set {unknown[0]} in its own section, not in trainer.")
            raise UserError(f"trainer.{unknown[0]} is no argument of Trainer that can be set here.")
        if not trainer.numbers or len(set(trainer.numbers)) < len(trainer.numbers):
            raise UserError("trainer.devices must name each GPU once.")
        return cls(Training.check(config["training"], "training"), trainer)

    def public(self) -> dict[str, Any]:
        """What a manifest records of the recipe."""
        recipe = self.training.model_dump(exclude={"cache", "cache_memory_gb"})
        precision = "bf16-mixed" if self.reduced else "32-true"
        return recipe | {"max_epochs": self.trainer.max_epochs, "precision": precision}
