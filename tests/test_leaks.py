"""One accident or vehicle in one fold, leaks, and tables that are far from training."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import zoo
from datamodules.sources import build_source
from datamodules.splits import group_key
from zoo.cli import main

from conftest import metrics, prepared

OWN = ["task=lethality", "data=accidents", "data.path=own.csv", "model.trees=30"]
FLEET = ["data=recordings", "data.path=own", "model=boosting", "model.trees=5"]
ROWS = build_source({"kind": "police", "rows": 3000, "seed": 0})._table()
PERSONS = ROWS.loc[ROWS.index.repeat(ROWS["people"])].reset_index(drop=True)
PERSONS["age"] = np.random.default_rng(0).integers(18, 80, len(PERSONS))
PLACE = ["latitude", "longitude"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows.drop(columns=PLACE),
        lambda rows: rows.drop(columns=[*PLACE, "date", "time"]),
        lambda rows: rows.drop(columns=[*PLACE, "id"]).sample(frac=1, random_state=0),
        lambda rows: rows.drop(columns=[*PLACE, "time"]).rename(columns={"id": "Aktenzeichen"}),
        lambda rows: rows.drop(columns=[*PLACE, "date", "time"]).rename(columns={"id": "Akte"}),
        lambda rows: rows.drop(columns="id").assign(person_id=rows.index),
        lambda rows: rows.drop(columns=["id", "age", "date", "time"]).sample(
            frac=1, random_state=0
        ),
    ],
)
def test_an_accident_is_in_one_fold_however_its_rows_repeat(roadzoo, spoil):
    (rows := spoil(PERSONS)).to_csv("own.csv", index=False)
    data = prepared(OWN)[1]
    accident = PERSONS["id"][rows.index].to_numpy()
    parts = [set(accident[part.index["row"]]) for part in (data.train, data.validation, data.test)]
    assert sum(map(len, parts)) == len(set().union(*parts)) == len(ROWS)
    assert not {"akte", "aktenzeichen"} & {c.name for c in data.sampler.fitted.channels}


def test_accidents_that_only_look_alike_stay_apart(roadzoo):
    rows = ROWS[["type", "road", "weather", "date", "fatal"]].assign(road_id=ROWS["id"] * 7 % 300)
    rows.to_csv("own.csv", index=False)
    assert prepared(OWN)[1].test.index["group"].is_unique


def test_a_model_keeps_no_place_or_category_of_fewer_than_three_accidents(roadzoo):
    kept = {}
    for name, rows in (("accidents", ROWS), ("persons", ROWS.loc[ROWS.index.repeat(3)])):
        rows.assign(street=rows["id"] % 1400).to_csv("own.csv", index=False)
        assert roadzoo("train", *OWN, "data.categories=[street]", f"output_dir={name}").code == 0
        tensors = safetensors.numpy.load_file(f"{name}/model/encoder.safetensors")
        kept[name] = {key: len(own) for key, own in tensors.items() if key.endswith("keys")}
    assert kept["persons"] == pytest.approx(kept["accidents"], rel=0.2, abs=15)


@pytest.mark.parametrize(
    ("leak", "named"),
    [
        (
            lambda t, noise: {
                n: t[n].mask(noise < np.where(t["fatal"], 0.2, 0.005)) for n in PLACE
            },
            "latitude, longitude, cluster",
        ),
        (lambda t, noise: {"light": np.where(t["fatal"] | (noise < 0.4), "dark", None)}, "light"),
        (
            lambda t, noise: {
                "light": np.where(t["fatal"] | (noise < 0.4), noise * 1000 % 5 // 1, -1)
            },
            "light",
        ),
    ],
)
def test_what_is_missing_can_leak(roadzoo, leak, named):
    ROWS.assign(**leak(ROWS, np.random.default_rng(0).random(len(ROWS)))).to_csv("own.csv")
    assert f"{named} all but give" in roadzoo("train", *OWN).refusal()


def test_northern_ireland_s_leak_is_caught(roadzoo, real_data):
    with zipfile.ZipFile(real_data / "other_police/northern_ireland_2016.zip") as archive:
        Path("own.csv").write_bytes(archive.read("collision2016.csv"))
    own = ["data.columns.outcome=a_type", "data.fatal=[1]", "data.inputs=[a_light,a_speed,a_veh]"]
    assert "roadzoo: a_light all but gives" in roadzoo("train", *OWN, *own).refusal()


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet") / "own"
    assert main(["simulate", "task=crash_detection", "data.vehicles=10", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def fleet(simulated, roadzoo):
    return Path(shutil.copytree(simulated, "own"))


@pytest.mark.parametrize(
    ("task", "column"),
    [
        ("crash_detection", lambda t, start, end, _: t.between(start, end).astype(int)),
        (
            "crash_detection",
            lambda t, start, end, _: t.between(start, end).map({True: "x", False: "-"}),
        ),
        ("crash_detection", lambda t, start, end, _: (t >= start).astype(int)),
        (
            "crash_detection",
            lambda t, start, end, crash: (t.between(start, end) & crash).astype(int),
        ),
        (
            "crash_detection",
            lambda t, start, end, _: np.sin(t * 9).mask(t.between(start - 1.5, end)),
        ),
        ("collision_time", lambda t, start, end, _: (start - t).abs().clip(upper=20).fillna(20)),
    ],
    ids=["flag", "text", "stays on", "crashes alone", "missing", "countdown"],
)
def test_a_label_among_a_log_s_columns_stops_the_run(roadzoo, fleet, task, column):
    events = pd.read_csv(fleet / "events.csv").set_index("path")
    for name in pd.read_csv(fleet / "recordings.csv")["path"]:
        rows, (start, end, label) = pd.read_csv(fleet / name), events.reindex([name]).iloc[0]
        rows["marker"] = column(rows["time_s"], start, end, label == "crash")
        rows.to_csv(fleet / name, index=False)
    own = [f"task={task}", *FLEET]
    assert "marker all but gives" in roadzoo("train", *own).refusal()
    assert prepared([*own, "sampler.exclude=[marker]"])
    assert prepared([*own, "task.allow=[marker]"])[1].task.caveat == ", allowing marker"


def test_honest_columns_under_other_names_pass(fleet):
    for path in fleet.glob("drives/*.csv"):
        pd.read_csv(path).set_axis(["time_s", *"abcdef"], axis=1).to_csv(path, index=False)
    for task in ("crash_detection", "collision_time"):
        assert len(prepared([f"task={task}", *FLEET])[1].sampler.measured.channels) == 6


def test_spellings_of_a_vehicle_are_one_group(roadzoo, fleet):
    index = pd.read_csv(fleet / "recordings.csv")
    forms = [str, str.upper, lambda name: f"v_0{name[1:]}", lambda name: f"V {name[1:]}"]
    index["group"] = [forms[n % 4](name) for n, name in enumerate(index["group"])]
    index.to_csv(fleet / "recordings.csv", index=False)
    assert roadzoo("train", "task=crash_detection", *FLEET, "output_dir=run").code == 0
    assert sum(len(part["groups"]) for part in metrics("run")["split"].values()) == 10


@given(
    st.lists(st.integers(0, 999), min_size=1, max_size=3),
    st.lists(st.integers(0, 999), min_size=1, max_size=3),
)
def test_different_numbers_are_different_groups(one, other):
    keys = [group_key("car " + "-".join(map(str, numbers))) for numbers in (one, other)]
    assert (keys[0] == keys[1]) == (one == other)


def test_a_cut_copy_under_another_vehicle_is_refused(roadzoo, fleet):
    pd.read_csv(fleet / "drives/v1_1.csv")[57:].to_csv(fleet / "drives/v2_1.csv", index=False)
    assert "hold the same samples" in roadzoo("train", "task=crash_detection", *FLEET).refusal()


def test_fatal_values_are_never_taken_as_survived(roadzoo):
    words = np.where(ROWS["fatal"], np.where(ROWS["id"] % 2, "Fatal", "Fatal injury"), "Non-fatal")
    ROWS.assign(fatal=words).to_csv("own.csv", index=False)
    assert "also holds fatal injury" in roadzoo("train", *OWN, "data.fatal=[Fatal]").refusal()
    assert "none of data.fatal" in roadzoo("train", *OWN, "data.fatal=[Dead]").refusal()
    assert roadzoo("train", *OWN, 'data.fatal=[Fatal,"Fatal injury"]', "output_dir=run").code == 0
    later = ROWS[:4].assign(fatal=["Fatal injury", "Non-fatal", "Morto", "Fatal"])
    np.testing.assert_array_equal(zoo.load("run/model").predict(later)["target"], [1, 0, np.nan, 1])


def test_a_table_as_the_manual_writes_it_with_odd_cells_and_a_row_of_units(roadzoo):
    rows = ROWS.assign(Speed_limit=30 + ROWS["id"] % 8 * 10, Width=ROWS["id"] % 9)
    rows = rows.rename(columns={"weather": "Light"})
    rows.to_csv("own.csv", index=False)
    named = [*OWN, "data.inputs=[Light,Speed_limit]"]
    assert roadzoo("train", *named, "output_dir=clean").code == 0
    rows = rows.astype({"Width": object})
    rows.loc[5:6, "Width"] = ["1.2.3", "1,234"]
    for filler in (
        {"latitude": "deg", "longitude": "deg", "Speed_limit": "km/h"},
        dict.fromkeys(rows, "---"),
    ):
        pd.concat([pd.DataFrame([filler], columns=rows.columns), rows.astype(object)]).to_csv(
            "own.csv", index=False
        )
        assert "width" in [c.name for c in prepared(OWN)[1].sampler.fitted.channels]
        assert prepared([*OWN, "sampler.exclude=[Width]"])
        assert prepared(named)[1].test.index["row"].tolist() == [
            *pd.read_csv("clean/predictions.csv")["row"]
        ]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return zoo.train(
        "task=lethality", "data.rows=3000", output_dir=tmp_path_factory.mktemp("run")
    ).model


@pytest.mark.parametrize(
    ("rows", "message", "needs_record"),
    [
        (ROWS.assign(latitude=ROWS["longitude"], longitude=ROWS["latitude"]), "swapped", False),
        (
            ROWS.assign(latitude=ROWS["latitude"] - 13, longitude=ROWS["longitude"] + 28),
            "Train one",
            False,
        ),
        (ROWS[["id"]].reindex(columns=ROWS.columns)[:9], "no usable data", False),
        (ROWS.assign(type=ROWS["type"].str[::-1]), "type in other words", True),
        (ROWS.assign(road=None), "no value of road", True),
        (ROWS.assign(people=ROWS["people"] * 100), "another unit", True),
    ],
)
def test_a_table_far_from_training_is_refused(model, rows, message, needs_record):
    without = model.sampler.model_copy(update={"profile": None})
    for own in (
        [model] if needs_record else [model, type(model)(**vars(model) | {"sampler": without})]
    ):
        with pytest.raises(zoo.UserError, match=message):
            own.predict(rows)


def test_a_thinly_settled_border_belongs_to_the_region(model):
    """The recorded range leaves out the farthest accidents, and they can be a whole province."""
    seen = model.sampler.profile.channels["latitude"]
    border = ROWS[:50].assign(latitude=seen.high + (seen.high - seen.low) / 5 + 0.9)
    assert model.predict(border)["score"].notna().all()


def test_an_empty_accident_gets_no_score(model):
    rows = ROWS[:30].astype(object)
    rows.loc[7, "date":] = None
    found = model.predict(rows)
    assert found["score"].isna().tolist() == [row == 7 for row in range(30)]
    np.testing.assert_allclose(found["score"].drop(7), model.predict(ROWS[:30])["score"].drop(7))
