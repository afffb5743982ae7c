"""Sections of road or cells of a map, ranked by an empirical Bayes estimate of their deaths.

A site's fatal accidents are blended with the number that its accidents, by their count and their
mix, lead one to expect. The less the sites differ beyond chance, the more the expectation counts.
Fatal accidents then become deaths at the rate of all sites, so that one crash with many dead counts
as one.
"""

import json
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import special, stats

from datamodules.errors import UserError
from datamodules.readers.accident_settings import KM, LEAST_ACCIDENTS, PLACE, ROUTE
from datamodules.samplers.rows import KM_PER_DEGREE, RowSampler
from zoo.inference.accidents.factors import reader_of
from zoo.inference.accidents.reasons import WITHOUT_PLACE
from zoo.inference.accidents.records import INPUT
from zoo.inference.pipeline import Pipeline

_SECTIONS_KM, _CELLS_KM = (0.5, 1, 2, 5, 10), (0.1, 0.25, 0.5, 1, 2, 5, 10)
_USUAL_ACCIDENTS = 10  # sites grow until half of the accidents lie in one with so many
_UNLIKE_SHARE, _UNLIKE_K = 0.02, 1.0  # beforehand, so many sites may differ by so much more
_ASTRAY_KM, _MOST_BRANCHES = 20, 4  # a position may be so far off and still mean its section
_BOUNDS = ["west", "south", "east", "north"]

Cut = Callable[[pd.DataFrame, float], pd.DataFrame]


def hot_spots(model: Pipeline, accidents: pd.DataFrame) -> pd.DataFrame:
    """Each site with three accidents or more, the worst first.

    Without outcomes there is nothing to blend, and the model's scores rank them alone.
    """
    if known := bool(accidents["fatal"].notna().any()):
        accidents = accidents[accidents["fatal"].notna()]
    cut, size_km = choose_sites(accidents, reader_of(model).site_km)
    sites = cut(accidents, size_km).dropna()
    site = sites.groupby(list(sites), sort=True).ngroup()
    rows = accidents.loc[site.index]
    if cut is sections:
        site = site.groupby([site, _branches(rows, site, size_km + _ASTRAY_KM)]).ngroup()
    risk = rows[WITHOUT_PLACE if known else "score"]
    risk = risk.fillna(risk.mean())
    by_site = rows[["fatal", "deaths", "score", *PLACE]].groupby(site)
    table = sites.groupby(site).first()
    table.insert(0, "size_km", size_km)
    table = table.join(_areas(model, rows, site)).join(by_site[list(PLACE)].median().astype(float))
    table["accidents"] = by_site.size()
    # A police system may give every accident that it cannot place the middle of its town.
    points = rows[list(PLACE)].assign(site=site).value_counts()
    table["most_at_one_point"] = points.groupby("site").max().astype("Int64")
    table["mean_score"] = by_site["score"].mean()
    if known:
        fatal, deaths = by_site["fatal"].sum(), by_site["deaths"].sum()
        expected = expected_fatal(fatal, risk, site)
        toll = deaths.sum() / max(1, fatal.sum())
        estimate = toll * estimated_fatal(fatal, expected, table["accidents"])
        table = table.assign(
            fatal_accidents=fatal.astype(int),
            deaths=deaths.astype(int),
            expected_deaths=toll * expected,
            estimated_deaths=estimate,
            excess_deaths=estimate - toll * expected,
        )
    else:
        table["expected_fatal_accidents"] = estimate = risk.groupby(site).sum()
    table = table.iloc[np.lexsort([-table["accidents"], -estimate])]
    table = table[table["accidents"] >= LEAST_ACCIDENTS].reset_index(drop=True)
    table.insert(0, "rank", table.index + 1)
    last = [name for name in _BOUNDS if name in table]
    return table[[*table.columns.drop(last), *last]].round(6)


def expected_fatal(fatal: pd.Series, risk: pd.Series, site: pd.Series) -> pd.Series:
    """For each site, the fatal accidents that are usual for its count and its mix of accidents.

    `risk` and `site` are those of each accident. The mix of a few accidents is itself much a matter
    of chance, so it is shrunk towards that of sites with as many.
    """
    accidents, mix = risk.groupby(site).size(), risk.groupby(site).sum()
    usual_mix = _by_count(mix, accidents)
    within = ((risk - risk.groupby(site).transform("mean")) ** 2).sum() / max(
        1, len(risk) - len(mix)
    )
    chance = usual_mix * max(within, 1e-9) / risk.mean()
    mix = blend(mix, usual_mix, chance, overdispersion(mix, usual_mix, chance))
    expected = _by_count(fatal, accidents) * mix / usual_mix
    return expected * fatal.sum() / (expected.sum() or 1)


def _by_count(totals: pd.Series, accidents: pd.Series) -> pd.Series:
    """A safety performance function, `a * accidents ** b`: on busy roads each is less deadly.

    It is fitted by Poisson likelihood. With few data, b stays near 1.
    """
    powers, logs = np.linspace(0.5, 1, 51), np.log(accidents.to_numpy(float))
    sums = np.array([np.exp(power * logs).sum() for power in powers])
    fit = powers * (totals @ logs) - totals.sum() * np.log(sums) - ((powers - 1) / 0.2) ** 2 / 2
    return totals.sum() * accidents ** powers[fit.argmax()] / sums[fit.argmax()]


