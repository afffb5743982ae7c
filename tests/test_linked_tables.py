"""Tables of vehicles and persons beside the accidents; places on a grid; carried columns."""

import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zoo
from datamodules.readers.accident_settings import DEATHS
from datamodules.sources import build_source
from zoo.cli import main
from zoo.config import section
from zoo.reports.examination import examine

QUICK = ["task=lethality", "model.trees=30", "model.learning_rate=0.2"]
OWN = {"key": "Ref", "columns": {"outcome": "state"}, "fatal": ["dead"]}
AS_TYPED = ["data=accidents", "data.key=Ref", "data.columns.outcome=state", "data.fatal=[dead]"]


def tables(count=900, seed=0):
    """Someone dies mostly where a lorry is among the vehicles."""
    random, refs = np.random.default_rng(seed), [f"{n:05}" for n in range(count)]
    crashes = pd.DataFrame({"Ref": refs, "light": random.choice(["day", "dark"], count)})
    vehicles = pd.DataFrame({"Ref": np.repeat(refs, random.integers(1, 4, count))})
    vehicles["kind"] = random.choice(["car", "lorry", "bike"], len(vehicles), p=[0.7, 0.15, 0.15])
    persons = vehicles[["Ref"]].assign(age=random.integers(18, 90, len(vehicles)))
    lorry = vehicles["kind"].eq("lorry").groupby(vehicles["Ref"]).transform("any")
    dead = random.random(len(persons)) < np.where(lorry, 0.15, 0.02)
    persons["state"] = np.where(dead, "dead", "hurt")
    persons["ward"] = np.where(dead, "m", random.choice(["a", "b"], len(persons)))
    persons["days"] = pd.Series(random.integers(0, 40, len(persons))).where(dead)
    persons["injury_scale"] = random.integers(1, 5, len(persons))
    return {"crashes": crashes, "vehicles": vehicles, "persons": persons}


def write(folder, found, **options):
    Path(folder).mkdir(exist_ok=True)
    for name, table in found.items():
        table.to_csv(Path(folder, f"{name}.csv"), index=False, **options)
    return Path(folder)


def read(folder, data="accidents", **given):
    return examine(Path(folder), {"kind": data, **given})


def signals(frame, **given):
    reader = build_source(section("data", ["task=lethality", "data=accidents"]) | given)
    return next(reader.read_table(pd.DataFrame(frame), Counter())).signals


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linked")
    path = f"data.path={write(folder / 'tables', tables())}"
    assert main(["train", *QUICK, *AS_TYPED, path, f"output_dir={folder / 'run'}"]) == 0
    return folder / "run"


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_counts_and_deaths_are_those_of_pandas_in_any_order_of_rows(tmp_path_factory, seed):
    made = {name: t.sample(frac=1, random_state=seed) for name, t in tables(200, seed).items()}
    made["vehicles"]["Ref"] = made["vehicles"]["Ref"].astype(float)  # as a spreadsheet saves it
    found = read(write(tmp_path_factory.mktemp("any"), made), **OWN).recordings[0].signals
    refs, persons = made["crashes"]["Ref"], made["persons"].groupby("Ref")
    kinds = pd.crosstab(made["vehicles"]["Ref"], made["vehicles"]["kind"]).loc[refs.astype(float)]
    for kind in kinds:
        assert found[f"kind: {kind}"].tolist() == kinds[kind].tolist()
    deaths = persons["state"].agg(lambda states: states.eq("dead").sum())[refs]
    assert found[DEATHS].tolist() == deaths.tolist()
    assert found["outcome"].tolist() == (deaths > 0).tolist()
    assert found["age: highest"].tolist() == persons["age"].max()[refs].tolist()
    assert found["people"].tolist() == persons.size()[refs].tolist()


def test_no_outcome_of_a_person_is_an_input_even_if_it_is_named(run):
    columns = {c.column for c in zoo.load(run / "model").sampler.fitted.channels}
    assert columns == {"light", "kind", "age", "people", "vehicles", "people_per_vehicle"}
    found = read(run.parent / "tables", **OWN, inputs=["kind", "ward", "days", "injury_scale"])
    assert found.reader.inputs == ("kind",)
    assert found.notes["column ward left out: it tells a person's own outcome"] == 1


