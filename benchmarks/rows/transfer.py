"""The score against the number of labelled groups: from scratch, pretrained, and fine-tuned."""

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import matplotlib.figure
import numpy as np
import pandas as pd

from benchmarks.common import ROOT, Options, command, machine
from benchmarks.pages import Table
from benchmarks.protocol import real_data
from datamodules import holdout
from datamodules.windows import Windows
from zoo.config import compose
from zoo.library.preparation import Preparation
from zoo.library.recipes import estimator_for
from zoo.runtime.context import Context
from zoo.tasks import Prepared
from zoo.tasks.scoring import point_scores, with_missed

TUNED, START, ALL = "fine-tuned", "starting model", 0
_SIZES = (2, 1, 4, 8, ALL)
_RIVALS = ["boosting", "rocket", "the default"]  # of fine-tuning, on many draws of two groups
_DRAWS, _DRAWS_OF_TWO = 3, 10
_MOST_TRAINING, _MOST_TEST, _RUN = 6000, 2400, 30  # windows; they are thinned in runs of `_RUN`


@dataclass(frozen=True)
class Study:
    """Each layout is the test fold, then the folds that the starting model must not see."""

    data: str
    path: str
    metric: str
    backbone: str
    layouts: tuple[tuple[int, ...], ...] = ((0, 1),)


