"""The rows of a table of accidents, each as a window of one sample."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from datamodules.errors import Refuse, UserError, stop
from datamodules.health import rows as health
from datamodules.health.profile import Profile
from datamodules.readers.accident_settings import (
    ACCIDENT,
    CARRIED,
    DATE,
    INJURY,
    LEAST_ACCIDENTS,
    PLACE,
    is_input,
)
from datamodules.recordings import CATEGORY, Categories, Notes, Recording
from datamodules.samplers import Sampler
from datamodules.samplers.clusters import CLUSTER, CLUSTERED_ROWS, cluster_centres, with_clusters
from datamodules.tables.headers import column_name
from datamodules.windows import COUNT, PART, PROBLEM, Channel, InputSpec, Windows

MAX_CATEGORIES = 5000
KM_PER_DEGREE = 111.2
_NEIGHBOURS = 5
_MOST_COUNTS = 20  # of the codes of one column of a linked table
# A carried column with such a header gets `input_` before it.
_OWN_COLUMNS = re.compile(
    "row|recording|time_s|score|prediction|(learned_)?target|group|fold|problem|input"
    "|raised_by|lowered_by|score_without_place"
)
_DERIVED_FROM = {
    "people_per_vehicle": ("people", "vehicles"),
    CLUSTER: PLACE,
    "half_day": ("hour",),
}


class RowSampler(Sampler):
    over_time = False
    of_the_data = frozenset({"smote", "oversampling", "fatal_share"})

    channels: tuple[str, ...] | None
    injury: bool
    clusters: PositiveInt
    smote: bool
    oversampling: float = Field(ge=1, le=100)
    fatal_share: float = Field(gt=0, le=0.5)
    centres: tuple[tuple[float, float], ...] = ()  # latitude and longitude
    areas: tuple[str, ...] = ()  # the inputs that say where it was, such as a town
    days: tuple[float, ...] = ()  # the first and the last in training, from 1970

    def fit(self, recordings: Sequence[Recording]) -> Self:
        if self.signals:  # a model that is fine-tuned keeps its inputs and their categories
            return self
        (table,) = recordings
        accidents = accidents_of(table)
        first = np.unique(accidents, return_index=True)[1]  # a row for each accident
        centres = cluster_centres(table, first, self.clusters)
        signals = with_clusters(table, centres)
        offered = list(dict.fromkeys(n.partition(PART)[0] for n in signals if is_input(n)))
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
        channels = tuple(
            channel
            for name in names
            if name not in exclude
            for channel in _channels(name, signals, table.units, accidents)
        )
        if not channels:
            raise UserError(
                "No input is left. Check data.columns, data.inputs and sampler.exclude."
            )
        used = centres if CLUSTER in {*names} - exclude else ()
        profile = health.record(
            channels, _matrix(signals, channels, len(accidents), Counter())[first]
        )
        fitted = {"signals": InputSpec(channels=channels, rate_hz=1), "profile": profile}
        days = np.asarray(signals.get(DATE, np.empty(0)))
        period = (float(np.nanmin(days)), float(np.nanmax(days))) if (days >= 0).any() else ()
        learned = {"centres": used, "areas": _areas(signals, channels, first), "days": period}
        return self.model_copy(update=fitted | learned)

    def without(self, names: Collection[str]) -> Self:
        channels = tuple(channel for channel in self.fitted.channels if channel.name not in names)
        assert self.profile
        seen = {channel.name: self.profile.channels[channel.name] for channel in channels}
        signals = InputSpec(channels=channels, rate_hz=1)
        return self.model_copy(update={"signals": signals, "profile": Profile(channels=seen)})

    def __call__(
        self,
        recordings: Sequence[Recording],
        notes: Notes,
        training: Collection[str] = (),
        refuse: Refuse = stop,
    ) -> Windows:
        (table,) = recordings
        signals = with_clusters(self._within_region(table, notes), self.centres)
        channels = self.fitted.channels
        signals |= _codes_not_met(signals, channels, table.name, notes)
        if lacking := {
            c.column: 0 for c in channels if c.name not in (*signals, INJURY, *_DERIVED_FROM)
        } or [name for name in PLACE if self.centres and name not in signals]:
            raise UserError(
                f"{table.name} gives no {', '.join(lacking)[:300]}, which the model needs. Add the "
                "columns, or name their headers, as in data.columns.date=HEADER."
            )
        rows = np.arange(len(table.time_s))
        matrix = _matrix(signals, channels, len(rows), notes)
        if self.profile:
            optional = Profile(
                channels={k: v for k, v in self.profile.channels.items() if k in signals}
            )
            health.require_sound(channels, matrix, optional, table.name)
        index = pd.DataFrame({"row": rows, "group": accidents_of(table)} | _carried(table))
        if (problems := health.problems(channels, matrix, self.profile)) is not None:
            index[PROBLEM] = problems
        return Windows(matrix, rows, rows, 1, 1, self.fitted, index)

    def _within_region(self, table: Recording, notes: Notes) -> Recording:
        seen = self.profile.channels if self.profile else {}
        if not set(PLACE) <= table.signals.keys():
            return table
        place = np.stack([np.asarray(table.signals[name]) for name in PLACE])
        if all(name in seen and seen[name].high > seen[name].low for name in PLACE):
            region = np.array([[seen[name].low, seen[name].high] for name in PLACE])
            place = health.within_region(place, region, table.name, notes)
        elif self.centres:  # they show the region roughly, so no single place is doubted
            centres = np.array(self.centres)
            margin = np.ptp(centres, axis=0) / 4 + 0.5
            region = np.stack([centres.min(axis=0) - margin, centres.max(axis=0) + margin], axis=1)
            health.within_region(place, region, table.name, Counter())
        return replace(table, signals={**table.signals, **dict(zip(PLACE, place, strict=True))})

    def for_training(
        self, train: Windows, validation: Windows, seed: int
    ) -> tuple[Windows, Windows]:
        """SMOTE multiplies the fatal rows, and then the others are thinned."""
        if not self.smote or train.target.sum() < 2:  # SMOTE draws between two rows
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
        # The real rows come first. A made-up row is no accident, and gets a negative group.
        real = train.index["group"].to_numpy()[thinner.sample_indices_]
        groups = np.append(real, -1 - np.arange(len(rows) - len(real)))
        values = np.concatenate([train.values, rows.astype(np.float32)])
        ends, every = np.arange(len(train.values), len(values)), np.arange(len(values))
        index = pd.DataFrame({"row": ends, "group": groups, "target": target})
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


def accidents_of(table: Recording) -> np.ndarray:
    """For each row, the number of its accident."""
    return np.asarray(table.signals.get(ACCIDENT, np.arange(len(table.time_s))))


def _carried(table: Recording) -> dict[str, pd.api.extensions.ExtensionArray]:
    found = {}
    for name, cells in table.signals.items():
        if name.startswith(CARRIED) and isinstance(cells, Categories):
            header = name.removeprefix(CARRIED)
            header = f"input_{header}" if _OWN_COLUMNS.fullmatch(header) else header
            found[header] = cells.text()
    return found


def _parts(column: str, signals: Mapping[str, np.ndarray | Categories]) -> dict[str, np.ndarray]:
    """The signals that sum up one column of a linked table."""
    return {n: np.asarray(values) for n, values in signals.items() if n.startswith(column + PART)}


def _codes_not_met(
    signals: Mapping[str, np.ndarray | Categories],
    channels: Sequence[Channel],
    where: str,
    notes: Notes,
) -> dict[str, np.ndarray]:
    """Counts of 0 for the model's codes that a linked table never has."""
    found: dict[str, np.ndarray] = {}
    for column in dict.fromkeys(c.column for c in channels if c.unit == COUNT):
        known = [channel.name for channel in channels if channel.column == column]
        if parts := _parts(column, signals):
            rows = {name: int(np.nansum(values, dtype=float)) for name, values in parts.items()}
            health.require_known_codes(known, rows, where, notes)
            found |= dict.fromkeys({*known} - parts.keys(), 0 * next(iter(parts.values())))
    return found


