"""Reading tables beside `pandas.read_csv`, which is told their encoding and layout."""

import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.common import Options, in_turns, machine, versus
from benchmarks.pages import Table
from benchmarks.protocol import real_data
from datamodules.sources import Reader, build_source
from zoo.config import compose


def measure(_: Options) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as temporary:
        clips, contest, police, trips, taps = (Path(temporary, name) for name in "abcde")
        for archive, folder in (("hundred_car", clips), ("accidents", police)):
            with zipfile.ZipFile(next(real_data(archive).glob("*.zip"))) as files:
                files.extractall(folder)
        for name, folder in (("phones", trips), ("taps", taps)):
            folder.mkdir()
            for file in real_data(name).rglob("*.parquet"):
                pd.read_parquet(file).to_csv(folder / f"{file.stem}.csv", index=False)
        contest.write_bytes((real_data("iov_contest") / "121.csv").read_bytes())  # without labels
        rows = [
            _compare("phone trips", "recordings", trips),
            _compare("short phone logs", "recordings", taps),
            _compare("100-Car clips", "hundred_car", clips, header=None, na_values="."),
            _compare("one contest log", "iov_contest", contest, parse_dates=["采集时间"]),
            _compare("police records", "prf", police, sep=";", decimal=",", encoding="cp1252"),
        ]
    yield Table("speed", rows, machine())


def _compare(what: str, kind: str, path: Path, **layout: Any) -> dict[str, str]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    task = {"prf": "lethality", "recordings": "vru"}.get(kind, "collision_time")
    source = build_source(compose([f"task={task}", f"data={kind}", f"data.path={path}"])["data"])
    reader = source.settled(Counter())
    assert isinstance(reader, Reader)
    ours, theirs = in_turns(
        lambda: list(reader.read(path, Counter())),
        lambda: [pd.read_csv(file, **layout) for file in files],
    )
    size = f"{len(files)} files, " * (len(files) > 1)
    size += f"{sum(file.stat().st_size for file in files) / 1e6:.0f} MB"
    return versus(f"reading {what}: {size}", ours, f"pandas {version('pandas')}", theirs)