def test_a_column_that_is_filled_in_only_for_bad_accidents_is_a_leak(roadzoo):
    made = tables()
    persons, random = made["persons"], np.random.default_rng(0)
    bad = (persons["state"] == "dead") | (random.random(len(persons)) < 0.1)
    persons["seat"] = pd.Series(random.choice(list("abcd"), len(persons))).where(bad)
    said = roadzoo("train", *QUICK, *AS_TYPED, f"data.path={write('t', made)}").refusal()
    assert "by where seat is missing" in said


def test_a_model_reads_new_tables_under_other_names_and_without_outcomes(roadzoo, run):
    new, model = tables(300, seed=1), zoo.load(run / "model")
    whole = model.predict(write("whole", new))
    assert whole["Ref"].tolist() == new["crashes"]["Ref"].tolist()
    lorry = whole["raised_by"].str.contains("lorry")
    assert whole["score"][lorry].mean() > 2 * whole["score"][~lorry].mean()
    # One accident, whose tables lack most codes and have no two rows of one key.
    ref = new["vehicles"].drop_duplicates("Ref", keep=False)["Ref"].iloc[0]
    few = {f"t{n}": t[t["Ref"] == ref] for n, t in enumerate(new.values())}
    few["t2"] = few["t2"][["Ref", "age"]]
    assert model.predict(write("few", few, sep=";"))["score"][0] == whole["score"][int(ref)]


def test_tables_that_do_not_fit_together_are_refused_or_get_no_score(roadzoo, run):
    new = tables(100, seed=1)
    vehicles, crashes = new["vehicles"], new["crashes"]
    cases = {
        "lacks the table of vehicles": {"crashes": crashes, "persons": new["persons"]},
        "of the same years": new | {"vehicles": vehicles.assign(Ref="9" + vehicles["Ref"])},
        "accident 3 more than once": new | {"crashes": pd.concat([crashes, crashes[3:4]])},
        "other words or codes": new | {"vehicles": vehicles.assign(kind=7)},
        "no table of accidents": {"vehicles": vehicles},
    }
    for number, (said, made) in enumerate(cases.items()):
        assert said in roadzoo("predict", run / "model", write(f"t{number}", made)).refusal()
    partly = write("partly", new | {"vehicles": vehicles[vehicles["Ref"] >= "00040"]})
    found = zoo.load(run / "model").predict(partly)
    assert found["score"].isna().tolist() == [row < 40 for row in range(100)]
    assert found["problem"][0] == "a linked table has no row of it"


def test_sums_below_the_accidents_are_none_and_a_forgotten_key_is_suggested(roadzoo):
    made = tables(100)
    made["crashes"].loc[100] = ["", "dark: 48%"]
    assert len(read(write("t", made), **OWN).recordings[0].time_s) == 100
    alone = read("t", columns={"outcome": "state"}, fatal=["dead"])
    assert alone.notes["tables left out that data.key=Ref might join"] == 1


def test_numbers_that_start_again_each_year_need_the_year_in_the_key(roadzoo):
    years = {year: tables(100, year) for year in (2021, 2022)}
    write("t", {f"{n}{y}": t.assign(year=y) for y in years for n, t in years[y].items()})
    with pytest.raises(zoo.UserError, match="add the year"):
        read("t", **OWN)
    found = read("t", **OWN | {"key": ["year", "Ref"]}).recordings[0].signals
    sizes = [made["vehicles"].groupby("Ref").size() for made in years.values()]
    assert found["vehicles"].tolist() == pd.concat(sizes).tolist()


