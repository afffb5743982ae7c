"""Alarms on ordinary driving: how many a threshold raises, and which threshold gives so many."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from datamodules.settings import Settings
from zoo.tasks.scoring import Score

WATCHED = "watched_s"  # a column: the time that each window stands for
ALARM_HEADINGS = {
    "alarms_per_hour": "false alarms an hour",
    "ordinary_hours": "hours without events",
}
ENOUGH_ALARMS = 3  # a rate that rests on fewer may be several times too low
_MOST_PER_HOUR = 60
_POINTS, _TAIL = 300, 10
_MARGIN = 1e-6


class AlarmCurve(Settings):
    """From `scores[i]` up, so many `hours` of ordinary driving raised `alarms[i]` alarms."""

    sensors: str  # the set that was read; empty for a model without sets
    hours: PositiveFloat
    scores: tuple[float, ...] = Field(min_length=1)  # falling
    alarms: tuple[PositiveInt, ...]

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self.scores) != len(self.alarms):
            raise ValueError("needs a number of alarms for each score")
        return self

    @classmethod
    def measure(cls, sensors: str, predictions: pd.DataFrame, gap_s: float) -> Self:
        """Of scored windows in order of time. Alarms that are at most `gap_s` apart are one."""
        score, hours = predictions["score"].to_numpy(float), hours_of(predictions)
        # A window starts an alarm at each threshold above the scores just before it, up to its own.
        ends = np.sort(np.minimum(score, highest_before(predictions, score, gap_s)))
        levels = np.unique(score)[::-1]
        counts = ends.searchsorted(levels) - np.sort(score).searchsorted(levels)
        # At low thresholds alarms run into each other, which makes them no fewer.
        counts, first = np.unique(np.maximum.accumulate(counts), return_index=True)
        most = max(_TAIL, _MOST_PER_HOUR * hours)
        kept = np.unique(
            counts.searchsorted(np.geomspace(1, most, _POINTS)).clip(max=len(first) - 1)
        )
        return cls(
            sensors=sensors,
            hours=hours,
            scores=levels[first[kept]].tolist(),
            alarms=counts[kept].tolist(),
        )

    def threshold(self, per_hour: float) -> float:
        """One that raised no more alarms than this. Beyond the highest score, an estimate."""
        allowed = per_hour * self.hours + _MARGIN
        if (kept := int(np.searchsorted(self.alarms, allowed, side="right"))) > 0:
            return self.scores[kept - 1] - _MARGIN
        odds = _log_odds(np.array(self.scores[0])) + self._tail * math.log(self.alarms[0] / allowed)
        return max(self.scores[0] + _MARGIN, 1 / (1 + math.exp(-odds)))

    def per_hour(self, scores: np.ndarray) -> np.ndarray:
        """How often ordinary driving scored as high. Above its highest score, this is a bound."""
        return np.interp(scores, self.scores[::-1], self.alarms[::-1]) / self.hours

    @property
    def _tail(self) -> float:
        """The rise in log-odds over which the highest alarms become e times as rare."""
        odds = _log_odds(np.array(self.scores[: _TAIL + 1]))
        return float((odds[:-1] - odds[-1]).mean()) if len(odds) > 1 else 1.0


def hours_of(predictions: pd.DataFrame) -> float:
    return float(predictions[WATCHED].sum() / 3600)


def main_set(sets: Mapping[str, Mapping[str, Score]]) -> str | None:
    """The first set of sensors with a fair share of the hours without events; None: no hours."""
    hours = {n: own["ordinary_hours"].value for n, own in sets.items() if "ordinary_hours" in own}
    return next((name for name in hours if 10 * hours[name] >= max(hours.values())), None)


def highest_before(predictions: pd.DataFrame, values: np.ndarray, gap_s: float) -> np.ndarray:
    """For each window, the highest value among its recording's windows of the last `gap_s`."""
    names, time_s = pd.factorize(predictions["recording"])[0], predictions["time_s"].to_numpy()
    highest = np.full(len(values), -np.inf)
    for lag in range(1, len(values)):
        apart_s = time_s[lag:] - time_s[:-lag]
        near = (names[lag:] == names[:-lag]) & (apart_s > 0) & (apart_s <= gap_s + _MARGIN)
        if not near.any():
            break
        highest[lag:] = np.maximum(highest[lag:], np.where(near, values[:-lag], -np.inf))
    return highest


def alarm_starts(predictions: pd.DataFrame, alarmed: np.ndarray, gap_s: float) -> np.ndarray:
    """Which of the alarmed windows begin a new alarm."""
    return np.asarray(alarmed & (highest_before(predictions, alarmed, gap_s) < 1))


def rate_interval(alarms: np.ndarray, hours: np.ndarray) -> tuple[float, float, float]:
    """Alarms an hour and their 95% interval, from each group's alarms and hours.

    The interval is Poisson's exact one, widened as far as the groups differ more than chance
    explains. A bootstrap would give none for a count of 0.
    """
    from scipy.special import gammaincinv

    count, total = alarms.sum(), hours.sum()
    expected, spread = count * hours / total, 1.0
    if count and len(hours) > 1:
        spread = max(1.0, ((alarms - expected) ** 2 / expected).sum() / (len(hours) - 1))
    low = gammaincinv(count / spread, 0.025) if count else 0.0
    high = gammaincinv(count / spread + 1, 0.975)
    return float(count / total), float(low * spread / total), float(high * spread / total)


def _log_odds(scores: np.ndarray) -> np.ndarray:
    scores = scores.clip(_MARGIN, 1 - _MARGIN)
    return np.asarray(np.log(scores / (1 - scores)))
