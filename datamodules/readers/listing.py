"""Which recordings a path holds: single files and exports, or those that an index table lists."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from datamodules.errors import UserError
from datamodules.readers.exports import is_export
from datamodules.recordings import Categories, Event
from datamodules.tables.blocks import is_long
from datamodules.tables.cells import Table
from datamodules.tables.files import (
    InputFile,
    is_bus_log,
    is_input,
    is_output,
    list_tables,
    natural_order,
    tables_beside,
)
from datamodules.tables.parsing import may_have, read_named
from datamodules.tables.text import LayoutError


@dataclass(frozen=True)
class Listed:
    """A file or an export, with what an index says of it."""

    name: str
    path: Path
    index: Path | None = None
    group: str | None = None
    label: str | None = None
    events: tuple[Event, ...] | None = None


def entries(path: Path, encoding: str | None = None) -> Iterator[Listed]:
    if index := find_index(path, encoding):
        yield from _listed(*index, encoding)
    elif not path.is_dir():
        yield Listed(str(path), path)
    elif not (children := _children(path)):
        raise UserError(f"{path} holds no recording.")
    elif is_export(list(map(InputFile.at, children))):
        yield Listed(str(path), path)
    else:
        for child in children:
            if not child.is_dir() or _children(child):  # such as a folder of outputs
                yield from entries(child, encoding)


def find_index(path: Path, encoding: str | None = None) -> tuple[Path, Table] | None:
    """The table with a `path` column that `path` is, or that its folder holds as `recordings`."""
    if path.is_dir():
        named = (p for p in _children(path, "[Rr]*") if p.stem.lower() == "recordings")
        path = next((child for child in named if child.is_file()), path)
    if (suffix := path.suffix.lower()) == ".zip" or not path.is_file():
        return None
    if suffix == ".csv" and not may_have(InputFile.at(path), "path"):  # as for most logs
        return None
    if is_long(path) or is_bus_log(path):
        return None
    try:
        if not (files := list_tables(path, encoding)) or not may_have(files[0], "path"):
            return None
    except UserError:  # a damaged file is refused when it is read as a recording
        return None
    try:
        return path, read_named(files[0], {"path": []}, {"group": [], "label": []})
    except LayoutError:
        return None


def _listed(index: Path, table: Table, encoding: str | None) -> Iterator[Listed]:
    names = table.identifiers("path").tolist()
    groups = table.identifiers("group").tolist() if "group" in table else [None] * len(table)
    labels = table.categories("label", str.casefold).tolist() if "label" in table else None
    events = _read_events(index, names, encoding)
    for name, group, label in zip(names, groups, labels or [""] * len(names), strict=True):
        path = index.parent / Path(name.replace("\\", "/")).expanduser()
        its_events = tuple(events[name]) if events is not None else (() if label else None)
        yield Listed(name, path, index, group, label or None, its_events)


def _children(folder: Path, names: str = "[!.]*") -> list[Path]:
    children = [p for p in folder.glob(names) if is_input(p) or p.is_dir()]
    children = [p for p in children if p.name != "__MACOSX" and not is_output(p)]
    return sorted(children, key=lambda p: natural_order(p.name))


def _as_listed(paths: Sequence[str], names: Sequence[str], folder: Path) -> tuple[str, ...]:
    """The paths as the index in `folder` spells them, though they start further up."""
    listed, by_place = set(names), {(folder / name).resolve(): name for name in names}

    def spelt(path: str) -> str:
        places = ((start / path).resolve() for start in (folder, *folder.resolve().parents))
        return next((by_place[place] for place in places if place in by_place), path)

    return tuple(path if path in listed else spelt(path) for path in paths)


def _read_events(
    index: Path, names: list[str], encoding: str | None
) -> dict[str, list[Event]] | None:
    if not (files := tables_beside(index, "^events$", encoding)):
        return None
    times = ["start_s", "end_s"]
    # `roadzoo predict --format events` writes the other spellings.
    wanted = {"path": ["path", "recording"], "label": ["label", "verdict"]}
    table = read_named(files[0], wanted | {name: [] for name in times}, numeric=times)
    paths, labels = table.identifiers("path"), table.categories("label", str.casefold)
    paths = Categories(paths.codes, _as_listed(paths.names, names, index.parent))
    starts, ends = table.numbers(times)
    table.require("path", paths.positions(names) >= 0, f"is not listed in {index.name}")
    table.require("start_s", ~np.isnan(starts), "is missing")
    table.require("end_s", ends >= starts, "is missing or before the start")
    table.require("label", labels.codes >= 0, "is missing")
    events = defaultdict(list)
    for name, label, start, end in zip(paths.tolist(), labels.tolist(), starts, ends, strict=True):
        events[name].append(Event(label, float(start), float(end), instant_s=float(start)))
    return events
