"""Inputs that all but give the label away: by their values, by being missing, or in a sum."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.signals import KNOWN
from datamodules.tables.headers import column_name
from datamodules.windows import COUNT, PART, Channel, Windows
from zoo.tasks import metrics

# A gain is the share of the way from a constant's average precision to 1. An honest column of a
# table reaches about a sixth, and an honest measurement over time can come close to 1.
_GAIN, _GAIN_OF_A_MEASUREMENT, _GAIN_OF_A_SUM, _AUC = 0.5, 0.95, 0.8, 0.95
_FEW_VALUES = 16  # a signal with no more is a flag or a code, and no measurement
_SURE, _SURE_OF = 0.95, 0.2  # a flag leaks if it is so sure of so many of the positives
# Odds ratios: found, and the least that chance allows.
_ODDS_OF_MISSING, _ODDS_OF_USUAL = (10, 4), (100, 10)
_MOST_ROWS, _MOST_VALUES, _BINS, _FOLDS = 50_000, 2**24, 64, 5


def levels(values: np.ndarray, categorical: bool, bins: int) -> np.ndarray:
    """A column as whole numbers from 0: its categories, its few values, or bins. Missing is 0."""
    known = values[~np.isnan(values)]
    edges = np.unique(known)
    if not categorical and len(edges) > bins:
        edges = np.unique(np.quantile(known, np.linspace(0, 1, bins + 1)[:-1], method="higher"))
    return np.where(np.isnan(values), 0, edges.searchsorted(values, side="right"))


def require_no_leak(
    train: Windows, allow: Sequence[str], exclude: Sequence[str], measured: Collection[str] = ()
) -> None:
    """Stop at inputs that leak. The `measured` ones are judged only by where they are missing."""
    if leaks := find_leaks(train, set(map(column_name, allow)), measured):
        excluded, kept = (",".join([*listed, *leaks]) for listed in (exclude, allow))
        absent = [name for name, by_absence in leaks.items() if by_absence]
        how = f", by where {', '.join(absent)} {'is' if len(absent) == 1 else 'are'} missing"
        raise UserError(
            f"{', '.join(leaks)} all but give{'s' if len(leaks) == 1 else ''} the outcome away"
            f"{how if absent else ''}. Exclude what is known only afterwards, "
            f"'sampler.exclude=[{excluded}]', or allow what is known at the time, "
            f"'task.allow=[{kept}]'."
        )


def find_leaks(train: Windows, allowed: set[str], measured: Collection[str]) -> dict[str, bool]:
    """Each input that leaks, and whether it does so by being missing.

    A sample is judged by those of other groups, so that no rare value is blamed.
    """
    is_table = train.length == 1
    if is_table:  # one row of each accident, a fatal one if it has any
        order = np.argsort(-train.target, kind="stable")
        train = train.take(order[~train.index["group"].iloc[order].duplicated().to_numpy()])
    count = min(_MOST_ROWS, _MOST_VALUES // train.length)
    train = train.take(np.random.default_rng(0).permutation(len(train))[:count])
    groups = pd.factorize(train.index["group"])[0]
    # With few vehicles, recordings stand in for them.
    units = groups if groups.max() >= _FOLDS else pd.factorize(train.index["recording"])[0]
    classes = range(train.classes == 2, train.classes)
    targets = [train.target == number for number in classes] or [train.target > 0]
    judges = [_Judge(target, units) for target in targets if 0 < target.mean() < 1]

    leaks, numbers = {}, {}
    for number, channel in enumerate(train.signals.channels):
        sparse = channel.name in KNOWN and KNOWN[channel.name].sparse
        if channel.column in allowed or sparse or channel.derived:
            continue
        column = train.values[:, number]
        recent = train.ends[:, None] - np.arange(max(1, train.length // 2))
        if (absent := _absent(train, number)).any():
            missing = absent[recent[:, : 1 + train.length // 4]].mean(axis=1) > 0.5
            if any(judge.odds_beyond(missing, *_ODDS_OF_MISSING) for judge in judges):
                leaks[channel.column] = True
                continue
        if channel.name in measured:
            continue
        if any(_gives_away(judge, channel, column[recent], is_table) for judge in judges):
            leaks.setdefault(channel.column, False)
        elif is_table and channel.categories is None:
            numbers[channel.name] = column[train.ends]
    if leaks or len(numbers) < 2 or not judges:
        return leaks
    return {name.partition(PART)[0]: False for name in judges[0].leaking_sum(numbers)}


def _absent(train: Windows, number: int) -> np.ndarray:
    """Where a channel is missing. A column of a linked table is, where no code is counted."""
    channel, channels = train.signals.channels[number], train.signals.channels
    if channel.unit != COUNT:
        return np.asarray(np.isnan(train.values[:, number]))
    codes = [at for at, other in enumerate(channels) if other.column == channel.column]
    if number != codes[0]:  # the first speaks for all
        return np.zeros(len(train.values), bool)
    return np.asarray(~(train.values[:, codes] > 0).any(axis=1))


def _gives_away(judge: _Judge, channel: Channel, recent: np.ndarray, is_table: bool) -> bool:
    """`recent` is (samples, values): the end of each window, from its last value backwards."""
    coded = channel.categories is not None
    if is_table:
        level = levels(recent[:, 0], coded, _BINS)
        rates = judge.rates(level)
        # A code for "not recorded" works as a missing value does.
        usual = level == np.bincount(level).argmax()
        return (
            judge.gain(rates) >= _GAIN
            or judge.auc(rates) >= _AUC
            or judge.odds_beyond(usual, *_ODDS_OF_USUAL)
        )
    # Resampling puts a flag between its values where it changes.
    counts = np.sort(np.unique(recent[:, 0], return_counts=True)[1])
    flag = coded or counts[-_FEW_VALUES:].sum() >= 0.98 * len(recent)
    for summary in _summaries(recent):
        rates = judge.rates(levels(summary, coded, _BINS))
        if judge.gain(rates) >= (_GAIN if flag else _GAIN_OF_A_MEASUREMENT):
            return True
        sure = rates >= max(0.5, 2 * judge.target.mean())
        hits = (sure & judge.target).sum()
        if flag and hits >= max(_SURE * sure.sum(), _SURE_OF * judge.target.sum(), 10):
            return True
    return False


def _summaries(recent: np.ndarray) -> Iterator[np.ndarray]:
    """The last value, an earlier one, and the time since a change: a flag may stay on."""
    yield from (recent[:, 0], recent[:, recent.shape[1] // 4])
    yield (abs(recent - recent[:, :1]) > 0).argmax(axis=1).astype(float)


class _Judge:
    """Tests against one label. `target` is true or false, and `groups` are numbers from 0."""

    def __init__(self, target: np.ndarray, groups: np.ndarray) -> None:
        self.target, self.groups, self.folds = target, groups, groups % _FOLDS

    def rates(self, level: np.ndarray) -> np.ndarray:
        """For each sample, the share of positives at its level in the other folds."""
        cell, size = level * _FOLDS + self.folds, (level.max() + 1) * _FOLDS
        tables = (np.bincount(cell, w, size).reshape(-1, _FOLDS) for w in (self.target, None))
        hits, counts = (table.sum(axis=1)[level] - table[level, self.folds] for table in tables)
        return np.asarray((hits + self.target.mean()) / (counts + 1))

    def gain(self, scores: np.ndarray) -> float:
        order, base = np.argsort(scores), self.target.mean()
        ranked = pd.DataFrame({"score": scores[order], "target": self.target[order]})
        return float((metrics.precision_curve(ranked)(np.ones(len(order))) - base) / (1 - base))

    def auc(self, scores: np.ndarray) -> float:
        order = np.argsort(scores)
        return metrics.auc(self.target[order], scores[order], np.ones(len(order)))

    def odds_beyond(self, marked: np.ndarray, found: float, least: float) -> bool:
        """Whether the marked samples' odds are so many times higher or lower than the others'."""
        cell = 2 * marked + self.target
        counts = np.bincount(cell, minlength=4) + 0.5
        log_odds = abs(np.log(counts[0] * counts[3] / (counts[1] * counts[2])))
        # The windows of a group are alike, so the error counts groups.
        independent = np.bincount(np.unique(4 * self.groups + cell) % 4, minlength=4)
        if min(independent[:2].sum(), independent[2:].sum()) < 3:
            return False
        error = np.sqrt((1 / (independent + 0.5)).sum())
        return bool(log_odds >= np.log(found) and log_odds - 1.96 * error >= np.log(least))

    def leaking_sum(self, numbers: dict[str, np.ndarray]) -> list[str]:
        """Columns can leak together: deaths = people - injured - unharmed."""
        table, target = pd.DataFrame(numbers, dtype=float), self.target.astype(float)
        table = table.fillna(table.median()).fillna(0).assign(**{"": 1.0})

        def leaks(names: list[str]) -> bool:
            x, scores = table[[*names, ""]].to_numpy(), np.empty(len(target))
            for held in (self.folds == number for number in range(_FOLDS)):
                scores[held] = x[held] @ np.linalg.lstsq(x[~held], target[~held])[0]
            return self.gain(scores) >= _GAIN_OF_A_SUM

        if not leaks(names := list(numbers)):
            return []
        for name in list(names):
            if leaks(rest := [other for other in names if other != name]):
                names = rest
        return names
