"""Great Britain's STATS19 tables. Their columns and codes are in `conf/data/stats19.yaml`."""

from collections.abc import Mapping, Sequence
from typing import Any

from datamodules.readers.accidents import Accidents
from datamodules.recognition import Fit, Guess
from datamodules.tables.headers import column_name
from datamodules.tables.heads import Head

_KEYS, _COLUMNS = {"collision_index", "accident_index"}, {"police_force", "light_conditions"}


class Stats19(Accidents):
    optional_roles = ("latitude", "longitude", "road", "vehicles")

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        names = (set(map(column_name, head.headers)) for head in heads)
        return Guess(Fit.SURE if any(n & _KEYS and n >= _COLUMNS for n in names) else Fit.NO)


COMPONENT = Stats19
