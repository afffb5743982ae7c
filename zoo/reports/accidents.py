"""The page about a table of accidents: where they are deadly, and what goes with a death."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.readers.accident_settings import DATE
from datamodules.samplers.rows import RowSampler
from zoo.inference.accidents import hot_spots
from zoo.inference.accidents.effects import clearness, effects
from zoo.inference.accidents.factors import MISSING, OTHERS
from zoo.inference.accidents.records import pooled, records
from zoo.reports.predictions import Gathered, Predicted, PredictionPage
from zoo.reports.risk_map import risk_map
from zoo.runtime.writing import write_table
from zoo.tasks import metrics

_SPOTS, _SPOTS_IN_FILES, _FACTORS, _LEVELS, _RISKIEST = 15, 1000, 6, 8, 10
_EXCESSIVE = 5


class AccidentPage(PredictionPage):
    template = "accidents.html"

    def see(self, predicted: Predicted) -> tuple[pd.DataFrame, bool]:
        """The accidents, and whether the model learned from this very table."""
        table = predicted.recording
        learned = bool(self.model.sampler.count_trained_on([table]))
        return records(self.model, table, predicted.predictions), learned

    def values(self, gathered: Gathered) -> Mapping[str, Any]:
        values: dict[str, Any] = {"heading": "Where accidents kill, and what goes with it"}
        if not gathered.kept:
            return values | {"sentences": []}
        accidents = pooled([frame for frame, _ in gathered.kept])
        found, lacking = {}, {}
        for name, make in {"spots": hot_spots.hot_spots, "effects": effects}.items():
            try:
                found[name] = make(self.model, accidents)
            except UserError as error:
                found[name], lacking[name] = pd.DataFrame(), str(error)
        spots, table = found.values()
        shown = spots[:_SPOTS].reindex(
            columns=spots.columns.union(["latitude", "longitude", "rank"])
        )
        # A table that only says yes or no does not count the dead.
        toll = "deaths" if accidents["deaths"].max() > 1 else "fatal accidents"
        return values | {
            "sentences": [
                _how_many(accidents),
                *_where(spots, accidents, toll),
                *_why(table, accidents),
            ],
            "map": risk_map(accidents, shown),
            "spots": [row | {"name": _site(row)} for row in shown.to_dict("records")],
            "excessive": _excessive(spots),
            "toll": toll,
            "lacking": lacking,
            "factors": (factors := _leading(table)),
            "widest": max((_reach(row) for rows in factors.values() for row in rows), default=1),
            "riskiest": _riskiest(gathered.predictions),
            "files": _files(spots[:_SPOTS_IN_FILES], table),
            "more_spots": len(spots) > _SPOTS_IN_FILES,
            "skill": _skill(accidents),
            "learned": any(learned for _, learned in gathered.kept),
            "in_training_period": self._in_training_period(accidents),
        }

    def _in_training_period(self, accidents: pd.DataFrame) -> int:
        sampler = self.model.sampler
        assert isinstance(sampler, RowSampler)
        return int(accidents[DATE].between(*sampler.days).sum()) if sampler.days else 0


def _how_many(accidents: pd.DataFrame) -> str:
    text, fatal = f"There were {len(accidents):,} accidents", accidents["fatal"].dropna()
    if len(days := accidents[DATE].dropna()):
        first, last = pd.to_datetime([float(days.min()), float(days.max())], unit="D")
        text += f" from {first.day} {first:%B %Y} to {last.day} {last:%B %Y}"
    if fatal.empty:
        return f"{text}; the table does not say which of them were fatal."
    of = "" if len(fatal) == len(accidents) else f" of the {len(fatal):,} with a known outcome"
    text += f", and {fatal.sum():,.0f}{of} were fatal ({fatal.mean():.1%})"
    deaths = accidents["deaths"].sum()
    return f"{text}, with {deaths:,.0f} deaths." if deaths > fatal.sum() else f"{text}."


def _where(spots: pd.DataFrame, accidents: pd.DataFrame, toll: str) -> list[str]:
    if spots.empty:
        return ["No hot spot can be named: that takes three accidents in one known place."]
    worst, top = spots[:1].to_dict("records")[0], spots[:_SPOTS]
    sites = f"{'sections' if 'road' in spots else 'squares'} of {worst['size_km']:g} km"
    first = f"The worst hot spot is {_site(worst)}, with {worst['accidents']:,} accidents"
    if "deaths" not in spots:
        expected = worst["expected_fatal_accidents"]
        share = top["expected_fatal_accidents"].sum() / accidents["score"].sum()
        return [
            f"{first}, of which the model expects {expected:.1f} to be fatal.",
            f"The {len(top)} worst {sites} hold {share:.0%} of the risk.",
        ]
    return [
        f"{first}; it had {worst['deaths']:,} {toll if worst['deaths'] != 1 else toll[:-1]}, where "
        f"{worst['expected_deaths']:.1f} would be usual for so many accidents of those kinds.",
        f"The {len(top)} worst {sites} had {top['deaths'].sum():,} {toll}, "
        f"{top['deaths'].sum() / max(1, accidents['deaths'].sum()):.0%} of all; with chance taken "
        f"out, the estimate for them is {top['estimated_deaths'].sum():,.0f}.",
    ]


def _why(table: pd.DataFrame, accidents: pd.DataFrame) -> list[str]:
    if table.empty:
        scores = accidents["score"].dropna().sort_values(ascending=False)
        share = scores[: -(-len(scores) // 10)].sum() / scores.sum()
        return [
            f"The model expects about {scores.sum():,.0f} of such accidents to be fatal.",
            f"The riskiest tenth of them carry {share:.0%} of that risk.",
        ]
    named = ~table[["level", "reference"]].isin([MISSING, OTHERS]).any(axis=1)
    clear = table.assign(z=clearness(table))[named & (table["odds_ratio_low"] > 1)]
    clear = clear.sort_values("z", ascending=False).drop_duplicates("factor")
    facts = [
        f"“{row['factor']}: {row['level']}”, of which {row['adjusted_rate']:.1%} are fatal, "
        f"against {row['reference_rate']:.1%} for “{row['reference']}”"
        for row in clear[:2].to_dict("records")
    ]
    caution = "these are associations, and changing a factor need not change the risk."
    if not facts:
        return ["No factor clearly goes with more deaths.", "More accidents may show one."]
    return [
        f"With the other factors held equal, the clearest link with a death is {facts[0]}.",
        f"Next comes {facts[1]}; {caution}" if facts[1:] else f"No other is clear; {caution}",
    ]


def _site(spot: Mapping[str, Any]) -> str:
    area = f" ({spot['area'].title()})" if isinstance(spot.get("area"), str) else ""
    if "road" in spot:
        return f"road {spot['road']}, km {spot['from_km']:g} to {spot['to_km']:g}{area}"
    north, east = spot["latitude"], spot["longitude"]
    return f"around {abs(north):.3f}°{'NS'[north < 0]} {abs(east):.3f}°{'EW'[east < 0]}{area}"


def _excessive(spots: pd.DataFrame) -> list[dict[str, Any]]:
    """The sites whose estimate is well above the usual, the largest excess first."""
    if "excess_deaths" not in spots:
        return []
    rows = spots[spots["excess_deaths"] >= (0.2 * spots["expected_deaths"]).clip(lower=0.5)]
    rows = rows.nlargest(_EXCESSIVE, "excess_deaths")
    return [row | {"name": _site(row)} for row in rows.to_dict("records")]


def _leading(table: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """The clearest factors, each with its reference and clearest levels, the deadliest first."""
    if table.empty:
        return {}
    weight = clearness(table).abs().where(table["level"] != table["reference"], np.inf)
    found = {}
    for factor in table["factor"].unique()[:_FACTORS]:
        rows = table.loc[weight[table["factor"] == factor].nlargest(_LEVELS).index]
        found[factor] = rows.sort_values("adjusted_rate", ascending=False).to_dict("records")
    return found


def _reach(row: Mapping[str, Any]) -> float:
    return float(max(row["adjusted_rate_high"], row["raw_rate"]))


def _riskiest(predictions: pd.DataFrame) -> list[dict[str, Any]]:
    if "raised_by" not in predictions:
        return []
    names = list(predictions)
    # The first carried column, as a rule the id, follows the answers and precedes the reasons.
    carried = [n for n in names[3 : names.index("raised_by")] if n not in ("target", "problem")]
    rows = predictions.nlargest(_RISKIEST, "score")
    label = rows[carried[0]].fillna("") if carried else "row " + rows["row"].astype(str)
    return list(rows.assign(name=label).to_dict("records"))


def _skill(accidents: pd.DataFrame) -> dict[str, float] | None:
    """How well the scores fit these outcomes. None: there are not both kinds."""
    rows = accidents[["score", "fatal"]].dropna().sort_values("score", ignore_index=True)
    if rows["fatal"].nunique() < 2:
        return None
    precision = metrics.precision_curve(rows.rename(columns={"fatal": "target"}))
    return {
        "average_precision": precision(np.ones(len(rows))),
        "rate": rows["fatal"].mean(),
        "expected": rows["score"].sum(),
        "observed": rows["fatal"].sum(),
        "in_riskiest_tenth": rows["fatal"][len(rows) * 9 // 10 :].sum() / rows["fatal"].sum(),
    }


def _files(spots: pd.DataFrame, table: pd.DataFrame) -> dict[str, str]:
    """Files that the page holds within itself, as addresses."""
    texts = {"hot_spots.geojson": hot_spots.as_geojson(spots)} if len(spots) else {}
    for name, frame in {"hot_spots.csv": spots, "effects.csv": table}.items():
        if len(frame):
            write_table(frame, text := io.StringIO())
            texts[name] = text.getvalue()
    start = "data:application/octet-stream;base64,"
    return {name: start + base64.b64encode(text.encode()).decode() for name, text in texts.items()}
