"""Whether and when a vehicle will collide, as one regression."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from datamodules.errors import UserError
from datamodules.recognition import Fit
from datamodules.recordings import Recording
from datamodules.windows import Windows
from zoo.tasks import Prepared, Scorer, metrics
from zoo.tasks.calibration import Curve
from zoo.tasks.grouped import GroupedTask

if TYPE_CHECKING:
    import torch

TIME_LEFT = "true_time_to_collision_s"
_A_COLLISION = re.compile("crash|collision|accident|^impact$")


class CollisionTime(GroupedTask):
    headings: ClassVar[dict[str, str]] = {
        "r2": "R²",
        "mse": "MSE",
        "r2_before_event": "R² before the event",
        "auc_before_event": "AUC before the event",
    }
    target_settings = ("horizon_s", "target")
    fitted_fields = ("elapsed_scale_s",)

    horizon_s: PositiveFloat
    target: Literal["urgency", "elapsed"]
    elapsed_scale_s: PositiveFloat | None = None
    probability: Curve | None = None
    time_left_s: Curve | None = None

    def suits(self, recordings: Sequence[Recording]) -> Fit:
        events = [e for r in recordings for e in r.events or () if _A_COLLISION.search(e.label)]
        if any(event.end_s > event.start_s for event in events):
            return Fit.LIKELY
        return Fit.SURE if events else Fit.NO

    def stratum(self, recordings: Sequence[Recording]) -> frozenset[str]:
        return frozenset(["collided" if any(r.events for r in recordings) else "calm"])

    def fit(self, train: Sequence[Recording]) -> Self:
        # If every recording collides, elapsed time tells only where its clip was cut.
        if self.target == "urgency" or all(recording.events for recording in train):
            return self.model_copy(update={"target": "urgency"})
        longest_s = max(float(recording.time_s[-1]) for recording in train)
        return self.model_copy(update={"elapsed_scale_s": longest_s})

    def label(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        time_s = windows.index["time_s"].to_numpy()
        # When the next collision comes: never, for a recording without any, and NaN after the last.
        collision_s, start_s = np.full((2, len(windows)), np.nan)
        rows_of = windows.index.groupby("recording").indices
        for recording in recordings:
            rows = rows_of.get(recording.name)
            if rows is None or recording.events is None:
                continue
            events = sorted((event.instant_s, event.start_s) for event in recording.events)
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
        curves = {
            "probability": Curve.fit(scores, coming.astype(float), increasing=True),
            "time_left_s": Curve.fit(scores[coming], left_s, increasing=self.target == "elapsed"),
        }
        return self.model_copy(update=curves)

    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        if not (self.probability and self.time_left_s):
            raise UserError("The model has no calibration: its manifest is damaged.")
        return {
            "score": scores,
            "prediction": scores.clip(0, 1),
            "collision_probability": self.probability(scores),
            "time_to_collision_s": self.time_left_s(scores),
        }

    def exported(
        self, scores: "torch.Tensor", windows: "torch.Tensor"
    ) -> dict[str, "torch.Tensor"]:
        curves = {
            "collision_probability": self.probability,
            "time_to_collision_s": self.time_left_s,
        }
        return {name: curve.of_tensor(scores) for name, curve in curves.items() if curve}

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

    def describe(self) -> str:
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
