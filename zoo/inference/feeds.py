"""Where `roadzoo watch` gets its rows: a pipe, a UDP port or a file. None is held whole."""

import io
import socket
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from datamodules.errors import UserError
from datamodules.recordings import Recording
from datamodules.tables.blocks import blocks
from zoo.inference.watcher import MAX_LINE_BYTES, Watcher

_BLOCK_BYTES, _BLOCK_ROWS = 2**18, 5000
_DATAGRAMS_AT_ONCE, _SOCKET_BYTES = 1000, 2**22
_PACED_S = 0.05


def from_lines(source: io.BufferedIOBase, name: str, watcher: Watcher) -> None:
    """Takes whatever has arrived, so that no prediction waits for a buffer to fill."""
    rest = b""
    while block := source.read1(_BLOCK_BYTES):
        *lines, rest = (rest + block).split(b"\n")
        rest = rest[: MAX_LINE_BYTES + 1]  # enough to be refused
        watcher.receive((name, line) for line in lines)
    watcher.receive([(name, rest)])


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        listener = socket.socket(family, socket.SOCK_DGRAM)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BYTES)
            listener.bind(address)
        except OSError:
            listener.close()
            raise
    except OSError as error:
        raise UserError(f"Cannot listen on {host} port {port}: {error.strerror}.") from None
    return listener


def from_udp(listener: socket.socket, watcher: Watcher) -> None:
    while True:
        listener.setblocking(True)
        datagrams = [listener.recvfrom(MAX_LINE_BYTES)]
        listener.setblocking(False)
        try:
            while len(datagrams) < _DATAGRAMS_AT_ONCE:
                datagrams.append(listener.recvfrom(MAX_LINE_BYTES))
        except BlockingIOError:
            pass
        watcher.receive(
            (f"{address[0]}:{address[1]}", line)
            for content, address in datagrams
            for line in content.split(b"\n")
        )


def from_file(written: str, speed: float | None, watcher: Watcher) -> None:
    """`speed` is how many times as fast as it was recorded; None: at once."""
    path, reader = Path(written).expanduser(), watcher.model.reader
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        with path.open("rb") as file:
            from_lines(file, written, watcher)
        return
    if reader.reads_in_blocks(path):
        pieces = (
            replace(piece, name=written)
            for block in blocks(path)
            for piece in reader.read_table(block, watcher.notes, False)
        )
    else:
        pieces = (
            replace(whole, name=written) if whole.name == str(path) else whole
            for whole in reader.read(path, watcher.notes)
        )
    for recording in pieces:
        started_s = time.monotonic()
        for piece, end_s in _pieces(recording, speed and speed * _PACED_S):
            if speed:
                due_s = started_s + end_s / speed
                time.sleep(max(0, due_s - time.monotonic()))
            watcher.feed(recording.name, piece)


def _pieces(recording: Recording, span_s: float | None) -> Iterator[tuple[Recording, float]]:
    """Each with the time of its last row."""
    rows = np.arange(len(recording.time_s))
    lots = recording.time_s // span_s if span_s else rows // _BLOCK_ROWS
    for some in np.split(rows, np.flatnonzero(np.diff(lots)) + 1):
        first_s = recording.time_s[some[0]]
        piece = replace(
            recording,
            time_s=recording.time_s[some] - first_s,
            signals={name: values[some] for name, values in recording.signals.items()},
            start_s=recording.start_s + first_s,
            pauses_s=() if some[0] else recording.pauses_s,
        )
        yield piece, recording.time_s[some[-1]]
