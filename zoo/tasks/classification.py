"""Any labels: each window takes that of its recording, or of the stretch at its middle."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.recognition import Fit
from datamodules.recordings import Recording
from datamodules.windows import Windows
from zoo.tasks import Scorer
from zoo.tasks.grouped import GroupedTask

_MOST_CLASSES, _MOST_EXAMPLES = 1000, 8


def labels_of(recordings: Sequence[Recording]) -> set[str]:
    return {label for recording in recordings for label in recording.labels}


def window_labels(windows: Windows, recordings: Sequence[Recording]) -> pd.Series:
    """For each window, the timed label at its middle, or else its recording's."""
    half_s = (windows.length - 1) / windows.signals.rate_hz / 2
    middle_s = np.maximum(windows.index["time_s"].to_numpy() - half_s, 0)
    labels = np.full(len(windows), None, object)
    rows_of = windows.index.groupby("recording").indices
    for recording in recordings:
        rows = rows_of.get(recording.name, np.empty(0, int))
        labels[rows] = recording.label
        for event in recording.events or ():
            inside = (middle_s[rows] >= event.start_s) & (middle_s[rows] <= event.end_s)
            labels[rows[inside]] = event.label
    return pd.Series(labels)


class Classification(GroupedTask):
    """`names` are the classes that training had. A subclass may map labels onto fewer classes."""

    headings: ClassVar[dict[str, str]] = {
        "balanced_accuracy": "balanced accuracy",
        "accuracy": "accuracy",
    }
    named_columns = ("target", "prediction")
    label_column: ClassVar[str | None] = None  # where the labels themselves are kept, if at all
    fitted_fields = ("names",)

    names: tuple[str, ...] = ()

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.names

    def suits(self, recordings: Sequence[Recording]) -> Fit:
        return Fit.FALLBACK if len(labels_of(recordings)) > 1 else Fit.NO

    def class_of(self, label: str) -> str:
        return label

    def stratum(self, recordings: Sequence[Recording]) -> frozenset[str]:
        return frozenset(map(self.class_of, labels_of(recordings)))

    def fit(self, train: Sequence[Recording]) -> Self:
        present = tuple(sorted(self.stratum(train)))
        if len(present) < 2:
            found = present[0] if present else "unlabelled"
            raise UserError(f"Every training recording is {found}. Add some of another class.")
        if len(present) > _MOST_CLASSES:
            raise UserError(f"There are {len(present):,} classes; the limit is {_MOST_CLASSES:,}.")
        return self.model_copy(update={"names": present})

    def label(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        labels = window_labels(windows, recordings)
        classes = {label: self.class_of(label) for label in labels.dropna().unique()}
        # A class that training lacked comes last: no model can name it, and it counts as an error.
        categories = [*self.names, *sorted(set(classes.values()) - set(self.names))]
        columns = {"target": pd.Categorical(labels.map(classes), categories)}
        columns |= {self.label_column: labels} if self.label_column else {}
        return replace(windows, index=windows.index.assign(**columns), classes=len(self.names))

    def require_usable(self, windows: Windows, part: str) -> None:
        missing = set(self.names) - set(windows.index["target"])
        if part == "train" and missing:
            raise UserError(
                f"The training groups give no window of {min(missing)}. Add such recordings."
            )

    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        prediction = np.array(self.names)[scores.argmax(axis=1)]
        return {"score": scores.max(axis=1), "prediction": prediction}

    def scorer(self, predictions: pd.DataFrame) -> Scorer:
        target = pd.factorize(predictions["target"])[0]
        right = (predictions["target"].astype(str) == predictions["prediction"]).to_numpy()

        def metrics(weight: np.ndarray) -> dict[str, float]:
            totals, hits = np.bincount(target, weight), np.bincount(target, weight * right)
            return {
                "balanced_accuracy": (hits[totals > 0] / totals[totals > 0]).mean(),
                "accuracy": hits.sum() / totals.sum(),
            }

        return metrics

    def describe(self) -> str:
        return f"The prediction is one of {', '.join(self.names)}; the score, its probability."

    def examples(self, windows: Windows) -> Windows:
        column = self.label_column or "target"
        rows_of = windows.index.groupby(column, observed=True).indices
        middles = [rows[len(rows) // 2] for rows in rows_of.values()]
        chosen = windows.take(np.array(middles[:_MOST_EXAMPLES]))
        return replace(chosen, index=chosen.index.assign(caption=chosen.index[column]))


COMPONENT = Classification
