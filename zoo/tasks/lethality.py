"""The risk that an accident in a table of police records was fatal."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.readers.accident_settings import DATE, INJURY, OUTCOME
from datamodules.recognition import Fit
from datamodules.recordings import Dataset, Notes, Recording
from datamodules.samplers import Sampler
from datamodules.samplers.rows import RowSampler, accidents_of
from datamodules.splits import ALL, Split
from datamodules.tables.headers import column_name
from datamodules.windows import Windows
from zoo.tasks import Prepared, Scorer, metrics
from zoo.tasks.binary import BinaryTask
from zoo.tasks.leaks import require_no_leak

_OF_HARM = re.compile(
    "injur|casualt|wound|unharmed|severity|kill|death|dead|fatal|ferid|^ilesos|ignorad|morto|herid"
)


class Lethality(BinaryTask):
    headings: ClassVar[dict[str, str]] = {
        "average_precision": "average precision",
        "f1": "F1",
        "kappa": "kappa",
    }
    unit = "rows"

    knows_injury: bool = False
    cross_validated: float | None = None  # the folds' average precision, for a final model's pages

    merit = staticmethod(metrics.f1)

    @property
    def caveat(self) -> str:
        return (", knowing the injury level" if self.knows_injury else "") + super().caveat

    def folds(self, dataset: Dataset, split: Split) -> dict[int, list[str]]:
        return {fold: [] for fold in split.row_folds}

    def suits(self, recordings: Sequence[Recording]) -> Fit:
        outcomes = [np.asarray(r.signals[OUTCOME]) for r in recordings if OUTCOME in r.signals]
        rare = any(0 < (fatal == 1).sum() < (fatal == 0).sum() for fatal in outcomes)
        return Fit.SURE if rare else Fit.NO

    def prepare(self, dataset: Dataset, split: Split, sampler: Sampler, notes: Notes) -> Prepared:
        """Accidents are independent, so each is a group of its own."""
        assert isinstance(sampler, RowSampler)
        (table,) = dataset.recordings
        accident = accidents_of(table)
        known = pd.DataFrame({name: table.signals.get(name, np.nan) for name in (OUTCOME, DATE)})
        labelled, each = known[OUTCOME].notna().to_numpy(), known.groupby(accident).max()
        notes["rows without an outcome left out"] += int((~labelled).sum())
        days = each[DATE].to_numpy() if DATE in table.signals else None
        dealt = split.rows(each[OUTCOME].to_numpy(), days, notes)
        rows = {
            name: np.flatnonzero(np.isin(accident, chosen) & labelled)
            for name, chosen in dealt.items()
        }

        def cut(sampler: RowSampler, notes: Notes) -> dict[str, Windows]:
            windows = self.label(sampler([table], notes), [table])
            parts = {name: windows.take(chosen) for name, chosen in rows.items()}
            return {name: chosen.usable(notes, "rows left out") for name, chosen in parts.items()}

        # A final model knows the ranges and categories of all rows.
        final = split.fold == ALL
        fitted = np.flatnonzero(labelled) if final else rows["train"]
        signals = {name: values[fitted] for name, values in table.signals.items()}
        sampler = sampler.fit([replace(table, time_s=table.time_s[fitted], signals=signals)])
        parts = cut(sampler, notes)
        for name, part in parts.items():
            if name != "test" or not final:
                self.require_usable(part, name)
        allowed = set(map(column_name, self.allow))
        self.require_known(sampler)
        require_no_leak(parts["train"], self.allow, sampler.exclude)
        # The dead are not counted as injured, so such columns give a part of the outcome away.
        # The reader has judged the columns of linked tables.
        names = {c.name for c in sampler.fitted.channels if c.name == c.column} - {*allowed, INJURY}
        if harms := sorted(filter(_OF_HARM.search, names)):
            for name in harms:
                notes[f"column {name} left out, as an outcome; task.allow keeps it"] = 1
            sampler = sampler.without(harms)
            parts = cut(sampler, Counter())
        parts["test"].index["fold"] = split.fold
        knows = any(channel.name == INJURY for channel in sampler.fitted.channels)
        task = self.model_copy(update={"knows_injury": knows})
        return Prepared(
            task,
            sampler.having_seen([table]),
            None,
            dataset.fingerprint(),
            **parts,
            missed=None,
            reused=0,
        )

    def label(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        target = recordings[0].signals.get(OUTCOME, np.nan)
        return replace(
            windows, index=windows.index.assign(target=target), classes=2, balanced=False
        )

    def require_usable(self, windows: Windows, part: str) -> None:
        least = 5 if part == "train" else 1
        if min(fatal := windows.target.sum(), len(windows) - fatal) < least:
            raise UserError(
                f"Of {len(windows)} {part} rows, {fatal} are fatal; each outcome needs {least}. "
                "Add accidents, or change the split."
            )

    def scorer(self, predictions: pd.DataFrame) -> Scorer:
        counts = metrics.counter(*predictions[["target", "prediction"]].to_numpy(bool).T)
        precision = metrics.precision_curve(predictions)

        def scores(weight: np.ndarray) -> dict[str, float]:
            confusion = counts(weight)
            return {
                "average_precision": precision(weight),
                "f1": float(metrics.f1(*confusion)),
                "kappa": metrics.kappa(*confusion),
            }

        return scores

    def calibrate_out_of_fold(
        self, scores: np.ndarray, predictions: pd.DataFrame, data: Prepared
    ) -> Self:
        precision = metrics.precision_curve(predictions.sort_values("score"))
        task = super().calibrate_out_of_fold(scores, predictions, data)
        return task.model_copy(update={"cross_validated": precision(np.ones(len(predictions)))})

    def remarks(self, data: Prepared) -> list[str]:
        return ["For hot spots and factors, run: roadzoo predict MODEL TABLE --report page.html"]

    def sizes(self, predictions: pd.DataFrame) -> dict[str, int]:
        return {self.unit: len(predictions)}

    def describe(self) -> str:
        return (
            "The score is the probability that someone died, where deaths are as common as in the "
            f"training data. From {self.calibrated.threshold:.3f} up, which is best for F1 on "
            "held-out rows, the prediction is 1. The factors behind it are associations, not "
            "causes: changing one need not change the risk."
        )


COMPONENT = Lethality
