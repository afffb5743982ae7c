"""Forests as plain arrays. `formats/forests/` holds two that 0.2.0 saved, and their scores."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import zoo
from zoo.classifiers.trees import Trees

import fakes
from conftest import ROOT


@pytest.mark.parametrize("rows", [1, 80, 4200])
def test_a_saved_forest_gives_the_scores_of_scikit_learn(tmp_path, rows):
    random = np.random.default_rng(0)
    features, target = random.normal(size=(400, 4)), random.choice([0, 2], 400)
    features[::7, 1] = np.nan
    classifier = RandomForestClassifier(20, min_samples_leaf=2).fit(features, target, target + 1.0)
    # Values on a threshold, rounded either way, must take the same branch.
    thresholds = np.concatenate([tree.tree_.threshold for tree in classifier.estimators_])
    asked = random.choice(thresholds[np.isfinite(thresholds)], (rows, 4)).astype(np.float32)
    asked[1::5, 1:3] = np.nan
    Trees.of(classifier).save(tmp_path)
    expected = np.insert(classifier.predict_proba(asked), 1, 0, axis=1)
    np.testing.assert_allclose(Trees.load(tmp_path).scores(asked, 3), expected, atol=1e-7)
    for values in (target, np.ones(400)):  # the second gives trees without a split
        regressor = RandomForestRegressor(5).fit(features, values)
        Trees.of(regressor).save(tmp_path)
        found = Trees.load(tmp_path).scores(asked, 0)
        np.testing.assert_allclose(found, regressor.predict(asked), atol=1e-7)


@pytest.mark.parametrize(("name", "classes"), [("classes", 3), ("values", 0)])
def test_a_forest_of_an_earlier_format_needs_no_scikit_learn(tmp_path, monkeypatch, name, classes):
    for module in [own for own in sys.modules if own.startswith("sklearn")] + ["skops"]:
        monkeypatch.setitem(sys.modules, module, None)
    shutil.copy(ROOT / f"tests/formats/forests/{name}.skops", tmp_path / "forest.skops")
    known = json.loads((ROOT / "tests/formats/forests/scores.json").read_text("utf-8"))
    found = Trees.load(tmp_path).scores(np.array(known["rows"]), classes)
    np.testing.assert_allclose(found, known[name], atol=1e-7)


def test_an_unsound_forest_is_refused(tmp_path):
    trees = Trees.of(RandomForestClassifier(1, bootstrap=False).fit([[0], [1]], [0, 1]))
    with pytest.raises(zoo.UserError, match="does not fit"):
        trees.scores(np.zeros((1, 2)), 2)
    for change in ({"children": [[0, 2]]}, {"children": [[1, 99]]}, {"feature": [1]}):
        replace(trees, **{key: np.array(value) for key, value in change.items()}).save(tmp_path)
        with pytest.raises(zoo.UserError, match="not a sound"):
            Trees.load(tmp_path)


def test_a_run_saves_its_forest_as_arrays(roadzoo, on_study):
    small = ["model=forest", "model.trees=[5]", "model.min_leaf=[3]", "output_dir=run"]
    assert roadzoo("train", *on_study, *small).code == 0
    assert [path.name for path in Path("run/model").glob("forest.*")] == ["forest.safetensors"]
    model = zoo.load("run/model")
    assert "5 trees in a random forest (leaves of 3 up)" in model.estimator.describe()
    assert model.predict(fakes.clip(1))["score"].between(0, 1).all()
