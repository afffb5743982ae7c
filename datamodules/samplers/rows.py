"""The rows of a table of accidents, each as a window of one sample."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from datamodules.errors import UserError
from datamodules.readers.accidents import DATE, INJURY, OUTCOME, PLACE
from datamodules.recordings import CATEGORY, Categories, Notes, Recording
from datamodules.samplers import Sampler
from datamodules.tables import column_name
from datamodules.windows import Channel, Signals, Windows

CLUSTER = "cluster"
MAX_CATEGORIES = 5000
_LEAST_ROWS = 3  # a rarer category teaches nothing, and would name single accidents in the model
_CLUSTERED_ROWS = 20_000
_NEIGHBOURS = 5
_DERIVED_FROM = {
    "people_per_vehicle": ("people", "vehicles"),
    CLUSTER: PLACE,
    "half_day": ("hour",),
}


class RowSampler(Sampler):
    over_time = False

    channels: tuple[str, ...] | None
    exclude: tuple[str, ...]
    injury: bool
    clusters: PositiveInt
    smote: bool
    oversampling: float = Field(ge=1, le=100)
    fatal_share: float = Field(gt=0, le=0.5)
    centres: tuple[tuple[float, float], ...] = ()  # latitude and longitude

    def fit(self, recordings: Sequence[Recording]) -> Self:
        (table,) = recordings
        centres = _centres(table, self.clusters)
        signals = _with_clusters(table, centres)
        offered = [name for name in signals if name not in (OUTCOME, DATE)]
        exclude, wanted = (
            set(map(column_name, self.exclude)),
            map(column_name, self.channels or offered),
        )
        names = [name for name in wanted if self.injury or name != INJURY]
        if unknown := sorted((exclude | {*names}) - {*offered}):
            raise UserError(
                f"The data has no input {', '.join(unknown)}. sampler.channels and sampler.exclude "
                f"may name: {', '.join(offered)[:300]}."
            )
        exclude |= {name for name, sources in _DERIVED_FROM.items() if exclude & {*sources}}
        channels = tuple(_channel(name, signals[name]) for name in names if name not in exclude)
        if not channels:
            raise UserError(
                "No input is left. Check data.columns, data.inputs and sampler.exclude."
            )
        used = centres if CLUSTER in {*names} - exclude else ()
        return self.model_copy(
            update={"signals": Signals(channels=channels, rate_hz=1), "centres": used}
        )

    def without(self, names: Collection[str]) -> Self:
        channels = tuple(channel for channel in self.fitted.channels if channel.name not in names)
        return self.model_copy(update={"signals": Signals(channels=channels, rate_hz=1)})

    def __call__(
        self, recordings: Sequence[Recording], notes: Notes, training: Collection[str] = ()
    ) -> Windows:
        (table,) = recordings
        signals, channels = _with_clusters(table, self.centres), self.fitted.channels
        if lacking := [
            c.name for c in channels if c.name not in (*signals, INJURY, *_DERIVED_FROM)
        ] or [name for name in PLACE if self.centres and name not in signals]:
            raise UserError(
                f"{table.name} gives no {', '.join(lacking)[:300]}, which the model needs. Add the "
                "columns, or name their headers, as in data.columns.date=HEADER."
            )
        rows = np.arange(len(table.time_s))
        matrix = np.full((len(rows), len(channels)), np.nan, np.float32)
        for column, channel in zip(matrix.T, channels, strict=True):
            values = signals.get(channel.name)
            if values is None:
                notes[f"rows without {channel.name}"] += len(rows)
            elif isinstance(values, Categories):
                column[:] = values.positions(channel.categories or ())
                notes[f"values of {channel.name} rare or not seen in training"] += int(
                    (column < 0).sum()
                )
            else:
                column[:] = values
        return Windows(
            matrix, rows, rows, 1, 1, self.fitted, pd.DataFrame({"row": rows, "group": rows})
        )

    def for_training(
        self, train: Windows, validation: Windows, seed: int
    ) -> tuple[Windows, Windows]:
        """SMOTE multiplies the fatal rows, and then the others are thinned."""
        if not self.smote:
            return train, validation
        from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC
        from imblearn.under_sampling import RandomUnderSampler

        rows, target = train[:][..., 0], train.target
        named = np.array([channel.categories is not None for channel in train.signals.channels])
        fill = np.where(named, -1, pd.DataFrame(rows).median().fillna(0))
        rows, fatal = np.where(np.isnan(rows), fill, rows), round(self.oversampling * target.sum())
        options = {
            "sampling_strategy": {1: fatal},
            "k_neighbors": min(_NEIGHBOURS, target.sum() - 1),
            "random_state": seed,
        }
        if named.any() and not named.all():
            options["categorical_features"] = np.flatnonzero(named).tolist()
        smote = SMOTEN if named.all() else SMOTENC if named.any() else SMOTE
        others = min(len(target) - target.sum(), round(fatal * (1 / self.fatal_share - 1)))
        # SMOTE reads the fatal rows alone, so thinning first changes nothing but its time.
        thinner = RandomUnderSampler(sampling_strategy={0: others}, random_state=seed)
        rows, target = smote(**options).fit_resample(*thinner.fit_resample(rows, target))
        values = np.concatenate([train.values, rows.astype(np.float32)])
        ends, every = np.arange(len(train.values), len(values)), np.arange(len(values))
        index = pd.DataFrame({"row": ends, "group": ends, "target": target})
        validation = replace(validation, values=values, firsts=every)
        return replace(validation, ends=ends, index=index), validation

    def context_s(self, past_windows: int) -> float:
        return 0.0

    def needs(self) -> str:
        return "a row"

    def describe(self, past_windows: int) -> str:
        resampled = (
            f" In training, SMOTE made {self.oversampling:g} times the fatal rows, and the others "
            f"were thinned until those were {self.fatal_share:.0%}."
        )
        return "A prediction is made for each row, from that row alone." + resampled * self.smote


def _with_clusters(
    table: Recording, centres: Sequence[tuple[float, float]]
) -> dict[str, np.ndarray | Categories]:
    if not centres or not set(PLACE) <= table.signals.keys():
        return dict(table.signals)
    place = np.stack([np.asarray(table.signals[name]) for name in PLACE], axis=1)
    scale = _flattening(np.array(centres))
    distances = np.stack([np.square((place - centre) * scale).sum(axis=1) for centre in centres])
    codes = np.where(np.isnan(place).any(axis=1), -1, distances.argmin(axis=0))
    return {
        **table.signals,
        CLUSTER: Categories(codes, tuple(map(str, range(1, len(centres) + 1)))),
    }


def _centres(table: Recording, count: int) -> tuple[tuple[float, float], ...]:
    """By k-means, from north to south. The farthest places, often mistyped, get no say."""
    if not set(PLACE) <= table.signals.keys():
        return ()
    place = np.stack([np.asarray(table.signals[name], float) for name in PLACE], axis=1)
    if not len(place := place[~np.isnan(place).any(axis=1)]):
        return ()
    from sklearn.cluster import KMeans

    place = place[:: 1 + len(place) // _CLUSTERED_ROWS]
    apart = np.square(place - np.median(place, axis=0)).sum(axis=1)
    place = place[apart <= np.quantile(apart, 0.99)]
    scale, count = _flattening(place), min(count, len(np.unique(place, axis=0)))
    found = KMeans(count, n_init=3, random_state=0).fit(place * scale).cluster_centers_ / scale
    return tuple(sorted(map(tuple, found.round(4).tolist()), reverse=True))


def _flattening(places: np.ndarray) -> np.ndarray:
    """A degree of longitude is shorter than one of latitude."""
    return np.array([1, max(0.01, np.cos(np.radians(places[:, 0].mean())))])


def _channel(name: str, values: np.ndarray | Categories) -> Channel:
    if not isinstance(values, Categories):
        return Channel(name=name, unit="degrees" if name in PLACE else "number")
    counts = np.bincount(values.codes + 1, minlength=len(values.names) + 1)[1:]
    ranked = sorted((-count, text) for count, text in zip(counts, values.names, strict=True))
    kept = [text for count, text in ranked[:MAX_CATEGORIES] if -count >= _LEAST_ROWS]
    return Channel(name=name, unit=CATEGORY, categories=tuple(kept))  # the commonest first


COMPONENT = RowSampler
