"""France's yearly BAAC tables. Their columns and codes are in `conf/data/baac.yaml`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from datamodules.readers.accident_settings import OUTCOME, ROLES
from datamodules.readers.accidents import Accidents
from datamodules.recognition import Fit, Guess
from datamodules.tables.cells import Table
from datamodules.tables.headers import column_name
from datamodules.tables.heads import Head


class Baac(Accidents):
    optional_roles = tuple(role for role in ROLES if role != OUTCOME)  # the years differ

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        found = any({"lum", "agg", "atm"} <= set(map(column_name, h.headers)) for h in heads)
        return Guess(Fit.SURE if found else Fit.NO)

    def _place(self, table: Table) -> np.ndarray | None:
        """Until 2018, in 100,000ths of a degree. Overseas, the zone `gps` gives their signs."""
        place = super()._place(table)
        if place is None:
            return None
        place = np.where(abs(place[0]) > 1000, place / 1e5, place)
        if "gps" in table:
            zone = np.array(table.categories("gps").tolist())
            for values, zones in zip(place, (["R", "Y"], ["A", "G"]), strict=True):
                values[:] = np.where(np.isin(zone, zones), -abs(values), values)
        return place


COMPONENT = Baac
