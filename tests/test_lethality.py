"""task=lethality: its tables, its guards and its report."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score, cohen_kappa_score, f1_score
from sklearn.model_selection import StratifiedKFold

import zoo
from datamodules.sources import build_source
from zoo.cli import main
from zoo.config import compose
from zoo.encoders import encoder_settings
from zoo.reports.tasks.binary import wilson
from zoo.reports.tasks.lethality import chi_squares

from conftest import prepared, scores

TASK = "task=lethality"
OWN = [TASK, "data=accidents", "data.path=own.csv", "model.trees=60"]
READER = compose(OWN[:2])["data"]


def table(rows=4000, seed=0):
    return build_source({"kind": "police", "rows": rows, "seed": seed})._table()


def read(frame, **settings):
    (recording,) = build_source(READER | settings).read_table(pd.DataFrame(frame), Counter())
    return recording.signals


def inputs(folder):
    return [channel.name for channel in zoo.load(f"{folder}/model").sampler.fitted.channels]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lethality")
    assert main(["train", TASK, "split.fold=2", f"output_dir={folder}"]) == 0
    return folder


def test_the_folds_and_scores_are_scikit_learn_s(run):
    frame, fatal = pd.read_csv(run / "predictions.csv"), table(20_000)["fatal"]
    assert list(frame) == ["row", "score", "prediction", "target", "group", "fold", "id"]
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(fatal, fatal))
    assert frame["row"].tolist() == folds[2][1].tolist()
    assert frame["target"].tolist() == fatal[frame["row"]].tolist()
    expected = {
        "average_precision": average_precision_score(frame["target"], frame["score"]),
        "f1": f1_score(frame["target"], frame["prediction"]),
        "kappa": cohen_kappa_score(frame["target"], frame["prediction"]),
    }
    assert scores(run) == pytest.approx(expected)
    assert 0.2 < expected["average_precision"] < 0.5
    assert "injury" not in inputs(run)
    page = (run / "report.html").read_text("utf-8")
    titles = [
        "Precision against",
        "Calibration",
        "Chi-square",
        "Permutation",
        "Fatal rates",
        "Map of",
    ]
    assert all(text in page for text in [*titles, "associations, not causes"])


def test_every_row_is_kept_whatever_it_lacks(roadzoo, run):
    rows = table(30, seed=1).drop(columns=["fatal", "injury"]).astype(object)
    clean = zoo.load(run / "model").predict(rows)
    rows.loc[1, ["latitude", "longitude"]] = [-2348586772, "here"]
    rows.loc[2, ["latitude", "longitude"]] = 0
    rows.loc[3, ["date", "time", "people"]] = ["2024-02-31", "25:99", "many"]
    rows.loc[4, ["type", "weather"]] = ["meteor", "=1+1"]
    rows.loc[5, "date":] = None
    rows.to_csv("new.csv", index=False)
    result = roadzoo("predict", run / "model", "new.csv", "--out", "risks.csv")
    found = pd.read_csv("risks.csv")
    reasons = ["raised_by", "lowered_by", "score_without_place"]
    assert list(found) == ["row", "score", "prediction", "id", "problem", *reasons]
    assert found["row"].tolist() == list(range(30))
    assert found["score"].between(0, 1).tolist() == [row != 5 for row in range(30)]
    np.testing.assert_allclose(found["score"][6:], clean["score"][6:], atol=1e-6)
    assert "impossible values of latitude taken as missing: 2" in result.err
    rows.loc[6] = None
    assert len(zoo.load(run / "model").predict(rows)) == 30
    assert len(zoo.load(run / "model").predict(rows[7:8])) == 1
    rows.drop(columns="road").to_csv("less.csv")
    assert "gives no road" in roadzoo("predict", run / "model", "less.csv").refusal()
    assert "reads a table, not a stream" in roadzoo("watch", run / "model").refusal()


DATES = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y%m%d",
    "%d/%m/%Y",
    "%d.%m.%y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%B %d, %Y",
]
TIMES = ["%H:%M:%S", "%H:%M", "%I:%M %p", "%Hh%M", "%H%M", "%H", "%H:%M:%S-03:00"]
moments = st.datetimes(
    pd.Timestamp("1990-01-01").to_pydatetime(), pd.Timestamp("2050-01-01").to_pydatetime()
)


@given(st.lists(moments, max_size=5), st.sampled_from(DATES), st.sampled_from(TIMES), st.booleans())
def test_dates_and_hours_as_people_write_them(moments, date, time, joined):
    moments = pd.DatetimeIndex([*moments, pd.Timestamp("2021-03-25 17:45")])
    columns = {"date": moments.strftime(date), "time": moments.strftime(time)}
    if joined and ":" in time:
        columns = {"Date": moments.strftime(f"{date} {time}")}
    found = read(columns)
    assert found["weekday"].tolist() == moments.day_name().str.lower().tolist()
    for name in ("month", "day", "hour"):
        assert found[name].tolist() == getattr(moments, name).tolist()


def test_a_spreadsheet_s_serial_dates_and_times():
    found = read({"date": [45658, 45689], "time": [0.25, 0.9993]})
    assert (found["month"].tolist(), found["hour"].tolist()) == ([1, 2], [6, 23])


def test_ambiguous_dates_name_the_setting_and_a_model_remembers_its_order(roadzoo):
    rows = table()
    dates = pd.to_datetime(rows["date"])
    early = dates.dt.day <= 12
    rows["date"] = dates.dt.strftime("%m/%d/%Y")
    rows[early].to_csv("own.csv", index=False)
    assert "data.date_order=day_first" in roadzoo("train", *OWN).refusal()
    assert roadzoo("train", *OWN, "data.date_order=month_first", "output_dir=run").code == 0
    model, few = zoo.load("run/model"), rows[early][:40]
    assert model.predict(few).equals(model.predict(few.assign(date=dates[early][:40])))
    with pytest.raises(zoo.UserError, match="day_first, not month_first"):
        model.predict(few.assign(date="25/12/2024"))


def test_another_city_s_table_gives_the_clean_table_s_result(roadzoo):
    rows = table()
    rows.to_csv("own.csv", index=False)
    assert roadzoo("train", *OWN, "output_dir=clean").code == 0
    names = {"fatal": "Schwere", "date": "Datum", "time": "Uhrzeit", "latitude": "Breite"}
    rows["fatal"] = rows["fatal"].map({1: "Getötet", 0: "Leicht"})
    rows["date"] = pd.to_datetime(rows["date"]).dt.strftime("%d.%m.%Y")
    text = rows.rename(columns=names).to_csv(index=False, sep=";", decimal=",")
    Path("own.csv").write_text(f"Unfälle\n\n{text}Gesamt{';' * 11}250\n", "cp1252")
    mapping = [
        f"data.columns.{role.replace('fatal', 'outcome')}={name}" for role, name in names.items()
    ]
    assert "data.columns.outcome=HEADER" in roadzoo("train", *OWN).refusal()
    assert "getötet, leicht" in roadzoo("train", *OWN, *mapping).refusal()
    assert roadzoo("train", *OWN, *mapping, "data.fatal=['getötet']", "output_dir=other").code == 0
    assert Path("other/predictions.csv").read_bytes() == Path("clean/predictions.csv").read_bytes()
    assert "id" not in inputs("other")


def test_the_police_s_files_of_several_years(roadzoo):
    names = {
        role: header
        for role, header in compose([TASK, "data=prf"])["data"]["columns"].items()
        if header
    }
    Path("years").mkdir()
    for year, spelling in ((2023, "%d/%m/%Y"), (2024, "%Y-%m-%d")):
        rows = table(1500, year).rename(columns={"fatal": "outcome"}).drop(columns="injury")
        rows = rows.assign(
            date=pd.to_datetime(rows["date"]).dt.strftime(spelling), br=116, km=1.125
        )
        rows = rows.assign(feridos_leves=rows["outcome"] * 0, feridos_graves=rows["id"] % 2)
        rows.rename(columns=names).to_csv(
            f"years/datatran{year}.csv", sep=";", decimal=",", encoding="latin-1"
        )
    real = [TASK, "data=prf", "data.path=years", "data.inputs=[br,km]", "model.trees=30"]
    assert roadzoo("train", *real, "sampler.injury=true", "output_dir=run").code == 0
    assert {"injury", "br", "km"} <= set(inputs("run"))
    found = zoo.load("run/model").predict("years")
    assert found["target"].tolist() == [*table(1500, 2023)["fatal"], *table(1500, 2024)["fatal"]]


@pytest.mark.parametrize(
    ("leak", "named"),
    [
        (lambda t, noise: {"code": np.where(noise < 0.02, 1 - t["fatal"], t["fatal"])}, "code"),
        (lambda t, noise: {"form": np.where(t["fatal"] & (noise < 0.7), "b12", None)}, "form"),
        (
            lambda t, noise: {"home": t["people"] - t["fatal"] - (n := noise * 90 // 1), "ward": n},
            "people, home, ward",
        ),
    ],
)
def test_a_column_that_gives_the_outcome_away_stops_the_run(roadzoo, leak, named):
    rows = table()
    rows.assign(**leak(rows, np.random.default_rng(0).random(len(rows)))).to_csv("own.csv")
    assert f"{named} all but give" in roadzoo("train", *OWN).refusal()
    last = named.split()[-1]
    assert roadzoo("train", *OWN, f"sampler.exclude=[{last}]", "output_dir=without").code == 0
    assert last not in inputs("without")
    assert f"allowing {last}" in roadzoo("train", *OWN, f"task.allow=[{last}]").out


def test_counts_of_the_injured_are_no_inputs_and_one_accident_is_in_one_fold(roadzoo):
    rows = table(2000).assign(persons_injured=lambda t: t["id"] % 3)
    rows.loc[rows.index.repeat(rows["people"])].to_csv("own.csv", index=False)
    assert "persons_injured left out" in roadzoo("train", *OWN, "output_dir=run").err
    assert "persons_injured" not in inputs("run")
    tested = pd.read_csv("own.csv").iloc[pd.read_csv("run/predictions.csv")["row"]]
    assert tested.groupby("id").size().equals(tested.groupby("id")["people"].first())


def test_testing_on_later_dates():
    data = prepared([TASK, "data.rows=4000", "split.test_from=2024-10-01"])[1]
    train, validation, test = (
        table()["date"][part.index["row"]] for part in (data.train, data.validation, data.test)
    )
    assert train.max() <= validation.min() <= validation.max() < "2024-10-01" == test.min()
    assert len(train) + len(validation) + len(test) == 4000


def test_smote_doubles_the_fatal_rows_of_training_alone():
    data = prepared(["experiment=lethality_paper", "data.rows=4000"])[1]
    train, validation = data.sampler.for_training(data.train, data.validation, 0)
    assert train.target.sum() == 2 * data.train.target.sum()
    assert train.target.mean() == pytest.approx(0.17, abs=0.001)
    np.testing.assert_array_equal(validation[:], data.validation[:])
    assert len(train.signals.channels) == 9


@pytest.mark.parametrize("model", ["vote", "forest", "mlp", "logistic", "naive_bayes", "boosting"])
def test_after_resampling_each_model_gives_the_real_base_rate(roadzoo, model):
    paper = ["experiment=lethality_paper", f"model={model}", "data.rows=3000", "split.folds=10"]
    assert "knowing the injury level" in roadzoo("train", *paper, "output_dir=run").out
    fresh = zoo.load("run/model").predict(table(4000, seed=5))
    assert fresh["score"].mean() == pytest.approx(fresh["target"].mean(), abs=0.015)
    assert average_precision_score(fresh["target"], fresh["score"]) > 2.5 * fresh["target"].mean()
    assert json.loads(Path("run/metrics.json").read_text())["split"]["test"]["windows"] == 300


def test_no_training_row_sees_its_own_outcome_in_a_rate():
    config, data = prepared([TASK, "data.rows=4000"])
    train = data.train.take(np.arange(len(data.train)))
    train.index["target"] = np.random.default_rng(0).permutation(train.target)
    encoder = encoder_settings(config["encoder"], ["features"]).build(train.signals, 1)
    encoder.fit(train)
    features, column = (
        encoder(torch.from_numpy(train[:])).numpy(),
        encoder.names.index("4 km cell: fatal rate"),
    )
    assert np.corrcoef(features[:, column], train.target)[0, 1] > 0.15
    encoder.hide_own_labels(train, features)
    assert abs(np.corrcoef(features[:, column], train.target)[0, 1]) < 0.06


def test_chi_square_and_intervals_are_scipy_s():
    train = prepared([TASK, "data.rows=4000"])[1].train
    rows, found = table().iloc[train.index["row"]], chi_squares(train)
    expected = stats.chi2_contingency(pd.crosstab(rows["type"], rows["fatal"]))
    assert found.index[0] == "type"
    assert found.loc["type"].tolist() == pytest.approx([expected.statistic, 12.5916], abs=1e-3)
    interval = stats.binomtest(3, 40).proportion_ci(method="wilson")
    assert np.ravel(wilson(np.array([3]), np.array([40]))) == pytest.approx(interval)


def test_a_real_fold(roadzoo, real_data):
    real = ["data=prf", f"data.path={real_data / 'accidents'}", "output_dir=run"]
    assert roadzoo("train", TASK, *real).code == 0
    assert scores("run", "boosting")["average_precision"] < scores("run")["average_precision"] < 0.4


def test_a_code_is_one_category_however_a_spreadsheet_wrote_it():
    section = compose(["task=lethality", "data=accidents", "data.path=x"])["data"]
    rows = pd.DataFrame({"road": ["116", "116.0", "1.16E+02", "1,16E+02", "A+B"]})
    (table,) = build_source(section).read_table(rows, Counter())
    assert table.signals["road"].tolist() == ["116"] * 4 + ["a+b"]
