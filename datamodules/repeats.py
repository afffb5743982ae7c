"""One accident or one recording that the data holds more than once. It must stay in one fold."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Recording, row_hashes
from datamodules.tables.cells import Table, plain_code

_ACCIDENT_ID = re.compile(
    r"id|(.*_)?(accident|acidente|crash|collision|case|report|acc)_?"
    r"(record_)?(id|index|key|no|nr|num|number|ref|reference)?"
)
_ANY_ID = re.compile(r"(.*_)?(id|index|key|no|nr|num|number|ref|reference|uuid)(_.*)?|unnamed.*")
_MANY_VALUES = 0.02  # of the rows; a column with fewer different values cannot name accidents
_BY_CHANCE = 0.02  # so many rows may share a time and a place without being one accident
_RUN, _EVERY, _LEAST_SHARED = 8, 8, 10


def accident_numbers(table: Table, when: Sequence[str]) -> tuple[np.ndarray | None, list[str]]:
    """For each row, the number of its accident; and the columns that number the accidents.

    Some tables have a row for each person or vehicle. Rows are one accident if they are equal, or
    share their time (the columns `when`) and an id, a place or another column far more often than
    chance would have it. None: every row is an accident of its own.
    """
    rows, random = len(table), np.random.default_rng(0)
    codes = {name: _codes(table, name) for name in table.names}
    times = [codes[name] for name in when]

    def beyond_chance(column: list[np.ndarray], fixed: list[np.ndarray], least: float) -> bool:
        repeats = _repeats([*column, *fixed])
        if repeats <= least:
            return False
        return repeats > 3 * _repeats([*map(random.permutation, column), *fixed])

    keys: dict[str, np.ndarray] = {}
    for name, column in codes.items():
        if column.max() < _MANY_VALUES * rows and name not in ("time", "latitude"):
            continue
        known = np.where(column < 0, -1 - np.arange(rows), column)  # an empty cell matches no other
        others = [codes[other] for other in when if other != name]
        if others:
            same = beyond_chance(
                [known], others, 0 if _ANY_ID.fullmatch(name) else _BY_CHANCE * rows
            )
        else:  # rows of one accident usually follow each other
            repeats, adjacent = _repeats([known]), (np.diff(known) == 0).sum()
            named = _ACCIDENT_ID.fullmatch(name) or (
                column.max() > rows / 10 and adjacent > 0.9 * repeats
            )
            same = bool(repeats and named and name not in when)
        if same:
            keys[name] = _numbered([known, *others])
    details = [column for name, column in codes.items() if not _ANY_ID.fullmatch(name)]
    scene = [codes[name] for name in ("type", "road", "people", "vehicles") if name in codes]
    if beyond_chance(list(codes.values()), [], 0) and _is_rich(list(codes.values()), random):
        keys["equal rows"] = _numbered(list(codes.values()))
    if beyond_chance(details, [], _BY_CHANCE * rows) and _is_rich(details, random):
        keys["equal but for an id"] = _numbered(details)
    if times and scene and beyond_chance(times, scene, _BY_CHANCE * rows):
        keys["time and kind"] = _numbered([*times, *scene])
    if not keys:
        return None, []
    accidents = _connected(list(keys.values()))
    count = accidents.max() + 1
    return accidents, [name for name in keys if name in codes and codes[name].max() >= 0.9 * count]


def numbered_by_id(table: Table, name: str, when: Sequence[str]) -> np.ndarray | None:
    """For each row, the number of its id at its time. None: too few different ids to trust."""
    ids = _codes(table, name)
    if ids.max() + 1 < _MANY_VALUES * len(table):
        return None
    known = np.where(ids < 0, -1 - np.arange(len(table)), ids)
    return _numbered([known, *(_codes(table, other) for other in when)])


def _codes(table: Table, name: str) -> np.ndarray:
    """A number for each different cell, and -1 for an empty one."""
    if _ANY_ID.fullmatch(name):
        return table.ids(name, lambda cell: plain_code(cell).casefold()).codes.astype(int)
    encoded = table.columns[name].dictionary_encode().combine_chunks()
    codes = encoded.indices.to_numpy().astype(int)
    return np.where(codes == encoded.dictionary.index("").as_py(), -1, codes)


def _numbered(columns: Sequence[np.ndarray]) -> np.ndarray:
    hashes = row_hashes(columns, len(columns[0]))
    return np.asarray(pd.factorize(hashes)[0])


def _repeats(columns: Sequence[np.ndarray]) -> int:
    return len(columns[0]) - 1 - int(_numbered(columns).max()) if columns else 0


def _is_rich(columns: Sequence[np.ndarray], random: np.random.Generator) -> bool:
    """Whether different accidents would hardly ever agree in all these columns."""
    return _repeats(list(map(random.permutation, columns))) <= _BY_CHANCE * len(columns[0])


def _connected(keys: Sequence[np.ndarray]) -> np.ndarray:
    """Numbers rows from 0, so that those which share any key share their number."""
    from scipy.sparse import coo_array, csgraph

    rows = np.arange(len(keys[0]))
    firsts = np.concatenate([np.unique(key, return_index=True)[1][key] for key in keys])
    links = coo_array((np.ones(len(firsts)), (np.tile(rows, len(keys)), firsts)), (len(rows),) * 2)
    return np.asarray(pd.factorize(csgraph.connected_components(links, directed=False)[1])[0])


def require_no_copies(recordings: Sequence[Recording]) -> None:
    """Refuse a recording of which another group holds a copy, whole or for the most part."""
    holders, sizes = defaultdict(list), []
    for number, recording in enumerate(recordings):
        marks = _marks(recording)
        sizes.append(len(marks))
        for mark in marks:
            holders[mark].append(number)
    shared = Counter(pair for numbers in holders.values() for pair in combinations(numbers[:4], 2))
    for pair, count in shared.most_common():
        one, other = (recordings[number] for number in pair)
        if one.group != other.group and count >= max(
            _LEAST_SHARED, min(sizes[n] for n in pair) / 2
        ):
            raise UserError(
                f"Recordings {one.name} and {other.name} hold the same samples, but belong to "
                f"{one.group} and {other.group}. Keep one, or give them one group."
            )


def _marks(recording: Recording) -> set[int]:
    """Hashes of runs of rows. Their own value picks them, so a cut copy picks the same."""
    hashes = row_hashes(recording.signals.values(), len(recording.time_s))
    if len(hashes := hashes[np.append(True, hashes[1:] != hashes[:-1])]) < _RUN:
        return set()
    runs = np.zeros(len(hashes) - _RUN + 1, np.uint64)
    for part in _shifted(hashes):
        runs = runs * np.uint64(1_000_003) + part
    every = _EVERY * (8 if recording.rate_hz > 20 else 1)
    return set(runs[(runs >> np.uint64(40)) % np.uint64(every) == 0].tolist())


def _shifted(values: np.ndarray) -> Iterator[np.ndarray]:
    return (values[start : len(values) - _RUN + 1 + start] for start in range(_RUN))
