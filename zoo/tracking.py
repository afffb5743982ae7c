"""The `logger` section of the config."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from pydantic import field_validator

from datamodules.settings import Settings
from zoo.run_folder import LOGS


class Tracking(Settings):
    kind: Literal["csv", "wandb"]
    project: str | None = None

    @field_validator("kind")
    @classmethod
    def _installed(cls, kind: str) -> str:
        if kind == "wandb" and not importlib.util.find_spec("wandb"):
            raise ValueError("wandb is not installed. Install roadzoo's extra, '.[wandb]'.")
        return kind

    @contextmanager
    def open(self, folder: Path, config: dict[str, Any]) -> Iterator[Logger]:
        if self.kind == "csv":
            logger = CSVLogger(folder, name=LOGS)
            yield logger
            logger.save()
            return

        import wandb

        (folder / LOGS).mkdir(exist_ok=True)
        # Without a key, an online run would wait at a prompt for ever.
        mode: Literal["offline"] | None = None if wandb.api.api_key else "offline"
        with wandb.init(
            project=self.project, name=folder.name, dir=folder / LOGS, config=config, mode=mode
        ) as run:
            yield WandbLogger(experiment=run)
