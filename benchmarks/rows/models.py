"""Every model on every task, with the peers: the zoo table, for the docs and `roadzoo list`."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

import zoo
from benchmarks import rivals
from benchmarks.common import Failed, Options, command, in_turns, machine
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS, Protocol, pooled, real_data
from zoo.config import catalogue, compose
from zoo.config.catalogue import Measured
from zoo.config.groups import models_for
from zoo.runs.stored import Run

_OPEN = ("timm", "finetune")  # these are whatever the user names
_HEAVY = ("resnet50", "resnet101", "vgg16", "vgg19")
_THINNED_TO_S = {"collision_time": 4, "crash_detection": 4.8, "vru": 8}
_ONE_FOLD = ("collision_time", "crash_detection", "lethality")  # it has groups enough for intervals
_SLOW_PEERS = {"collision_time": ("InceptionTimePlus, 5 epochs",)}


def measure(options: Options) -> Iterator[Table]:
    named = [name for name in options.models or models_for("vru") if name not in (*_OPEN, "best")]
    backbones = [name for name in named if "weights" in compose([f"model={name}"])["model"]]
    unavailable = [name for name in backbones if not _can_fetch(name, options)]
    for protocol in map(PROTOCOLS.__getitem__, options.tasks):
        task = protocol.task
        folds = range(1 if task in _ONE_FOLD and not options.full else protocol.folds)
        names = [name for name in models_for(task) if name not in _OPEN]
        rows, peers = [], (*protocol.peers, *_SLOW_PEERS.get(task, ()))
        if options.models:
            names, peers = [name for name in names if name in options.models], ()
            rows = [row for row in catalogue.read()[task].rows if row.model not in names]
        for name in names:
            thinned = name in _HEAVY and task in _THINNED_TO_S and not options.full
            overrides = [f"sampler.train_stride_s={_THINNED_TO_S[task]:g}"] if thinned else []
            overrides += ["model.weights=none"] * (name in unavailable)
            rows.append(_model(protocol, name, overrides, folds, options))
        for peer in peers:
            score, seconds = rivals.measure(protocol, peer, folds, options.work)
            rows.append(Measured(f"peer: {peer}", str(score), seconds))
        rows.sort(key=lambda row: -float(row.score.split()[0]))
        words = [*protocol.overrides(public=True), f"split.fold={','.join(map(str, folds))}"]
        line = f"roadzoo train -m {' '.join(words)} model=best"
        table = catalogue.Scoreboard(protocol.metric, line, machine(), rows)
        if not options.dry:
            catalogue.write(task, table)
        head, *cells = table.cells()
        shown = [dict(zip(head, line, strict=True)) for line in cells]
        yield Table(task, shown, table.machine, f"```sh\n{line}\n```\n\n", whole=True)


def _model(
    protocol: Protocol, name: str, overrides: list[str], folds: range, options: Options
) -> Measured:
    print(f"{protocol.task}: {name}", file=sys.stderr)
    entry = pooled(protocol.train(options.work, [f"model={name}", *overrides], folds))
    costs, latency_ms = entry.costs, 1000 * _latency_s(entry.runs[0], protocol)
    return Measured(
        name, str(entry.score), costs["fit_s"], costs["size_mb"], latency_ms, " ".join(overrides)
    )


def _latency_s(run: Run, protocol: Protocol) -> float:
    """From one cut window to its answers, as in a stream."""
    model = zoo.load(run.folder / "model", "cpu")
    recordings = list(islice(model.reader.read(real_data(protocol.path), Counter()), 1))
    window = model.task.label(model.sampler(recordings, Counter()), recordings).take(np.array([0]))
    follow = model.estimator.follower()
    (timing,) = in_turns(lambda: model.task.answers(follow(window, False), window), repeats=30)
    return timing.seconds


def _can_fetch(name: str, options: Options) -> bool:
    """If not, the model starts from random weights, and its row says so."""
    try:
        command("fetch", f"model={name}", "--out", options.work / "weights")
    except Failed:
        return False
    return True