def france(year, count=400):
    """The layout until 2018, or that since."""
    made, old = tables(count, year), year < 2019
    key = {name: f"{year}000" + table["Ref"] for name, table in made.items()}
    rows = np.arange(count)
    when = {"an": year % 100 if old else year, "mois": 1 + rows % 12, "jour": 1 + rows % 28}
    when["hrmn"] = [f"{r % 24}30" if old else f"{r % 24:02}:30" for r in rows]
    place = {"gps": np.where(rows, "M", "A"), "lat": 4885000, "long": 235000}
    place = place if old else {"lat": "48,85", "long": " 2,35"}
    scene = {"lum": 1 + rows % 5, "agg": 1 + rows % 2, "atm": np.where(rows % 9, "1", " -1")}
    kinds = made["vehicles"]["kind"].map({"car": 7, "lorry": 14, "bike": 1})
    roads = pd.DataFrame({"Num_Acc": key["crashes"], "catr": 1 + rows % 4})
    grades = np.where(made["persons"]["state"] == "dead", 2, 1 + 2 * (made["persons"]["age"] % 2))
    return {
        f"caract-{year}": pd.DataFrame(
            {"Num_Acc" if old else "Accident_Id": key["crashes"]} | when | scene | place
        ),
        f"lieux-{year}": roads if old else pd.concat([roads, roads[:50].assign(catr=9)]),
        f"vehicules-{year}": pd.DataFrame(
            {"Num_Acc": key["vehicles"], "catv": kinds.map("{:02}".format) if old else kinds}
        ),
        f"usagers-{year}": pd.DataFrame({"Num_Acc": key["persons"], "grav": grades}),
    }


def test_france_s_old_and_new_layouts_together(roadzoo):
    write("t", france(2017), encoding="latin-1")
    write("t", france(2022), sep=";", quoting=1)
    found = examine(Path("t"), {})
    assert found.reader.kind == "baac"
    rows = found.recordings[0].signals
    assert rows["latitude"].tolist() == pytest.approx([48.85] * 800)
    assert rows["longitude"].tolist() == pytest.approx([-2.35] + [2.35] * 799)
    assert rows["hour"].tolist() == 2 * list(np.arange(400) % 24)
    assert (rows["weekday"].tolist()[0], rows["weekday"].tolist()[400]) == ("sunday", "saturday")
    assert rows["atm"].present() == ["normal"]
    assert "other" not in rows["road"].present()
    lorries = [tables(400, year)["vehicles"]["kind"].eq("lorry").sum() for year in (2017, 2022)]
    assert rows["catv: heavy lorry"].sum() == sum(lorries)
    train = [
        "train",
        *QUICK,
        "data=baac",
        "data.path=t",
        "sampler.exclude=[catv]",
        "output_dir=run",
    ]
    assert roadzoo(*train).code == 0
    assert "catv" not in {c.column for c in zoo.load("run/model").sampler.fitted.channels}
    assert pd.read_csv("run/predictions.csv", dtype=str).iloc[:, -1].str.len().eq(12).all()
    assert "already finished" in roadzoo(*train).err


@pytest.mark.parametrize("word", ["collision", "Accident"])
def test_great_britain_s_layouts(roadzoo, word):
    made, rows, key = tables(300), np.arange(300), f"{word}_index"
    dead = made["persons"]["state"].eq("dead")
    deaths = dead.groupby(made["persons"]["Ref"]).sum().to_numpy()
    collisions = {
        key: "2023BS" + made["crashes"]["Ref"],
        f"{word}_severity": np.where(deaths, 1, 2 + rows % 2),
        "enhanced_severity_collision": np.where(deaths, 1, 3),
        "date": [f"0{1 + r % 9}/02/2023" for r in rows],
        "longitude": -1,
        "latitude": 52,
        "police_force": 1 + rows % 3,
        "light_conditions": np.where(rows, 1 + 3 * (rows % 2), -1),
    }
    kinds = made["vehicles"]["kind"].map({"car": 9, "lorry": 21, "bike": 1})
    vehicles = {key: "2023BS" + made["vehicles"]["Ref"], "vehicle_type": kinds}
    casualties = {key: vehicles[key], "casualty_severity": np.where(dead, 1, 3)}
    casualties["age_of_casualty"] = made["persons"]["age"]
    with zipfile.ZipFile("gb.zip", "w") as archive:
        for name, table in {"a": casualties, "b": collisions, "c": vehicles}.items():
            archive.writestr(f"{name}.csv", pd.DataFrame(table).to_csv(index=False))
    found = examine(Path("gb.zip"), {})
    assert found.reader.kind == "stats19"
    inputs = "police_force", "light_conditions", "age_of_casualty", "vehicle_type"
    assert set(found.reader.inputs) == set(inputs)
    read = found.recordings[0].signals
    assert read[DEATHS].tolist() == deaths.tolist()
    assert read["light_conditions"].tolist()[:3] == ["", "dark with lights on", "daylight"]
    assert (set(read["month"]), set(read["longitude"])) == ({2}, {-1})
    assert read["vehicle_type: heavy lorry"].sum() == (kinds == 21).sum()
    write("alone", {"collisions": pd.DataFrame(collisions)})
    assert examine(Path("alone"), {}).recordings[0].signals["outcome"].sum() == (deaths > 0).sum()


