"""Whole commands, start-up included: time and peak memory, at the usual size and ten times it."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.common import command, real_data


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    study = real_data("hundred_car")
    with tempfile.TemporaryDirectory() as temporary:
        run, out = Path(temporary, "study"), Path(temporary, "predictions.csv")
        train = ["train", "model=efficientnet_b4", "task=collision_time"]
        real = ["data=hundred_car", f"data.path={study}", f"output_dir={run}"]
        phones = ["data=recordings", f"data.path={real_data('phones')}", f"output_dir={run}2"]
        rows: dict[str, list[object]] = {
            "--help": ["--help"],
            "list": ["list"],
            "train --help": ["train", "--help"],
            "train, simulated": [*train, f"output_dir={temporary}/usual"],
            "train, ten times that": [*train, "data.vehicles=3000", f"output_dir={temporary}/big"],
            "train, 100-Car": [*train, *real],
            "predict, 100-Car": ["predict", run / "model", study, "--out", out],
            "train task=vru, phones": ["train", "task=vru", *phones],
        }
        sizes = {
            "crash_detection": ("vehicles", 50),
            "vru": ("people", 25),
            "impact": ("vehicles", 25),
            "lethality": ("rows", 20_000),
        }
        for task, (key, usual) in sizes.items():
            for size in (usual, 10 * usual):
                own = [f"task={task}", f"data.{key}={size}"]
                rows[f"train {' '.join(own)}"] = ["train", *own, f"output_dir={run}{task}{size}"]
        for name, arguments in rows.items():
            print(f"{name}: {command(*arguments)}", flush=True)


if __name__ == "__main__":
    main()