def estimated_fatal(fatal: pd.Series, expected: pd.Series, accidents: pd.Series) -> pd.Series:
    """Empirical Bayes, in which a few sites may be unlike all the others.

    Among thousands of ordinary sites, one prior for all would shrink a real black spot away.
    """
    if not fatal.sum():
        return expected
    chance = expected * (1 - (expected / accidents).clip(upper=0.99))
    usual = max(1e-4, overdispersion(fatal, expected, chance))
    ks = usual, usual + _UNLIKE_K
    fits = [stats.nbinom.logpmf(fatal, 1 / k, 1 / (1 + k * expected)) for k in ks]
    unlike = special.expit(special.logit(_UNLIKE_SHARE) + fits[1] - fits[0])
    narrow, wide = (blend(fatal, expected, chance, k) for k in ks)
    return (1 - unlike) * narrow + unlike * wide


def blend(observed: pd.Series, expected: pd.Series, chance: pd.Series, k: float) -> pd.Series:
    """For each site, the blend of its two counts. `chance` is the variance of the observed one.

    The weight is Hauer's, 1 / (1 + k * expected) for Poisson counts.
    """
    weight = chance / (chance + k * expected**2)
    return weight * expected + (1 - weight) * observed


def overdispersion(observed: pd.Series, expected: pd.Series, chance: pd.Series) -> float:
    """How much sites differ beyond chance: by moments, each site weighted by its precision."""
    beyond_chance, k = (observed - expected) ** 2 - chance, 0.0
    for _ in range(20):
        variance = chance + k * expected**2
        precision = expected**2 / (variance + 2 * variance**2)
        k = max(0.0, (precision * beyond_chance).sum() / (precision * expected**2).sum())
    return k


def choose_sites(accidents: pd.DataFrame, size_km: float | None) -> tuple[Cut, float]:
    """Sections if most accidents have a road and a kilometre; else cells."""
    if 2 * len(sections(accidents, 1).dropna()) > len(accidents):
        return sections, size_km or _size(accidents, sections, _SECTIONS_KM)
    if accidents["latitude"].isna().all():
        raise UserError(
            "Hot spots need places: data.columns.latitude and .longitude, .point, or .easting and "
            ".northing; or data.route and data.km."
        )
    return cells, size_km or _size(accidents, cells, _CELLS_KM)


def sections(accidents: pd.DataFrame, size_km: float) -> pd.DataFrame:
    """For each accident, its road and the ends of its section."""
    # Rounded, since 0.3 as a float32 is not quite three times 0.1.
    number = np.floor((accidents[KM].where(accidents[KM] >= 0).astype(float) / size_km).round(3))
    ends = {"from_km": number * size_km, "to_km": (number + 1) * size_km}
    return pd.DataFrame({"road": accidents[ROUTE], **ends})


def _branches(rows: pd.DataFrame, section: pd.Series, reach_km: float) -> pd.Series:
    """Numbers the distant places that share a section: a bypass may count its kilometres anew.

    An accident without a position, or with one that few others are near, stays in branch 0.
    """
    north, east = (rows[name].astype(float) for name in ("latitude", "longitude"))
    left = KM_PER_DEGREE * pd.concat([north, east * np.cos(np.radians(north))], axis=1).dropna()
    branch = pd.Series(0, rows.index)
    for number in range(_MOST_BRANCHES):
        own = section[left.index]
        off = ((left - left.groupby(own).transform("median")) ** 2).sum(axis=1)
        middle = left.loc[off.groupby(own).transform("idxmin")].to_numpy()
        near = ((left - middle) ** 2).sum(axis=1) <= reach_km**2
        branch[left.index[near & (near.groupby(own).transform("sum") >= LEAST_ACCIDENTS)]] = number
        left = left[~near]
    return branch


def cells(accidents: pd.DataFrame, size_km: float) -> pd.DataFrame:
    """For each accident, the edges of its square in degrees."""
    height = size_km / KM_PER_DEGREE
    south = np.floor(accidents["latitude"].astype(float) / height) * height
    width = height / np.cos(np.radians(south + height / 2)).clip(lower=0.01)
    west = np.floor(accidents["longitude"].astype(float) / width) * width
    return pd.DataFrame(
        dict(zip(_BOUNDS, (west, south, west + width, south + height), strict=True))
    )


def as_geojson(spots: pd.DataFrame) -> str:
    """RFC 7946. A cell is a polygon, and a section a point among its accidents."""
    features = []
    for row in json.loads(spots.to_json(orient="records")):
        geometry: dict[str, object] | None = None
        if "west" in row:
            west, south, east, north = map(row.pop, _BOUNDS)
            ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
            geometry = {"type": "Polygon", "coordinates": [ring]}
        elif row["latitude"] is not None:
            geometry = {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]}
        features.append({"type": "Feature", "geometry": geometry, "properties": row})
    return (
        json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False) + "\n"
    )


def _size(accidents: pd.DataFrame, cut: Cut, sizes_km: Sequence[float]) -> float:
    for size_km in sizes_km:
        counts = cut(accidents, size_km).value_counts()
        if 2 * counts[counts >= _USUAL_ACCIDENTS].sum() >= counts.sum():
            break
    return size_km


def _areas(model: Pipeline, rows: pd.DataFrame, site: pd.Series) -> pd.DataFrame:
    """Each site's commonest value of the finest column that names places, such as the town."""
    assert isinstance(model.sampler, RowSampler)
    areas = [c for c in model.sampler.fitted.channels if c.name in model.sampler.areas]
    if not areas:
        return pd.DataFrame()
    finest = max(areas, key=lambda channel: len(channel.categories or ()))
    codes = pd.DataFrame({"site": site, "code": rows[INPUT + finest.name]})
    counts = codes[codes["code"] >= 0].value_counts().reset_index().drop_duplicates("site")
    names = np.array(finest.categories, object)[counts["code"].to_numpy(int)]
    return pd.DataFrame({"area": names}, counts["site"])