def _areas(
    signals: Mapping[str, np.ndarray | Categories], channels: Sequence[Channel], rows: np.ndarray
) -> tuple[str, ...]:
    """The columns whose categories explain three quarters of where their accidents are."""
    if not set(PLACE) <= signals.keys():
        return ()
    rows = rows[:: 1 + len(rows) // CLUSTERED_ROWS]
    place = pd.DataFrame({name: np.asarray(signals[name])[rows] for name in PLACE}).rank()
    found = []
    for name in (channel.name for channel in channels if channel.name != CLUSTER):
        if isinstance(cells := signals[name], Categories):
            groups = place.groupby(cells.codes[rows])
            within = (groups.var() * (groups.count() - 1)).sum().sum()
            if within < place.var().mean() * (groups.count() - 1).clip(lower=0).sum().sum() / 4:
                found.append(name)
    return tuple(found)


def _matrix(
    signals: Mapping[str, np.ndarray | Categories],
    channels: Sequence[Channel],
    rows: int,
    notes: Notes,
) -> np.ndarray:
    matrix = np.full((rows, len(channels)), np.nan, np.float32)
    for column, channel in zip(matrix.T, channels, strict=True):
        values = signals.get(channel.name)
        if values is None:
            notes[f"rows without {channel.name}"] += rows
        elif isinstance(values, Categories):
            column[:] = values.positions(channel.categories or ())
            notes[f"values of {channel.name} rare or not seen in training"] += int(
                (column < 0).sum()
            )
        else:
            column[:] = values
    return matrix


def _channels(
    column: str,
    signals: Mapping[str, np.ndarray | Categories],
    units: Mapping[str, str],
    accidents: np.ndarray,
) -> list[Channel]:
    if column in signals:
        return [_channel(column, signals[column], accidents)]
    parts = _parts(column, signals)
    if units[next(iter(parts))] != COUNT:
        return [Channel(name=name, unit="number") for name in parts]
    ranked = sorted((-int((values > 0).sum()), name) for name, values in parts.items())
    kept = [name for count, name in ranked[:_MOST_COUNTS] if -count >= LEAST_ACCIDENTS]
    return [Channel(name=name, unit=COUNT) for name in kept]


def _channel(name: str, values: np.ndarray | Categories, accidents: np.ndarray) -> Channel:
    if not isinstance(values, Categories):
        return Channel(name=name, unit="degrees" if name in PLACE else "number")
    size = len(values.names) + 1
    counts = np.bincount(np.unique(accidents * size + values.codes + 1) % size, minlength=size)[1:]
    ranked = sorted((-count, text) for count, text in zip(counts, values.names, strict=True))
    kept = [text for count, text in ranked[:MAX_CATEGORIES] if -count >= LEAST_ACCIDENTS]
    return Channel(name=name, unit=CATEGORY, categories=tuple(kept))  # the commonest first


COMPONENT = RowSampler
