"""Where the jobs of a sweep or a search run. One that fails stops no other."""

import gc
import sys
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from datamodules.errors import UserError


class Job(Protocol):
    """Plain data that can be sent to another process. Called again, it goes on where it stopped."""

    @property
    def title(self) -> str: ...

    @property
    def nodes(self) -> int: ...

    @property
    def devices(self) -> int:
        """On each node."""

    def __call__(self) -> object: ...


def attempt(job: Job) -> str | None:
    """Run a job, and say why it failed, if it did."""
    try:
        job()
    except (UserError, OSError) as error:
        return str(error)
    except Exception as error:  # such as a GPU out of memory
        traceback.print_exc()
        return f"{type(error).__name__}: {str(error)[:300]}"
    finally:
        gc.collect()  # a Trainer and its features refer to each other
    return None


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


def announced(job: Job, problem: str | None, count: int) -> str | None:
    """In a long sweep, a failure is worth knowing of before the end."""
    if problem and count > 1:
        print(f"Failed, and going on: {job.title}", file=sys.stderr)
    return problem
