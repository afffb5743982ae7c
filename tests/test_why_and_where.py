"""Contributions, adjusted effects, hot spots, and the page about a table of accidents."""

import base64
import html
import io
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression

import zoo
from datamodules.sources import build_source
from zoo.cli import main
from zoo.inference.accidents.hot_spots import blend, overdispersion
from zoo.runs.ready_models import ReadyRecipe


def table(rows, seed=1):
    made = build_source({"kind": "police", "rows": rows, "seed": seed})._table()
    return made.drop(columns="injury")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    run = tmp_path_factory.mktemp("why")
    words = ["task=lethality", "data.rows=4000", "model.trees=60", "model.learning_rate=0.1"]
    assert main(["train", *words, f"output_dir={run}"]) == 0
    return run / "model"


@pytest.fixture(scope="module")
def model(folder):
    return zoo.load(folder)


def test_contributions_are_lightgbm_s_and_add_up_to_the_logit(model):
    rows = table(3000)
    found = model.contributions(rows)
    parts = found.filter(like="logit:")
    np.testing.assert_allclose(parts.sum(axis=1), special.logit(found["score"]), atol=1e-5)
    assert found["score"].equals(model.predict(rows)["score"])
    names = ["date", "time", "latitude+longitude", "type", "road", "people+vehicles", "weather"]
    assert set(parts) == {f"logit:{name}" for name in (*names, "baseline")}
    # Many rows go by the patterns of each tree; here LightGBM is asked for every row.
    windows = model.sampler(list(model.reader.read_table(rows, Counter())), Counter())
    booster, features = model.estimator.classifier.booster, model.estimator.embed(windows)
    own = booster.predict(features, pred_contrib=True)[:, :-1]
    of_type = [name.startswith("type:") for name in model.estimator.sources[0].encoder.names]
    expected = own[:, of_type].sum(axis=1) * model.task.decision.slope
    np.testing.assert_allclose(parts["logit:type"], expected, rtol=0.02, atol=1e-6)
    few = model.contributions(rows[:5]).filter(like="logit:")
    np.testing.assert_allclose(few, parts[:5], atol=1e-9)


def test_reasons_name_the_factors_that_the_simulator_uses(model):
    rows = table(500)
    found = model.predict(rows)
    assert found["raised_by"][rows["type"] == "pedestrian"].str.startswith("type: pedestrian").all()
    assert found["lowered_by"][rows["type"] == "rear-end"].str.contains("type: rear-end").all()
    assert found["id"].tolist() == rows["id"].astype(str).tolist()


def test_effects_see_through_a_confounder_and_agree_with_scikit_learn(model):
    rows, random = table(6000), np.random.default_rng(0)
    # Only the road matters, and fog lies mostly on motorways.
    fast = rows["road"] == "motorway"
    rows["weather"] = np.where(random.random(6000) < np.where(fast, 0.7, 0.05), "fog", "clear")
    rows["fatal"] = (random.random(6000) < np.where(fast, 0.3, 0.05)).astype(int)
    rows = rows.assign(date="2024-01-01", time="10:00", type="side", people=2, vehicles=2)
    found = model.effects(rows).set_index("level")
    fog = found.loc["fog"]
    assert fog["raw_rate"] == rows["fatal"][rows["weather"] == "fog"].mean() > 0.2
    assert fog["odds_ratio_low"] < 1 < fog["odds_ratio_high"]
    assert fog["adjusted_rate_low"] < rows["fatal"].mean() < fog["adjusted_rate_high"] < 0.12
    x = pd.get_dummies(rows[["road", "weather"]], prefix="", prefix_sep="", dtype=float)
    x = x.drop(columns=["street", "clear"])
    fitted = LogisticRegression(C=2.5**2, tol=1e-9, max_iter=500).fit(x, rows["fatal"])
    np.testing.assert_allclose(found["odds_ratio"][list(x)], np.exp(fitted.coef_[0]), rtol=1e-3)
    assert fog["adjusted_rate"] == pytest.approx(
        fitted.predict_proba(x.assign(fog=1.0))[:, 1].mean(), rel=1e-3
    )


