"""`roadzoo watch` and `predict` on an hour and on a day at 100 Hz: time and peak memory."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.common import command


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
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
            watch = command("watch", run / "model", "--replay", log)
            predict = command("predict", run / "model", log)
            print(f"{hours} h: watch {watch}; predict {predict}", flush=True)


if __name__ == "__main__":
    main()