STUDIES = {
    "crash_detection": Study("hundred_car", "hundred_car", "macro F1", "efficientnet_b4"),
    "collision_time": Study("hundred_car", "hundred_car", "R²", "efficientnet_b4"),
    "modes": Study("recordings", "many_phones", "balanced accuracy", "resnet18"),
    # A fold is one small group here, so each draw has a layout of its own.
    "impact": Study(
        "recordings",
        "taps",
        "accuracy",
        "resnet18",
        tuple((n % 7, (n + 1 + n // 7) % 7, (n + 3 + n // 7) % 7) for n in range(_DRAWS_OF_TWO)),
    ),
}


def measure(options: Options) -> Iterator[Table]:
    tasks = [t for t in STUDIES if t in options.tasks or (t == "modes" and "vru" in options.tasks)]
    scores = pd.DataFrame([row for task in tasks for row in _scores(task, options)])
    if options.models:  # the table and the figure need them all
        return
    if not options.dry and len(tasks) == len(STUDIES):
        _draw(scores[scores["draw"] < _DRAWS]).savefig(ROOT / "docs" / "transfer.png", dpi=90)
    rows = []
    for task, of_task in scores[scores["groups"] == 2].groupby("task", sort=False):
        means = of_task.groupby("method")["score"].mean()
        scratch = means.filter(_RIVALS)
        rows.append(
            {
                "two labelled groups": f"`{task}`, {STUDIES[str(task)].metric}",
                "best from scratch": f"{scratch.max():.3f} ({scratch.idxmax()})",
                **{name: f"{means[name]:.3f}" for name in (START, TUNED)},
                "errors against scratch": f"{(1 - means[TUNED]) / (1 - scratch.max()):.2f}",
            }
        )
    yield Table("transfer", rows, machine())


def _scores(task: str, options: Options) -> Iterator[dict[str, object]]:
    study = STUDIES[task]
    given = [f"task={task}", f"data={study.data}", f"data.path={real_data(study.path)}"]
    fold_of = pd.read_csv(real_data(study.path) / "folds.csv", dtype={"group": str})
    methods = {
        TUNED: ["model=finetune"],
        "boosting": ["model=boosting"],
        "rocket": ["model=rocket"],
        "the default": ["model=best"],
        "random weights": [f"model={study.backbone}", "model.weights=none"],
        "ImageNet": [f"model={study.backbone}"],
        "Chronos": ["model=chronos"],
    }
    for method, overrides in methods.items():
        if options.models and not any(f"model={name}" in overrides for name in options.models):
            continue
        prepared: dict[tuple[str, ...], Prepared] = {}
        for size in _SIZES:
            if method == "the default" and size != 2:
                continue
            few = size == 2 and method in (TUNED, *_RIVALS)
            draws = _DRAWS_OF_TWO if few or options.full else _DRAWS
            for draw in range(draws if size or len(study.layouts) > 1 else 1):
                test, *unseen = layout = study.layouts[draw % len(study.layouts)]
                shuffled = fold_of[fold_of["fold"] != test].sample(frac=1, random_state=draw)
                new = shuffled["fold"].isin(unseen)
                order = [*shuffled["group"][new], *shuffled["group"][~new]]
                if size > len(order) or (method == TUNED and not 0 < size <= new.sum()):
                    continue
                kept = options.work / "transfer" / f"{task} {method} {size} {draw}.json"
                if not kept.exists():
                    print(kept.stem, file=sys.stderr)
                    words = (*given, *overrides, f"split.fold={test}")
                    if method == TUNED:
                        words += (f"model.source={_start(given, layout, fold_of, options.work)}",)
                    if words not in prepared:
                        prepared = {words: Preparation(compose(words)).read()[1]}
                    found = _fit(words, prepared[words], order[: size or None], draw, options.full)
                    kept.parent.mkdir(parents=True, exist_ok=True)
                    kept.write_text(json.dumps(found))
                for name, score in json.loads(kept.read_text()).items():
                    row = {"task": task, "groups": size or len(order), "draw": draw, "score": score}
                    yield row | {"method": method if name == "model" else name}


def _start(given: list[str], layout: tuple[int, ...], fold_of: pd.DataFrame, work: Path) -> Path:
    """The task's default, trained without the test fold and without the groups that are drawn."""
    folder = work / "transfer" / f"{given[0].removeprefix('task=')}-{'-'.join(map(str, layout))}"
    if not (folder / "metrics.json").exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        table = folder.with_suffix(".csv")
        fold_of[~fold_of["fold"].isin(layout[1:])].to_csv(table, index=False)
        split = f"split.file={table}", f"split.fold={layout[0]}"
        command("train", *given, *split, f"output_dir={folder}")
    return folder / "model"


def _fit(
    overrides: tuple[str, ...], data: Prepared, groups: list[str], seed: int, full: bool
) -> dict[str, float]:
    """The test scores of a model of these groups, and of any model that it started from."""
    known, test = data.train.join(data.validation), data.test
    known = known.take(known.index["group"].isin(groups).to_numpy())
    if not full:
        known, test = _thinned(known, _MOST_TRAINING), _thinned(test, _MOST_TEST)
    held = holdout.inner_folds(known, set(known.target) if known.classes else ())[0] == 0
    train, validation = known.take(~held), known.take(held)
    estimator = estimator_for(compose(overrides))
    if known.classes and len(set(known.target)) == 1 and not estimator.starting_model:
        tasks = {"model": (data.task, np.eye(known.classes)[known.target[[0] * len(test)]])}
    else:
        with tempfile.TemporaryDirectory() as folder:
            context = replace(Context(Path(folder), seed), use_all_groups=True)
            unseen = estimator.fit(train, validation, context)
        print(*estimator.remarks(), file=sys.stderr)
        task = estimator.calibrated(data.task, unseen, train, validation)
        tasks = {"model": (task, estimator.predict(test))}
    if start := estimator.starting_model:
        tasks[START] = start.task, start.estimator.predict(test)
    frames = {name: task.tabulate(test, scores) for name, (task, scores) in tasks.items()}
    return {
        name: float(next(iter(point_scores(data.task, with_missed(frame, data.missed)).values())))
        for name, frame in frames.items()
    }


def _thinned(windows: Windows, most: int) -> Windows:
    runs = np.arange(len(windows)) // _RUN
    chosen = np.random.default_rng(0).permutation(runs[-1] + 1)[: most // _RUN]
    return windows.take(np.isin(runs, chosen))


def _draw(scores: pd.DataFrame) -> matplotlib.figure.Figure:
    figure = matplotlib.figure.Figure(figsize=(10, 7), layout="constrained")
    for axes, (task, study) in zip(figure.subplots(2, 2).flat, STUDIES.items(), strict=True):
        of_task = scores[scores["task"] == task]
        for method, rows in of_task[of_task["method"] != "the default"].groupby(
            "method", sort=False
        ):
            each = rows.groupby("groups")["score"].agg(["mean", "sem"]).fillna(0)
            style = ":" if method == START else "o-"
            axes.errorbar(each.index, each["mean"], each["sem"], fmt=style, label=method, ms=4)
        sizes = sorted(set(of_task["groups"]))
        axes.set(title=task, xscale="log", xlabel="labelled groups", ylabel=study.metric)
        axes.set_xticks(sizes, list(map(str, sizes)))
        axes.set_ylim(bottom=max(axes.get_ylim()[0], -0.2))
        axes.minorticks_off()
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7)
    return figure
