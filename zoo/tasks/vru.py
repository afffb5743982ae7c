"""Whether a phone's owner is a vulnerable road user: on foot or on a bicycle, not in a vehicle."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import field_validator, model_validator

from datamodules.errors import UserError
from datamodules.recognition import Fit
from datamodules.recordings import Recording
from datamodules.windows import Windows
from zoo.tasks import Prepared, Scorer
from zoo.tasks.grouped import GroupedTask

if TYPE_CHECKING:
    import torch

BINARY = ("non_vru", "vru")


class Vru(GroupedTask):
    headings: ClassVar[dict[str, str]] = {
        "balanced_accuracy": "balanced accuracy",
        "accuracy": "accuracy",
        "vru_recall": "vulnerable found",
    }

    named_columns = ("target", "prediction")

    vulnerable: tuple[str, ...]
    not_vulnerable: tuple[str, ...]
    classes: Literal["binary", "modes"]
    names: tuple[str, ...] = BINARY

    @field_validator("vulnerable", "not_vulnerable")
    @classmethod
    def _lower(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(label.casefold() for label in labels)

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if both := sorted(set(self.vulnerable) & set(self.not_vulnerable)):
            raise ValueError(f"{both[0]} is listed as vulnerable and as not_vulnerable.")
        return self

    def suits(self, recordings: Sequence[Recording]) -> Fit:
        phone = any("acc_x" in recording.signals for recording in recordings)
        labels = {label for recording in recordings for label in recording.labels}
        return Fit.SURE if phone and labels & {*self.vulnerable, *self.not_vulnerable} else Fit.NO

    def stratum(self, recordings: Sequence[Recording]) -> frozenset[str]:
        modes = {r.label for r in recordings} | {
            e.label for r in recordings for e in r.events or ()
        }
        return frozenset(self._class_of(mode) for mode in modes if mode)

    def fit(self, train: Sequence[Recording]) -> Self:
        present = tuple(sorted(self.stratum(train)))
        if len(present) < 2:
            found = present[0] if present else "unlabelled"
            raise UserError(f"Every training trip is {found}. Add trips of another class.")
        return self.model_copy(update={"names": present})

    def label(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        """A window takes the timed label at its middle, or else its recording's."""
        half_s = (windows.length - 1) / windows.signals.rate_hz / 2
        middle_s = windows.index["time_s"].to_numpy() - half_s
        modes = np.full(len(windows), None, object)
        rows_of = windows.index.groupby("recording").indices
        for recording in recordings:
            rows = rows_of.get(recording.name, np.empty(0, int))
            modes[rows] = recording.label
            for event in recording.events or ():
                inside = (middle_s[rows] >= event.start_s) & (middle_s[rows] <= event.end_s)
                modes[rows[inside]] = event.label
        mode = pd.Series(modes, dtype="str")
        classes = {name: self._class_of(name) for name in mode.dropna().unique()}
        # A mode that training lacked comes last: no model can name it, and it counts as an error.
        categories = [*self.names, *sorted(set(classes.values()) - set(self.names))]
        index = windows.index.assign(
            target=pd.Categorical(mode.map(classes), categories), mode=mode
        )
        return replace(windows, index=index, classes=len(self.names))

    def require_usable(self, windows: Windows, part: str) -> None:
        missing = set(self.names) - set(windows.index["target"])
        if part == "train" and missing:
            raise UserError(
                f"The training groups give no window of {min(missing)}. Add such trips."
            )

    def remarks(self, data: Prepared) -> list[str]:
        raw_axes = (
            "With sampler.gravity=false nothing shows which way is up, so the model reads the "
            "phone's own axes, and its answers depend on how the phone is held."
        )
        return super().remarks(data) + ([] if data.sampler.fitted.gravity else [raw_axes])

    def score(self, scores: "torch.Tensor") -> "torch.Tensor":
        return scores[:, 1] if self.classes == "binary" else super().score(scores)

    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        prediction = np.array(self.names)[scores.argmax(axis=1)]
        if self.classes == "binary":
            return {"score": scores[:, 1], "prediction": prediction}
        vulnerable = scores[:, np.isin(self.names, self.vulnerable)].sum(axis=1)
        return {
            "score": scores.max(axis=1),
            "prediction": prediction,
            "vru_probability": vulnerable,
        }

    def scorer(self, predictions: pd.DataFrame) -> Scorer:
        target = pd.factorize(predictions["target"])[0]
        right = (predictions["target"].astype(str) == predictions["prediction"]).to_numpy()
        vulnerable = predictions["mode"].isin(self.vulnerable).to_numpy()
        said = ["vru"] if self.classes == "binary" else self.vulnerable
        found = vulnerable & predictions["prediction"].isin(said).to_numpy()

        def metrics(weight: np.ndarray) -> dict[str, float]:
            totals, hits = np.bincount(target, weight), np.bincount(target, weight * right)
            at_risk = (weight * vulnerable).sum()
            return {
                "balanced_accuracy": (hits[totals > 0] / totals[totals > 0]).mean(),
                "accuracy": hits.sum() / totals.sum(),
                "vru_recall": (weight * found).sum() / at_risk if at_risk else np.nan,
            }

        return metrics

    def describe(self) -> str:
        if self.classes == "modes":
            return f"The prediction is one of {', '.join(self.names)}; the score, its probability."
        return (
            f"The score is the probability of a vulnerable mode ({', '.join(self.vulnerable)}), "
            "as if both classes were equally common. Above 0.5, the prediction is vru."
        )

    def examples(self, windows: Windows) -> Windows:
        rows_of = windows.index.groupby("mode").indices
        chosen = windows.take(np.array([rows[len(rows) // 2] for rows in rows_of.values()][:8]))
        return replace(chosen, index=chosen.index.assign(caption=chosen.index["mode"]))

    def _class_of(self, mode: str) -> str:
        if mode not in (*self.vulnerable, *self.not_vulnerable):
            raise UserError(
                f"The label {mode!r} is in neither task.vulnerable ({', '.join(self.vulnerable)}) "
                f"nor task.not_vulnerable ({', '.join(self.not_vulnerable)}). Add it to one."
            )
        return mode if self.classes == "modes" else BINARY[mode in self.vulnerable]


COMPONENT = Vru
