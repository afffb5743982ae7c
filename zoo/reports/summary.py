"""What a run found: `metrics.json`, and the table that ends the command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import rich.box
import rich.console
import rich.table
from pydantic import Field

from datamodules.recordings import Notes
from datamodules.settings import Settings
from zoo.inference.model import Model
from zoo.tasks import PARTS, Prepared
from zoo.tasks.scoring import MIN_GROUPS, Score, cells


class SplitPart(Settings):
    groups: list[str]
    windows: int


class Summary(Settings):
    task: str
    model: str
    data: str
    simulated: bool
    fold: int
    context_s: float
    fit_s: float
    headings: dict[str, str]
    scores: dict[str, dict[str, Score]]  # "model", then each baseline
    split: dict[str, SplitPart]
    notes: dict[str, int]
    predict_s: float | None = None  # for the test fold
    data_sha256: str | None = None
    caveat: str = ""
    unit: str = "windows"
    remarks: list[str] = Field(default_factory=list)  # on what the scores do not show
    device: str | None = None  # that it was trained on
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
    ) -> Self:
        return cls(
            **names,
            simulated=model.simulated,
            fold=data.test.index["fold"].iloc[0],
            context_s=model.context_s,
            fit_s=round(fit_s, 1),
            predict_s=round(predict_s, 3),
            data_sha256=data.fingerprint,
            headings={key: model.task.headings[key] for key in scores["model"]},
            scores=scores,
            split={
                name: SplitPart(
                    groups=getattr(data.groups, name, []), windows=len(getattr(data, name))
                )
                for name in PARTS
            },
            notes=+notes,
            caveat=model.task.caveat + (", partly on its own training data" if data.reused else ""),
            remarks=_remarks(model, data, notes),
            unit=model.task.unit,
            device=device,
            sha256={},
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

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

    def title(self) -> str:
        return f"{self.task} on {'simulated data' if self.simulated else self.data}{self.caveat}"

    def caption(self) -> str:
        test = self.split["test"]
        drawn = "groups" if test.groups else self.unit
        interval = f"Brackets: 95% intervals from a bootstrap over {drawn}."
        if next(iter(self.scores["model"].values())).low is None:
            interval = f"Intervals need at least {MIN_GROUPS} groups."
        size = (
            f"{counted(len(test.groups), 'groups')}, " * bool(test.groups)
            + f"{test.windows:,} {self.unit}"
        )
        return f"Test fold {self.fold}: {size}. {interval}"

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
            *self.remarks,
            *([f"Device: {self.device}."] if self.device else []),
        ]
        show_table(self.title(), self.rows(), "\n".join(lines), files)


def _remarks(model: Model, data: Prepared, notes: Notes) -> list[str]:
    found = model.task.remarks(data)
    if data.reused:
        found.append(
            f"The starting model had been trained on {counted(data.reused, 'recordings')} "
            "of the test fold, so these scores are too high."
        )
    elif model.estimator.fine_tuned:
        found.append(
            "If the starting model had seen these vehicles or people, the scores are too high."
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
