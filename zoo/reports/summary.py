"""What a run found: `metrics.json`, and the table that ends the command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

import rich.box
import rich.console
import rich.table
from pydantic import Field

from datamodules.recordings import Notes
from datamodules.settings import Settings
from zoo.inference.model import Model
from zoo.tasks import PARTS, Prepared, Task
from zoo.tasks.alarms import ALARM_HEADINGS, main_set
from zoo.tasks.grouped import ONE_GROUP
from zoo.tasks.scoring import MIN_GROUPS, Score, cells

_SET_HEADINGS = {
    "events_found": "events with an alarm in time",
    "smoothed_found": "the same, smoothed",
    **ALARM_HEADINGS,
}


class SplitPart(Settings):
    groups: list[str]
    windows: int


class FoldResult(SplitPart):
    """The test part of one fold, and its run."""

    fold: int
    split_sha256: str
    score: float | None  # by the task's own metric, if this fold defines it
    fit_s: float
    predict_s: float | None


class Summary(Settings):
    task: str
    model: str
    data: str
    simulated: bool
    fold: int | Literal["all"]
    context_s: float
    fit_s: float
    headings: dict[str, str]
    scores: dict[str, dict[str, Score]]  # "model", then each baseline
    split: dict[str, SplitPart]  # of all folds: only `test`
    notes: dict[str, int]
    predict_s: float | None = None  # for the test fold
    data_sha256: str | None = None
    caveat: str = ""
    unit: str = "windows"
    remarks: list[str] = Field(default_factory=list)  # on what the scores do not show
    device: str | None = None  # that it was trained on
    folds: list[FoldResult] = Field(default_factory=list)  # those whose scores are pooled here
    # For each set of sensors, or "" for all channels: the model's scores with those alone.
    sensor_sets: dict[str, dict[str, Score]] = Field(default_factory=dict)
    sha256: dict[str, str] = Field(default_factory=dict)  # of the run's results

    @classmethod
    def of(
        cls,
        names: Mapping[str, str],
        model: Model,
        data: Prepared,
        scores: dict[str, dict[str, Score]],
        notes: Notes,
        fit_s: float,
        predict_s: float,
        device: str,
        folds: Sequence[FoldResult] = (),
    ) -> Self:
        split = {
            name: SplitPart(groups=getattr(data.groups, name, []), windows=len(getattr(data, name)))
            for name in PARTS
        }
        if folds:
            groups = [group for fold in folds for group in fold.groups]
            split = {"test": SplitPart(groups=groups, windows=sum(f.windows for f in folds))}
        return cls(
            **names,
            simulated=model.simulated,
            fold="all" if folds else int(data.test.index["fold"].iloc[0]),
            folds=list(folds),
            context_s=model.context_s,
            fit_s=round(fit_s, 1),
            predict_s=round(predict_s, 3),
            data_sha256=data.fingerprint,
            headings={key: model.task.headings[key] for key in scores["model"]},
            scores=scores,
            split=split,
            notes=+notes,
            caveat=model.task.caveat + (", partly on its own training data" if data.reused else ""),
            remarks=_remarks(model, data, notes),
            unit=model.task.unit,
            device=device,
            sensor_sets={},
            sha256={},
        )

    def with_sets(self, sets: dict[str, dict[str, Score]], task: Task) -> Self:
        """The alarms of the main set stand among the model's own scores too."""
        name = main_set(sets)
        alarms = {} if name is None else {key: sets[name][key] for key in ALARM_HEADINGS}
        changes = {
            "sensor_sets": sets,
            "scores": self.scores | {"model": self.scores["model"] | alarms},
            "headings": self.headings | {key: task.headings[key] for key in alarms},
        }
        return self.model_copy(update=changes)

    def set_rows(self) -> list[list[str]]:
        """The table of the sets of sensors, headings first; empty if there is nothing to show."""
        every = dict([next(iter(self.headings.items()))]) | _SET_HEADINGS
        keys = [key for key in every if any(key in own for own in self.sensor_sets.values())]
        body = [[name or "all", *cells(own, keys)] for name, own in self.sensor_sets.items()]
        return [["sensors", *(every[key] for key in keys)], *body] if body else []

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def as_fold(self, task: Task, split_sha256: str) -> FoldResult:
        """Of a run with one test fold."""
        score = self.scores["model"].get(next(iter(task.headings)))
        return FoldResult(
            **self.split["test"].plain(),
            fold=int(self.fold),
            split_sha256=split_sha256,
            score=score.value if score else None,
            fit_s=self.fit_s,
            predict_s=self.predict_s,
        )

    def label(self, predictor: str) -> str:
        if predictor == "model":
            return self.model
        return f"{predictor} (baseline)" if predictor == self.model else predictor

    def rows(self) -> list[list[str]]:
        """The score table, headings first."""
        body = [
            [self.label(name), *cells(scores, self.headings)]
            for name, scores in self.scores.items()
        ]
        return [["", *self.headings.values()], *body]

    def parts(self) -> Mapping[str, SplitPart]:
        """The folds, or else the parts of the split."""
        return {f"fold {fold.fold}": fold for fold in self.folds} or self.split

    def title(self) -> str:
        return f"{self.task} on {'simulated data' if self.simulated else self.data}{self.caveat}"

    def caption(self) -> str:
        test = self.split["test"]
        drawn = "groups" if test.groups else self.unit
        interval = f"Brackets: 95% intervals from a bootstrap over {drawn}."
        if next(iter(self.scores["model"].values())).low is None:
            interval = f"Intervals need at least {MIN_GROUPS} groups."
        size = f"{self.tested()}, {test.windows:,} {self.unit}" if test.groups else self.tested()
        which = f"All {len(self.folds)} folds, pooled" if self.folds else f"Test fold {self.fold}"
        return f"{which}: {size}. {interval}"

    def tested(self) -> str:
        """How many groups or, for a table, rows."""
        test = self.split["test"]
        return (
            counted(len(test.groups), "groups") if test.groups else counted(test.windows, self.unit)
        )

    def origin(self) -> str:
        """How pooled scores relate to the final model."""
        return (
            f"These scores are cross-validated. They come from {len(self.folds)} other models with "
            "the same settings, each tested on the fold that it never saw. The final model then "
            "learned from all the data, so it has no test of its own. Each fold's model was "
            "calibrated on its validation data. The final one takes its calibration and threshold "
            "from the pooled scores, where the task can use them."
        )

    def in_brief(self) -> str:
        key, score = next(iter(self.scores["model"].items()))
        return f"{self.headings[key]} {score}{' on simulated data' if self.simulated else ''}"

    def flat(self) -> dict[str, float]:
        """The scores for a logger."""
        source = "simulated_test" if self.simulated else "test"
        return {
            f"{source}/{name}/{key}": score.value
            for name, scores in self.scores.items()
            for key, score in scores.items()
        }

    def show(self, files: Sequence[Path]) -> None:
        lines = [
            self.caption(),
            *(["The final model then learned from all the data."] if self.folds else []),
            *self.remarks,
            *([f"Device: {self.device}."] if self.device else []),
        ]
        if len(sets := self.set_rows()) > 1:
            show_table("By the sensors that are read", sets, "", [])
        show_table(self.title(), self.rows(), "\n".join(lines), files)


