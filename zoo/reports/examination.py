"""What a path holds: its format, and the settings that read it. Readers and tasks are asked."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from datamodules.errors import UserError
from datamodules.health.scale import OtherUnit
from datamodules.recognition import Fit, Guess
from datamodules.recordings import CATEGORY, Notes, Recording
from datamodules.samplers import build_sampler
from datamodules.samplers.timed import SignalSampler
from datamodules.settings import component_kinds, find_component
from datamodules.signals import KNOWN, SENSORS, TIME, convert, model_unit
from datamodules.sources import Reader, build_source, merged, read_preset, with_preset
from datamodules.tables.heads import heads_of
from zoo import config
from zoo.config.groups import check_pair
from zoo.config.overrides import as_overrides
from zoo.tasks import build_task

_READERS = "datamodules.readers"
_USUAL = "recordings"  # the kind of a preset that names none
_MOST_RECORDINGS = 5
# The checks that need no model are the same for any windows.
_ANY_WINDOWS = {
    **{"kind": "windows", "window_s": 10, "stride_s": 1, "max_gap_s": 2, "resample": "average"},
    **dict.fromkeys(["train_stride_s", "first_end_s", "rate_hz", "min_rate_hz", "channels"]),
    **{"gravity": False, "exclude": []},
}


@dataclass(frozen=True)
class Found:
    reader: Reader
    settings: Mapping[str, Any]  # beyond the reader's defaults and the path
    defaults: Mapping[str, Any]
    recordings: list[Recording]
    notes: Notes
    problems: tuple[str, ...] = ()  # why a model would refuse some of the recordings

    @property
    def is_table(self) -> bool:
        """Whether its rows are records, as opposed to samples over time."""
        return not self.reader.over_time

    @property
    def overrides(self) -> list[str]:
        return as_overrides("data", self.settings, self.defaults)

    @property
    def labels(self) -> Counter[str]:
        return Counter(label for recording in self.recordings for label in recording.labels)

    def preset(self) -> str:
        """The settings as a YAML file, for `data.preset`."""
        earlier = (
            read_preset(Path(path).expanduser()) if (path := self.settings.get("preset")) else {}
        )
        settings = merged({"kind": self.reader.kind, **earlier}, self.settings)
        settings = {key: value for key, value in settings.items() if value and key != "preset"}
        text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
        return (
            f"# Guessed by roadzoo inspect. Correct it, then pass it as data.preset=FILE.\n{text}"
        )

    def tasks(self) -> list[str]:
        """Those that the labels suit, the likeliest first."""
        fits = {}
        for kind in component_kinds("zoo.tasks"):
            with contextlib.suppress(UserError):  # it cannot use this format
                check_pair(kind, self.reader.kind)
                settings = config.section("task", [f"task={kind}", f"data={self.reader.kind}"])
                fits[kind] = build_task(settings).suits(self.recordings)
        least = min(max([Fit.FALLBACK, *fits.values()]), Fit.LIKELY)
        return sorted((kind for kind in fits if fits[kind] >= least), key=lambda kind: -fits[kind])


def examine(path: Path, given: Mapping[str, Any]) -> Found:
    """`given` are the user's own settings, which win over any guess."""
    stated = with_preset(given, _USUAL)
    given = {key: value for key, value in given.items() if key != "kind"}
    kinds = [stated["kind"]] if "kind" in stated else component_kinds(_READERS)
    heads = heads_of(path, stated.get("encoding"))
    guesses: dict[str, Guess] = {
        kind: find_component(kind, "data", _READERS).recognise(heads, stated) for kind in kinds
    }
    # Of readers that fit alike, the one that needs the fewest settings knows the format.
    kind = max(kinds, key=lambda kind: (guesses[kind].fit, -len(guesses[kind].settings)))
    defaults = config.section("data", [f"data={kind}"])
    guessed = {} if given.get("preset") else guesses[kind].settings
    try:
        found = _read(path, defaults, merged(guessed, given))
    except UserError as error:
        if guesses[kind].fit > Fit.FALLBACK or len(kinds) == 1:
            raise
        others = " or ".join(f"data={other}" for other in kinds if other != kind)
        raise UserError(
            f"{error}\nIt was taken for data={kind}. If it is not, add {others}."
        ) from None
    if found.is_table:
        return found
    # The unit of time comes first, since the others are judged second by second.
    while "units" in defaults and (unit := next(_units(found), None)):
        found = _read(path, defaults, merged({"units": unit}, found.settings))
    return _examined(found)


def _read(path: Path, defaults: Mapping[str, Any], settings: Mapping[str, Any]) -> Found:
    all_columns = find_component(defaults["kind"], "data", _READERS).all_columns
    notes: Notes = Counter()
    values = merged(merged(defaults, all_columns), {**settings, "path": str(path)})
    reader = build_source(values).settled(notes)
    assert isinstance(reader, Reader)
    recordings = list(reader.read(path, notes))
    reader.require_settings_used(notes)
    return Found(reader, settings, defaults, recordings, notes)


def _units(found: Found) -> Iterator[dict[str, str]]:
    """The units that the readings themselves betray, and that no setting states yet."""
    first, some = found.recordings[0], found.recordings[:_MOST_RECORDINGS]
    slow = 0 < first.rate_hz < 0.3 and not (first.time_s % 1).any() and TIME in first.assumed
    errors = [_problem(recording, Counter(), _never_rests(recording)) for recording in some]
    asked = Counter(w for error in errors if isinstance(error, OtherUnit) for w in error.settings)
    # A setting holds for every file, so most of them must ask for it.
    words = [word for word, count in asked.most_common() if 2 * count > len(errors)]
    for word in ["time=ms", *words] if slow else words:
        name, unit = word.rpartition("units.")[2].split("=")
        if name not in found.settings.get("units", {}):
            yield {name: unit}


def _never_rests(recording: Recording) -> bool:
    """Whether its acceleration is hardly ever near 0 in any unit, and so includes gravity."""
    if not recording.signals.keys() >= {*SENSORS["acc"]}:
        return False
    sizes = np.linalg.norm([np.asarray(recording.signals[a]) for a in SENSORS["acc"]], axis=0)
    return bool((sizes < 0.4).sum() < 0.1 * (sizes >= 0).sum())


def _problem(recording: Recording, notes: Notes, gravity: bool = False) -> UserError | None:
    """What any model would refuse it for."""
    names = [name for name in recording.signals if name in KNOWN]
    if not (names := [name for name in names if recording.units[name] != CATEGORY]):
        return None
    channels = [{"name": name, "unit": KNOWN[name].unit} for name in names]
    signals = {"channels": channels, "rate_hz": 1, "gravity": gravity}
    sampler = build_sampler(_ANY_WINDOWS | {"signals": signals})
    assert isinstance(sampler, SignalSampler)
    try:
        sampler.require_sound(sampler.readings(recording, notes))
    except UserError as error:
        return error
    return None


def _examined(found: Found) -> Found:
    """With its problems, and with the known signals in their own units."""
    problems = [
        str(error) for recording in found.recordings if (error := _problem(recording, found.notes))
    ]

    def converted(recording: Recording) -> Recording:
        signals, units = dict(recording.signals), dict(recording.units)
        for name, values in recording.signals.items():
            if isinstance(values, np.ndarray):
                units[name] = model_unit(name, [recording.units[name]])
                where = f"Recording {recording.name}"
                signals[name] = convert(values, name, recording.units[name], units[name], where)
        return replace(recording, signals=signals, units=units)

    return replace(
        found, recordings=list(map(converted, found.recordings)), problems=tuple(problems)
    )
