"""Training on 100-Car fold 0 beside the plain loop: the same training, and the headline command."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import TensorDataset

from benchmarks.common import Options, Timing, machine, versus
from benchmarks.pages import Table
from benchmarks.plain_loop import plain_loop
from benchmarks.protocol import PROTOCOLS
from datamodules.windows import Windows
from zoo.config import Config, compose
from zoo.estimators.neural import Neural
from zoo.library.preparation import Preparation
from zoo.runtime.context import Context
from zoo.runtime.process import prepare_process

_PROTOCOL = PROTOCOLS["collision_time"]


def measure(options: Options) -> Iterator[Table]:
    same = SameTraining(options)
    theirs, their_loss = same.plain()
    # `--set` changes the same training alone. The headline command has all the windows.
    whole = SameTraining(replace(options, overrides=[])).plain()[0] if options.overrides else theirs
    ours, our_loss = same.tuned()
    headline, r2 = _PROTOCOL.timed(["model=efficientnet_b4"], options.repeats)
    peer = f"the plain loop, timm {version('timm')}"
    peer += f", validation loss {their_loss:.4f}" if their_loss else ", extrapolated"
    work = "whole B4, half frozen, 10 epochs on 100-Car fold 0", *options.overrides
    rows = [
        versus(" ".join(work), ours, peer, theirs)
        | {"roadzoo": f"{ours}, validation loss {our_loss:.4f}"},
        versus("the whole `model=efficientnet_b4` command on that fold", headline, peer, whole)
        | {"roadzoo": f"{headline}, scoring {r2:.3f}"},
    ]
    yield Table("speed", rows, machine())


class SameTraining:
    """Each side gives its times, with a seed for each repeat, and its mean best validation loss."""

    def __init__(self, options: Options) -> None:
        paper = ["experiment=collision_time_paper", "training.patience=10", *options.overrides]
        config = compose([*_PROTOCOL.overrides(), *paper])
        self.configs: list[Config] = [config | {"seed": seed} for seed in range(options.repeats)]
        self.data, self.steps = Preparation(config).read()[1], None if options.full else 20
        self.windows = len(self.data.train) * config["trainer"]["max_epochs"]

    def plain(self) -> tuple[Timing, float]:
        estimator, train = Neural.from_config(self.configs[0]), self.data.train
        encoder, device = (
            estimator.encoder.build(train.signals, train.length),
            estimator.plan.device,
        )
        encoder.fit(train)

        def ready(windows: Windows) -> TensorDataset:
            images = [encoder(torch.from_numpy(own)).contiguous() for own in windows.batches(256)]
            return TensorDataset(torch.cat(images), torch.tensor(windows.target).float())

        sets = ready(train), ready(self.data.validation)
        plain_loop(*sets, self.configs[0], device, steps=1)  # warm-up
        runs = [plain_loop(*sets, config, device, self.steps) for config in self.configs]
        return Timing([s for s, _ in runs]), float(np.mean([loss or 0 for _, loss in runs]))

    def tuned(self) -> tuple[Timing, float]:
        """Call it second: it tunes the process, as the plain loop's user would not."""
        prepare_process()
        first, few = self.configs[0], self.data.train.take(np.arange(256))
        _fit(first | {"trainer": first["trainer"] | {"max_epochs": 1}}, few, few)  # warm-up
        runs = [_fit(config, self.data.train, self.data.validation) for config in self.configs]
        return Timing([s for s, _ in runs]), float(np.mean([loss for _, loss in runs]))


def _fit(config: Config, train: Windows, validation: Windows) -> tuple[float, float]:
    estimator = Neural.from_config(config)
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        estimator.fit(train, validation, Context(Path(folder), config["seed"]))
        return time.perf_counter() - started, min(estimator.history["validation"])
