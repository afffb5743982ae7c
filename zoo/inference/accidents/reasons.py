"""What raised and lowered each accident's score: LightGBM's contributions, by column."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Recording, row_hashes
from datamodules.windows import COUNT, PART, Channel, Windows
from zoo.classifiers.boosting import Boosting
from zoo.encoders.columns import RowFeatures
from zoo.estimators.encoded import Encoded
from zoo.estimators.finetune import Finetune
from zoo.estimators.tabular import Tabular
from zoo.inference.accidents.factors import DERIVED, Factor, factors_of, reader_of
from zoo.inference.pipeline import Pipeline
from zoo.tasks.binary import BinaryTask

REASONS, WITHOUT_PLACE = ("raised_by", "lowered_by"), "score_without_place"
_ROWS_AT_ONCE = 65_536
_MOST_REASONS = 3
_LEAST_LOG_ODDS = 0.05  # a factor that moves the odds by less than 5% is no reason


def with_reasons(model: Pipeline, windows: Windows, predictions: pd.DataFrame) -> pd.DataFrame:
    """`predictions` with `raised_by`, `lowered_by` and `score_without_place`, if the model can."""
    if (trees := _trees(model)) is None:
        return predictions
    factors, parts = factors_of(model), []
    kept = [not factor.is_place for factor in factors]
    for part, found in _contributions(model, windows, *trees):
        texts = [_described(model, factor, part.values[part.ends]) for factor in factors]
        columns = {
            REASONS[0]: _strongest(found[:, :-1], texts),
            REASONS[1]: _strongest(-found[:, :-1], texts),
            WITHOUT_PLACE: 1 / (1 + np.exp(-found[:, [*kept, True]].sum(axis=1))),
        }
        parts.append(pd.DataFrame(columns, part.index["row"]))
    return predictions.join(pd.concat(parts), on="row") if parts else predictions


def with_contributions(
    model: Pipeline, table: Recording, predictions: pd.DataFrame
) -> pd.DataFrame:
    """With a column for the baseline and for each factor. They add up to the score's logit."""
    if (trees := _trees(model)) is None:
        raise UserError(f"Only boosting gives contributions, and this is {model.estimator.name}.")
    headers = [f"logit:{header}" for header in (*(f.header for f in factors_of(model)), "baseline")]
    parts = [
        pd.DataFrame(found, part.index["row"], headers)
        for part, found in _contributions(model, model.sampler([table], Counter()), *trees)
    ]
    return predictions.drop(columns=[*REASONS, WITHOUT_PLACE]).join(pd.concat(parts), on="row")


def _trees(model: Pipeline) -> tuple[Boosting, np.ndarray] | None:
    """The model's boosting, and the channel of each of its features. None: it is another kind."""
    estimator = model.estimator.inner if isinstance(model.estimator, Finetune) else model.estimator
    if not (isinstance(estimator, Tabular) and isinstance(estimator.classifier, Boosting)):
        return None
    channels: list[int] = []
    for source in estimator.sources:
        if not (isinstance(source, Encoded) and isinstance(source.encoder, RowFeatures)):
            return None
        channels += list(np.array(source.encoder.channels)[source.kept or slice(None)])
    return estimator.classifier, np.array(channels)


def _contributions(
    model: Pipeline, windows: Windows, trees: Boosting, channels: np.ndarray
) -> Iterator[tuple[Windows, np.ndarray]]:
    """Some usable rows at a time, with (rows, factors + 1) calibrated log-odds."""
    task, factors = model.task, factors_of(model)
    assert isinstance(task, BinaryTask)
    factor_of = {c: number for number, factor in enumerate(factors) for c in factor.channels}
    groups = np.array([factor_of[channel] for channel in channels])

    def calibrated(log_odds: np.ndarray) -> np.ndarray:
        score = task.calibrated(1 / (1 + np.exp(-log_odds)))
        return np.asarray(np.log(score / (1 - score)))

    for part in filter(len, windows.usable(Counter(), "").parts(_ROWS_AT_ONCE)):
        found = trees.contributions(model.estimator.embed(part), groups, len(factors))
        start, moved = found[:, -1], found[:, :-1].sum(axis=1)
        # Calibration is all but a straight line in log-odds. Each row takes its own secant of it.
        moved = np.where(abs(moved) < 1e-6, 1e-6, moved)
        baseline = calibrated(start)
        slope = (calibrated(start + moved) - baseline) / moved
        yield part, np.column_stack([found[:, :-1] * slope[:, None], baseline])


def _described(model: Pipeline, factor: Factor, values: np.ndarray) -> np.ndarray:
    """For each row, the factor and its value in words."""
    reader, every = reader_of(model), model.sampler.fitted.channels
    shown = [n for n in factor.channels if every[n].name not in DERIVED] or [factor.channels[0]]
    channels = [every[number] for number in shown]
    if channels[0].unit == "degrees":
        return np.full(len(values), "the place", object)
    hashes = row_hashes(values[:, shown].T, len(values))
    _, first, member = np.unique(hashes, return_index=True, return_inverse=True)

    def text(row: np.ndarray) -> str:
        pairs = list(zip(channels, row, strict=True))
        if channels[0].unit != COUNT:
            return ", ".join(f"{reader.readable(c.name)}: {_value(c, v)}" for c, v in pairs)
        codes = [
            (f"{n:g} x " if n > 1 else "") + c.name.partition(PART)[2] for c, n in pairs if n > 0
        ]
        return f"{reader.readable(channels[0].column)}: {' + '.join(codes) or 'rare or missing'}"

    return np.array(list(map(text, values[first][:, shown])), object)[member]


def _value(channel: Channel, value: float) -> str:
    if np.isnan(value):
        return "missing"
    if channel.categories is None:
        return f"{value:g}"
    return channel.categories[int(value)] if value >= 0 else "a rare one"


def _strongest(log_odds: np.ndarray, texts: list[np.ndarray]) -> pd.api.extensions.ExtensionArray:
    """For each row, the texts of its few largest contributions above 0."""
    order = np.argsort(-log_odds, axis=1)[:, :_MOST_REASONS]
    chosen = np.take_along_axis(np.stack(texts, axis=1), order, axis=1)
    strong = (np.take_along_axis(log_odds, order, axis=1) >= _LEAST_LOG_ODDS).sum(axis=1)
    joined = ["; ".join(row[:count]) for row, count in zip(chosen.tolist(), strong, strict=True)]
    return pd.array(joined, "string[pyarrow]")
