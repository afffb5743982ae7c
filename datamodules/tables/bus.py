"""Logs of a vehicle's buses: MDF by asammdf, and CAN frames by python-can, decoded by cantools.

Frames are read one at a time, and only the wanted signals are kept.
"""

import contextlib
import gc
import importlib.util
import logging
import sys
import traceback
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from datamodules.errors import UserError
from datamodules.recordings import Notes
from datamodules.signals import TIME
from datamodules.tables import grids
from datamodules.tables.cells import Table
from datamodules.tables.headers import plain

_BUS_EVENT = 2  # the flag of an MDF channel group that holds frames
_COARSER_S = (0.01, 0.1)


@dataclass
class _Samples:
    unit: str
    time_s: Any = field(default_factory=lambda: array("d"))
    values: Any = field(default_factory=lambda: array("d"))


def databases_for(log: Path, given: Sequence[str]) -> list[Path]:
    """The DBC files that are given, or else the only one beside the log."""
    beside = [path for path in log.parent.glob("[!.]*") if path.suffix.lower() == ".dbc"]
    return [Path(path).expanduser() for path in given] or (beside if len(beside) == 1 else [])


class BusLog(grids.Grid):
    """One log. A signal whose name is not unique is called `Message.Signal`.

    Args:
        path: the log.
        dbc: the databases that describe its frames.
        bus: the only channel to read, as the log names it.
    """

    def __init__(self, path: Path, dbc: Sequence[str], bus: str | None) -> None:
        if not all(map(importlib.util.find_spec, ("asammdf", "can", "cantools"))):
            raise UserError(f"{path} is a bus log, which needs roadzoo's extra `bus`. Install it.")
        self.name, self._path, self._bus = str(path), path, bus
        self._notes: Notes = Counter()
        self._channels: list[tuple[int, int]] = []  # in an MDF file: group and index
        names: list[tuple[str, str]] = []
        self.has_frames = path.suffix.lower() not in (".mf4", ".mdf")
        if not self.has_frames:
            names = self._list_channels()
        self._messages: list[Any] = []
        for database in databases_for(path, dbc) if self.has_frames else ():
            self._messages += _messages(database)
            self._notes[f"files decoded with {database.name}"] = 1
        self._signals = list(
            dict.fromkeys((m.name, signal.name) for m in self._messages for signal in m.signals)
        )
        if not (names := names + self._signals):
            lack = "raw CAN frames: add data.dbc=FILE" if self.has_frames else "no signal"
            raise UserError(f"{path} holds {lack}.")
        counts = Counter([TIME, *(plain(name) for _, name in names)])
        self.headers = [TIME]
        self.headers += [n if counts[plain(n)] == 1 else f"{part}.{n}" for part, n in names]

    def _list_channels(self) -> list[tuple[str, str]]:
        import asammdf

        names = []
        with _reading(self._path), asammdf.MDF(self._path) as mdf:
            for number, group in enumerate(mdf.groups):
                if not group.channel_group.cycles_nr:
                    continue
                if getattr(group.channel_group, "flags", 0) & _BUS_EVENT:
                    self.has_frames = True
                    continue
                for index, channel in enumerate(group.channels):
                    if index != mdf.masters_db.get(number):
                        self._channels.append((number, index))
                        names.append((f"group{number}", channel.name))
        return names

    def table(self, positions: Mapping[str, int], text: Collection[str]) -> Table:
        places = {name: position - 1 for name, position in positions.items() if position}
        first = len(self._channels)
        with _reading(self._path):
            found = self._measured({n: self._channels[p] for n, p in places.items() if p < first})
            found |= self._decoded(
                {self._signals[p - first]: n for n, p in places.items() if p >= first}
            )
        if not (found := {n: found[n] for n in places if n in found and len(found[n].time_s)}):
            raise UserError(
                f"{self.name} holds none of the signals that are wanted. Check data.dbc, data.bus "
                "and data.columns."
            )
        clocks = {name: np.asarray(samples.time_s) for name, samples in found.items()}
        if any((np.diff(time_s) < -1).any() for time_s in clocks.values()):
            raise UserError(f"The clock of {self.name} starts again. Give each drive a file.")
        union_s = _union(clocks)
        for step_s in _COARSER_S:
            if len(union_s) * len(found) > grids.MAX_CELLS:
                clocks = {name: np.ceil(t / step_s) * step_s for name, t in clocks.items()}
                union_s = _union(clocks)
                self._notes[f"files with so many signals that times are cut to {step_s} s"] = 1
        self.require_small(len(union_s), len(found))
        columns = {TIME: pa.array(union_s)}
        for name, samples in found.items():
            values = np.full(len(union_s), np.nan)
            values[union_s.searchsorted(clocks[name])] = samples.values
            columns[name] = pa.array(values, from_pandas=True)
            if name in text:
                columns[name] = columns[name].cast(pa.string()).fill_null("")
        headers = {name: self.headers[positions.get(name, 0)] for name in columns}
        units = {TIME: "s"} | {name: found[name].unit for name in found if found[name].unit}
        return Table(self.name, pa.table(columns), headers, units, self._notes.copy())

    def _measured(self, wanted: Mapping[str, tuple[int, int]]) -> dict[str, _Samples]:
        """Channels that an MDF file holds as values. Texts and arrays are left out."""
        if not wanted:
            return {}
        import asammdf

        found = {}
        with asammdf.MDF(self._path) as mdf:
            start_s = mdf.header.start_time.timestamp()
            for name, (group, index) in wanted.items():
                signal = mdf.get(group=group, index=index, raw=True)
                signal = signal.physical(ignore_value2text_conversions=True)
                if signal.samples.ndim == 1 and signal.samples.dtype.kind in "fiub":
                    unit = mdf.get_channel_unit(group=group, index=index)
                    found[name] = _Samples(unit, start_s + signal.timestamps, signal.samples)
        return found

    def _decoded(self, wanted: Mapping[tuple[str, str], str]) -> dict[str, _Samples]:
        if not wanted:
            return {}
        import can
        from cantools.database import DecodeError

        messages = {}
        for message in self._messages:
            signals = [s for s in message.signals if (message.name, s.name) in wanted]
            if signals and not message.is_container:
                key = _key(message.frame_id, message.is_extended_frame, message.protocol)
                messages[key] = message, signals
        # For each signal, the samples from each bus and sender.
        heard: dict[str, dict[tuple[str, int], _Samples]] = defaultdict(dict)
        with can.LogReader(self._path) as frames:
            if getattr(frames, "file_size", 0) > self._path.stat().st_size:  # as a BLF header says
                raise UserError(f"{self.name} is cut off. Copy it again.")
            for frame in frames:
                address = frame.arbitration_id, frame.is_extended_id
                known = messages.get(_key(*address)) or messages.get(_key(*address, "j1939"))
                if not known or frame.is_error_frame or frame.is_remote_frame:
                    continue
                source = str(frame.channel), frame.arbitration_id
                if self._bus not in (None, source[0]):
                    continue
                message, signals = known
                try:
                    values = message.decode_simple(bytes(frame.data), decode_choices=False)
                except DecodeError:
                    self._notes["frames that do not fit their DBC left out"] += 1
                    continue
                for signal in (signal for signal in signals if signal.name in values):
                    value = values[signal.name]
                    if message.protocol == "j1939" and value > (signal.maximum or np.inf):
                        continue  # its way to say that there is no value
                    sources = heard[wanted[message.name, signal.name]]
                    if source not in sources:
                        sources[source] = _Samples(signal.unit or "")
                    sources[source].time_s.append(frame.timestamp)
                    sources[source].values.append(value)
        return {name: self._one_source(name, sources) for name, sources in heard.items()}

    def _one_source(self, name: str, sources: dict[tuple[str, int], _Samples]) -> _Samples:
        if len(buses := sorted({bus for bus, _ in sources})) > 1:
            raise UserError(
                f"{self.name} has {name} on the buses {' and '.join(buses)}, where one identifier "
                f"may mean two things. Choose one, as in data.bus={buses[0]}."
            )
        self._notes["signals of several senders, taken from the commonest"] += len(sources) > 1
        return max(sources.values(), key=lambda samples: len(samples.time_s))


