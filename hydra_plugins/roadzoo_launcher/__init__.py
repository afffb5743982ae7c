"""What `hydra/launcher=local` and `slurm` name. Hydra takes launchers only from this package."""

from collections.abc import Sequence
from typing import Any

from hydra.core.utils import JobReturn, run_job
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class Collector(Launcher):
    """Composes each trial here and now. `roadzoo train` gathers them, and starts them itself."""

    def __init__(self, **settings: Any) -> None:
        """`roadzoo train` reads the settings from the config."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.context, self.collect, self.config = hydra_context, task_function, config

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        results = []
        for number, overrides in enumerate(job_overrides, initial_job_idx):
            trial = self.context.config_loader.load_sweep_config(self.config, list(overrides))
            trial.hydra.job.id = trial.hydra.job.num = number
            folder = "hydra.sweep.dir", "hydra.sweep.subdir"
            results.append(run_job(self.collect, trial, *folder, self.context))
        return results
