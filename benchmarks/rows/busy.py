"""Training on two cores while another program spins on one of them, beside the same without it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.common import Options, Timing, command, machine, slowdown
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS


def measure(options: Options) -> Iterator[Table]:
    """Of `crash_detection`, unless `--task` names others. It takes `--set`."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, cores)
    os.environ.pop("OMP_NUM_THREADS", None)
    rows = []
    for task in options.tasks if len(options.tasks) < len(PROTOCOLS) else ["crash_detection"]:
        overrides, idle, busy = [*PROTOCOLS[task].overrides(), *options.overrides], [], []
        for _ in range(options.repeats):
            idle.append(_train(overrides))
            with _taken(cores[-1]):
                busy.append(_train(overrides))
        work = f"`{' '.join([f'task={task}', *options.overrides])}` with one of two cores taken"
        rows.append(slowdown(work, Timing(busy), "on an idle machine", Timing(idle)))
    yield Table("slowdown", rows, machine())


def _train(overrides: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return command("train", *overrides, f"output_dir={folder}").seconds


@contextmanager
def _taken(core: int) -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            os.sched_setaffinity(other.pid, [core])
            yield
        finally:
            other.kill()
