"""Where the jobs of a sweep or a search run. One that fails stops no other."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.runs.launchers.jobs import Job, announced, attempt


def launch(jobs: Sequence[Job], settings: Mapping[str, Any], folder: Path) -> list[str]:
    """Returns a line for each job that failed. Without a `kind`, they run here, one by one."""
    settings = {key: value for key, value in settings.items() if key != "_target_"}
    kind = settings.pop("kind", None)
    if not jobs:
        return []
    if kind == "slurm":
        from zoo.runs.launchers.slurm import run_on_slurm

        problems = run_on_slurm(jobs, settings, folder)
    elif kind == "local":
        from zoo.runs.launchers.local import run_side_by_side

        problems = run_side_by_side(jobs, settings)
    else:
        problems = [announced(job, attempt(job), len(jobs)) for job in jobs]
    return [f"{job.title}: {why}" for job, why in zip(jobs, problems, strict=True) if why]
