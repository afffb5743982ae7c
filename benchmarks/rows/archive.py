"""`predict` on 100 and on 1,000 simulated hours: memory should stay flat."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import Options, command, duration, machine
from benchmarks.pages import Table
from benchmarks.rows.workers import driving


def measure(_: Options) -> Iterator[Table]:
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        run = Path(temporary, "run")
        trees = "model=boosting", "model.trees=100", "data.vehicles=10"
        command("train", "task=crash_detection", *trees, f"output_dir={run}")
        for hours in (100, 1000):
            logs, out = driving(Path(temporary), hours), f"{temporary}/{hours}/"
            cost = command("predict", run / "model", logs, "--out", out, "--workers", 2)
            shown = f"{hours:,}", duration(cost.processor_s), f"{cost.peak_gb:.2f} GB"
            rows.append(
                dict(zip(("hours", "processor time", "largest process"), shown, strict=True))
            )
    yield Table("archive", rows, machine())