def _key(identifier: int, extended: bool, protocol: str | None = None) -> tuple[int, object]:
    """In J1939 a message is known by its parameter group, whatever its priority and sender."""
    if protocol != "j1939" or not extended:
        return identifier, extended
    group = identifier >> 8 & 0x3FFFF
    return group if group >> 8 & 0xFF >= 240 else group & 0x3FF00, protocol


def _union(clocks: Mapping[str, np.ndarray]) -> np.ndarray:
    """Signals of one message share their clock, which is taken once."""
    different = {hash(time_s.tobytes()): time_s for time_s in clocks.values()}
    return np.unique(np.concatenate(list(different.values())))


def _messages(database: Path) -> list[Any]:
    import cantools

    logging.getLogger("cantools").setLevel(logging.ERROR)  # it warns of each name used twice
    if not database.is_file():
        raise UserError(f"{database} does not exist. Check data.dbc.")
    with _reading(database):
        return list(cantools.database.load_file(database, "dbc", strict=False).messages)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    """The libraries raise errors of any kind on a damaged file."""
    try:
        yield
    except UserError, MemoryError:
        raise
    except Exception as error:
        # asammdf fails once more when its half-made object is deleted, and Python would print that.
        hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
        traceback.clear_frames(error.__traceback__)
        gc.collect()
        sys.unraisablehook = hook
        raise UserError(f"{path} cannot be read: {str(error)[:200] or 'it is cut off'}.") from None