def test_the_interval_of_one_factor_is_woolf_s(model):
    rows = table(2000).assign(date="2024-01-01", time="10:00", type="side", road="street")
    rows = rows.assign(people=2, vehicles=2, weather=["clear"] * 1200 + ["rain"] * 800)
    rows["fatal"] = [1] * 100 + [0] * 1100 + [1] * 200 + [0] * 600
    rain = model.effects(rows).set_index("level").loc["rain"]
    error = 1.96 * np.sqrt(1 / 100 + 1 / 1100 + 1 / 200 + 1 / 600)
    expected = 200 / 600 / (100 / 1100) * np.exp([-error, error])
    assert rain[["odds_ratio_low", "odds_ratio_high"]].tolist() == pytest.approx(expected, rel=0.01)
    assert rain[["adjusted_rate_low", "adjusted_rate_high"]].tolist() == pytest.approx(
        [0.221, 0.281], abs=0.002
    )


def test_the_blend_is_hauer_s_with_the_overdispersion_of_the_sites():
    random = np.random.default_rng(0)
    expected = pd.Series(random.uniform(0.2, 6, 5000))
    observed = pd.Series(random.poisson(expected * random.gamma(1 / 0.3, 0.3, 5000)))
    assert overdispersion(observed, expected, expected) == pytest.approx(0.3, abs=0.03)
    weight = 1 / (1 + 0.3 * expected)
    np.testing.assert_allclose(
        blend(observed, expected, expected, 0.3), weight * expected + (1 - weight) * observed
    )


