"""Lines from any number of senders in, a JSON line for each prediction out."""

import json
import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import READ_WITH, REORDERED, REPEATED, Notes, Recording
from datamodules.tables.blocks import MAX_HEAD_LINES, is_data
from datamodules.tables.files import InputFile
from datamodules.windows import PROBLEM
from zoo.inference.model import Model
from zoo.inference.stream import Stream

MAX_LINE_BYTES = 2**16
MALFORMED, TURNED_AWAY = "malformed lines skipped", "lines of too many senders skipped"
_IDLE_S = 60.0  # a sender that has been silent for so long gives way to a new one
_MAX_NAME, _MAX_KEYS = 100, 256

Row = dict[str, Any] | bytes  # a JSON object, or a line of a table


@dataclass
class _Sender:
    stream: Stream
    head: list[bytes] = field(default_factory=list)  # a table's title and header
    heard_s: float = 0.0
    started: bool = False  # whether it has sent a good row
    warned: set[str] = field(default_factory=set)


class Watcher:
    def __init__(
        self, model: Model, most: int, write: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        self.model, self.most, self.write, self.warn = model, most, write, warn
        self.notes: Notes = Counter()
        self.rows = self.predictions = 0
        self.refused = False  # whether the model could not use a sender's rows
        self._senders: OrderedDict[str, _Sender] = OrderedDict()
        Stream(model)  # refuses a model that cannot stream

    def receive(self, lines: Iterable[tuple[str, bytes]]) -> None:
        """Lines in the order of their arrival, each with where it came from."""
        rows: dict[str, list[Row]] = defaultdict(list)
        for origin, line in lines:
            if not (line := line.strip(b"\r\n ")):
                continue
            try:
                name, row = _parse(origin, line)
            except ValueError, RecursionError:
                self.notes[MALFORMED] += 1
            else:
                rows[name].append(row)
        for name, received in rows.items():
            # A sender takes a place only once it has sent a good row, or what may be a header.
            sender = self._senders.get(name) or self._new_sender()
            if name not in self._senders and not self._has_room():
                self.notes[TURNED_AWAY] += len(received)
                continue
            for _, alike in groupby(received, type):
                self._read(name, sender, [row for row in alike if self._is_data(sender, row)])
            if sender.started or sender.head:
                sender.heard_s, self._senders[name] = time.monotonic(), sender
                self._senders.move_to_end(name)
                self._trim()

    def feed(self, name: str, piece: Recording) -> None:
        """Rows that are read already. Only the latest name is followed."""
        if name not in self._senders:
            self._senders = OrderedDict({name: self._new_sender()})
        self._predict(name, self._senders[name], piece)

    def _new_sender(self) -> _Sender:
        stream = Stream(self.model)
        stream.notes = self.notes
        return _Sender(stream)

    def _has_room(self) -> bool:
        return len(self._senders) < self.most or self._spare() is not None

    def _spare(self) -> str | None:
        """The longest silent of the senders that have gone quiet or never sent a good row."""
        quiet_s = time.monotonic() - _IDLE_S
        spare = (name for name, s in self._senders.items() if not s.started or s.heard_s < quiet_s)
        return next(spare, None)

    def _trim(self) -> None:
        if len(self._senders) > self.most:
            del self._senders[self._spare() or next(iter(self._senders))]

    def _is_data(self, sender: _Sender, row: Row) -> bool:
        if isinstance(row, dict) or is_data(row):
            return True
        if not sender.started and row not in sender.head:
            sender.head = [*sender.head, row][-MAX_HEAD_LINES:]
        elif row not in sender.head:
            self.notes[MALFORMED] += 1
        return False

    def _read(self, name: str, sender: _Sender, rows: Sequence[Any]) -> None:
        """Rows are read together, and halved until any that is bad or late stands alone."""
        if not rows:
            return
        notes: Notes = Counter()
        try:
            pieces = list(self.model.reader.read_table(_table(sender, rows), notes, False))
        except UserError as error:
            if len(rows) == 1:
                self.notes[MALFORMED] += 1
                self._warn_once(name, sender, MALFORMED, f"skipped a line. {error}")
                return
            notes[REORDERED] = 1
        if notes[REORDERED] or notes[REPEATED]:
            self._read(name, sender, rows[: len(rows) // 2])
            self._read(name, sender, rows[len(rows) // 2 :])
            return
        self.notes[MALFORMED] += len(rows) - sum(len(piece.time_s) for piece in pieces)
        self.notes |= Counter({what: 1 for what in notes if what.startswith(READ_WITH)})
        sender.started = True
        for piece in pieces:
            self._predict(name, sender, piece)

    def _predict(self, name: str, sender: _Sender, piece: Recording) -> None:
        self.rows += len(piece.time_s)
        try:
            found = sender.stream.feed(piece)
        except UserError as error:
            self.refused = True
            self.notes["rows refused"] += len(piece.time_s)
            self._warn_once(
                name, sender, "refused", str(error).replace(f"Recording {piece.name}", "It")
            )
            return
        for columns in found:
            del columns["recording"]
            cells = [  # JSON has no NaN
                [None if pd.isna(cell) else cell for cell in column.tolist()]
                for column in columns.values()
            ]
            if PROBLEM in columns:
                self._warn_once(name, sender, PROBLEM, f"no score while {columns[PROBLEM][0]}.")
            values = zip(*cells, strict=True)
            lines = [{"sender": name, **dict(zip(columns, row, strict=True))} for row in values]
            self.predictions += 0 if PROBLEM in columns else len(lines)
            self.refused |= PROBLEM in columns
            self.write("".join(f"{json.dumps(line)}\n" for line in lines))

    def _warn_once(self, name: str, sender: _Sender, kind: str, text: str) -> None:
        # Junk from ever new senders must not fill the log.
        if kind not in sender.warned and (sender.started or self.notes[MALFORMED] <= 3):
            sender.warned.add(kind)
            self.warn(f"{json.dumps(name)}: {text}")


def _parse(origin: str, line: bytes) -> tuple[str, Row]:
    if len(line) > MAX_LINE_BYTES:
        raise ValueError("too long")
    if not line.startswith(b"{"):
        return origin, line
    row = json.loads(line)
    name = str(row.pop("sender", origin))
    plain = all(value is None or isinstance(value, float | int | str) for value in row.values())
    if not plain or len(name) > _MAX_NAME or not 0 < len(row) <= _MAX_KEYS:
        raise ValueError("not a row")
    return name, row


def _table(sender: _Sender, rows: Sequence[Any]) -> pd.DataFrame | InputFile:
    if isinstance(rows[0], dict):
        return pd.DataFrame(rows)
    return InputFile.of("The input", b"\n".join([*sender.head, *rows]))
