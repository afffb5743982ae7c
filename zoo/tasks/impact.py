"""Where a parked vehicle was hit, and from which direction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, field_validator

from datamodules.errors import UserError
from datamodules.recognition import Fit
from datamodules.recordings import Event, Recording
from datamodules.samplers.impacts import PEAK
from datamodules.windows import Windows
from zoo.tasks import Prepared, Scorer
from zoo.tasks.grouped import GroupedTask
from zoo.tasks.novelty import Shapes

if TYPE_CHECKING:
    import torch

UNKNOWN = "unknown"
_MOST_UNKNOWN = 0.05  # of the labelled frames
_SHORTEST_EVENT_S = 0.5  # an instant cannot be expected to fall on the peak
_USUAL_EVENT_S = 5.0  # at most; longer labels are of activities


class Impact(GroupedTask):
    headings: ClassVar[dict[str, str]] = {
        "accuracy": "accuracy",
        "found": "found",
        "accuracy_of_found": "right when found",
        "missed_events": "missed",
        "false_events": "false",
        "unknown_events": "unknown",
    }
    named_columns = ("target", "prediction")
    unit = "detections"
    scores_unlabelled = True
    fitted_fields = ("names",)

    calm: tuple[str, ...]
    unknown_slack: PositiveFloat | None
    names: tuple[str, ...] = ()
    shapes: Shapes | None = None

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.names

    @field_validator("calm")
    @classmethod
    def _lower(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(label.casefold() for label in labels)

    def suits(self, recordings: Sequence[Recording]) -> Fit:
        phone = any("acc_x" in recording.signals for recording in recordings)
        spans_s = [event.end_s - event.start_s for r in recordings for event in r.events or ()]
        brief = bool(spans_s) and np.median(spans_s) <= _USUAL_EVENT_S
        return Fit.POSSIBLE if phone and brief else Fit.NO

    def stratum(self, recordings: Sequence[Recording]) -> frozenset[str]:
        labels = {r.label for r in recordings if not r.events}
        labels |= {event.label for r in recordings for event in r.events or ()}
        return frozenset(label for label in labels if label and label not in self.calm)

    def fit(self, train: Sequence[Recording]) -> Self:
        names = tuple(sorted(self.stratum(train) - {UNKNOWN}))
        if len(names) < 2:
            raise UserError("The training groups have fewer than two kinds of impact. Add another.")
        return self.model_copy(update={"names": names})

    def label(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        """A timed event labels its strongest detection; a recording without any, all of them."""
        time_s, peak = windows.index[["time_s", PEAK]].to_numpy().T
        labels, start_s = np.full(len(windows), None, object), np.full(len(windows), np.nan)
        rows_of = windows.index.groupby("recording").indices
        for recording in recordings:
            rows = rows_of.get(recording.name, np.empty(0, int))
            if not recording.events and recording.label not in self.calm:
                labels[rows] = recording.label
            for event in self._events(recording):
                slack_s = max(0, _SHORTEST_EVENT_S - (event.end_s - event.start_s)) / 2
                first = time_s[rows].searchsorted(event.start_s - slack_s)
                inside = rows[first : time_s[rows].searchsorted(event.end_s + slack_s, "right")]
                if len(inside := inside[np.isnan(start_s[inside])]):
                    strongest = inside[peak[inside].argmax()]
                    labels[strongest], start_s[strongest] = event.label, event.start_s
        # A class that training lacked comes last: no model can name it, and it counts as an error.
        categories = [*self.names, *sorted(set(labels) - {None, *self.names})]
        target = pd.Categorical(pd.Series(labels, dtype="str"), categories)
        index = windows.index.assign(target=target, event_start_s=start_s)
        return replace(windows, index=index, classes=len(self.names))

    def missed(self, windows: Windows, recordings: Sequence[Recording]) -> pd.DataFrame:
        found = set(zip(windows.index["recording"], windows.index["event_start_s"], strict=True))
        rows = [
            (recording.name, event.start_s, event.label, recording.group)
            for recording in recordings
            for event in self._events(recording)
            if (recording.name, event.start_s) not in found
        ]
        return pd.DataFrame(rows, columns=["recording", "event_start_s", "target", "group"])

    def require_usable(self, windows: Windows, part: str) -> None:
        if part == "train" and (lacking := set(self.names) - set(windows.index["target"])):
            raise UserError(
                f"No impact of {min(lacking)} was detected in the training groups. Lower "
                "sampler.threshold_m_s2, or check the times of the events."
            )

    def calibrate(self, scores: np.ndarray, train: Windows, validation: Windows) -> Self:
        # After fine-tuning, a class may have no frame to give its shape.
        if self.unknown_slack is None or len(set(train.target)) < train.classes:
            return self
        return self.model_copy(update={"shapes": Shapes.fit(train, validation, self.unknown_slack)})

    def recalibrated(
        self, moved: tuple[np.ndarray, Windows] | None, train: Windows, validation: Windows
    ) -> Self:
        """The starting model's shapes stay, unless they call many labelled frames unknown."""
        start, both = self._start, train.join(validation)
        if self.unknown_slack and isinstance(start, Impact) and start.names == self.names:
            shapes = start.shapes
            if shapes and np.mean(shapes.distances(both) > shapes.limit) <= _MOST_UNKNOWN:
                return self.model_copy(update={"shapes": shapes})
        return self.calibrate(np.empty(0), train, validation)

    def calibrate_out_of_fold(
        self, scores: np.ndarray, predictions: pd.DataFrame, data: Prepared
    ) -> Self:
        """The shapes learn from all groups. Their limit needs groups that they have not seen."""
        if not (self.shapes and self.unknown_slack) or self._start:
            return self
        limit = self.shapes.limit
        shapes = Shapes.fit(data.train.join(data.validation), data.validation, self.unknown_slack)
        return self.model_copy(update={"shapes": shapes.model_copy(update={"limit": limit})})

    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        nearest = prediction = np.array(self.names)[scores.argmax(axis=1)]
        if self.shapes:
            strange = self.shapes.distances(windows) > self.shapes.limit
            prediction = np.where(strange, UNKNOWN, nearest)
        return {"score": scores.max(axis=1), "prediction": prediction, "nearest": nearest}

    def exported(
        self, scores: "torch.Tensor", windows: "torch.Tensor"
    ) -> dict[str, "torch.Tensor"]:
        return {UNKNOWN: self.shapes.of_tensor(windows) > self.shapes.limit} if self.shapes else {}

    def scorer(self, predictions: pd.DataFrame) -> Scorer:
        present = predictions[["target", "score", "event_start_s"]].notna()
        labelled, detected, timed = present.to_numpy().T
        right = (
            labelled & (predictions["target"].astype(str) == predictions["prediction"]).to_numpy()
        )
        unknown = labelled & (predictions["prediction"] == UNKNOWN).to_numpy()

        def metrics(weight: np.ndarray) -> dict[str, float]:
            def share(part: np.ndarray, whole: np.ndarray) -> float:
                return (
                    float(weight @ (part & whole) / total) if (total := weight @ whole) else np.nan
                )

            return {
                "accuracy": share(right, labelled),
                "found": share(detected, timed),
                "accuracy_of_found": share(right, labelled & detected) if timed.any() else np.nan,
                "missed_events": weight @ ~detected if timed.any() else np.nan,
                "false_events": weight @ ~labelled if timed.any() or not labelled.all() else np.nan,
                "unknown_events": weight @ unknown,
            }

        return metrics

    def truth(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """The labelled events, so that runs whose detectors differ can be compared."""
        events = predictions[["recording", "event_start_s", "target"]].dropna(subset="target")
        return events.drop_duplicates().sort_values(list(events), ignore_index=True)

    def describe(self) -> str:
        other = f", or {UNKNOWN} for a frame unlike any of them" if self.shapes else ""
        return (
            f"The prediction is one of {', '.join(self.names)}{other}. The score is the "
            "probability of the nearest class. A timed event is judged by its strongest detection: "
            f"none, or {UNKNOWN}, is an error, and any other detection is false."
        )

    def examples(self, windows: Windows) -> Windows:
        rows_of = windows.index.groupby("target", observed=True).indices
        chosen = windows.take(np.array([rows[0] for rows in rows_of.values()][:6] or [0]))
        return replace(chosen, index=chosen.index.assign(caption=chosen.index["target"]))

    def _events(self, recording: Recording) -> list[Event]:
        return [event for event in recording.events or () if event.label not in self.calm]


COMPONENT = Impact
