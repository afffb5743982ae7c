"""Whether and when a vehicle will collide, as one regression."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from datamodules.errors import UserError
from datamodules.recognition import Fit
from datamodules.recordings import Dataset, Event, Notes, Recording
from datamodules.samplers import Sampler
from datamodules.splits import Split
from datamodules.windows import Windows
from zoo.tasks import Prepared, Scorer, metrics
from zoo.tasks.alarms import ALARM_HEADINGS
from zoo.tasks.calibration import Array, Curve, best_threshold
from zoo.tasks.driving import DrivingTask, plain_label

if TYPE_CHECKING:
    import torch

TIME_LEFT = "true_time_to_collision_s"
_A_COLLISION = re.compile("crash|collision|accident|^impact$")
_ONE_WARNING_S = 10.0
_TOO_LATE = 0.2  # of the horizon: a later warning is of no use
# Clips, as opposed to continuous logs: each holds an event, and they are short.
_CLIP_S = 600
_STUDY_PER_HOUR = 1 / 52  # crashes and near-crashes in the 100-Car study's 43,000 hours
_OLD = (
    "This model is of an earlier release: it gives no warnings, and its probabilities hold only "
    "where collisions are as common as in its training data. Train it again."
)
_SUREST = 0.99  # odds of infinity could not be shifted


class CollisionTime(DrivingTask):
    headings: ClassVar[dict[str, str]] = {
        "r2": "R²",
        "mse": "MSE",
        "r2_before_event": "R² before the event",
        "auc_before_event": "AUC before the event",
        **ALARM_HEADINGS,
    }
    target_settings = ("horizon_s", "target")
    fitted_fields = ("elapsed_scale_s",)
    often_empty: ClassVar[tuple[str, ...]] = ("time_to_collision_s",)
    alarm_column: ClassVar[str] = "warning"
    usual_per_hour: ClassVar[float] = 1.0

    horizon_s: PositiveFloat
    target: Literal["urgency", "elapsed"]
    events_per_hour: PositiveFloat | None = None
    calm: tuple[str, ...] = ()
    elapsed_scale_s: PositiveFloat | None = None
    probability: Curve | None = None
    time_left_s: Curve | None = None
    odds_factor: PositiveFloat = 1  # from the base rate of `probability` to the real one
    warning_from: float | None = None  # None: saved before models gave warnings

    def suits(self, recordings: Sequence[Recording]) -> Fit:
        events = [e for r in recordings for e in r.events or () if _A_COLLISION.search(e.label)]
        if any(event.end_s > event.start_s for event in events):
            return Fit.LIKELY
        return Fit.SURE if events else Fit.NO

    def stratum(self, recordings: Sequence[Recording]) -> frozenset[str]:
        return frozenset(["collided" if any(map(self.timed_events, recordings)) else "calm"])

    def prepare(self, dataset: Dataset, split: Split, sampler: Sampler, notes: Notes) -> Prepared:
        task, logs = self, dataset.recordings
        short = np.median([recording.time_s[-1] for recording in logs]) < _CLIP_S
        if not self.events_per_hour and short and all(map(self.timed_events, logs)):
            task = self.model_copy(update={"events_per_hour": _STUDY_PER_HOUR})
        return DrivingTask.prepare(task, dataset, split, sampler, notes)

    def fit(self, train: Sequence[Recording]) -> Self:
        # If every recording collides, elapsed time tells only where its clip was cut.
        if self.target == "urgency" or all(map(self.timed_events, train)):
            return self.model_copy(update={"target": "urgency"})
        longest_s = max(float(recording.time_s[-1]) for recording in train)
        return self.model_copy(update={"elapsed_scale_s": longest_s})

    def label(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        time_s = windows.index["time_s"].to_numpy()
        # When the next collision comes: never, for a recording without any, and NaN after the last.
        collision_s, start_s = np.full((2, len(windows)), np.nan)
        rows_of = windows.index.groupby("recording").indices
        for recording in recordings:
            rows, timed = rows_of.get(recording.name), self.timed_events(recording)
            if rows is None or timed is None:
                continue
            events = sorted((event.instant_s, event.start_s) for event in timed)
            marks = np.array([*events, (np.nan, np.nan) if events else (np.inf, np.inf)])
            coming = np.searchsorted(marks[:-1, 0], time_s[rows], side="right")
            collision_s[rows], start_s[rows] = marks[coming].T
        left_s = (collision_s - time_s).round(6)
        if self.elapsed_scale_s is None:
            target = np.maximum(0, 1 - left_s / self.horizon_s)
        else:
            target = np.where(np.isinf(collision_s), 0, collision_s / self.elapsed_scale_s)
        columns = {
            "target": target,
            TIME_LEFT: np.where(np.isinf(left_s), np.nan, left_s),
            "before_event": np.where(np.isnan(target), np.nan, time_s < start_s),
        }
        return replace(windows, index=windows.index.assign(**columns))

    def timed_events(self, recording: Recording) -> list[Event] | None:
        if recording.events is None:
            return None
        calm = {*map(plain_label, self.calm)}
        return [event for event in recording.events if plain_label(event.label) not in calm]

    def in_time(self, event: Event, time_s: np.ndarray) -> np.ndarray:
        left = ((event.instant_s - time_s) / self.horizon_s).round(6)
        return np.asarray((left >= _TOO_LATE) & (left <= 1))

    def alarm_gap_s(self, stride_s: float) -> float:
        return max(_ONE_WARNING_S, 1.5 * stride_s)

    @property
    def raises_alarms(self) -> bool:
        return self.warning_from is not None

    @property
    def usual_threshold(self) -> float:
        assert self.warning_from is not None
        return self.warning_from

    def on_threshold(self, notes: Notes) -> list[str]:
        return super().on_threshold(notes) if self.raises_alarms else [_OLD]

    def events(self, predictions: pd.DataFrame, stride_s: float) -> pd.DataFrame:
        if self.warning_from is None:
            raise UserError(_OLD)
        return self.alarm_runs(predictions, stride_s, 0)

    def require_usable(self, windows: Windows, part: str) -> None:
        if not (windows.target > 0).any():
            raise UserError(
                f"No window of the {part} groups ends within task.horizon_s={self.horizon_s:g} s "
                "before a collision. Add vehicles that collided, use fewer split.folds, or "
                "lengthen the horizon."
            )
        if np.ptp(windows.target) == 0:
            raise UserError(f"Every window of the {part} groups has one target. Add recordings.")

    def calibrate(self, scores: np.ndarray, train: Windows, validation: Windows) -> Self:
        return self._with_curves(scores, validation.index)

    def calibrate_out_of_fold(
        self, scores: np.ndarray, predictions: pd.DataFrame, data: Prepared
    ) -> Self:
        # Elapsed time has another scale in each fold, so those scores cannot be pooled.
        return self._with_curves(scores, predictions) if self.target == "urgency" else self

    def _with_curves(self, scores: np.ndarray, truth: pd.DataFrame) -> Self:
        coming = truth["target"].to_numpy() > 0
        left_s = truth[TIME_LEFT].to_numpy()[coming]
        probability = Curve.fit(scores, coming.astype(float), increasing=True)
        curves = {
            "probability": probability,
            "odds_factor": self._odds_factor(float(coming.mean())),
            "warning_from": best_threshold(scores, probability(scores), metrics.macro_f1),
            "time_left_s": Curve.fit(scores[coming], left_s, increasing=self.target == "elapsed"),
        }
        return self.model_copy(update=curves)

    def _odds_factor(self, share: float) -> float:
        """`share` of the calibration's windows had a collision coming."""
        if not self.events_per_hour or self.target != "urgency" or share >= 1:
            return 1.0
        real_odds = math.expm1(min(self.events_per_hour * self.horizon_s / 3600, 10))
        return real_odds * (1 - share) / share

    def _at_real_rate(self, probability: Array) -> Array:
        if self.odds_factor == 1:
            return probability
        probability = probability.clip(0, _SUREST)
        shifted: Array = probability / (probability + (1 - probability) / self.odds_factor)
        return shifted

    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        if not (self.probability and self.time_left_s):
            raise UserError("The model has no calibration: its manifest is damaged.")
        probability = self._at_real_rate(self.probability(scores))
        left_s, warned = self.time_left_s(scores), {}
        if self.warning_from is not None:
            warning, as_bad = self.alarms(scores, windows)
            left_s, warned = np.where(warning, left_s, np.nan), {"warning": warning, **as_bad}
        return {
            "score": scores,
            "prediction": scores.clip(0, 1),
            "collision_probability": probability,
            "time_to_collision_s": left_s,
            **warned,
        }

    def exported(
        self, scores: "torch.Tensor", windows: "torch.Tensor"
    ) -> dict[str, "torch.Tensor"]:
        """The threshold depends on the sensors, so the time left is given without a warning too."""
        if not (self.probability and self.time_left_s):
            return {}
        left = "time_to_collision_s" if self.warning_from is None else "time_left_s"
        return {
            "collision_probability": self._at_real_rate(self.probability.of_tensor(scores)),
            left: self.time_left_s.of_tensor(scores),
        }

    def scorer(self, predictions: pd.DataFrame) -> Scorer:
        score, target, before = predictions[["score", "target", "before_event"]].to_numpy().T
        error = (score - target) ** 2

        def scores(weight: np.ndarray) -> dict[str, float]:
            found = {
                "r2": metrics.r2(target, error, weight),
                "mse": (weight * error).sum() / weight.sum(),
            }
            if not before.all():  # an instant has no "before" of its own
                found["r2_before_event"] = metrics.r2(target, error, weight * before)
                found["auc_before_event"] = metrics.auc(target > 0, score, weight * before)
            return found

        return scores

    def rules(self, windows: Windows) -> dict[str, np.ndarray]:
        inverse_ttc = windows.latest("lead_inverse_ttc")
        if inverse_ttc is None or self.target != "urgency":
            return {}
        left_s = 1 / np.maximum(inverse_ttc.astype(float), 1 / self.horizon_s)
        return {"range / closing speed": 1 - left_s / self.horizon_s}

    def describe_alarms(self) -> str:
        if self.warning_from is None:
            return _OLD
        where = "where collisions are as common as in the training data"
        if self.odds_factor != 1 and self.events_per_hour:
            where = f"for one event in {1 / self.events_per_hour:,.3g} hours"
        return f"The probability holds {where}. {super().describe_alarms()}"

    def describe_score(self) -> str:
        if self.elapsed_scale_s is not None:
            return (
                "The score is 0 for a vehicle that does not collide, and otherwise the time from "
                f"the start of its log to the collision, over {self.elapsed_scale_s:g} s."
            )
        return (
            f"The score is urgency: 0 until {self.horizon_s:g} s before a collision, then rising "
            "evenly to 1. Windows after a recording's last collision are not scored."
        )

    def examples(self, windows: Windows) -> Windows:
        """One recording's first window, and some as it nears the highest target."""
        names, last = windows.index["recording"], len(windows) - 1 - windows.target[::-1].argmax()
        of_recording = np.flatnonzero((names == names.iloc[last]).to_numpy()[: last + 1])
        rising = of_recording[windows.target[of_recording] > 0]
        rising = rising[np.linspace(0, len(rising) - 1, 4).astype(int)]
        chosen = windows.take(np.unique([of_recording[0], *rising]))
        rows = chosen.index.itertuples()
        captions = [f"{row.time_s:g} s, target {row.target:.2f}" for row in rows]
        return replace(chosen, index=chosen.index.assign(caption=captions))


COMPONENT = CollisionTime
