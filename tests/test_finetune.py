"""`model=finetune`: what it keeps, what it learns, and how little data it takes."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zoo
from datamodules import holdout
from datamodules.windows import Channel, InputSpec, Windows
from zoo.cli import main
from zoo.estimators.corrected import Corrector

from conftest import metrics

PEOPLE = ["task=classification", "data=recordings"]
SMALL = ["task=classification", "data.people=5", "data.minutes=0.2"]
QUICK = ["trainer.max_epochs=2"]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """An ensemble over three windows, and other people's trips."""
    folder = tmp_path_factory.mktemp("start")
    ensemble = ["model=mlp", "stack=ensemble", "stack.windows=3", "trainer.max_epochs=3"]
    assert main(["train", *SMALL, *ensemble, f"output_dir={folder}"]) == 0
    assert main(["simulate", *SMALL, "data.seed=3", "--out", str(folder / "trips")]) == 0
    return folder


@pytest.fixture
def tune(roadzoo, start):
    """Fine-tunes on a copy of the trips, whose index and tables may be changed."""

    def call(*overrides, index=lambda rows: rows, table=None):
        shutil.copytree(start / "trips", "trips")
        listed = index(pd.read_csv("trips/recordings.csv"))
        listed.to_csv("trips/recordings.csv", index=False)
        for path in (Path("trips", name) for name in listed["path"] if table):
            table(pd.read_csv(path)).to_csv(path, index=False)
        source = ["model=finetune", f"model.source={start / 'model'}", "data.path=trips"]
        result = roadzoo("train", *PEOPLE, *source, *QUICK, *overrides, "output_dir=run")
        assert result.code == 0, result.err
        return result, zoo.load("run/model")

    return call


def accuracy(predictor="model"):
    return metrics("run")["scores"][predictor]["balanced_accuracy"]["value"]


def test_staying_put_keeps_the_whole_model(tune, start):
    result, tuned = tune("model.moves=[none]")
    assert "stayed as it was" in result.out
    pd.testing.assert_frame_equal(
        tuned.predict("trips"), zoo.load(start / "model").predict("trips")
    )
    assert accuracy() == accuracy("starting model")
    assert str(start) not in Path("run/model/manifest.json").read_text("utf-8")


@pytest.mark.parametrize("moves", ["none,threshold,head", "blocks"])
def test_it_learns_what_the_start_gets_wrong_and_streams_as_it_predicts(tune, moves):
    swapped = {"walk": "car", "car": "walk"}
    _, tuned = tune(
        f"model.moves=[{moves}]",
        "training.learning_rate=0.01",
        "trainer.max_epochs=12",
        "training.patience=12",
        index=lambda rows: rows.replace({"label": swapped}),
    )
    trip = pd.read_csv(
        Path("trips", pd.read_csv("trips/recordings.csv").query("label == 'car'")["path"].iloc[0])
    )
    learned = replace(tuned, estimator=tuned.estimator.inner.bases[0])  # blocks leave the trees
    assert tuned.estimator.outcome.move == moves.split(",")[-1]
    assert set(learned.predict(trip)["prediction"].mode()) == {"car"}  # a walk, under its new label
    stream = tuned.stream()
    live = pd.concat([stream.push(trip[n : n + 150]) for n in range(0, len(trip), 150)])
    whole = tuned.predict(trip)["score"][: len(live)]
    assert len(live) > 3
    np.testing.assert_allclose(live["score"], whole, atol=1e-4)


def test_it_takes_new_classes_and_fewer_sensors_in_other_units(roadzoo, tune):
    def in_g(rows):
        rows = rows.drop(columns=rows.filter(like="gyro").columns)
        return rows.assign(**{f"{c} (g)": rows.pop(c) / 9.80665 for c in rows.filter(like="acc")})

    result, tuned = tune(
        index=lambda rows: rows.replace({"label": {"bike": "scooter"}}), table=in_g
    )
    assert "The data has no gyro_x, gyro_y, gyro_z" in result.out
    assert "scooter" in set(tuned.predict("trips")["prediction"])
    assert accuracy() > accuracy("starting model")
    exported = roadzoo("export", "run/model", "--out", "m.onnx")  # which checks it against predict
    assert exported.code == 0, exported.err


