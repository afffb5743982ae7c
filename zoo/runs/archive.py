"""Predictions for an archive of many files: a part at a time, in any number of processes.

Only the jobs load weights. The command itself lists, waits and counts, so it imports no torch.
"""

import functools
import gc
import hashlib
import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Notes
from datamodules.sources import Piece, Share
from zoo.artifacts.folder import load_model
from zoo.artifacts.manifest import MANIFEST, file_sha256
from zoo.inference.model import Model, TooShort
from zoo.runs.launchers import launch
from zoo.runs.parts import Parts, Receipt
from zoo.runtime.process import prepare_process
from zoo.runtime.progress import Progress
from zoo.version import __version__

PART_BYTES = 2**25  # of input, at most
_LEAST_PARTS = 64  # so that workers end at about the same time, and a kill loses little
_LOOK_S, _SAY_S = 0.5, 30.0


@dataclass(frozen=True, eq=False)
class Request:
    """What every job does with its files."""

    model: Path
    device: str
    method: str  # of `Model`
    settings: Mapping[str, Any]  # for `Model.reading`
    several_inputs: bool

    @functools.cached_property
    def identity(self) -> str:
        """Equal for requests that give equal predictions."""
        manifest = file_sha256(self.model / MANIFEST)
        text = repr((__version__, manifest, self.method, sorted(self.settings.items())))
        return hashlib.sha256(text.encode()).hexdigest()

    def load(self) -> Model:
        """Once for each process."""
        if (key := (self.identity, self.device)) not in _loaded:
            _loaded.clear()
            _loaded[key] = load_model(self.model, self.device).reading(**self.settings)
            gc.freeze()  # or each job's collection of garbage would search all of torch
        return _loaded[key]


_loaded: dict[tuple[str, str], Model] = {}


@dataclass(frozen=True)
class PartsJob:
    """Predicts some parts, each of which is a few shares of the inputs."""

    request: Request
    folder: Parts
    parts: Mapping[str, Sequence[Share]]
    title: str
    nodes: int = 1
    devices: int = 1

    def __call__(self) -> None:
        prepare_process()
        predict = getattr(self.request.load(), self.request.method)
        for name, shares in self.parts.items():
            if not self.folder.has(name):  # as after a requeue
                receipt = Receipt({p.name: p.stamp for share in shares for p in share.pieces})
                frames = [f for share in shares for f in self._frames(predict, share, receipt)]
                self.folder.add(name, frames, receipt)

    def _frames(self, predict: Any, share: Share, receipt: Receipt) -> list[pd.DataFrame]:
        """If the share fails as a whole, each piece is tried alone: one file stops no other."""
        (first, *others), notes, errors = share.pieces, Counter[str](), list[Exception]()
        frames = []
        try:
            source = first.name if first.item is None else share
            frames.append(predict(source, notes=notes, refuse=errors.append))
        except (UserError, OSError, MemoryError) as error:
            if others:
                alone = (share._replace(pieces=[piece]) for piece in share.pieces)
                return [f for one in alone for f in self._frames(predict, one, receipt)]
            if not isinstance(error, TooShort) or first.name == share.input:
                errors.append(error)
            receipt.passing |= not isinstance(error, UserError)
        where = share.input if others else first.name
        receipt.refusals += [named(error, where) for error in errors]
        receipt.notes = dict(notes + Counter(receipt.notes))
        if self.request.several_inputs:  # each counts its own rows
            frames = [f.assign(input=share.input) if "row" in f else f for f in frames]
        return frames


def named(error: Exception, path: str) -> str:
    """The message, with the input's name if it lacks that."""
    message = str(error) or "Out of memory."
    return message if str(Path(path)) in message else f"{path}: {message}"


def list_inputs(model: Model, inputs: Sequence[str]) -> tuple[list[Share], list[str]]:
    """All the pieces of each input, and why some inputs cannot be listed."""
    shares, refusals = [], []
    for name in inputs:
        try:
            shares.append(Share.of(model.reader, name))
        except (UserError, OSError) as error:
            refusals.append(named(error, name))
    return shares, refusals


def is_large(shares: Sequence[Share]) -> bool:
    sizes = [piece.size for share in shares for piece in share.pieces]
    return len(sizes) > 1 and sum(sizes) > 2 * PART_BYTES


