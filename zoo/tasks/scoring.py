"""Scores with intervals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zoo.tasks import Prepared, Task

MIN_GROUPS = 5
_RESAMPLES, _MANY_GROUPS = 1000, 50_000


@dataclass(frozen=True)
class Score:
    """A metric, with a 95% interval where there are enough groups."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        """`+` shows the sign, and `d` whole numbers."""
        digits = 0 if spec == "d" else 4 if 0.001 < self.value < 0.1 and not spec else 3
        form = f"{spec.strip('d')}z.{digits}f"
        interval = "" if self.low is None else f" [{self.low:{form}}, {self.high:{form}}]"
        return f"{self.value:{form}}{interval}"


def cells(scores: Mapping[str, Score], keys: Iterable[str]) -> list[str]:
    """Metrics that end in `_events` are counts."""
    return [
        format(scores[key], "d" if key.endswith("_events") else "") if key in scores else ""
        for key in keys
    ]


def with_missed(predictions: pd.DataFrame, missed: pd.DataFrame | None) -> pd.DataFrame:
    """Events that were not detected follow, as rows without a score."""
    if missed is None or missed.empty:
        return predictions
    return pd.concat([predictions.astype({"target": object}), missed], ignore_index=True)


def score(task: Task, predictions: pd.DataFrame) -> dict[str, Score]:
    return intervals(*resample(task, predictions))


def validation_score(data: Prepared, scores: np.ndarray) -> float:
    """The task's own metric, on the validation samples."""
    task = data.task.calibrate(scores, data.train, data.validation)
    found = point_scores(task, task.tabulate(data.validation, scores))
    return found.get(next(iter(task.headings)), np.nan)


def point_scores(task: Task, predictions: pd.DataFrame) -> dict[str, float]:
    """The metrics that are defined on these predictions, without intervals."""
    predictions = predictions.sort_values("score", kind="stable")
    found = task.scorer(predictions)(np.ones(len(predictions)))
    return {name: float(value) for name, value in found.items() if not np.isnan(value)}


def resample(task: Task, predictions: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    """The metrics, and a row of them for each resample; no rows if there are too few groups.

    Windows of one group are alike, so whole groups are drawn. The draws follow from the groups'
    names alone, so two models' rows on the same groups are pairs.
    """
    predictions = predictions.sort_values("score", kind="stable")
    metrics = task.scorer(predictions)
    member, groups = pd.factorize(predictions["group"], sort=True)
    whole = pd.Series(metrics(np.ones(len(predictions))), dtype=float)
    whole = whole.reindex(list(task.headings)).dropna()
    if len(groups) < MIN_GROUPS:
        return whole, pd.DataFrame(columns=whole.index, dtype=float)
    probabilities = np.full(len(groups), 1 / len(groups))
    random, draws = np.random.default_rng(0), _RESAMPLES // (1 if len(groups) < _MANY_GROUPS else 5)
    counts = (random.multinomial(len(groups), probabilities).astype(float) for _ in range(draws))
    return whole, pd.DataFrame([metrics(count[member]) for count in counts])[whole.index]


def intervals(whole: pd.Series, drawn: pd.DataFrame) -> dict[str, Score]:
    return {
        str(name): Score(float(value), *drawn[name].quantile([0.025, 0.975]).dropna().tolist())
        for name, value in whole.items()
    }
