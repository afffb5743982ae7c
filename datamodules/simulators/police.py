"""A year of police records from a made-up region with a few towns.

Death is likelier for people on foot or on two wheels, head-on, on fast roads, at night, with more
people in a vehicle, and far from a town. The month and the day play no part.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from datamodules.readers.accidents import Accidents
from datamodules.recordings import Dataset, Notes
from datamodules.sources import Simulator

# Each with its share, and its effect on the log-odds of a death.
_TYPES = {
    "rear-end": (0.32, -1.0), "side": (0.2, -0.4), "run-off": (0.18, 0.2), "rollover": (0.08, 0.4),
    "motorcycle": (0.1, 1.0), "head-on": (0.07, 1.9), "pedestrian": (0.05, 2.3),
}  # fmt: skip
_ROADS = {
    "street": (0.4, -0.6),
    "secondary": (0.25, 0),
    "primary": (0.22, 0.5),
    "motorway": (0.13, 0.3),
}
_WEATHER = {"clear": (0.7, 0), "rain": (0.25, -0.2), "fog": (0.05, 0.4)}
_TOWNS = 8


class Police(Simulator):
    rows: int = Field(ge=1, le=5_000_000)

    def reader(self) -> Accidents:
        extra = ("weather",)
        return Accidents(
            kind="accidents",
            columns={},
            fatal=(),
            inputs=extra,
            categories=extra,
            date_order=None,
            hhmm=False,
        )

    def load(self, notes: Notes) -> Dataset:
        return Dataset(list(self.reader().read_table(self._table(), notes)))

    def write(self, folder: Path) -> None:
        self._table().to_csv(folder / "accidents.csv", index=False)

    def _table(self) -> pd.DataFrame:
        random, count = np.random.default_rng(self.seed), self.rows

        def draw(options: dict[str, tuple[float, float]]) -> tuple[np.ndarray, np.ndarray]:
            shares, effects = np.array(list(options.values())).T
            chosen = random.choice(len(options), count, p=shares)
            return np.array(list(options))[chosen], effects[chosen]

        # The map is the same for every seed, so that a model carries over to another year.
        towns = np.random.default_rng(0).uniform([46, 6], [48, 9], (_TOWNS, 2))
        away = random.normal(size=(count, 2)) * random.lognormal(-2.7, 0.7, (count, 1))
        place = towns[random.integers(_TOWNS, size=count)] + away
        hour = random.normal(15, 5.5, count) % 24
        day = random.integers(365, size=count)
        dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D")
        (kind, by_kind), (road, by_road), (weather, by_weather) = map(
            draw, (_TYPES, _ROADS, _WEATHER)
        )
        alone = np.isin(kind, ["run-off", "rollover", "pedestrian"])
        vehicles = np.where(alone, 1, 2 + random.poisson(0.2, count))
        people = vehicles + random.poisson(0.5 * vehicles) + (kind == "pedestrian")
        odds = -4.2 + by_kind + by_road + by_weather + 0.9 * ((hour < 5) | (hour > 21))
        odds += 0.3 * (dates.day_of_week >= 5) + 0.35 * (people / vehicles - 1)
        odds += 4 * np.hypot(*away.T).clip(max=0.4)
        harm = odds + random.logistic(size=count)
        injury = np.digitize(harm + random.normal(0, 2.5, count), [-4.5, -1])
        columns = {
            "id": np.arange(1, count + 1),
            "date": dates.strftime("%Y-%m-%d"),
            "time": [f"{int(h):02}:{int(h % 1 * 60):02}" for h in hour],
            "latitude": place[:, 0].round(5),
            "longitude": place[:, 1].round(5),
            "type": kind,
            "road": road,
            "weather": weather,
            "people": people,
            "vehicles": vehicles,
            "injury": np.array(["none", "minor", "serious"])[injury],
            "fatal": (harm > 0).astype(int),
        }
        return pd.DataFrame(columns)


COMPONENT = Police
