"""What a path holds: its format, and the settings that read it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from datamodules.clocks import TIME
from datamodules.errors import UserError
from datamodules.exports import is_export
from datamodules.files import InputFile, list_tables
from datamodules.motion import SENSORS, steady_pulls, too_fast
from datamodules.readers.accidents import OUTCOME
from datamodules.recordings import Notes, Recording
from datamodules.sources import Reader, build_source
from datamodules.tables import column_name, header_of
from zoo import config

_SIGNAL_HEADERS = {
    TIME: r".*(time|zeit|clock|date).*",
    **{f"acc_{a}": rf"(a|acc\w*?|gf)[_. ]?{a}\b.*|{a}[_ ]acc.*" for a in "xyz"},
    **{f"gyro_{a}": rf"(w|g|gyr\w*?)[_. ]?{a}\b.*|{a}[_ ]gyr.*" for a in "xyz"},
}
_RECORD_HEADERS = {
    OUTCOME: r".*(fatal|death|killed|dead|mort|severity|outcome).*",
    "date": r".*(date|datum|data).*",
    TIME: r".*(time|hour|zeit|hora).*",
    "latitude": r"lat(itude)?|.*_lat(itude)?",
    "longitude": r"(.*_)?(lon|lng|long|longitude)",
}
_OF_RECORDS = "prf", "accidents"
_MOST_FILES = 5


@dataclass(frozen=True)
class Found:
    kind: str
    settings: list[str]  # overrides, beyond data and data.path
    recordings: list[Recording]
    notes: Notes

    @property
    def is_table(self) -> bool:
        """Whether its rows are records, as opposed to samples over time."""
        return self.kind in _OF_RECORDS

    @property
    def tasks(self) -> list[str]:
        """Those that the labels suit, the likeliest first."""
        if self.is_table:
            return ["lethality"]
        labels = {re.sub(r"[\s-]+", "_", label) for label in self.labels}
        if self.kind != "recordings" or not labels:
            return ["collision_time", "crash_detection"] * any(r.events for r in self.recordings)
        modes, events = (
            config.compose([f"task={task}"])["task"] for task in ("vru", "crash_detection")
        )
        phone = all({"acc_x", "acc_y"} <= r.signals.keys() for r in self.recordings)
        if phone and labels & {*modes["vulnerable"], *modes["not_vulnerable"]}:
            return ["vru"]
        if labels & {*events["crashes"], *events["near_crashes"]} or not phone:
            return ["crash_detection", "collision_time"]
        return ["impact"]

    @property
    def labels(self) -> Counter[str]:
        found = Counter(event.label for r in self.recordings for event in r.events or ())
        return found + Counter(r.label for r in self.recordings if r.label)


def examine(path: Path, given: list[str]) -> Found:
    """`given` are the user's own overrides, which win over any guess."""
    chosen = [word.removeprefix("data=") for word in given if word.startswith("data=")]
    given = [word for word in given if not word.startswith("data=")]
    kind, guesses = _guess(path, chosen[-1] if chosen else None)
    named = {word.partition("=")[0].lstrip("+") for word in given}
    settings = [word for word in guesses if word.partition("=")[0] not in named] + given
    found = _read(path, kind, settings)
    # The unit of time comes first, since the others are judged second by second.
    while kind == "recordings" and (
        unit := next((w for w in _units(found) if w.split("=")[0] not in named), None)
    ):
        named.add(unit.split("=")[0])
        found = _read(path, kind, [*found.settings, unit])
    return found


def _read(path: Path, kind: str, settings: list[str]) -> Found:
    task = "lethality" if kind in _OF_RECORDS else "crash_detection"
    config.check_pair(task, kind)
    section = config.compose([f"task={task}", f"data={kind}", *settings])["data"]
    notes: Notes = Counter()
    reader = build_source(section | {"path": str(path)}).settled(notes)
    assert isinstance(reader, Reader)
    return Found(kind, settings, list(reader.read(path, notes)), notes)


def _guess(path: Path, kind: str | None) -> tuple[str, list[str]]:
    """By the headers of a few tables."""
    reader = build_source({"kind": "recordings"})
    assert isinstance(reader, Reader)
    files = [f for f in reader.files(path) if not f.matches("^(recordings|events|folds)$")]
    if not files and not list_tables(path):
        raise UserError(f"{path} holds no table: no CSV, text, Parquet or Excel file.")
    for file in sorted(files, key=lambda file: (not is_export([file]), _is_aside(file)))[
        :_MOST_FILES
    ]:
        headers = header_of(file)
        names = [column_name(header) for header in headers]
        if "采集时间" in names or (
            len(headers) >= 79 and all(re.fullmatch(r"[-\d.,eE+]*", h) for h in headers)
        ):
            return kind or ("iov_contest" if "采集时间" in names else "hundred_car"), []
        if {"data_inversa", "mortos"} <= {*names}:
            return kind or "prf", []
        if is_export([file]):
            break
        if "path" in names or not names:
            continue
        roles = _mapping(headers, _RECORD_HEADERS)
        if kind == "accidents" or (not kind and OUTCOME in roles):
            return "accidents", _overrides(roles)
        return kind or "recordings", _overrides(_mapping(headers, _SIGNAL_HEADERS))
    return kind or "recordings", []


def _is_aside(file: InputFile) -> bool:
    return file.matches("label|event|readme|meta|device|^time$")


def _mapping(headers: list[str], patterns: dict[str, str]) -> dict[str, str]:
    """For each role, a header of its own name, or else the first that looks like it."""
    found: dict[str, str] = {}
    for role, pattern in patterns.items():
        free = [header for header in headers if header not in found.values()]
        alike = [
            h for h in free if re.fullmatch(pattern, h.strip().casefold().replace(" ", "_", 1))
        ]
        if alike := sorted(alike, key=lambda h: column_name(h) not in (role, "time_s", "fatal")):
            found[role] = alike[0]
    return found


def _overrides(roles: dict[str, str]) -> list[str]:
    return [
        f"data.columns.{role}={config.quoted(header)}"
        for role, header in roles.items()
        if column_name(header) not in (role, "time_s", "fatal")
    ]


def _units(found: Found) -> Iterator[str]:
    """Those that the readings themselves betray."""
    first = found.recordings[0]
    signals = {name: own for name, own in first.signals.items() if isinstance(own, np.ndarray)}
    if 0 < first.rate_hz < 0.3 and not (first.time_s % 1).any():
        yield "data.units.time=ms"
    if set(SENSORS["acc"]) <= signals.keys():
        pulls = steady_pulls(first.time_s, signals)
        if np.mean((pulls > 0.8) & (pulls < 1.5)) > 0.7:
            yield "data.units.acc=g"
    if any(too_fast(signals[axis]) for axis in signals.keys() & SENSORS["gyro"]):
        yield "data.units.gyro=deg/s"
