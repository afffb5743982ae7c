"""Jobs side by side, in processes that each keep their own GPUs and share of the cores."""

import contextlib
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, cast

from pydantic import PositiveInt

from datamodules.settings import Settings
from zoo.runs.launchers.jobs import Job, announced, attempt


class Local(Settings):
    n_jobs: PositiveInt | None


def slots(
    n_jobs: int | None, devices: int, gpus: Sequence[str], cores: int
) -> list[dict[str, str]]:
    """The environment of each worker. More workers than GPUs take turns on them."""
    count = n_jobs or (max(1, len(gpus) // devices) if gpus else max(2, cores // 4 // devices))
    threads = os.environ.get("OMP_NUM_THREADS", str(max(1, cores // count)))
    found = [{"OMP_NUM_THREADS": threads, "TTY_COMPATIBLE": "0"} for _ in range(count)]
    for number, slot in enumerate(found if gpus else []):
        assigned = (
            gpus[(number * devices + n) % len(gpus)] for n in range(min(devices, len(gpus)))
        )
        slot["CUDA_VISIBLE_DEVICES"] = ",".join(assigned)
    return found


def run_side_by_side(jobs: Sequence[Job], settings: Mapping[str, Any]) -> list[str | None]:
    n_jobs = Local.check(settings, "hydra.launcher").n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    free = slots(n_jobs, max(job.devices for job in jobs), _gpus(), cores or 1)[: len(jobs)]
    context, waiting = multiprocessing.get_context("spawn"), deque(range(len(jobs)))
    problems: list[str | None] = [None] * len(jobs)
    busy: dict[Any, tuple[Any, dict[str, str], int]] = {}

    def hand_out(pipe: Any, process: Any, slot: dict[str, str]) -> None:
        if waiting:
            busy[pipe] = process, slot, waiting.popleft()
            pipe.send(jobs[busy[pipe][2]])
        else:
            pipe.close()
            ending.append(process)

    ending: list[Any] = []
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while busy or waiting:
            while free and waiting:
                ours, theirs = context.Pipe()
                process = context.Process(target=_work, args=(theirs, slot := free.pop()))
                process.start()
                theirs.close()
                hand_out(ours, process, slot)
            for pipe in cast(list[Any], wait(list(busy))):
                process, slot, number = busy.pop(pipe)
                try:
                    problems[number] = pipe.recv()
                except EOFError, OSError:
                    process.join()
                    problems[number] = f"Its process ended with {process.exitcode}. Out of memory?"
                    free.append(slot)
                else:
                    hand_out(pipe, process, slot)
                announced(jobs[number], problems[number], len(jobs))
    finally:
        signal.signal(signal.SIGTERM, before)
        for pipe, (process, _, _) in busy.items():
            pipe.close()
            process.terminate()
            process.join()
        for process in ending:
            process.join()
    return problems


def _work(pipe: Connection, environment: dict[str, str]) -> None:
    os.environ.update(environment)  # before anything imports torch
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            pipe.send(attempt(pipe.recv()))


def _gpus() -> list[str]:
    drivers = any(Path("/dev", name).exists() for name in ("nvidiactl", "kfd", "dxg"))
    if sys.platform == "linux" and not drivers:  # no need to wait for torch's import
        return []
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = torch.cuda.device_count()
    return visible.split(",")[:count] if visible else list(map(str, range(count)))
