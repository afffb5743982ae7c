"""Jobs as a SLURM array, through submitit."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, UncompletedJobError

from datamodules.errors import UserError
from zoo.runs.launchers.jobs import Job, announced, attempt

_QUICKEST_S, _SLOWEST_S = 1.0, 30.0
_FILES_S = 10.0  # a shared file system may show a job's result a little after it ends
# These choose the cluster, or are the user's own defaults for sbatch.
_KEPT = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SBATCH_")


class _Requeueable(submitit.helpers.Checkpointable):
    """On a requeue the same job starts again, and finds its own checkpoints."""

    def __call__(self, job: Job) -> str | None:
        return attempt(job)


def run_on_slurm(
    jobs: Sequence[Job], settings: Mapping[str, Any], folder: Path
) -> list[str | None]:
    if not shutil.which("sbatch") or not shutil.which("srun"):
        raise UserError(
            "hydra/launcher=slurm needs sbatch and srun. Here, use hydra/launcher=local."
        )
    options = {key: value for key, value in settings.items() if value not in (None, {})}
    logs = Path(options.pop("submitit_folder", folder / ".submitit")).expanduser()
    executor = submitit.AutoExecutor(
        logs, "slurm", slurm_max_num_timeout=options.pop("max_num_timeout", 0)
    )
    common = (
        "name",
        "timeout_min",
        "mem_gb",
        "nodes",
        "cpus_per_task",
        "gpus_per_node",
        "tasks_per_node",
    )
    options = {key if key in common else f"slurm_{key}": value for key, value in options.items()}
    submitted: list[Any] = []
    try:
        for nodes, alike in groupby(jobs, lambda job: job.nodes):
            executor.update_parameters(**{"nodes": nodes, "tasks_per_node": 1, **options})
            with _outside_this_job():
                submitted += executor.map_array(_Requeueable(), list(alike))
    except (FailedJobError, NameError, TypeError, ValueError, AssertionError) as error:
        raise UserError(f"The jobs were not submitted: {str(error).strip()[:300]}") from None
    arrays = ",".join(dict.fromkeys(job.job_id.partition("_")[0] for job in submitted))
    print(f"Submitted {len(jobs)} jobs as {arrays}. Their logs are in {logs}.", file=sys.stderr)
    try:
        return _wait(jobs, submitted, arrays)
    except KeyboardInterrupt:
        print(f"The jobs go on. To stop them: scancel {arrays}", file=sys.stderr)
        raise


@contextmanager
def _outside_this_job() -> Iterator[None]:
    """A job that is submitted from within another would inherit its tasks, memory and ranks."""
    if "SLURM_JOB_ID" not in os.environ:
        yield
        return
    kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
    with submitit.helpers.clean_env():
        os.environ.update(kept)
        yield


def _wait(jobs: Sequence[Job], submitted: Sequence[Any], arrays: str) -> list[str | None]:
    """By squeue and the result files. submitit would ask sacct, which not every cluster has."""
    problems: dict[int, str | None] = {}
    gone_s: dict[int, float] = {}
    started_s = time.monotonic()
    while len(problems) < len(jobs):
        time.sleep(min(_SLOWEST_S, max(_QUICKEST_S, (time.monotonic() - started_s) / 30)))
        queued = _queued(arrays)
        for number, submission in enumerate(submitted):
            if number in problems or queued is None or submission.job_id in queued:
                continue
            tasks = [submission.task(task) for task in range(submission.num_tasks)]
            if all(task.paths.result_pickle.exists() for task in tasks):
                try:
                    problems[number] = next(filter(None, submission.results()), None)
                except UncompletedJobError:
                    problems[number] = f"It failed or ran out of time. See {tasks[0].paths.stderr}."
            elif time.monotonic() - gone_s.setdefault(number, time.monotonic()) > _FILES_S:
                problems[number] = f"It was cancelled or killed. See {tasks[0].paths.stderr}."
            if number in problems and not announced(jobs[number], problems[number], len(jobs)):
                print(f"Finished: {jobs[number].title}", file=sys.stderr)
    return [problems[number] for number in range(len(jobs))]


def _queued(arrays: str) -> set[str] | None:
    """The jobs that are waiting or running. None: the controller does not answer just now."""
    command = ["squeue", "--noheader", "--array", "--format=%i", f"--jobs={arrays}"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode and not re.search("invalid job id", answer.stderr, re.IGNORECASE):
        return None
    return set(answer.stdout.split())
