"""The VRU paper's results: its stack over 3, 5 and 7 windows, and its whole recipe."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from benchmarks.common import Options, machine
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS, pooled
from datamodules.windows import Windows
from zoo.config import compose
from zoo.estimators import Estimator
from zoo.estimators.stacked import Stack, Stacked
from zoo.library.preparation import Preparation
from zoo.library.recipes import estimator_for
from zoo.runtime.context import Context
from zoo.tasks.scoring import score

_STACKS = {
    "forest, as in the paper": {"kind": "forest"},
    "mean": {"geometric": False},
    "geometric mean, the default": {},
}
_THINNED = ["sampler.train_stride_s=12", "trainer.max_epochs=2", "encoder.recurrence.image_side=96"]


class _TrainedOnce:
    """A base for several stacks, which all ask for the same trainings and the same test scores."""

    def __init__(self, base: Estimator) -> None:
        self.base, self.known = base, dict[Any, np.ndarray]()

    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        if (key := frozenset(validation.index["group"])) not in self.known:
            self.known[key] = self.base.fit(train, validation, context)
        return self.known[key]

    def predict(self, windows: Windows) -> np.ndarray:
        if (key := windows.ends.tobytes()) not in self.known:
            self.known[key] = self.base.predict(windows)
        return self.known[key]


def measure(options: Options) -> Iterator[Table]:
    yield _stacks()
    yield _paper(options)


def _stacks() -> Table:
    protocol, frames = PROTOCOLS["vru"], defaultdict(list)
    for fold in range(protocol.folds):
        config = compose([*protocol.overrides(), f"split.fold={fold}"])
        data = Preparation(config).read()[1]
        base = cast(Estimator, _TrainedOnce(estimator_for(config | {"stack": None})))
        with tempfile.TemporaryDirectory() as folder:
            for name, changes in _STACKS.items():
                for count in (3, 5, 7):
                    stack = Stacked(Stack(**config["stack"] | changes | {"windows": count}), [base])
                    stack.fit(data.train, data.validation, Context(Path(folder), config["seed"]))
                    scores, alone = stack.predict_parts(data.test)
                    frames[name, count].append(data.task.tabulate(data.test, scores))
        frames["none", 1].append(data.task.tabulate(data.test, alone))
    found = {key: score(data.task, pd.concat(parts)) for key, parts in frames.items()}
    cells = {key: f"{scores['balanced_accuracy']}" for key, scores in found.items()}
    rows = [
        {"stack": name}
        | {f"{n} window{'s' * (n > 1)}": cells.get((name, n), "") for n in (1, 3, 5, 7)}
        for name in ("none", *_STACKS)
    ]
    return Table("stacks", rows, machine(), whole=True)


def _paper(options: Options) -> Table:
    protocol = PROTOCOLS["vru"]
    words = ["experiment=vru_paper", "model=resnet18", *([] if options.full else _THINNED)]
    folds = range(protocol.folds if options.full else 1)
    entry = pooled(protocol.train(options.work, words, folds))
    others = entry.runs[0].summary.scores
    row = {
        "recipe": f"`{' '.join(words)}`",
        "folds": "all" if options.full else "0",
        "forest over 7": f"{entry.score}",
    }
    for name in ("before stacking", "boosting"):
        row[f"{name}, fold 0"] = f"{others[name]['balanced_accuracy']}"
    return Table("vru_paper", [row], machine(), whole=True)