def predict_archive(
    request: Request,
    shares: Sequence[Share],
    folder: Parts,
    launcher: Mapping[str, Any],
    workers: int | None,
) -> list[str]:
    """Adds the parts that `folder` lacks. Returns a line for each job that failed."""
    stamps = {piece.name: piece.stamp for share in shares for piece in share.pieces}
    folder.begin(request.identity, stamps)
    done = {name for receipt in folder.receipts().values() for name in receipt.pieces}
    progress, parts = Progress(), list(_plan(shares, done).items())
    if finished := len(done & stamps.keys()):
        progress.say(f"Going on: {finished:,} of {len(stamps):,} files are done already.")
    if launcher.get("kind") == "slurm":  # a job must be worth its wait in the queue
        count = min(len(parts), workers or math.ceil(len(parts) / _LEAST_PARTS))
        lots = {f"Job {n + 1}": dict(parts[n::count]) for n in range(count)}
    else:
        lots = {f"The part with {own[0].pieces[0].name}": {name: own} for name, own in parts}
        if (workers or 1) > 1:
            launcher = {"kind": "local", "n_jobs": workers}
    if not launcher and lots:
        request.load()  # a model that cannot be loaded is one error, not one for each part
    jobs = [PartsJob(request, folder, own, title) for title, own in lots.items()]
    with _watching(folder, progress, finished, len(stamps)):
        return launch(jobs, launcher, folder.path)


def _plan(shares: Sequence[Share], done: set[str]) -> dict[str, list[Share]]:
    """Consecutive pieces that are not done. A repeated command gives a part the same name."""
    pieces: dict[str, tuple[Share, Piece]] = {}  # inputs may overlap
    for share in shares:
        pieces |= {p.name: (share, p) for p in share.pieces if p.name not in pieces}
    total = sum(piece.size for _, piece in pieces.values())
    most = min(PART_BYTES, total / _LEAST_PARTS)
    lots: dict[int, list[tuple[Share, Piece]]] = {}
    first, size = 0, math.inf
    for number, (share, piece) in enumerate(pieces.values()):
        if piece.name in done:
            size = math.inf
            continue
        if size + piece.size > most:
            first, size = number, 0
        lots.setdefault(first, []).append((share, piece))
        size += piece.size
    return {
        Parts.name(first, [piece for _, piece in lot]): list(_regrouped(lot))
        for first, lot in lots.items()
    }


def _regrouped(lot: Sequence[tuple[Share, Piece]]) -> Iterator[Share]:
    """Pieces of one input are read together, but for those that are inputs by themselves."""
    for _, group in itertools.groupby(lot, lambda x: (x[0].input, x[1].item is None and x[1].name)):
        shares, pieces = zip(*group, strict=True)
        yield shares[0]._replace(pieces=pieces)


@contextmanager
def _watching(folder: Parts, progress: Progress, done: int, total: int) -> Iterator[None]:
    """Shows progress and refusals from the receipts, which is all that a cluster's jobs leave."""
    seen, ended = set(folder.finished()), threading.Event()
    for refusal in (refusal for own in folder.receipts().values() for refusal in own.refusals):
        progress.say(f"roadzoo: {refusal}")

    def watch(count: int) -> None:
        said_s, last = time.monotonic(), False
        with progress.bar("Files", total - count) as advance:
            while not last:
                last = ended.wait(_LOOK_S)
                for name, receipt in folder.receipts(without=seen).items():
                    seen.add(name)
                    count += len(receipt.pieces)
                    advance(len(receipt.pieces))
                    for refusal in receipt.refusals:
                        progress.say(f"roadzoo: {refusal}")
                if time.monotonic() - said_s > _SAY_S:
                    said_s = time.monotonic()
                    progress.say(f"{count:,} of {total:,} files are done.")

    (watcher := threading.Thread(target=watch, args=(done,), daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def notes_of(receipts: Sequence[Receipt]) -> Notes:
    notes: Notes = Counter()
    for receipt in receipts:
        notes.update(receipt.notes)
    names = Counter(name for receipt in receipts for name in receipt.recordings)
    notes["names that several recordings share"] += sum(count > 1 for count in names.values())
    return notes