def on_a_road():
    """Sections of 20 accidents. At km 7 half are fatal; at km 90 one of them kills 30."""
    rows = table(3000).assign(highway="A1", km=np.arange(3000) // 20 + 0.5)
    rows["latitude"] = rows["latitude"].median() + (rows["km"] - 75) / 111
    rows["longitude"] = rows["longitude"].median()
    rows.loc[rows["km"] == 7.5, "fatal"] = [1, 0] * 10
    rows.loc[rows["km"] == 90.5, "fatal"] = [30] + [0] * 19
    return rows


def test_one_bad_night_makes_no_hot_spot_and_a_deadly_place_does(model):
    rows = on_a_road()
    spots = model.hot_spots(rows, route=["highway"], km="km", site_km=1).set_index("from_km")
    assert spots.loc[7, "rank"] == 1
    assert spots.loc[90, "rank"] > 20
    deaths = rows.groupby(rows["km"] // 1)["fatal"].sum()
    assert spots["deaths"].sort_index().tolist() == deaths.tolist()
    assert spots["expected_deaths"].sum() == pytest.approx(deaths.sum())
    assert spots.loc[7, "expected_deaths"] < spots.loc[7, "estimated_deaths"] < 12


def test_an_accident_counts_once_however_often_it_is_given(model):
    rows = table(1000)
    once = model.hot_spots(rows)
    pd.testing.assert_frame_equal(model.hot_spots(pd.concat([rows, rows])), once)
    pd.testing.assert_frame_equal(model.hot_spots(rows[:700], rows[400:]), once)
    pd.testing.assert_frame_equal(
        model.hot_spots(rows.loc[rows.index.repeat(rows["people"])]), once
    )


def test_cells_as_geojson_hold_their_accidents(roadzoo, folder):
    (rows := table(1500)).to_csv("t.csv", index=False)
    for out in ("spots.geojson", "spots.csv"):
        command = ["predict", folder, "t.csv", "--format", "hotspots", "data.site_km=5"]
        assert roadzoo(*command, "--out", out).code == 0
    features = json.loads(Path("spots.geojson").read_text("utf-8"))["features"]
    assert len(features) == len(pd.read_csv("spots.csv")) > 20
    for feature in features[:20]:
        (west, south), _, (east, north), *_ = feature["geometry"]["coordinates"][0]
        inside = rows["longitude"].between(west, east) & rows["latitude"].between(south, north)
        found = feature["properties"]
        assert (found["accidents"], found["deaths"]) == (inside.sum(), rows["fatal"][inside].sum())
        assert (east - west) * np.cos(np.radians(south)) * 111.2 == pytest.approx(5, rel=0.01)


def page_of(roadzoo, folder, rows, *words):
    rows.to_csv("t.csv", index=False)
    assert roadzoo("predict", folder, "t.csv", "--report", "page.html", *words).code == 0
    page = Path("page.html").read_text("utf-8")
    opening = re.search(r'<ul class="summary">(.*?)</ul>', page, re.DOTALL)[1]
    return page, list(map(html.unescape, re.findall("<li>(.*)</li>", opening)))


def test_the_page_opens_with_five_sentences_and_the_map(roadzoo, folder):
    rows = on_a_road().assign(highway="<b>A1")
    page, sentences = page_of(roadzoo, folder, rows, "data.route=highway", "data.km=km")
    assert len(sentences) == 5
    assert "3,000 accidents from 1 January 2024 to 30 December 2024" in sentences[0]
    assert f"with {rows['fatal'].sum()} deaths" in sentences[0]
    assert "road <B>A1, km 7.5 to 8, with 20 accidents; it had 10 deaths" in sentences[1]
    assert re.search("type: (pedestrian|head-on).*against .* for .rear-end", sentences[3])
    assert "associations" in sentences[4]
    assert page.index("</ul>") < page.index("<img") < page.index("<h2") < page.index("precision")
    assert "<B>" not in page
    assert "km 7.5 to 8" in page.partition("Deadlier than their")[2].partition("</tr>\n</tbody>")[0]
    assert not re.search(r'(src|href)="(?!data:)|<script', page)
    held = re.search(r'download="hot_spots.geojson" href="[^,]*,([^"]*)"', page)[1]
    assert json.loads(base64.b64decode(held))["features"][0]["properties"]["deaths"] == 10


def test_the_page_of_few_accidents_or_of_those_without_outcomes(roadzoo, folder):
    page, sentences = page_of(roadzoo, folder, table(400).drop(columns="fatal"))
    assert len(sentences) == 5
    assert "does not say which of them were fatal" in sentences[0]
    assert "ranked by the model's risks alone" in page
    assert "No hot spot can be named" in page_of(roadzoo, folder, table(1))[1][1]
    assert "it had 0 fatal accidents" in page_of(roadzoo, folder, table(400).assign(fatal=0))[1][1]
    assert "Effects need" in roadzoo("predict", folder, "t.csv", "--format", "effects").refusal()


def test_other_models_give_hot_spots_but_no_contributions(roadzoo):
    words = ["task=lethality", "data.rows=1500", "model=logistic", "output_dir=run"]
    assert roadzoo("train", *words).code == 0
    page, sentences = page_of(roadzoo, "run/model", table(1500, seed=0))
    assert "The worst hot spot is around" in sentences[1]
    assert "learned from this very table" in page
    refusal = roadzoo("predict", "run/model", "t.csv", "--format", "contributions").refusal()
    assert "Only boosting" in refusal


def test_the_ready_model_knows_brazil_and_refuses_other_tables(roadzoo):
    rows = pd.read_csv(io.StringIO(ReadyRecipe.read("lethality").sample), sep=";", dtype=str)
    ready = zoo.load("lethality")
    found = ready.predict(rows)
    assert found["score"][0] > 0.3 > 0.03 > found["score"][1]
    assert found["raised_by"][0].startswith("kind of accident: colisão frontal")
    assert ready.predict(rows.assign(br="BR-" + rows["br"].str.zfill(4))).equals(found)
    table(50).add_prefix("crash_").to_csv("other.csv", index=False)
    assert "no table of Brazil" in roadzoo("predict", "lethality", "other.csv").refusal()
    with pytest.raises(zoo.UserError, match="Train one on this region"):
        ready.predict(rows.assign(latitude="48,8", longitude="2,3"))


def test_distant_places_with_the_same_road_and_kilometre_are_two_hot_spots():
    sample = pd.read_csv(io.StringIO(ReadyRecipe.read("lethality").sample), sep=";", decimal=",")
    rows = sample.iloc[[0] * 12].assign(id=range(12), horario=[f"{h}:10:00" for h in range(10, 22)])
    # A bypass, and one position that is simply wrong.
    rows["latitude"] = [-14.1] * 7 + [-11.0] * 4 + [-20.0]
    spots = zoo.load("lethality").hot_spots(rows)
    assert spots["accidents"].tolist() == [8, 4]
    assert spots["latitude"].tolist() == pytest.approx([-14.1, -11.0])
    nowhere = rows.assign(latitude=[-14.1] + [np.nan] * 11)
    assert zoo.load("lethality").hot_spots(nowhere)["accidents"].tolist() == [12]
