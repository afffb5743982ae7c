"""The baselines beside a model, and scores with intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from zoo.config import with_model
from zoo.estimators import Context, build_estimator
from zoo.prepare import Prepared
from zoo.tasks import Task

MIN_GROUPS = 5
_RESAMPLES = 1000


@dataclass(frozen=True)
class Score:
    """A metric, with a 95% interval where there are enough groups."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        form = "z.4f" if 0.001 < self.value < 0.1 else "z.3f"
        interval = "" if self.low is None else f" [{self.low:{form}}, {self.high:{form}}]"
        return f"{self.value:{form}}{interval}"


def baselines(data: Prepared, context: Context) -> dict[str, np.ndarray]:
    """Test scores of simpler things, fitted on the training groups."""
    boosting = build_estimator(with_model({}, "boosting"))
    boosting.fit(data.train, data.validation, context)
    target, classes = data.train.target, data.train.classes
    usual = np.bincount(target, minlength=classes) / len(target) if classes else target.mean()
    return {
        "boosting": boosting.predict(data.test),
        **data.task.rules(data.test),
        "constant": np.stack([usual] * len(data.test)),
    }


def score(task: Task, predictions: pd.DataFrame) -> dict[str, Score]:
    """Windows of one group are alike, so the bootstrap draws whole groups."""
    predictions = predictions.sort_values("score", kind="stable")
    metrics = task.scorer(predictions)
    member, groups = pd.factorize(predictions["group"], sort=True)
    whole = metrics(np.ones(len(predictions)))
    values = {name: whole[name] for name in task.headings if np.isfinite(whole.get(name, np.nan))}
    if len(groups) < MIN_GROUPS:
        return {name: Score(float(value)) for name, value in values.items()}
    chances = np.full(len(groups), 1 / len(groups))
    counts = np.random.default_rng(0).multinomial(len(groups), chances, _RESAMPLES).astype(float)
    drawn = pd.DataFrame([metrics(count[member]) for count in counts])
    return {
        name: Score(float(value), *drawn[name].quantile([0.025, 0.975]).tolist())
        for name, value in values.items()
    }
