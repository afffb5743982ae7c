"""Calls the peers in their own environment, on roadzoo's windows, and scores them alike."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.common import ROOT
from benchmarks.peers.problem import Problem
from benchmarks.protocol import Protocol
from zoo.config import compose
from zoo.encoders.orientation import OrientationFree
from zoo.library.preparation import Preparation
from zoo.tasks import Prepared
from zoo.tasks.scoring import Score, score, with_missed

PEERS = {
    "LightGBM": "trees.boosting",
    "MiniRocket": "series.minirocket",
    "DTW, nearest neighbour": "series.nearest_by_dtw",
    "InceptionTimePlus, 5 epochs": "inception.five_epochs",
}


def call(function: str, *arguments: object) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "call")).write_bytes(pickle.dumps(arguments))
        _python("-m", "benchmarks.peers", function, file)
        return pickle.loads(file.read_bytes())


def versions(*packages: str) -> str:
    code = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    found = _python("-c", code, *packages).split()
    return ", ".join(map(" ".join, zip(packages, found, strict=True)))


def prepare(protocol: Protocol, fold: int) -> tuple[Prepared, Problem]:
    """A phone's signals are made orientation-free for the peers too."""
    config = compose([*protocol.overrides(), *protocol.for_peers, f"split.fold={fold}"])
    data = Preparation(config).read()[1]
    known, signals = data.train.join(data.validation), data.train.signals
    windows = OrientationFree(signals)(torch.from_numpy(known.join(data.test)[:])).numpy()
    weighted = known.classes and protocol.metric == "balanced accuracy"
    weights = data.train.class_weights[known.target] if weighted else np.ones(len(known))
    categorical = [n for n, channel in enumerate(signals.channels) if channel.categories]
    threads = torch.get_num_threads()
    return data, Problem(
        windows, known.target, len(data.train), known.classes, weights, categorical, threads
    )


def measure(protocol: Protocol, peer: str, folds: range, work: Path) -> tuple[Score, float]:
    """The pooled score, and the mean seconds that a fold took."""
    frames, seconds = [], []
    for fold in folds:
        kept = work / "peers" / f"{protocol.task} {PEERS[peer]} {fold}"
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(pickle.dumps(_predict(protocol, peer, fold)))
        task, frame, own_s = pickle.loads(kept.read_bytes())
        frames.append(frame)
        seconds.append(own_s)
    scores = score(task, pd.concat(frames, ignore_index=True))
    return next(iter(scores.values())), float(np.mean(seconds))


def _predict(protocol: Protocol, peer: str, fold: int) -> tuple[Any, pd.DataFrame, float]:
    data, problem = prepare(protocol, fold)
    started = time.perf_counter()
    unseen, scores = call(PEERS[peer], problem)
    seconds = time.perf_counter() - started
    task = data.task.calibrate(unseen, data.train, data.validation)
    smoothed = scores[data.test.past_within(protocol.smoothing)].mean(axis=1)
    return task, with_missed(task.tabulate(data.test, smoothed), data.missed), seconds


def _python(*arguments: object) -> str:
    """Installs the peers first, if need be."""
    folder = Path(os.environ.get("ROADZOO_PEERS", ROOT / ".venv-peers")).resolve()
    python, wanted = folder / "bin" / "python", ROOT / "benchmarks" / "peers" / "requirements.txt"
    if not (stamp := folder / ".installed").exists() or stamp.read_text() != wanted.read_text():
        print(f"Installing the peers in {folder}.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        same_torch = f"torch=={torch.__version__.partition('+')[0]}"
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", wanted, same_torch], check=True)
        stamp.write_text(wanted.read_text())
    line = [python, *map(str, arguments)]
    done = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, check=False)  # type: ignore[arg-type]
    if done.returncode:
        sys.exit(f"A peer failed:\n{done.stderr[-3000:]}")
    return done.stdout
