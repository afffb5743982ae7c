"""Reading tables beside `pandas.read_csv`. roadzoo also checks, orders and converts them."""

import argparse
import tempfile
import timeit
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks.common import command, machine, real_data
from datamodules.sources import build_source


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as temporary:
        clips, fleet = Path(temporary, "clips"), Path(temporary, "fleet")
        zipfile.ZipFile(next(real_data("hundred_car").glob("*.zip"))).extractall(clips)
        _compare("hundred_car", clips, lambda f: pd.read_csv(f, header=None, na_values="."))
        command("simulate", "--out", fleet, "data.vehicles=30", "data.minutes=60")
        for path in (real_data("iov_contest") / "121.csv", fleet / "train"):
            _compare("iov_contest", path, lambda f: pd.read_csv(f, parse_dates=["采集时间"]))


def _compare(kind: str, path: Path, peer: Callable[[Path], object]) -> None:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    reader = build_source({"kind": kind}).reader()
    ours, theirs = (
        min(timeit.repeat(read, number=1, repeat=4))
        for read in (lambda: list(reader.read(path, Counter())), lambda: list(map(peer, files)))
    )
    size = f"{len(files)} files, {sum(file.stat().st_size for file in files) / 1e6:.1f} MB"
    print(f"{kind}, {size}: {ours:.3f} s, pandas {theirs:.3f} s: {theirs / ours:.2f}x", flush=True)


if __name__ == "__main__":
    main()
