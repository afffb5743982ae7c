"""What every model promises, on a regression and on classes; and features against references."""

from importlib.util import find_spec

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats
from sklearn.svm import SVC

from zoo.classifiers import Labelled, build_classifier
from zoo.config import compose
from zoo.encoders import scales
from zoo.encoders.codes import SignalCodes
from zoo.encoders.handcrafted import MEASURES, handcrafted
from zoo.estimators import load_estimator
from zoo.library.recipes import estimator_for
from zoo.networks.jacobian import jacobian_scores
from zoo.runtime.context import Context

from conftest import FEW_PUSHES, prepared, scores

NETWORKS = ["mlp", "rnn", "lstm", "bilstm", "self_attention", "cnn", "cnn1d"]
MODELS = [*NETWORKS, "autoencoder", "fusion", "handcrafted", "boosting", "forest", "svm"]
MODELS += ["lstm classifier=boosting", "resnet18 model.weights=none classifier=svm"]
MODELS += ["boosting features.others=[mlp]", "mlp stack=ensemble"]


@pytest.fixture(scope="module")
def tasks(on_study):
    small = {
        "collision_time": on_study,
        "crash_detection": ["task=crash_detection", *on_study, "sampler.train_stride_s=0.6"],
        "vru": ["task=vru", "data.people=5", "data.minutes=0.2", "task.classes=modes"],
        "impact": ["task=impact", "data.vehicles=5", "data.pushes=3"],
    }
    return {task: (overrides, prepared(overrides)[1]) for task, overrides in small.items()}


def fitted(tasks, task, model, folder):
    overrides, data = tasks[task]
    config = compose(
        [*overrides, *f"model={model}".split(), "trainer.max_epochs=3", "features.step=99"]
    )
    estimator = estimator_for(config)
    assert len(estimator.fit(data.train, data.validation, Context(folder, 0))) == len(
        data.validation
    )
    return estimator, data


PAIRS = [
    (task, model)
    for task in ("collision_time", "crash_detection", "vru", "impact")
    for model in MODELS
]
PAIRS += [("impact", model) for model in ("neighbours", "templates model.method=best")]
NO_CHRONOS = pytest.mark.skipif(not find_spec("chronos"), reason="needs the extra chronos")
PAIRS += [
    pytest.param(task, "chronos model.weights=none model.stages=1", marks=NO_CHRONOS)
    for task in ("collision_time", "crash_detection", "vru", "impact")
]


@pytest.mark.parametrize(("task", "model"), PAIRS)
def test_it_learns_and_survives_saving_and_batching(tasks, tmp_path, task, model):
    estimator, data = fitted(tasks, task, model, tmp_path / "fit")
    found, target = estimator.predict(data.train), data.train.target
    if data.train.classes:
        np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)
        target = np.eye(data.train.classes)[target]
    centred = [(values - values.mean(axis=0)).ravel() for values in (found, target)]
    assert np.corrcoef(*centred)[0, 1] > 0.3
    node = estimator.save(tmp_path)
    loaded = load_estimator(node.model_validate(node.plain()), tmp_path, data.train.signals, "cpu")
    for rows in (np.array([5]), np.arange(3, 40)):
        np.testing.assert_allclose(loaded.predict(data.train.take(rows)), found[rows], atol=1e-4)


def test_the_command_trains_an_autoencoder_for_a_task_with_classes(roadzoo):
    words = "task=impact", *FEW_PUSHES, "model=autoencoder", "trainer.max_epochs=2"
    assert roadzoo("train", *words, "output_dir=run").code == 0
    assert scores("run")["accuracy"] > 2 * scores("run", "constant")["accuracy"]


def test_the_autoencoder_learns_without_labels(tasks, tmp_path):
    overrides, data = tasks["collision_time"]
    shuffled = data.train.take(np.arange(len(data.train)))
    shuffled.index["target"] = 1 - shuffled.index["target"]
    codes = []
    for name, train in (("a", data.train), ("b", shuffled)):
        network = estimator_for(compose([*overrides, "model=autoencoder"])).sources[0]
        network.fit_features(train, data.validation, Context(tmp_path / name, 0))
        codes.append(network.features(data.test))
    np.testing.assert_array_equal(*codes)
    assert network.history["validation"][-1] < network.history["validation"][0]


