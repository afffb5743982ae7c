"""The `logger` section of the config."""

import importlib.util
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from pydantic import field_validator

from datamodules.settings import Settings
from zoo.reports.figures import Figure
from zoo.reports.summary import Summary
from zoo.runs.instances import instance
from zoo.runs.run_folder import LOGS, MODEL
from zoo.runs.trial import Trial
from zoo.runtime.progress import Progress

_CONNECT_S = 30


@dataclass(frozen=True)
class Tracker:
    logger: Logger

    def record(self, summary: Summary, figures: Sequence[Figure], samples: Sequence[str]) -> None:
        """The results of a finished run. `samples`: see `Part.training_samples`."""
        self.logger.log_metrics(summary.flat())


@dataclass(frozen=True)
class _Wandb(Tracker):
    run: Any
    trial: Trial
    progress: Progress

    def record(self, summary: Summary, figures: Sequence[Figure], samples: Sequence[str]) -> None:
        import PIL.Image
        import wandb

        super().record(summary, figures, samples)
        self.run.log(
            {
                f"figures/{_word(figure.title)}": wandb.Image(
                    PIL.Image.open(io.BytesIO(figure.png)), caption=figure.caption
                )
                for figure in figures
            }
        )
        if samples:
            self.progress.say(f"The model is not logged, since it holds {' and '.join(samples)}.")
            return
        artifact = wandb.Artifact(_word(self.run.name)[:120], "model", metadata=summary.flat())
        artifact.add_dir(str(self.trial.folder / MODEL))
        self.run.log_artifact(artifact)


class Tracking(Settings):
    kind: Literal["csv", "wandb"]
    project: str | None = None
    entity: str | None = None
    group: str | None = None
    offline: bool = False

    @field_validator("kind")
    @classmethod
    def _installed(cls, kind: str) -> str:
        if kind == "wandb" and not importlib.util.find_spec("wandb"):
            raise ValueError("wandb is not installed. Install roadzoo's extra, '.[wandb]'.")
        return kind

    @contextmanager
    def open(self, trial: Trial, progress: Progress) -> Iterator[Tracker]:
        if self.kind == "csv":
            logger = CSVLogger(trial.folder, name=LOGS)
            yield Tracker(logger)
            logger.save()
            return

        import wandb

        def start(mode: Literal["offline"] | None) -> Any:
            return wandb.init(
                self.entity,
                self.project,
                dir=trial.folder / LOGS,
                name=trial.folder.resolve().name,
                group=self.group or trial.sweep,
                config=trial.config,
                mode=mode,
                settings=wandb.Settings(init_timeout=_CONNECT_S),
            )

        (trial.folder / LOGS).mkdir(exist_ok=True)
        try:
            # Without a key, an online run would wait at a prompt for ever.
            as_set = not self.offline and (
                wandb.setup().settings.mode in ("offline", "disabled")
                or wandb.login(prompt=False, verify=False)
            )
            run = start(None if as_set else "offline")
        except wandb.Error as error:
            progress.say(f"Logging offline, since W&B cannot be used: {str(error)[:200]}")
            wandb.teardown()
            run = start("offline")
        with run:
            yield _Wandb(WandbLogger(experiment=run), run, trial, progress)


@dataclass(frozen=True)
class CustomTracking:
    """A `logger` section that names any Lightning logger."""

    section: Mapping[str, Any]

    @contextmanager
    def open(self, trial: Trial, progress: Progress) -> Iterator[Tracker]:
        logger = instance(self.section, "logger", Logger, save_dir=str(trial.folder / LOGS))  # type: ignore[type-abstract]
        logger.log_hyperparams(trial.config)
        yield Tracker(logger)
        logger.finalize("success")


def tracking(section: Mapping[str, Any]) -> Tracking | CustomTracking:
    if "_target_" in section:
        return CustomTracking({key: value for key, value in section.items() if key != "kind"})
    return Tracking.check(section, "logger")


def _word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", text)
