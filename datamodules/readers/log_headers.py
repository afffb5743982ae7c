"""Which columns of a log that nobody has described are its clock and its sensors."""

import re

import numpy as np

from datamodules import units
from datamodules.readers.apps import GROUP, LABEL, RECORDING
from datamodules.signals import SENSORS, SPEED, TIME
from datamodules.tables.clocks import HEADERS
from datamodules.tables.headers import plain, without_unit, words
from datamodules.tables.heads import Head

# Patterns match all the `words` of a header without its unit; {} is the axis. The best comes first.
_AXES = {
    "acc": [
        r"(total |raw )?(acc|accel\w*)( \w+)?? ?{}( axis)?|{}( axis)? acc\w*|g ?f ?{}",
        r"a ?{}",
        r"(\w+ )*(\w*accel\w*|acc)( \w+)?? ?{}( axis)?",
    ],
    "gyro": [
        r"(\w+ )*(gyr\w*|rotation rate|angular \w+) ?{}( axis)?|{}( axis)? gyr\w*",
        r"[wg] ?{}",
    ],
}
_CLOCK = r"time|stamp|zeit|clock|date|elapsed|tiempo|temp[so]\b|^(t|ts|sec|secs|seconds|ms|millis)$"
_NO_CLOCK = r"trouble|codes|\bmil\b|remaining|collision|headway|\d+ ?(kph|mph)|mile|\blap\b"
_SPEED = r"((vehicle|gps|obd|car|ground) )?(speed|velocity)( (sensor|obd|gps))?"
_ROLES = {
    RECORDING: r"(recording|trip|session|journey|drive|trial)( (id|no|number|name))?",
    GROUP: r"(group|subject|person|user|participant|driver|vehicle|veh)( (id|no|number|name))?",
    LABEL: r"label|class|activity|transport(ation)? mode",
}


def guess(head: Head) -> dict[str, str]:
    """The header of each column that is there under another name than ours."""
    found = {TIME: header} if (header := _clock(head)) else {}
    for sensor, patterns in _AXES.items():
        found |= _sensor(head, sensor, patterns)
    if "acc_x" not in found and not head.file.matches("magn|gravity|orient"):
        found |= _sensor(head, "gyro" if head.file.matches("gyr") else "acc", ["{}"])
    for header in head.headers:
        name, unit = units.split_header(header, "speed")
        # Without a unit it keeps its own name, and is not taken for m/s.
        if unit and units.size(unit, "speed") and re.fullmatch(_SPEED, words(name)):
            found.setdefault(SPEED, header)
    ours = {plain(without_unit(header)) for header in head.headers}
    ours |= {TIME} if ours & set(map(plain, HEADERS)) else set()
    ours |= {SPEED} if SPEED in {plain(without_unit(h, "speed")) for h in head.headers} else set()
    return {name: header for name, header in found.items() if plain(name) not in ours}


def guess_roles(head: Head) -> dict[str, str]:
    """The columns that tell the recordings in one table apart, and label them."""
    found: dict[str, str] = {}
    for role, pattern in _ROLES.items():
        for header in (h for h in head.headers if re.fullmatch(pattern, words(h))):
            cells = head.table.categories(header)
            filled = role == LABEL or (cells.codes < 0).sum() < 0.1 * len(cells.codes)
            if filled and 10 * len(cells.names) <= len(cells.codes):
                found.setdefault(role, header)
    return {role: header for role, header in found.items() if role != LABEL or GROUP in found}


def _sensor(head: Head, sensor: str, patterns: list[str]) -> dict[str, str]:
    """All three axes, or none."""
    names = {header: words(re.sub(r"[(\[][^xyz]*[)\]]", "", header)) for header in head.headers}
    for pattern in patterns:
        axes = [
            next((h for h in names if re.fullmatch(pattern.replace("{}", axis), names[h])), "")
            for axis in "xyz"
        ]
        if all(axes):
            return dict(zip(SENSORS[sensor], axes, strict=True))
    return {}


def _clock(head: Head) -> str | None:
    """Of the columns that are named like a clock, the one that moves on most often."""

    def steps(header: str) -> int:
        if head.table.holds_times(header):
            return len(head.table.categories(header).names)
        values = head.table.numbers([header], lenient=True)[0]
        changes = np.diff(values[~np.isnan(values)])
        return 1 + int((changes > 0).sum() - (changes < 0).sum()) if len(changes) else 0

    named = (header for header in head.headers if re.search(_CLOCK, words(header)))
    counts = {h: steps(h) for h in named if not re.search(_NO_CLOCK, words(h))}
    best = max(counts.values(), default=0)
    return next((header for header, count in counts.items() if count > 0.9 * best), None)
