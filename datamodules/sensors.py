"""Sets of sensors: the channels that a model was trained and tested to work from."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from datamodules import derived
from datamodules.errors import UserError
from datamodules.recordings import Notes, Recording

Sensors = tuple[str, ...]

SENSORS_COLUMN = "sensors"  # of an index of windows: the set that each was read with, by `named`
_READ_FROM = "recordings read from "
_MOST_SETS = 16


def named(sensors: Sensors) -> str:
    return ", ".join(sensors)


def tested_sets(
    wanted: Iterable[Collection[str]], channels: Sequence[str], recordings: Sequence[Recording]
) -> tuple[Sensors, ...]:
    """The recordings' own sets, and the wanted ones that some recording has. Largest first."""
    present = {frozenset(recording.signals) for recording in recordings}
    sets = {tuple(name for name in channels if name in some) for some in (*present, *wanted)}
    found = [some for some in sets if some and any(names >= {*some} for names in present)]
    if len(found) > _MOST_SETS:
        raise UserError(
            f"The files have {len(found)} different sets of channels; the limit is {_MOST_SETS}. "
            "Name the rarer channels in sampler.exclude."
        )
    return tuple(sorted(found, key=lambda some: (-len(some), [*map(channels.index, some)])))


def choose(sets: Sequence[Sensors], name: str, present: Collection[str]) -> Sensors:
    """The largest of the sets that a recording has; of equals, the one that more follows from."""
    if possible := [some for some in sets if all(channel in present for channel in some)]:
        return max(possible, key=lambda some: (len(some), len(derived.estimable(some))))
    missing = min(([c for c in sensors if c not in present] for sensors in sets[::-1]), key=len)
    least = [named(some) for some in sets if not any({*other} < {*some} for other in sets)]
    raise UserError(
        f"Recording {name} lacks {', '.join(missing)}, and the model was not tested without. It "
        f"needs at least {'; or '.join(least)}. If a column has another name, add "
        f"+data.columns.{missing[0]}=HEADER."
    )


def count(
    sensors: Sensors, channels: Sequence[str], present: Collection[str], notes: Notes
) -> None:
    """Note what one recording was read from, and what was derived or passed over."""
    notes[_READ_FROM + named(sensors)] += 1
    estimated = derived.estimable(sensors)
    for name in (name for name in channels if name not in sensors):
        if name in present:
            notes[f"recordings with {name} unused, since the model was not tested so"] += 1
        elif name in estimated:
            notes[f"recordings with {name} derived, since they lack it"] += 1


def counted(notes: Notes) -> list[str]:
    """The names of the sets that `count` has noted."""
    return [what.removeprefix(_READ_FROM) for what in +notes if what.startswith(_READ_FROM)]


def restricted(recordings: Iterable[Recording], sensors: Sensors) -> list[Recording]:
    """Those that have these sensors, with no other. An empty set leaves them as they are."""
    return [
        replace(each, signals={name: each.signals[name] for name in sensors or each.signals})
        for each in recordings
        if each.signals.keys() >= {*sensors}
    ]
