"""`zoo.Classifier`, `zoo.Regressor`, and the tasks that take any labels."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import zoo
from datamodules.windows import Windows
from zoo.classifiers import Labelled, build_classifier
from zoo.library.arrays import _split
from zoo.runtime.context import Context

from conftest import scores


def waves(count=90, seed=0):
    """Two noisy channels. The first has one of three frequencies."""
    random = np.random.default_rng(seed)
    cycles = 2 + 3 * (np.arange(count) % 3)
    windows = random.normal(0, 0.3, (count, 2, 40))
    windows[:, 0] += np.sin(
        cycles[:, None] * np.linspace(0, 6.3, 40) + random.uniform(0, 6, (count, 1))
    )
    return windows, cycles


(X, CYCLES), (NEW, NEW_CYCLES), GROUPS = waves(), waves(seed=1), np.arange(90) // 9
NAMES = np.array(["", "", "slow", "", "", "fair", "", "", "fast"])


def test_scikit_learn_s_tools_take_them():
    assert is_classifier(zoo.Classifier())
    assert is_regressor(zoo.Regressor())
    pipeline = make_pipeline(FunctionTransformer(np.negative), zoo.Classifier(random_state=3))
    found = cross_val_score(clone(pipeline), X, NAMES[CYCLES], groups=GROUPS, cv=GroupKFold(3))
    assert found.min() > 0.95
    grid = {"settings": [{"encoder.rocket.count": 8}, {"encoder.rocket.count": 256}]}
    search = GridSearchCV(zoo.Regressor(), grid, cv=2).fit(X, 1000 + CYCLES)
    assert search.best_params_["settings"] == grid["settings"][1]
    assert search.score(NEW, 1000 + NEW_CYCLES) > 0.9
    with pytest.raises(NotFittedError):
        zoo.Classifier().predict(X)


@pytest.mark.parametrize("model", ["best", "boosting", "svm", "neighbours", "cnn1d", "resnet18"])
def test_any_model_fits_saves_and_repeats_itself(tmp_path, model):
    quick = {
        "cnn1d": {"trainer.max_epochs": 6},
        "resnet18": {"model.weights": "none", "encoder.bands.height": 16, "model.freeze": 1.0},
    }
    state = torch.get_rng_state()
    fitted = zoo.Classifier(model, quick.get(model)).fit(X, CYCLES, groups=GROUPS)
    assert torch.equal(state, torch.get_rng_state())
    chances = fitted.predict_proba(NEW)
    assert fitted.classes_.tolist() == [2, 5, 8]
    assert fitted.score(NEW, NEW_CYCLES) > 0.6
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(fitted)).predict_proba(NEW[:1]), chances[:1], atol=1e-4
    )
    fitted.save(tmp_path / "model")
    found = zoo.load(tmp_path / "model").predict(NEW)
    np.testing.assert_allclose(found["score"], chances.max(axis=1), atol=1e-4)
    assert found["prediction"].tolist() == list(map(str, fitted.predict(NEW)))


def test_a_saved_model_reads_a_log_and_embeds_it(tmp_path):
    fitted = zoo.Regressor(channels=["strain", "load"], rate_hz=20).fit(X, CYCLES)
    fitted.save(tmp_path / "model")
    model, log = (
        zoo.load(tmp_path / "model"),
        pd.DataFrame(np.hstack(NEW).T, columns=["strain", "load"]),
    )
    np.testing.assert_allclose(model.predict(log)["score"], fitted.predict(NEW), atol=1e-4)
    np.testing.assert_allclose(model.embed(log), fitted.embed(NEW), atol=1e-3)
    holes = np.where(np.arange(90)[:, None, None] == 4, np.nan, NEW)
    assert np.flatnonzero(np.isnan(model.embed(holes)).all(axis=1)).tolist() == [4]


@pytest.mark.parametrize(
    ("windows", "message"),
    [
        (NEW.transpose(0, 2, 1), r"takes \(windows, 2, 40\)"),
        (np.where(np.arange(90)[:, None, None] == 4, np.nan, NEW), "Window 4 has no usable data"),
        (NEW * np.inf, "infinite"),
    ],
)
def test_bad_arrays_are_refused(windows, message):
    with pytest.raises(ValueError, match=message):
        zoo.Classifier().fit(X, CYCLES).predict(windows)


def test_arrays_on_another_scale_are_named_and_train_points_the_way():
    with pytest.warns(zoo.ResultWarning, match="far outside"):
        zoo.Classifier().fit(X, CYCLES).predict(NEW * 57)
    with pytest.raises(zoo.UserError, match=r"use zoo\.Classifier"):
        zoo.train(data=X)


def test_the_ridge_does_not_learn_noise_that_overlapping_windows_share(tmp_path):
    def noise(seed):
        """Twenty windows in a row are nearly the same, and say nothing of their target."""
        random, ends = np.random.default_rng(seed), np.arange(1200)
        x = random.normal(size=(60, 80)).repeat(20, 0) + random.normal(0, 0.1, (1200, 80))
        index = pd.DataFrame({"target": random.normal(size=60).repeat(20)})
        return Labelled(x.astype(np.float32), Windows(x, ends, ends, 20, 1, None, index))

    settings = {"kind": "ridge", "penalties": [0.001, 300.0], "max_rows": 9999, "refit": True}
    ridge, test = build_classifier(settings, ""), noise(2)
    ridge.fit(noise(0), noise(1), Context(tmp_path, 0))
    ridge.refit(noise(0), Context(tmp_path, 0))
    assert test.loss(ridge.predict(test.features)) < 1.1 * test.windows.target.var()


@pytest.mark.parametrize("features", [5, 200])
def test_the_ridge_is_scikit_learn_s(tmp_path, features):
    random = np.random.default_rng(0)
    x = random.normal(size=(60, features)).astype(np.float32)
    y, penalties = x[:, :5].sum(axis=1) + random.normal(size=60), [0.01, 0.1, 0.3, 1.0, 10.0]
    ends = np.arange(60)
    data = Labelled(x, Windows(x, ends, ends, 1, 1, None, pd.DataFrame({"target": y})))
    ridge = build_classifier(
        {"kind": "ridge", "penalties": penalties, "max_rows": 99, "refit": False}, ""
    )
    scaled = (x - x.mean(axis=0)) / x.std(axis=0) / np.sqrt(features)
    expected = RidgeCV(penalties).fit(scaled, y).predict(scaled)
    np.testing.assert_allclose(ridge.fit(data, data, Context(tmp_path, 0)), expected, atol=2e-3)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 2)), min_size=4, max_size=40),
    st.integers(0, 9),
)
def test_validation_takes_whole_groups_and_no_class_from_training(pairs, seed):
    index, ends = pd.DataFrame(pairs, columns=["group", "target"]), np.arange(len(pairs))
    index["target"] = pd.factorize(index["target"])[0]
    try:
        train, validation = _split(Windows(None, ends, ends, 1, 1, None, index, 3), 0.2, seed)
    except zoo.UserError:
        assert (index.groupby("target")["group"].nunique() == 1).any()
    else:
        assert set(train.index["group"]).isdisjoint(validation.index["group"])
        assert set(train.target) == set(index["target"])
        assert len(train) + len(validation) == len(pairs)


@pytest.mark.parametrize(
    ("task", "metric"), [("classification", "balanced_accuracy"), ("regression", "r2")]
)
def test_recordings_with_any_labels(roadzoo, task, metric):
    index = []
    for number in range(30):
        log = pd.DataFrame(
            np.hstack(waves(seed=number)[0][number % 3 :: 3][:4]).T, columns=["Strain", "load"]
        )
        log.assign(time_s=log.index / 20).to_csv(f"{number}.csv", index=False)
        label = NAMES[CYCLES[number]] if task == "classification" else 100 * CYCLES[number]
        index.append((f"{number}.csv", f"machine {number // 3}", label))
    pd.DataFrame(index, columns=["path", "group", "label"]).to_csv("recordings.csv", index=False)
    result = roadzoo(
        "train", f"task={task}", "data=recordings", "data.path=recordings.csv", "output_dir=run"
    )
    assert result.code == 0, result.err
    assert scores("run")[metric] > 0.9 > 0.4 > scores("run", "constant")[metric]
    assert "learned" not in Path("run/predictions.csv").read_text()
    assert roadzoo("predict", "run/model", "1.csv").out.count("\n") == 5


@pytest.mark.parametrize(
    ("name", "least"), [("BasicMotions", 1), ("Epilepsy", 0.99), ("RacketSports", 0.88)]
)
def test_the_default_on_the_uea_archive(real_data, name, least):
    with np.load(real_data / f"uea/{name}.npz") as arrays:
        fitted = zoo.Classifier().fit(arrays["x_train"], arrays["y_train"])
        assert fitted.score(arrays["x_test"], arrays["y_test"]) >= least
