"""A model's channels, gathered into the columns that the user knows."""

from dataclasses import dataclass

import numpy as np

from datamodules.errors import UserError
from datamodules.readers.accident_settings import DATE, PLACE
from datamodules.readers.accidents import Accidents
from datamodules.samplers.clusters import CLUSTER
from datamodules.samplers.rows import RowSampler
from datamodules.windows import Channel
from zoo.inference.pipeline import Pipeline
from zoo.tasks.leaks import levels

MISSING, OTHERS = "(missing)", "(others)"
DERIVED = (CLUSTER, "half_day", "people_per_vehicle", "day")  # they add nothing for a reader
_COUNTS = ("people", "vehicles")
# The roles that a derived channel comes from. People per vehicle ties the two counts together.
_SOURCES = {
    **dict.fromkeys([*PLACE, CLUSTER], PLACE),
    **dict.fromkeys(["month", "day", "weekday"], (DATE,)),
    **dict.fromkeys(["hour", "half_day"], ("time",)),
    **dict.fromkeys([*_COUNTS, "people_per_vehicle"], _COUNTS),
}


@dataclass(frozen=True)
class Factor:
    header: str  # in the user's table; several are joined by +
    channels: tuple[int, ...]
    is_place: bool  # whether it says where the accident was, as opposed to what it was like


def reader_of(model: Pipeline) -> Accidents:
    if not isinstance(model.reader, Accidents):
        raise UserError(f"This is a model of {model.task.kind}. Only one of lethality gives that.")
    return model.reader


def factors_of(model: Pipeline) -> list[Factor]:
    reader, sampler = reader_of(model), model.sampler
    assert isinstance(sampler, RowSampler)
    places = {*PLACE, *sampler.areas, *map(reader.name_of, (*reader.route, reader.km or ""))}
    names = {channel.name for channel in sampler.fitted.channels}
    groups: dict[tuple[str, ...], list[int]] = {}
    for number, channel in enumerate(sampler.fitted.channels):
        name = channel.column
        alone = name in (reader.inputs or ()) or (name in _COUNTS and not names >= {*_COUNTS})
        groups.setdefault((name,) if alone else _SOURCES.get(name, (name,)), []).append(number)
    return [
        Factor("+".join(map(reader.header_of, roles)), tuple(numbers), roles[0] in places)
        for roles, numbers in groups.items()
    ]


def named_levels(
    channel: Channel, values: np.ndarray, most: int, bins: int, least_rows: int
) -> tuple[np.ndarray, list[str]]:
    """For each row the number of its level, and each level's name.

    Categories beyond the `most` commonest in training are pooled. Numbers are put in `bins`, unless
    they take at most `most` values, each in `least_rows` or more.
    """
    if named := channel.categories is not None:
        values = np.where((values < 0) | (values >= most), most, values)
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    few = len(counts) <= most and bool((counts >= least_rows).all())
    level = np.unique(levels(values, few or named, bins), return_inverse=True)[1]
    low, high = np.full((2, level.max(initial=-1) + 1), np.nan)
    np.fmin.at(low, level, values)
    np.fmax.at(high, level, values)

    def name(low: float, high: float) -> str:
        if np.isnan(low):
            return MISSING
        if channel.categories is not None:
            return channel.categories[int(low)] if low < most else OTHERS
        return f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"

    return level, list(map(name, low, high, strict=True))
