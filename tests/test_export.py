"""`roadzoo export`: the ONNX file gives what `predict` does, or is not written."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from datamodules.sources import build_source
from zoo.config import compose

from conftest import ROOT

runtime = pytest.importorskip("onnxruntime")

CRASH = "task=crash_detection data.vehicles=6 "
NETWORK = CRASH + "training.augment.views=0 trainer.max_epochs=1 model="
VRU = "task=vru data.people=5 data.minutes=0.1 "
BACKBONE = VRU + "model.weights=none trainer.max_epochs=1 "
EXPORTS = [NETWORK + name for name in ("bilstm", "self_attention", "cnn")]
EXPORTS += [
    NETWORK + "best",
    NETWORK + "efficientnet_b0 model.weights=none",
    BACKBONE + "stack=none task.classes=modes encoder.recurrence.dimension=6",
    VRU + "model=boosting model.trees=10 task.classes=modes stack=forest",
    VRU + "model=rocket encoder.rocket.count=8",
    "task=lethality model=mlp data.rows=900 trainer.max_epochs=1",
]


def exported(roadzoo, *overrides):
    assert (result := roadzoo("train", *overrides, "output_dir=run")).code == 0, result.err
    assert (result := roadzoo("export", "run/model", "--out", "out/m.onnx")).code == 0, result.err
    assert "Left out" not in result.out
    assert [path.name for path in Path("out").iterdir()] == ["m.onnx"]
    assert str(ROOT).encode() not in Path("out/m.onnx").read_bytes()
    return zoo.load("run/model"), runtime.InferenceSession("out/m.onnx")


def measured_windows(model, recordings):
    sampler = model.sampler.model_copy(update={"signals": model.sampler.measured})
    return sampler(recordings, Counter())[:]


@pytest.mark.parametrize("overrides", EXPORTS)
def test_an_exported_model_gives_the_model_s_scores(roadzoo, overrides):
    model, session = exported(roadzoo, *overrides.split())
    recordings = build_source(compose(overrides.split())["data"]).load(Counter()).recordings[:1]
    windows = model.sampler(recordings, Counter())
    found = session.run(["score"], {"windows": measured_windows(model, recordings)})[0]
    expected = model.task.answers(model.estimator.predict(windows), windows)["score"]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_derived_signals_and_curves_are_inside(roadzoo, on_study, study):
    model, session = exported(roadzoo, *on_study, "model=boosting")
    assert any(channel.derived for channel in model.sampler.fitted.channels)
    clip = study / "HundredCar_Public_8000.txt"
    columns = ["score", "collision_probability", "time_left_s"]
    windows = measured_windows(model, list(model.reader.read(clip, Counter())))
    found = np.transpose(session.run(columns, {"windows": windows}))
    expected = model.predict(clip)
    np.testing.assert_allclose(found[:, :2], expected[columns[:2]], rtol=1e-3, atol=1e-6)
    (threshold,) = json.loads(session.get_modelmeta().custom_metadata_map["roadzoo"])[
        "thresholds"
    ].values()
    left_s = np.where(found[:, 0] >= threshold, found[:, 2], np.nan)
    np.testing.assert_allclose(left_s, expected["time_to_collision_s"], atol=1e-4)


def test_the_impact_default_knows_an_unknown_frame(roadzoo, impact_run):
    result = roadzoo("export", impact_run / "model", "--out", "m.onnx")
    assert "as support vectors" in result.out, result.err
    model = zoo.load(impact_run / "model")
    assert roadzoo("simulate", "task=impact", "data.vehicles=1", "--out", "data").code == 0
    frames = measured_windows(model, list(model.reader.read(Path("data"), Counter())))
    frames[::2] = np.random.default_rng(0).normal(size=frames[::2].shape)
    score, unknown = runtime.InferenceSession("m.onnx").run(
        ["score", "unknown"], {"windows": frames}
    )
    expected = model.predict(frames)
    np.testing.assert_allclose(score, expected["score"], atol=1e-4)
    np.testing.assert_array_equal(unknown, expected["prediction"] == "unknown")
    assert 0 < unknown.mean() < 1


def test_the_manual_s_program_scores_a_log_as_predict_does(roadzoo):
    model, session = exported(roadzoo, "task=modes", *BACKBONE.split()[1:])
    assert [own.name for own in session.get_inputs()] == ["windows", "state"]
    Path("out/m.onnx").rename("model.onnx")
    assert roadzoo("simulate", "task=modes", "data.people=1", "--out", "data").code == 0
    log = pd.concat(pd.read_csv(trip)[:500] for trip in sorted(Path("data/trips").iterdir()))
    log.assign(time_s=np.arange(len(log)) / model.sampler.fitted.rate_hz).to_csv(
        "log.csv", index=False
    )
    page = (ROOT / "docs/publishing.md").read_text("utf-8")
    exec(re.search(r"```python\n(import json.*?)```", page, re.DOTALL)[1], program := {})
    expected = model.predict("log.csv")["score"]
    np.testing.assert_allclose(program["scores"], expected, atol=1e-4)
    assert expected.std() > 0.01


def test_what_cannot_be_whole_is_refused_or_named(roadzoo, on_study, study, boosting_run):
    for name, more in (("alone", []), ("both", ["stack=ensemble"])):
        assert roadzoo("train", *on_study, "model=mlp", *more, f"output_dir={name}").code == 0
    clip = study / "HundredCar_Public_8000.txt"
    result = roadzoo("export", "both/model", "--out", "m.onnx", "--check", clip, "--network-only")
    alone, both = (zoo.load(f"{name}/model").predict(clip)["score"] for name in ("alone", "both"))
    assert "Left out: the part boosting; the mean" in result.out
    assert f"by up to {(alone - both).abs().max():.3f}" in result.out
    trees = roadzoo("export", boosting_run / "model", "--out", "b.onnx", "--network-only")
    assert "no network" in trees.refusal()
    assert "no .onnx file" in roadzoo("export", "both/model", "--out", "both/run.json").refusal()
    few = "data.vehicles=10", "data.pushes=3"
    assert roadzoo("train", "task=impact", "model=templates", *few, "output_dir=dtw").code == 0
    assert "no ONNX form" in roadzoo("export", "dtw/model", "--out", "b.onnx").refusal()
    assert not Path("b.onnx").exists()