@pytest.mark.parametrize("model", ["lstm", "efficientnet_b0 model.weights=none"])
def test_the_jacobian_score_agrees_with_torch_s_own_jacobian(tasks, tmp_path, model):
    estimator, data = fitted(tasks, "crash_detection", model, tmp_path)
    network, windows = estimator.network, data.test.take(np.array([7]))
    codes = next(module for module in network.modules() if isinstance(module, SignalCodes))
    slopes = torch.autograd.functional.jacobian(network, torch.from_numpy(windows[:]))
    expected = slopes[0, :, 0, :5].abs().mean(dim=(0, 2)) * codes.scaler.spread
    found = jacobian_scores(network, windows)
    assert list(found) == [channel.name for channel in windows.signals.channels]
    np.testing.assert_allclose(list(found.values())[:5], expected, rtol=0.01)
    assert found["brake"] > 0


def test_the_jacobian_score_without_autograd(tasks, tmp_path):
    estimator, data = fitted(
        tasks, "vru", "cnn stack=none encoder.recurrence.orientation_free=true", tmp_path
    )
    estimator.network.trained.hidden[0][0].weight.data[:, 1] = 0  # the horizontal parts' plane
    found = jacobian_scores(estimator.network, data.test)
    assert found["acc_horizontal"] == found["gyro_horizontal"] == 0 < found["acc_vertical"]


def test_elimination_keeps_what_tells(tasks, tmp_path):
    estimator, _ = fitted(tasks, "collision_time", "handcrafted features.keep=3", tmp_path)
    (source,) = estimator.sources
    kept = [source.encoder.names[column] for column in source.kept]
    assert len(kept) == 3
    assert not any(name.startswith(("speed", "yaw_rate", "lateral")) for name in kept)  # noise


def test_the_svm_is_scikit_learn_s(tasks, tmp_path):
    data, random = tasks["crash_detection"][1], np.random.default_rng(0)
    train, validation = (
        Labelled((random.normal(size=(len(w), 4)) + w.target[:, None]).astype("f4"), w)
        for w in (data.train, data.validation)
    )
    svm = build_classifier(
        {"kind": "svm", "c": [2], "gamma": [0.8], "max_rows": 9999, "refit": False}, ""
    )
    odds = np.log(svm.fit(train, validation, Context(tmp_path, 0))) @ [-1, 1]
    mean, spread = train.features.mean(axis=0), train.features.std(axis=0)
    reference = SVC(C=2, gamma=0.8 / 4).fit((train.features - mean) / spread, data.train.target)
    margins = reference.decision_function((validation.features - mean) / spread)
    assert np.corrcoef(odds, margins)[0, 1] > 0.9999


@given(st.integers(0, 999), st.integers(4, 101), st.sampled_from([0, 300]))
def test_the_handcrafted_features_are_numpy_s_and_scipy_s(seed, length, offset):
    x = (offset + np.random.default_rng(seed).normal(size=length).cumsum()).astype("f4")
    found = handcrafted(torch.from_numpy(x)[None, None])[0]
    x = x.astype(float)
    centred, first, second = x - x.mean(), abs(np.diff(x)).mean(), abs(np.diff(x, 2)).mean()
    power = signal.periodogram(x, return_onesided=False)[1][1 : length // 2 + 1]
    expected = [x.max(), x.min(), *np.percentile(x, [20, 50, 80]), stats.iqr(x), x.mean(), x.std()]
    expected += [stats.skew(x), stats.kurtosis(x), np.count_nonzero(np.diff(np.sign(centred)))]
    expected += [np.correlate(centred, centred, "full")[length] / (centred @ centred)]
    expected += [first, second, first / x.std(), second / x.std()]
    expected += [(abs(np.fft.rfft(x)) ** 2).sum() / length, stats.entropy(power)]
    assert len(MEASURES) == len(expected) == 18
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("length", [1, 2, 25])
def test_features_of_a_constant_or_tiny_window_are_finite(length):
    series = torch.full((2, 3, length), 0.1)
    assert handcrafted(series).view(6, 18)[:, 7:16].eq(0).all()
    assert handcrafted(series).isfinite().all()
    assert scales.scale_statistics(series).view(6, len(scales.MEASURES)).isfinite().all()
