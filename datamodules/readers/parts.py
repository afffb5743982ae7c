"""Several recordings in one table, and labels in a column of it."""

from collections.abc import Iterator

import numpy as np

from datamodules.readers.apps import GROUP, RECORDING
from datamodules.recordings import Categories, Event
from datamodules.tables.cells import Table


def named_rows(table: Table) -> Iterator[tuple[list[str], str | None, np.ndarray]]:
    """The rows of each recording and group that the table names, with those names and the group."""
    names = {role: table.identifiers(role) for role in (GROUP, RECORDING) if role in table}
    if not names:
        yield [], None, np.arange(len(table))
        return
    key = np.ravel_multi_index(
        [ids.codes for ids in names.values()], [len(ids.names) for ids in names.values()]
    )
    order = np.argsort(key, kind="stable")
    for rows in np.split(order, 1 + np.flatnonzero(np.diff(key[order]))):
        found = {role: ids.names[ids.codes[rows[0]]] for role, ids in names.items()}
        yield list(found.values()), found.get(GROUP), rows


def labelled(labels: Categories, time_s: np.ndarray) -> tuple[str | None, tuple[Event, ...]]:
    """A recording's label, which is that of its first row, and an event for each run of another.

    If some rows have no label, neither has the recording, and every run is an event.
    """
    codes = labels.codes
    usual = codes[0] if (codes >= 0).all() else -1
    starts = np.flatnonzero(np.diff(codes, prepend=-2))
    ends = np.append(starts[1:], len(codes)) - 1
    events = tuple(
        Event(labels.names[codes[start]], *time_s[[start, end, start]].tolist())
        for start, end in zip(starts, ends, strict=True)
        if codes[start] not in (usual, -1)
    )
    return labels.names[usual] if usual >= 0 else None, events
