"""A run's folder: its name, and the rule that no run overwrites another's results."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from datamodules.errors import UserError
from zoo.config import DEFAULT_PARENT, Config
from zoo.runtime.writing import discard, write_json

RECORD, LOCK = "run.json", ".lock"
MODEL, CHECKPOINTS, LOGS = "model", "checkpoints", "logs"
PREDICTIONS, MISSED, REPORT = "predictions.csv", "missed.csv", "report.html"
FOLDS = "folds"  # with `split.fold=all`, a run for each fold is in here
OUT_OF_FOLD = "out_of_fold.parquet"  # in such a run: what pooling needs of it
FURTHER = "further.parquet"  # the same of other sets of sensors, and of ordinary driving
METRICS = "metrics.json"  # written last: it marks a run as finished
RESULTS = (MODEL, REPORT, PREDICTIONS, METRICS)

_NOT_PART_OF_THE_RESULT = ("output_dir", "logger", "cache")


def choose_folder(config: Config, names: Mapping[str, str], in_sweep: bool) -> Path:
    given = Path(str(config["output_dir"])).expanduser() if config["output_dir"] else None
    if given and not in_sweep:
        return given
    digest = hashlib.sha256(json.dumps(identity(config), sort_keys=True).encode()).hexdigest()
    slug = "-".join([*names.values(), f"fold{config['split']['fold']}"])
    return (given or Path(DEFAULT_PARENT)) / f"{slug}-{digest[:8]}"


def is_result(path: Path) -> bool:
    return path.name in (*RESULTS, MISSED, RECORD) and path.with_name(RECORD).is_file()


def check_settings(folder: Path, config: Config) -> None:
    """Refuse a folder that holds anything of a run with other settings."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"output_dir={folder} is a file. Name a folder.")
    record = _record(folder)
    if record and (changed := _differences(record["config"], identity(config))):
        raise UserError(
            f"{folder} holds a run with other settings ({', '.join(changed[:4])}). "
            "Choose another output_dir, or leave it out to get a new folder."
        )


def check_data(folder: Path, data_sha256: str) -> None:
    if (record := _record(folder)) and record["data_sha256"] != data_sha256:
        raise UserError(
            f"{folder} holds a run on other data: the files or the fold table have changed. "
            "Choose another output_dir."
        )


def set_aside_if_other(folder: Path, config: Config) -> None:
    """Rename a run with other settings, so that this one can have its folder."""
    if (record := _record(folder)) and record["config"] != identity(config):
        names = (folder.with_name(f"{folder.name}-earlier-{n}") for n in itertools.count(1))
        folder.rename(next(name for name in names if not name.exists()))


@contextmanager
def claim(folder: Path, config: Config, data_sha256: str) -> Iterator[None]:
    """Hold the folder for one run with these settings and data."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UserError(f"Another run is writing to {folder}. Choose another output_dir.") from None
    try:
        check_settings(folder, config)
        check_data(folder, data_sha256)
        for litter in (*folder.glob(".*.partial"), *folder.glob(f"{CHECKPOINTS}/**/.*.partial")):
            discard(litter)  # of a run that was killed
        write_record(folder, config, data_sha256)
        yield
    finally:
        lock.release()


def write_record(folder: Path, config: Config, data_sha256: str) -> None:
    """Unless the folder already holds results, with a record of theirs."""
    if not _record(folder):
        folder.mkdir(parents=True, exist_ok=True)
        write_json({"config": identity(config), "data_sha256": data_sha256}, folder / RECORD)


def recorded_data(folder: Path) -> str:
    """The hash of a finished run's data and split."""
    record = _record(folder)
    assert record
    return str(record["data_sha256"])


def _record(folder: Path) -> dict[str, Any] | None:
    """What the folder says of the run whose results it holds, if it holds any."""
    ours = (*RESULTS, MISSED, f"{CHECKPOINTS}/**/*.ckpt", f"{FOLDS}/*/{OUT_OF_FOLD}")
    results = [path for pattern in ours for path in folder.glob(pattern)]
    if (folder / RECORD).exists():
        try:
            record = json.loads((folder / RECORD).read_text("utf-8"))
            record = {key: record[key] for key in ("config", "data_sha256")}
            return record if results else None  # a run that failed at its start left nothing
        except ValueError, KeyError, TypeError:
            raise UserError(
                f"{folder / RECORD} is damaged, or not from this run. Choose another output_dir."
            ) from None
    if results:
        raise UserError(f"{results[0]} is not from this run. Choose another output_dir.")
    return None


def identity(config: Config) -> Config:
    """As the record has it: JSON makes a key such as 1 into text."""
    kept = {key: value for key, value in config.items() if key not in _NOT_PART_OF_THE_RESULT}
    return dict(json.loads(json.dumps(kept)))


def _differences(old: Any, new: Any, key: str = "") -> list[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [key[1:] if isinstance(old, dict) else f"{key[1:]}={old}"]
    names = dict.fromkeys([*old, *new])
    return [
        d for name in names for d in _differences(old.get(name), new.get(name), f"{key}.{name}")
    ]
