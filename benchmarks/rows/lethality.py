"""Lethality on France's linked tables, Brazil's hot spots three months later, a million rows."""

import multiprocessing
import zipfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import zoo
from benchmarks.common import Options, command, machine
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS, real_data

_TOPS = 20, 50, 100, 200, 500


def measure(options: Options) -> Iterator[Table]:
    options.work.mkdir(parents=True, exist_ok=True)
    yield million(options)  # first, while this process is small
    yield france(options)
    yield hot_spots(options)


def france(options: Options) -> Table:
    from zoo.reports.summary import Summary

    run, path = options.work / "france", real_data("other_police/france_2018.zip")
    settings = "task=lethality", "data=baac", f"data.path='{path}'", "split.fold=all"
    command("train", *settings, f"output_dir='{run}'")
    headings, *rows = Summary.read(run / "metrics.json").rows()
    found = [dict(zip(["model", *headings[1:]], row, strict=True)) for row in rows]
    return Table("france", found, machine("lightgbm"), whole=True)


def million(options: Options) -> Table:
    table, run = options.work / "million.csv", options.work / "million"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(_write_million, table).result()
    outputs = "--out", options.work / "risks.csv", "--report", options.work / "risks.html"
    costs = {
        "`train`": command(
            "train", "task=lethality", "data=prf", f"data.path='{table}'", f"output_dir='{run}'"
        ),
        "`predict --report`": command("predict", "lethality", table, *outputs),
    }
    rows = [{"command": name, "memory": f"{cost.peak_gb:.1f} GB"} for name, cost in costs.items()]
    return Table("million_accidents", rows, machine("lightgbm"), whole=True)


def _brazil() -> pd.DataFrame:
    with zipfile.ZipFile(real_data(PROTOCOLS["lethality"].path)) as archive:
        file = archive.open(archive.namelist()[0])
        return pd.read_csv(file, sep=";", decimal=",", encoding="latin-1")


def _write_million(path: Path, count: int = 1_000_000) -> None:
    """Real rows, each with a new id, day and time, and moved a little."""
    random = np.random.default_rng(0)
    rows = _brazil().sample(count, replace=True, random_state=0)
    days = pd.date_range("2015-01-01", "2024-12-31").strftime("%Y-%m-%d").to_numpy()
    minutes = pd.Series(random.integers(10, 60, count), rows.index).astype(str)
    rows = rows.assign(id=np.arange(count), data_inversa=random.choice(days, count))
    rows["horario"] = rows["horario"].str[:3] + minutes + ":00"
    rows[["latitude", "longitude"]] += random.normal(0, 0.05, (count, 2)).round(6)
    rows.to_csv(path, sep=";", decimal=",", encoding="latin-1", index=False, float_format="%.8g")


def hot_spots(options: Options) -> Table:
    from datamodules.readers.accident_settings import KM, ROUTE
    from zoo.inference.accidents.hot_spots import cells, sections

    rows = _brazil()
    early, table = rows["data_inversa"] < "2025-04-01", options.work / "first_months.csv"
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
            | {
                f"first {top}": f"{later.reindex(ranked.index.unique()[:top]).sum():.0f}"
                for top in _TOPS
            }
            for name, ranked in rankings.items()
        ]
    return Table("hot_spots", found, machine("lightgbm"), whole=True)
