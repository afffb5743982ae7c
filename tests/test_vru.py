"""`task=vru` and stacking, as a user runs them."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from sklearn.metrics import balanced_accuracy_score

import zoo
from datamodules.recordings import Event
from zoo.cli import main
from zoo.config import compose
from zoo.estimators.tabular import Tabular
from zoo.library.recipes import estimator_for
from zoo.runtime.context import Context
from zoo.tasks import build_task

import fakes
from conftest import prepared

PEOPLE = ["task=vru", "data.people=10", "data.minutes=0.3"]
QUICK = ["model.weights=none", "trainer.max_epochs=2", "training.batch_size=32"]


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trips")
    assert main(["simulate", *PEOPLE, "--out", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module", params=["mean", "forest"])
def run(request, trips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vru")
    files = ["task=vru", "data=recordings", f"data.path={trips / 'recordings.csv'}"]
    assert main(["train", *files, *QUICK, f"stack={request.param}", f"output_dir={folder}"]) == 0
    return folder


def scores(folder):
    found = json.loads(Path(folder, "metrics.json").read_text("utf-8"))["scores"]
    return {name: own["balanced_accuracy"]["value"] for name, own in found.items()}


def test_the_run_s_scores_and_predictions(run, trips):
    frame = pd.read_csv(run / "predictions.csv")
    assert scores(run).keys() == {"model", "before stacking", "boosting", "constant"}
    assert scores(run)["model"] == pytest.approx(
        balanced_accuracy_score(frame["target"], frame["prediction"])
    )
    assert scores(run)["model"] > 0.7
    assert (frame["prediction"] == np.where(frame["score"] > 0.5, "vru", "non_vru")).all()
    again = frame[["recording", "time_s"]].merge(zoo.load(run / "model").predict(trips), how="left")
    np.testing.assert_allclose(again["score"], frame["score"], atol=1e-4)


def test_turning_the_phone_changes_scores_only_by_rounding(run, trips):
    model, trip = zoo.load(run / "model"), pd.read_csv(trips / "trips" / "p1_bike.csv")
    turned, turn = trip.copy(), Rotation.random(random_state=0)
    for columns in (trip.columns[1:4], trip.columns[4:]):
        turned[columns] = turn.apply(trip[columns].to_numpy(copy=True))
    np.testing.assert_allclose(
        model.predict(turned)["score"], model.predict(trip)["score"], atol=1e-4
    )


def test_a_score_looks_back_seven_windows_and_restarts_after_a_gap(run, trips):
    model = zoo.load(run / "model")
    trip = pd.read_csv(trips / "trips" / "p2_bike.csv")
    time_s = trip["time_s"]
    whole, start, end = (
        model.predict(t)["score"] for t in (trip, trip[time_s >= 3], trip[time_s <= 9])
    )
    assert model.context_s == 7
    np.testing.assert_allclose(end, whole[:9], atol=1e-4)
    np.testing.assert_allclose(start[6:], whole[9:], atol=1e-4)
    gapped = model.predict(trip[(time_s <= 2) | (time_s >= 3)])["score"]
    np.testing.assert_allclose(gapped[2:], start, atol=1e-4)


def test_predict_takes_exports_and_a_mapping(roadzoo, run):
    walk = fakes.motion()
    shutil.make_archive("ride", "zip", fakes.write_export(fakes.phyphox(walk), Path("ride")))
    other = (walk / [1, *[9.80665] * 3, 1, 1, 1]).rename(columns={"acc_x": "gFx"})
    other.to_csv("other.csv", index=False)
    assert "no column acc_x" in roadzoo("predict", run / "model", "other.csv").refusal()
    mapping = ["data.columns.acc_x=gFx", "data.units.acc=g"]
    inputs = ["./ride.zip", "other.csv"]
    assert roadzoo("predict", run / "model", *inputs, *mapping, "--out", "p.csv").code == 0
    table = pd.read_csv("p.csv").pivot(index="time_s", columns="recording", values="score")
    assert (list(table), len(table)) == (inputs, 12)
    in_python = zoo.load(run / "model").predict(other, columns={"acc_x": "gFx"}, units={"acc": "g"})
    for found in (table["other.csv"], in_python["score"]):
        np.testing.assert_allclose(found, table["./ride.zip"], atol=1e-4)


def test_modes_as_classes_from_the_accelerometer_alone(roadzoo):
    alone = ["task.classes=modes", "sampler.channels=[acc_x,acc_y,acc_z]", "output_dir=run"]
    assert roadzoo("train", *PEOPLE, *QUICK, *alone).code == 0
    assert scores("run")["model"] > 2 * scores("run")["constant"] == pytest.approx(0.4)
    frame = zoo.load("run/model").predict(fakes.motion().iloc[:, :4])
    assert set(frame["prediction"]) <= {"walk", "run", "bike", "car", "bus"}
    assert frame["vru_probability"].min() > 0.5


def test_the_paper_s_recipe_with_two_weak_learners(roadzoo):
    small = ["data.people=5", "data.minutes=0.1", "model.weights=none", "trainer.max_epochs=1"]
    small += ["encoder.recurrence.image_side=64", "stack.forest.folds=2", "stack.windows=3"]
    both = ["model=squeezenet", "stack.others=[shufflenet]"]
    result = roadzoo("train", "experiment=vru_paper", *both, *small, "output_dir=run")
    assert result.code == 0, result.err
    assert "shufflenet alone" in scores("run")
    assert zoo.load("run/model").estimator.forest.width[0] == 2 * 3
    for model, side in (("alexnet", 227), ("squeezenet", 227), ("vgg16", 224)):
        config = compose(["experiment=vru_paper", f"model={model}"])
        assert config["encoder"]["recurrence"]["image_side"] == side


def test_the_default_batch_size_still_learns_from_a_few_minutes(roadzoo):
    few = ["task=vru", "data.people=5", "data.minutes=0.2", "model.weights=none"]
    assert roadzoo("train", *few, "output_dir=run").code == 0
    assert scores("run")["model"] > 0.7


def test_recurrence_measures_feed_boosting(roadzoo):
    assert roadzoo("train", *PEOPLE, "model=boosting", "encoder=rqa", "output_dir=run").code == 0
    assert scores("run")["model"] > 0.7


@pytest.mark.parametrize(("people", "trainings"), [(10, 4), (4, 3)])
def test_the_forest_learns_only_from_scores_of_unseen_groups(
    tmp_path, monkeypatch, people, trainings
):
    """With three people to learn from, one part of the cross-fitting is the last training."""
    few = ["task=vru", f"data.people={people}", "data.minutes=0.1", "split.folds=4"]
    config, data = prepared([*few, "model=boosting", "stack=forest"])
    fits = []

    def fit(self, train, validation, context):
        fits.append((set(train.index["group"]), set(validation.index["group"])))
        return np.full((len(validation), 2), 0.5)

    monkeypatch.setattr(Tabular, "fit", fit)
    estimator_for(config).fit(data.train, data.validation, Context(tmp_path, 0))
    assert all(not train & held_out for train, held_out in fits)
    assert len(fits) == trainings
    held_out = sorted(group for _, groups in fits[:3] for group in groups)
    assert held_out == sorted(data.groups.train + data.groups.validation)


@given(st.lists(st.sampled_from([1, 1, 1, 1, 9]), min_size=1, max_size=40), st.integers(1, 7))
def test_the_past_repeats_the_first_window_of_each_stretch(steps, count):
    time_s = np.cumsum([0, *steps])
    recordings = [fakes.recording(time_s, "a"), fakes.recording(time_s + 0.0, "b")]
    windows = fakes.sampler(1).fit(recordings)(recordings, Counter())
    start_s = np.maximum.accumulate(np.where(np.diff(time_s, prepend=-9) > 2, time_s, 0))
    expected = np.tile(
        np.maximum(time_s[:, None] - np.arange(count)[::-1], start_s[:, None]), (2, 1)
    )
    np.testing.assert_array_equal(windows[:][windows.past_within(count), 0, 0], expected)
    wanted, past = windows.take(np.arange(1, len(windows), 3)).with_past(count)
    np.testing.assert_array_equal(wanted[:][past, 0, 0], expected[1::3])


def test_timed_labels_win_over_the_recording_s():
    task = build_task(compose(["task=vru"])["task"])
    trip = fakes.recording(range(12), events=(Event("walk", 3.5, 7.5, 3.5),))
    windows = fakes.sampler(3, 3).fit([trip])([trip], Counter())
    assert task.label(windows, [trip]).target.tolist() == [-1, 1, 1, -1]
    object.__setattr__(trip, "label", "bus")
    assert task.label(windows, [trip]).index["mode"].tolist() == ["bus", "walk", "walk", "bus"]
