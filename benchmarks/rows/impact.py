"""Classifying one impact by the paper's templates, beside aeon's DTW over the same ones."""

import tempfile
import timeit
from collections.abc import Iterator
from functools import partial

import numpy as np

import zoo
from benchmarks import rivals
from benchmarks.common import Options, Timing, command, machine, versus
from benchmarks.pages import Table
from zoo.config import compose
from zoo.estimators.templates import Templates
from zoo.library.preparation import Preparation


def measure(_: Options) -> Iterator[Table]:
    rows = []
    for method in ("median", "best"):
        overrides = ["experiment=impact_paper", f"model.method={method}"]
        with tempfile.TemporaryDirectory() as folder:
            command("train", *overrides, f"output_dir={folder}")
            estimator = zoo.load(f"{folder}/model").estimator
        assert isinstance(estimator, Templates)
        frames = estimator.frames(Preparation(compose(overrides)).read()[1].test[:300])
        calls = [partial(estimator.class_distances, frame[None]) for frame in frames]
        found = np.concatenate([call() for call in calls]).argmin(axis=1)
        ours = Timing([timeit.timeit(call, number=1) for call in calls])
        theirs, nearest = rivals.call("series.time_templates", frames, estimator.templates)
        if (agreed := np.mean(found == estimator.labels[nearest])) < 0.99:
            raise SystemExit(f"aeon finds the same class for only {agreed:.0%} of the impacts.")
        work = f"classifying an impact by {len(estimator.templates)} templates"
        rows.append(versus(work, ours, rivals.versions("aeon"), Timing(theirs)))
    yield Table("speed", rows, machine())
