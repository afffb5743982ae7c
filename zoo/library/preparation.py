"""From a config to data that is ready for a model. Decoded files may come from the cache."""

import hashlib
import json
from collections import Counter
from dataclasses import astuple, fields, replace
from pathlib import Path

import numpy as np

from datamodules.errors import UserError
from datamodules.readers.plain import for_any_vehicle
from datamodules.recordings import CATEGORY, Categories, Dataset, Event, Notes, Recording
from datamodules.samplers import build_sampler
from datamodules.sources import ORDINARY, Reader, Source, build_source
from datamodules.splits import Split
from datamodules.tables.files import natural_order
from datamodules.windows import Channel, InputSpec
from zoo.artifacts.folder import load_model
from zoo.config import Config
from zoo.runtime.cache import Arrays, Cache, digest
from zoo.tasks import Prepared, build_task

_RECORD = "record"


class Preparation:
    """The sections that say what is read and how it is split. Making one checks them."""

    def __init__(self, config: Config) -> None:
        self.source, self.task = build_source(config["data"]), build_task(config["task"])
        self.split, self.sampler = (
            Split.check(config["split"], "split"),
            build_sampler(config["sampler"]),
        )
        self.cache = Cache.check(config["cache"], "cache")
        if source := config["model"].get("source"):
            start = load_model(str(source), "cpu")
            self.sampler = self.sampler.continuing(start.sampler, start.estimator.past_windows)
            self.task = self.task.continuing(start.task)
            self.split = self.split.model_copy(update={"few_groups": True})
        self.ordinary = config["data"].get(ORDINARY)
        if self.ordinary and not self.task.takes_ordinary:
            raise UserError(f"data.ordinary has no effect: task={self.task.kind} raises no alarms.")

    def read(self) -> tuple[Source, Prepared, Notes]:
        """Also gives the source as its files settled it, and what was repaired."""
        source, dataset, notes = self.load()
        return source, self.task.prepare(dataset, self.split, self.sampler, notes), notes

    def load(self) -> tuple[Source, Dataset, Notes]:
        """As `read`, but gives the recordings, before they are split and cut."""
        if self.cache.dir:
            packed = self.cache.arrays(self._key, lambda: _pack(*self._load()))
            source, dataset, notes = _unpack(packed, self.source)
        else:
            source, dataset, notes = self._load()
        if self.ordinary:
            path = Path(str(self.ordinary)).expanduser()
            dataset = replace(dataset, ordinary=_ordinary(path, source, dataset, notes))
        return source, dataset, notes

    def _load(self) -> tuple[Source, Dataset, Notes]:
        notes: Notes = Counter()
        source = self.source.settled(notes)
        return source, source.load(notes), notes

    def _key(self) -> str:
        contents = {}
        if isinstance(self.source, Reader):
            for path in sorted({file.path for file in self.source.files(self.source.location)}):
                with path.open("rb") as file:
                    contents[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
        return digest("data", self.source.plain(), contents)


def _ordinary(path: Path, source: Source, labelled: Dataset, notes: Notes) -> Dataset:
    """Logs in the source's own format or as plain tables, with any of the labelled channels."""
    if not path.exists():
        raise UserError(f"data.ordinary={path} does not exist.")
    units = {name: each.units[name] for each in labelled.recordings for name in each.signals}
    channels = [
        Channel(name=name, unit=unit, categories=() if unit == CATEGORY else None)
        for name, unit in units.items()
    ]
    reader = for_any_vehicle(source.reader(), InputSpec(channels=tuple(channels), rate_hz=1))
    recordings = sorted(reader.read(path, notes), key=lambda each: natural_order(each.name))
    return Dataset(recordings, reader.model_copy(update={"path": str(path)}).folds_file)


def _pack(source: Source, dataset: Dataset, notes: Notes) -> Arrays:
    """All arrays of a type end to end, since a file of many small ones is slow to read."""
    lots: dict[str, list[np.ndarray]] = {}

    def put(array: np.ndarray) -> str:
        lots.setdefault(array.dtype.name, []).append(array)
        return array.dtype.name

    described = [
        {field.name: getattr(recording, field.name) for field in fields(recording)}
        | {
            "time_s": [put(recording.time_s), len(recording.time_s)],
            "events": recording.events and list(map(astuple, recording.events)),
            "signals": {
                name: [put(values.codes), values.names]
                if isinstance(values, Categories)
                else [put(values), None]
                for name, values in recording.signals.items()
            },
        }
        for recording in dataset.recordings
    ]
    record = json.dumps([source.plain(), described, notes], default=float).encode()
    return {_RECORD: np.frombuffer(record, np.uint8)} | {
        k: np.concatenate(v) for k, v in lots.items()
    }


def _unpack(arrays: Arrays, asked: Source) -> tuple[Source, Dataset, Notes]:
    settings, described, notes = json.loads(arrays[_RECORD].tobytes())
    used: Counter[str] = Counter()

    def take(kind: str, count: int) -> np.ndarray:
        used[kind] += count
        return arrays[kind][used[kind] - count : used[kind]]

    recordings = []
    for entry in described:
        time_s, events = take(*entry["time_s"]), entry["events"]
        signals: dict[str, np.ndarray | Categories] = {}
        for name, (kind, names) in entry["signals"].items():
            values = take(kind, len(time_s))
            signals[name] = values if names is None else Categories(values, tuple(names))
        recordings.append(
            replace(
                Recording(**entry),
                time_s=time_s,
                signals=signals,
                events=None if events is None else tuple(Event(*event) for event in events),
                pauses_s=tuple(entry["pauses_s"]),
                assumed=tuple(entry["assumed"]),
                added=tuple(entry["added"]),
            )
        )
    folds: Path | None = asked.folds_file if isinstance(asked, Reader) else None
    return build_source(settings), Dataset(recordings, folds), Counter(notes)