GRID = {"columns": {"easting": "x", "northing": "y"}}
POINT = {"columns": {"point": "at"}}


@pytest.mark.parametrize(
    ("columns", "given"),
    [
        ({"x": [651409.903, 0], "y": [313177.27, 0]}, GRID | {"crs": "EPSG:27700"}),
        ({"at": ["POINT (651409.903 313177.27)", "POINT EMPTY"]}, POINT | {"crs": "27700"}),
        ({"at": ["SRID=27700;POINT(651409.903 313177.27)", ""]}, POINT),
        ({"at": ["point z (1.71605 52.65798 3)", "LINESTRING (1 2, 3 4)"]}, POINT),
    ],
)
def test_the_ordnance_survey_s_worked_example(columns, given):
    """Caister's water tower: 52°39'28.72"N 1°42'57.79"E in ETRS89."""
    found = signals(columns, **given)
    np.testing.assert_allclose(found["latitude"], [52.65798, np.nan], atol=5e-5)
    np.testing.assert_allclose(found["longitude"], [1.71605, np.nan], atol=5e-5)


@pytest.mark.parametrize(
    ("columns", "given", "said"),
    [
        ({"x": [651409], "y": [313177]}, GRID, "data.crs=EPSG"),
        ({"at": ["POINT (651409 313177)"]}, POINT, "data.crs=EPSG"),
        ({"x": [651409], "y": [313177]}, GRID | {"crs": "britain"}, "no coordinate system"),
        ({"x": [6862000], "y": [652000]}, GRID | {"crs": "EPSG:2154"}, "not swapped"),
        ({"x": ["651.409"], "y": ["313.177"]}, GRID | {"crs": "EPSG:27700"}, "thousands"),
        ({"x": [1.7], "y": [52.6]}, GRID | {"crs": "EPSG:27700"}, "do not fit"),
    ],
)
def test_places_that_do_not_fit_their_grid_are_refused(columns, given, said):
    with pytest.raises(zoo.UserError, match=said):
        signals(columns, **given)


def test_inspect_finds_points(roadzoo):
    rows = pd.DataFrame({"Geom": ["POINT (-87.6 41.8)"] * 40, "deaths": [1, 0, 0, 0] * 10})
    assert "data.columns.point=Geom" in roadzoo("inspect", write("t", {"t": rows})).out


def test_chosen_columns_are_carried_as_text_and_never_over_ours(roadzoo, run):
    new = tables(30, seed=1)
    new["crashes"] = new["crashes"].assign(score="007", Street="=A1", x="-1,5")
    command = ["predict", run / "model", write("t", new), "--out", "out.csv"]
    assert roadzoo(*command, "data.carry=[score,street,x,light]").code == 0
    found = pd.read_csv("out.csv", dtype=str)
    assert found.loc[1, ["Ref", "input_score", "Street", "x"]].tolist() == [
        *("00001", "007", "'=A1", "-1,5")
    ]
    assert found["light"].tolist() == new["crashes"]["light"].tolist()
    assert "no column town for data.carry" in roadzoo(*command, "data.carry=[town]").refusal()


def test_northern_ireland_s_leak_is_caught(roadzoo, real_data):
    path = real_data / "other_police/northern_ireland_2016.zip"
    command = ["train", *QUICK, "data=accidents", f"data.path={path}", "data.key=a_ref"]
    command += ["data.fatal=[1]"]
    assert "a_light" in roadzoo(*command, "data.columns.outcome=a_type").refusal()
    assert "a_type" in roadzoo(*command, "data.columns.outcome=c_sever").refusal()


def test_france_s_real_tables(real_data):
    found = examine(real_data / "other_police/france_2018.zip", {}).recordings[0].signals
    assert (len(found["outcome"]), found["outcome"].sum(), found[DEATHS].sum()) == (
        57783,
        3186,
        3392,
    )