def test_one_person_with_two_classes_is_enough_and_no_other_class_is_lost(tune, start):
    def one_person(rows):
        return rows[rows["label"].isin(["walk", "bike"])].assign(group="me")

    result, tuned = tune("split.fold=all", "split.folds=2", index=one_person)
    assert "one vehicle or person" in result.out
    assert tuned.task.names == zoo.load(start / "model").task.names
    assert len(set(tuned.predict(start / "trips")["prediction"])) > 2


def test_two_groups_are_two_folds_validated_within_one(tune):
    result, _ = tune(index=lambda rows: rows[rows["group"].isin(rows["group"].unique()[:2])])
    assert "validation over quarters of recordings" in result.out
    assert [len(part["groups"]) for part in metrics("run")["split"].values()] == [1, 0, 1]


def test_another_kind_of_window_is_refused(roadzoo, start):
    source = ["model=finetune", f"model.source={start / 'model'}"]
    assert "cannot be fine-tuned" in roadzoo("train", "task=impact", *source).refusal()


@pytest.mark.parametrize("task", ["lethality", "impact", "collision_time"])
def test_a_model_without_a_network_keeps_its_calibration_or_is_moved(roadzoo, on_study, task):
    data = [f"task={task}"] + {
        "lethality": ["data.rows=900"],
        "impact": ["data.vehicles=5", "data.pushes=3"],
        "collision_time": list(on_study),
    }[task]
    first = zoo.train(*data, "model=boosting", output_dir="first").model
    tune = [*data, "model=finetune", "model.source=first/model", "split.fold=1"]
    same = zoo.train(*tune, "model.moves=[none]", output_dir="same").model
    assert same.task.plain() == first.task.plain()
    zoo.train(*tune, "model.moves=[head]", output_dir="moved")
    before, after = (pd.read_csv(f"{run}/predictions.csv")["score"] for run in ("same", "moved"))
    assert 0 < (before - after).abs().mean() < 0.1


def windows_of(groups, recordings, target, classes):
    index = pd.DataFrame({"group": groups, "recording": recordings, "target": target})
    index["time_s"] = np.arange(len(index))
    signals = InputSpec(channels=(Channel(name="x", unit="m"),), rate_hz=1)
    rows = np.arange(len(index))
    return Windows(np.zeros((len(rows), 1), "f4"), rows, rows[:1], 1, 1, signals, index, classes)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=8))
def test_inner_folds_part_no_unit_and_leave_every_class_to_learn_from(trips):
    groups, target = np.repeat(trips, 8, axis=0).T
    windows = windows_of(groups, np.arange(len(trips)).repeat(8), target, 3)
    folds, units = holdout.inner_folds(windows, set(target))
    assert all(set(target[folds != fold]) == set(target) for fold in set(folds))
    whole = {"groups": groups, "recordings": windows.index["recording"]}.get(units)
    assert whole is None or pd.Series(folds).groupby(whole).nunique().max() == 1


def test_a_correction_is_a_ridge_on_the_errors_and_spares_absent_classes():
    from sklearn.linear_model import Ridge

    class Base:
        embeds = True
        features = np.random.default_rng(0).normal(size=(60, 4)).astype("f4")

        def __init__(self, scores):
            self.predict, self.embed = lambda _: scores, lambda _: self.features

    x, rows = Base.features, np.arange(60)
    base, target = Base(np.zeros(60)), x @ [1, -2, 0, 0.5] + 0.3
    windows = windows_of(rows, rows, target, 0)
    found = Corrector(base, windows, rows >= 0, np.eye(1), 0).fitted(0.1, True).predict(windows)
    inputs = np.c_[(x - x.mean(0)) / x.std(0, ddof=1) / 2, np.ones(60)]
    ridge = Ridge(0.1 * 60, fit_intercept=False).fit(inputs, target)
    np.testing.assert_allclose(found, ridge.predict(inputs), atol=1e-4)

    scores = torch.tensor(x[:, :3]).softmax(1).numpy()
    windows = windows_of(rows, rows, (x[:, 3] > 0).astype(int), 3)
    found = (
        Corrector(Base(scores), windows, rows >= 0, np.eye(3), 0)
        .fitted(0.001, True)
        .predict(windows)
    )
    np.testing.assert_allclose(found[:, 2], scores[:, 2], atol=1e-4)
    assert np.mean(found[:, :2].argmax(axis=1) == windows.target) > 0.9
