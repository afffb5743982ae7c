"""What a path holds: its format, and the settings that read it."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from datamodules.errors import UserError
from datamodules.health.scale import OtherUnit
from datamodules.readers.accidents import OUTCOME
from datamodules.readers.exports import is_export
from datamodules.recordings import CATEGORY, Notes, Recording
from datamodules.samplers import build_sampler
from datamodules.samplers.timed import SignalSampler
from datamodules.signals import KNOWN, TIME, convert, model_unit
from datamodules.sources import Reader, build_source
from datamodules.tables.files import InputFile, list_tables
from datamodules.tables.headers import column_name
from datamodules.tables.parsing import header_of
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
    problems: tuple[str, ...] = ()  # why a model would refuse some of the recordings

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
        phone = any({"acc_x", "acc_y"} <= r.signals.keys() for r in self.recordings)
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
        unit := next((w for w in _units(found) if w.split("=")[0].lstrip("+") not in named), None)
    ):
        named.add(unit.split("=")[0].lstrip("+"))
        found = _read(path, kind, [*found.settings, unit])
    return found if found.is_table else _examined(found)


def _read(path: Path, kind: str, settings: list[str]) -> Found:
    task = "lethality" if kind in _OF_RECORDS else "crash_detection"
    config.check_pair(task, kind)
    section = config.compose([f"task={task}", f"data={kind}", *settings])["data"]
    notes: Notes = Counter()
    reader = build_source(section | {"path": str(path)}).settled(notes)
    assert isinstance(reader, Reader)
    recordings = list(reader.read(path, notes))
    reader.require_settings_used(notes)
    return Found(kind, settings, recordings, notes)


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
    """The settings for units that the readings themselves betray."""
    first = found.recordings[0]
    if 0 < first.rate_hz < 0.3 and not (first.time_s % 1).any() and TIME in first.assumed:
        yield "data.units.time=ms"
    errors = [_problem(own, Counter()) for own in found.recordings[:_MOST_FILES]]
    settings = Counter(w for own in errors if isinstance(own, OtherUnit) for w in own.settings)
    # A setting holds for every file, so most of them must ask for it.
    yield from (word for word, count in settings.most_common() if 2 * count > len(errors))


def _problem(recording: Recording, notes: Notes) -> UserError | None:
    """What any model would refuse it for."""
    names = [name for name in recording.signals if name in KNOWN]
    if not (names := [name for name in names if recording.units[name] != CATEGORY]):
        return None
    channels = [{"name": name, "unit": KNOWN[name].unit} for name in names]
    sampler = build_sampler(_window_settings() | {"signals": {"channels": channels, "rate_hz": 1}})
    assert isinstance(sampler, SignalSampler)
    try:
        sampler.require_sound(sampler.readings(recording, notes))
    except UserError as error:
        return error
    return None


@functools.cache
def _window_settings() -> config.Config:
    return dict(config.compose(["task=crash_detection"])["sampler"])


def _examined(found: Found) -> Found:
    """With its problems, and with the known signals in their own units."""
    problems = [str(error) for own in found.recordings if (error := _problem(own, found.notes))]

    def converted(own: Recording) -> Recording:
        signals, units = dict(own.signals), dict(own.units)
        for name, values in own.signals.items():
            if isinstance(values, np.ndarray):
                units[name] = model_unit(name, [own.units[name]])
                where = f"Recording {own.name}"
                signals[name] = convert(values, name, own.units[name], units[name], where)
        return replace(own, signals=signals, units=units)

    return replace(
        found, recordings=list(map(converted, found.recordings)), problems=tuple(problems)
    )