def _remarks(model: Model, data: Prepared, notes: Notes) -> list[str]:
    found = model.task.remarks(data) + model.estimator.remarks()
    if data.reused:
        found.append(
            f"The starting model had been trained on {counted(data.reused, 'recordings')} "
            "of the test, so these scores are too high."
        )
    elif model.estimator.fine_tuned:
        found.append(
            "If the starting model had seen these vehicles or people, the scores are too high."
        )
    if notes.get(ONE_GROUP):
        found.append(
            "All the data is of one vehicle or person, so its recordings stand in for groups, in "
            "validation and in the test. The scores say nothing of other vehicles or people."
        )
    if unusable := sum(count for what, count in notes.items() if "left out, since" in what):
        found.append(f"Samples without usable data ({unusable:,} in all folds) are not scored.")
    return found


def counted(count: int, things: str) -> str:
    return f"{count:,} {things.removesuffix('s') if count == 1 else things}"


def show_table(title: str, rows: list[list[str]], caption: str, files: Sequence[Path]) -> None:
    table = rich.table.Table(*rows[0], box=rich.box.SIMPLE_HEAD, show_edge=False)
    for row in rows[1:]:
        table.add_row(*row)
    console = rich.console.Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    print(f"\n{title}")
    console.print(table)
    print(caption, end="\n\n")
    for file in files:
        print(file)
