"""Whether a crash, or a near-crash, is happening now."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat, field_validator, model_validator

from datamodules.errors import UserError
from datamodules.recognition import Fit
from datamodules.recordings import Event, Recording
from datamodules.windows import Windows
from zoo.tasks import Scorer, metrics
from zoo.tasks.alarms import ALARM_HEADINGS
from zoo.tasks.binary import BinaryTask
from zoo.tasks.driving import DrivingTask, plain_label

_CRASH, _NEAR, _CALM = "crash", "near_crash", "calm"
_TOLERANCE = 1e-4  # of the time between samples


class CrashDetection(BinaryTask, DrivingTask):
    headings: ClassVar[dict[str, str]] = {
        "macro_f1": "macro F1",
        "macro_f1_crashes": "macro F1, crashes alone",
        "event_recall": "events found",
        "average_precision": "average precision",
        **ALARM_HEADINGS,
    }
    target_settings = ("span_s", "look_ahead_s", "crashes_only")
    alarm_column: ClassVar[str] = "prediction"
    usual_per_hour: ClassVar[float] = 0.45

    span_s: PositiveFloat
    look_ahead_s: NonNegativeFloat
    crashes: tuple[str, ...]
    near_crashes: tuple[str, ...]
    calm: tuple[str, ...]
    crashes_only: bool
    short_events: Literal["hold", "ignore"]

    merit = staticmethod(metrics.macro_f1)

    @field_validator("crashes", "near_crashes", "calm")
    @classmethod
    def _spelt(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(plain_label, labels))

    @model_validator(mode="after")
    def _apart(self) -> Self:
        listed = [*set(self.crashes), *set(self.near_crashes), *set(self.calm)]
        if twice := sorted(label for label in listed if listed.count(label) > 1):
            raise ValueError(f"{twice[0]} is in two of crashes, near_crashes and calm.")
        return self

    @property
    def caveat(self) -> str:
        only = ", crashes only" if self.crashes_only else ""
        ahead = f", with {self.look_ahead_s:g} s of look-ahead" if self.look_ahead_s else ""
        return only + ahead + super().caveat

    def suits(self, recordings: Sequence[Recording]) -> Fit:
        listed = (*self.crashes, *self.near_crashes)
        events = [e for r in recordings for e in r.events or () if plain_label(e.label) in listed]
        if any(event.end_s > event.start_s for event in events):
            return Fit.SURE
        return Fit.LIKELY if events else Fit.NO

    def stratum(self, recordings: Sequence[Recording]) -> frozenset[str]:
        kinds = {
            self._kind(event.label) for r in recordings for event in self.timed_events(r) or ()
        }
        return frozenset(kinds or [_CALM])

    def label(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        rate_hz = windows.signals.rate_hz
        if round((self.span_s + self.look_ahead_s) * rate_hz) > windows.length:
            raise UserError(
                f"sampler.window_s is shorter than task.span_s={self.span_s:g} and "
                f"task.look_ahead_s={self.look_ahead_s:g} together. Lengthen it, or shorten those."
            )
        time_s = self.judged_s(windows.index["time_s"].to_numpy())
        target, start_s, near = np.full((3, len(windows)), np.nan)
        rows_of = windows.index.groupby("recording").indices
        for recording in recordings:
            rows, events = rows_of.get(recording.name), self.timed_events(recording)
            if rows is None or events is None:
                continue
            target[rows] = 0
            near[rows] = any(self._kind(event.label) == _NEAR for event in events)
            for event in events:
                inside = rows[self._covers(event, time_s[rows], rate_hz)]
                target[inside], start_s[inside] = 1, event.start_s
        columns = {"target": target, "event_start_s": start_s, "near_crash_recording": near}
        index = windows.index.assign(time_s=time_s, **columns)
        return replace(windows, index=index, classes=2, balanced=False)

    def judged_s(self, end_s: np.ndarray) -> np.ndarray:
        return (end_s - self.look_ahead_s).round(6)

    @property
    def usual_threshold(self) -> float:
        return self.calibrated.threshold

    def in_time(self, event: Event, time_s: np.ndarray) -> np.ndarray:
        return (time_s >= event.start_s - _TOLERANCE) & (
            time_s <= event.end_s + self.span_s + _TOLERANCE
        )

    def alarm_gap_s(self, stride_s: float) -> float:
        return 1.5 * stride_s

    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        score = self.calibrated(scores[:, 1])
        alarmed, as_bad = self.alarms(score, windows)
        return {"score": score, "prediction": alarmed, **as_bad}

    def require_usable(self, windows: Windows, part: str) -> None:
        if not windows.target.any():
            raise UserError(
                f"No window of the {part} groups lies in an event. Add vehicles with timed "
                "events, or use fewer split.folds."
            )
        if windows.target.all():
            raise UserError(
                f"Every window of the {part} groups lies in an event. Add calm driving."
            )

    def scorer(self, predictions: pd.DataFrame) -> Scorer:
        target, predicted = predictions[["target", "prediction"]].to_numpy(bool).T
        counts, precision = metrics.counter(target, predicted), metrics.precision_curve(predictions)
        alone = predictions["near_crash_recording"].to_numpy() == 0
        events = predictions.assign(row=range(len(target))).groupby(["recording", "event_start_s"])
        first, found = events["row"].first().to_numpy(), events["prediction"].max().to_numpy()

        def scores(weight: np.ndarray) -> dict[str, float]:
            crashes, total = counts(weight * alone), weight[first].sum()
            return {
                "macro_f1": float(metrics.macro_f1(*counts(weight))),
                "macro_f1_crashes": float(metrics.macro_f1(*crashes))
                if crashes[0] + crashes[2]
                else np.nan,
                "event_recall": weight[first] @ found / total if total else np.nan,
                "average_precision": precision(weight),
            }

        return scores

    def describe_score(self) -> str:
        what = "a crash" if self.crashes_only else "a crash or near-crash"
        when = f"the last {self.span_s:g} s"
        if self.look_ahead_s:
            when = f"the {self.span_s:g} s up to time_s, judged {self.look_ahead_s:g} s later,"
        return (
            f"The score is the probability that {when} belong to {what}, where events are as "
            f"common as in the training data."
        )

    def events(self, predictions: pd.DataFrame, stride_s: float) -> pd.DataFrame:
        return self.alarm_runs(predictions, stride_s, self.span_s).assign(verdict="")

    def examples(self, windows: Windows) -> Windows:
        """A calm window, and the first windows of a few events."""
        starts = np.flatnonzero(np.diff(windows.target, prepend=0) > 0)
        chosen = windows.take(np.array([windows.target.argmin(), *starts[:4]]))
        captions = np.where(chosen.target, "event", "calm")
        return replace(chosen, index=chosen.index.assign(caption=captions))

    def timed_events(self, recording: Recording) -> list[Event] | None:
        """The events to detect. None: the recording is not scored."""
        if recording.events is None:
            return None
        events = [event for event in recording.events if self._kind(event.label) != _CALM]
        if not events and recording.label and self._kind(recording.label) != _CALM:
            raise UserError(
                f"Recording {recording.name} is labelled {recording.label}, but not when. Give its "
                "start_s and end_s in events.csv."
            )
        if self.crashes_only and any(self._kind(event.label) == _NEAR for event in events):
            return None
        return events

    def _covers(self, event: Event, time_s: np.ndarray, rate_hz: float) -> np.ndarray:
        """Which of the spans that end at these times count as this event."""
        samples = round(self.span_s * rate_hz)
        # How many samples before each span's end the event starts and ends.
        oldest, newest = ((time_s - edge_s) * rate_hz for edge_s in (event.start_s, event.end_s))
        if self.short_events == "hold" and event.end_s - event.start_s <= self.span_s / 2:
            return np.asarray(abs(oldest + newest - (samples - 1)) <= samples - 1 + _TOLERANCE)
        first = np.minimum(np.floor(oldest + _TOLERANCE), samples - 1)
        return np.asarray(first - np.maximum(np.ceil(newest - _TOLERANCE), 0) + 1 > samples / 2)

    def _kind(self, label: str) -> str:
        lists = {_CRASH: self.crashes, _NEAR: self.near_crashes, _CALM: self.calm}
        for kind, labels in lists.items():
            if plain_label(label) in labels:
                return kind
        raise UserError(
            f"The label {label!r} is not in task.crashes ({', '.join(self.crashes)}), "
            "task.near_crashes or task.calm. Add it to one, as in 'task.crashes=[LABEL]'."
        )


COMPONENT = CrashDetection
