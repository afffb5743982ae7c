"""`roadzoo watch` and `predict` on an hour and on a day at 100 Hz: memory should stay flat."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import Options, command, duration, machine
from benchmarks.pages import Table


def measure(_: Options) -> Iterator[Table]:
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        run, data = Path(temporary, "run"), Path(temporary, "data")
        command("train", "task=impact", f"output_dir={run}")
        command("simulate", "task=impact", "data.vehicles=1", "data.pushes=150", "--out", data)
        header, *lines = (data / "vehicles" / "v1.csv").read_text().splitlines(keepends=True)
        cells = [line.partition(",")[2] for line in lines[:360_000]]
        for hours in (1, 24):
            with (log := Path(temporary, "log.csv")).open("w") as file:
                file.write(header)
                for hour in range(hours):
                    file.writelines(
                        f"{3600 * hour + n / 100:.2f},{row}" for n, row in enumerate(cells)
                    )
            costs = {
                "`watch --replay`": command("watch", run / "model", "--replay", log),
                "`predict`": command("predict", run / "model", log),
            }
            shown = {k: f"{duration(c.seconds)}, {c.peak_gb:.1f} GB" for k, c in costs.items()}
            rows.append({"hours": str(hours)} | shown)
    yield Table("day", rows, machine())
