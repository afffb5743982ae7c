"""Training each task's default on its simulated data, and on ten times as much."""

import tempfile
from collections.abc import Iterator

from benchmarks.common import Options, command, grown, machine
from benchmarks.pages import Table

_SIZES = {
    "collision_time": ("vehicles", 300),
    "crash_detection": ("vehicles", 50),
    "vru": ("people", 25),
    "impact": ("vehicles", 25),
    "lethality": ("rows", 20_000),
}


def measure(options: Options) -> Iterator[Table]:
    rows = []
    for task in options.tasks:
        (key, usual), trained, reported = _SIZES[task], [], []
        for size in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                run, page = f"{folder}/run", f"{folder}/comparison.html"
                words = f"task={task}", f"data.{key}={size}", f"output_dir={run}"
                trained.append(command("train", *words))
                reported.append(command("report", run, "--out", page))
        rows.append(
            {
                "task": f"`{task}`",
                "`train`": grown([cost.seconds for cost in trained]),
                "`report`": grown([cost.seconds for cost in reported]),
                "most memory": " → ".join(f"{cost.peak_gb:.1f}" for cost in trained) + " GB",
            }
        )
    yield Table("growth", rows, machine())
