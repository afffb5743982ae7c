"""Finding finished runs, and reading what they stored."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.errors import UserError
from datamodules.splits import ALL
from zoo.artifacts.manifest import CARD
from zoo.reports.summary import FoldResult, Summary
from zoo.runs import run_folder
from zoo.runs.finished import damaged_files
from zoo.tasks import Task, build_task
from zoo.tasks.scoring import with_missed

# These say where things are, or are checked by their outcome.
_NOT_OF_A_RECIPE = ("split.", "data.path", "data.kind")
_NOT_COMPARED = (run_folder.REPORT, CARD)
_TEXT_COLUMNS = ("recording", "group", "mode")


@dataclass(frozen=True)
class Run:
    folder: Path
    summary: Summary
    settings: dict[str, Any]  # by dotted key
    seed: int
    folds: list[FoldResult]  # one, or all
    task: Task

    @classmethod
    def read(cls, folder: Path) -> Run:
        damaged = [path for path in damaged_files(folder) if path.name not in _NOT_COMPARED]
        if damaged:
            raise UserError(
                f"{damaged[0]} is missing, or not as its run wrote it. Repeat the run's command "
                "to make it again."
            )
        try:
            record = json.loads((folder / run_folder.RECORD).read_text("utf-8"))
            manifest = json.loads((folder / run_folder.MODEL / "manifest.json").read_text("utf-8"))
            settings = {
                key: value
                for key, value in _flat(record["config"])
                if not key.startswith(_NOT_OF_A_RECIPE)
            }
            summary, task = Summary.read(folder / run_folder.METRICS), build_task(manifest["task"])
            folds = summary.folds or [summary.as_fold(task, record["data_sha256"])]
            seed = settings.pop("seed")
            return cls(folder, summary, settings, seed, folds, task)
        except FileNotFoundError, AttributeError, ValueError, KeyError, TypeError:
            path = folder / run_folder.RECORD
            raise UserError(f"{path} is missing or damaged, or is not from roadzoo.") from None

    def predictions(self) -> pd.DataFrame:
        path = self.folder / run_folder.PREDICTIONS
        text = dict.fromkeys([*_TEXT_COLUMNS, *self.task.named_columns], "str")
        read = partial(pd.read_csv, dtype=text, keep_default_na=False, na_values=[""])
        try:
            frame = read(path)
            whole = (
                len(frame) == self.summary.split["test"].windows
                and frame["score"].dtype.kind in "fi"
            )
        except ValueError, KeyError:
            whole = False
        if not whole:
            raise UserError(f"{path} is not as its run wrote it.")
        missed = self.folder / run_folder.MISSED
        return with_missed(frame, read(missed) if self.task.scores_unlabelled else None)

    @property
    def size_mb(self) -> float:
        files = (self.folder / run_folder.MODEL).rglob("*")
        return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def find_runs(paths: Sequence[Path]) -> tuple[list[Run], list[Path]]:
    """The finished runs at or under these paths, and the folders of unfinished ones."""
    folders: dict[Path, Path] = {}
    # SWEEP/* also names Hydra's record of the sweep, and perhaps its cache.
    for path in [path for path in paths if not path.is_file() and path.name[:1] != "."] or paths:
        # A run that has lost its record must be named, not passed over.
        results = (
            file
            for file in path.rglob(run_folder.METRICS)
            if file.with_name(run_folder.MODEL).is_dir()
        )
        if not (records := sorted([*path.rglob(run_folder.RECORD), *results])):
            raise UserError(f"{path} holds no run." if path.exists() else f"{path} does not exist.")
        folders |= {record.parent.resolve(): record.parent for record in records}
    # A run of all folds speaks for its folds' own runs, even while it is unfinished.
    folders = {
        path: folder
        for path, folder in folders.items()
        if not (path.parent.name == run_folder.FOLDS and _has_folds(path.parent.parent, folders))
    }
    finished = [folder for folder in folders.values() if (folder / run_folder.METRICS).is_file()]
    if not finished:
        raise UserError("None of these runs has finished. Repeat their command to resume them.")
    return list(map(Run.read, finished)), [f for f in folders.values() if f not in finished]


def _has_folds(folder: Path, found: Collection[Path]) -> bool:
    try:
        record = json.loads((folder / run_folder.RECORD).read_bytes())
        return folder in found and record["config"]["split"]["fold"] == ALL
    except OSError, ValueError, KeyError, TypeError:
        return False


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
