"""Whether Brazil's hot spots of January to March hold the deaths of April to June."""

import zipfile
from collections.abc import Iterator

import pandas as pd

import zoo
from benchmarks.common import Options, command, machine
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS, real_data
from datamodules.readers.accidents import KM, ROUTE
from zoo.inference.accidents.hot_spots import cells, sections

_TOPS = 20, 50, 100, 200, 500


def measure(options: Options) -> Iterator[Table]:
    with zipfile.ZipFile(real_data(PROTOCOLS["lethality"].path)) as archive:
        file = archive.open(archive.namelist()[0])
        rows = pd.read_csv(file, sep=";", decimal=",", encoding="latin-1")
    early, table = rows["data_inversa"] < "2025-04-01", options.work / "first_months.csv"
    options.work.mkdir(parents=True, exist_ok=True)
    rows[early].to_csv(table, index=False)
    # The model, too, learns from the first months alone.
    run = options.work / "hot_spots"
    command("train", "task=lethality", "data=prf", f"data.path='{table}'", f"output_dir='{run}'")
    model, found = zoo.load(run / "model"), []
    places = rows[["latitude", "longitude"]].astype("f4")
    places[ROUTE] = (rows["uf"] + " " + rows["br"].astype(str)).where(rows["br"] > 0)
    places[KM] = rows["km"]
    for cut, route in {sections: ["uf", "br"], cells: []}.items():
        spots = model.hot_spots(table, route=route)
        size_km = spots["size_km"].iloc[0]
        sites = cut(places, size_km).round(6)
        before, after = (
            sites.assign(deaths=rows["mortos"])[part].groupby(list(sites))["deaths"]
            for part in (early, ~early)
        )
        raw, later = before.agg(deaths="sum", accidents="size"), after.sum()
        rankings = {
            "**the estimate**": spots.set_index(list(sites)),
            "accidents, then deaths": raw.sort_values(["accidents", "deaths"], ascending=False),
            "deaths, then accidents": raw.sort_values(["deaths", "accidents"], ascending=False),
        }
        found += [
            {"ranking": f"{cut.__name__} of {size_km:g} km, by {name}"}
            | {f"first {top}": f"{later.reindex(ranked.index[:top]).sum():.0f}" for top in _TOPS}
            for name, ranked in rankings.items()
        ]
    yield Table("hot_spots", found, machine("lightgbm"), whole=True)
