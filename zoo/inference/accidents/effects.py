"""Each factor's association with a death, the others held equal: one logistic regression."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special

from datamodules.errors import UserError
from datamodules.windows import COUNT, PART, Channel
from zoo.inference.accidents.factors import DERIVED, OTHERS, factors_of, named_levels, reader_of
from zoo.inference.accidents.records import INPUT
from zoo.inference.pipeline import Pipeline

_LEAST_OF_EACH = 20  # fatal accidents, and others
_LEAST_ROWS = 20  # of a level
_MOST_LEVELS, _MOST_VALUES, _BINS = 20, 12, 8
_PRIOR_SD = 2.5  # of a log odds ratio: it keeps finite that of a level without a death
_AVERAGED_ROWS, _MOST_STEPS, _Z = 20_000, 50, 1.959964


@dataclass(frozen=True)
class _Term:
    """One categorical variable. Its level 0 is the reference."""

    channel: Channel
    level: np.ndarray  # (accidents,)
    names: list[str]


def effects(model: Pipeline, accidents: pd.DataFrame) -> pd.DataFrame:
    """A row for each level of each factor, the clearest association first.

    `adjusted_rate` is the share of these accidents that the regression expects to be fatal if all
    had this level and kept their other factors. Intervals are 95%, by Wald and the delta method.
    """
    accidents = accidents[accidents["fatal"].notna()]
    fatal = accidents["fatal"].to_numpy(float)
    if min(fatal.sum(), (1 - fatal).sum()) < _LEAST_OF_EACH:
        raise UserError(
            f"Effects need the outcomes of {_LEAST_OF_EACH} fatal accidents and as many others. "
            f"There are {fatal.sum():,.0f} and {(1 - fatal).sum():,.0f}."
        )
    if not (terms := list(_terms(model, accidents))):
        raise UserError("No factor differs between these accidents, apart from their place.")
    dummies = [sparse.eye_array(len(t.names), format="csr")[:, 1:][t.level] for t in terms]
    design = sparse.hstack([np.ones((len(fatal), 1)), *dummies], format="csr")
    del dummies
    weights, covariance = _fit(design, fatal)
    sample, rows, start = design[:: 1 + len(fatal) // _AVERAGED_ROWS], [], 1
    reader = reader_of(model)
    for term in terms:
        own = slice(start, start := start + len(term.names) - 1)
        rest = sample @ weights - sample[:, own] @ weights[own]
        sizes, deadly = np.bincount(term.level), np.bincount(term.level, fatal)
        for level, name in enumerate(term.names):
            at = own.start + level - 1
            log_odds, error = (weights[at], covariance[at, at] ** 0.5) if level else (0, np.nan)
            risk = special.expit(rest + log_odds)
            gradient = sample.T @ (risk * (1 - risk))
            gradient[own] = gradient[0] * (np.arange(1, len(term.names)) == level)
            rate = risk.mean()
            spread = (
                _Z * (gradient @ covariance @ gradient) ** 0.5 / len(risk) / (rate * (1 - rate))
            )
            counted = term.channel.unit == COUNT
            if not level:
                reference = name, rate
            if level or not counted:
                rows.append(
                    {
                        "column": reader.header_of(term.channel.column),
                        "factor": reader.readable(
                            term.channel.column if counted else term.channel.name
                        ),
                        "level": name,
                        "accidents": sizes[level],
                        "fatal_accidents": int(deadly[level]),
                        "raw_rate": deadly[level] / sizes[level],
                        "adjusted_rate": rate,
                        "adjusted_rate_low": special.expit(special.logit(rate) - spread),
                        "adjusted_rate_high": special.expit(special.logit(rate) + spread),
                        "reference": reference[0],
                        "reference_rate": reference[1],
                        "odds_ratio": np.exp(log_odds),
                        "odds_ratio_low": np.exp(log_odds - _Z * error),
                        "odds_ratio_high": np.exp(log_odds + _Z * error),
                    }
                )
    table = pd.DataFrame(rows)
    strength = clearness(table).abs().groupby(table["factor"]).transform("max")
    return table.iloc[np.argsort(-strength.to_numpy(), kind="stable")].reset_index(drop=True)


def clearness(table: pd.DataFrame) -> pd.Series:
    """Each level's log odds ratio, in standard errors. A reference has 0."""
    log_odds = np.log(table["odds_ratio"])
    return (_Z * log_odds / (np.log(table["odds_ratio_high"]) - log_odds)).fillna(0)


def _terms(model: Pipeline, accidents: pd.DataFrame) -> Iterator[_Term]:
    """Without the place, which the hot spots show."""
    every = model.sampler.fitted.channels
    for channel in (every[n] for f in factors_of(model) if not f.is_place for n in f.channels):
        values = accidents[INPUT + channel.name].to_numpy()
        if channel.name in DERIVED:
            continue
        if channel.unit == COUNT:
            # The commonest code, which comes first, is what the others take the place of.
            commonest = next(other for other in every if other.column == channel.column)
            enough = _LEAST_ROWS <= (values > 0).sum() <= len(values) - _LEAST_ROWS
            if enough and channel is not commonest:
                code = channel.name.partition(PART)[2]
                yield _Term(channel, (values > 0).astype(np.int8), [f"without {code}", code])
            continue
        most = _MOST_VALUES if channel.categories is None else _MOST_LEVELS
        level, names = named_levels(channel, values, most, _BINS, _LEAST_ROWS)
        sizes = np.bincount(level)
        names = [n if size >= _LEAST_ROWS else OTHERS for n, size in zip(names, sizes, strict=True)]
        order = list(dict.fromkeys([names[sizes.argmax()], *names]))
        if len(order) > 1 and order[0] != OTHERS:
            yield _Term(channel, np.array(list(map(order.index, names)), np.int8)[level], order)


def _fit(design: sparse.csr_array, fatal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and their covariance, by Newton's method. The first column is the intercept."""
    precision = np.diag([0, *[_PRIOR_SD**-2] * (design.shape[1] - 1)])
    weights = np.zeros(design.shape[1])
    weights[0] = special.logit(fatal.mean())
    for _ in range(_MOST_STEPS):
        risk = special.expit(design @ weights)
        curvature = (design.T @ (sparse.diags_array(risk * (1 - risk)) @ design)).toarray()
        covariance = np.linalg.inv(curvature + precision)
        step = covariance @ (design.T @ (fatal - risk) - precision @ weights)
        weights += step / max(1, abs(step).max() / 2)  # a long step can overshoot
        if abs(step).max() < 1e-4:
            break
    return weights, covariance
