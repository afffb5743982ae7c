"""Ready models: those in the package, and the mechanism, on a small one that is built here."""

import io
import json
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import timm
import yaml

import zoo
from datamodules.readers.plain import with_plain_input
from datamodules.signals import AXES
from datamodules.sources import build_source
from datamodules.windows import Channel, InputSpec
from zoo.artifacts import ready
from zoo.cli import main
from zoo.runs.ready_models import ReadyRecipe, package, recipe_names

import fakes
from conftest import ROOT, contents

CHANNELS = ["speed", "longitudinal_acceleration", "lateral_acceleration"]
RECIPE = {
    "about": "Finds made-up crashes.",
    "input": "Speed and two accelerations.",
    "overrides": [
        *("task=crash_detection", "data=hundred_car", "data.path=${oc.env:ROADZOO_DATA}"),
        *("model=resnet18", "model.stages=1", "model.freeze=0.5", "trainer=cpu", "split.folds=2"),
        *("trainer.max_epochs=1", "sampler.train_stride_s=null"),
        f"sampler.channels=[{','.join(CHANNELS)}]",
    ],
    "data": "Clips from the [tests](https://example.org).",
    "licences": "No terms.",
    "not_for": "Real roads.",
    "sample": ["task=crash_detection", "data.vehicles=2"],
}


@pytest.mark.parametrize("name", sorted({*recipe_names(), *ready.names()}))
def test_each_ready_model_of_the_package(roadzoo, name):
    result = roadzoo("ready", "check", name)
    assert (result.code, result.out) == (0, f"{name} is sound.\n"), result.err
    assert not json.loads((ready.FOLDER / name / "manifest.json").read_bytes())["simulated"]


def test_they_are_small_and_git_keeps_their_weights():
    assert sum(ready.size_bytes(ready.FOLDER / name) for name in ready.names()) <= 10_000_000
    if (ROOT / ".git").exists():
        paths = ["zoo/artifacts/ready/x/base0/weights.safetensors", "run/weights.safetensors"]
        ignored = subprocess.check_output(["git", "check-ignore", *paths], cwd=ROOT, text=True)
        assert ignored.split() == paths[1:]


@pytest.fixture(scope="module")
def built(study, tmp_path_factory):
    """A package with the ready model `tiny`, its run, and a stand-in for the published weights."""
    folder = tmp_path_factory.mktemp("ready")
    (folder / "package").mkdir()
    (folder / "package/tiny.yaml").write_text(yaml.safe_dump(RECIPE))
    safetensors.torch.save_file(timm.create_model("resnet18").state_dict(), folder / "hub")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROADZOO_DATA", str(study))
        patch.setattr(ready, "FOLDER", folder / "package")
        patch.setattr("zoo.networks.weights.from_hub", lambda *_: folder / "hub")
        patch.setattr("zoo.reports.figures.save", lambda drawing, target: None)  # for speed
        assert main(["ready", "build", f"output_dir={folder / 'run'}"]) == 0
    return folder


@pytest.fixture
def tiny(built, tmp_path, monkeypatch):
    monkeypatch.setattr(ready, "FOLDER", shutil.copytree(built / "package", tmp_path / "package"))
    monkeypatch.setattr("zoo.networks.weights.from_hub", lambda *_: built / "hub")
    return ready.FOLDER / "tiny"


@pytest.fixture
def clip(study):
    return study / "HundredCar_Public_8000.txt"


def test_it_holds_only_what_was_trained_and_answers_as_its_run(roadzoo, built, tiny, study):
    published = safetensors.torch.load_file(built / "hub").values()
    kept = safetensors.torch.load_file(tiny / "weights.safetensors").values()
    assert not any(a.equal(b) for a in kept if a.ndim for b in published if a.shape == b.shape)
    assert any(tensor.ndim == 4 for tensor in kept)  # the blocks that were tuned
    expected = zoo.load(built / "run/model").predict(study)
    pd.testing.assert_frame_equal(zoo.load("tiny").predict(study), expected)
    card = (tiny / "README.md").read_text("utf-8")
    texts = [RECIPE[key] for key in ("about", "input", "data", "licences", "not_for")]
    assert all(text in card for text in [*texts, 'zoo.load("tiny")', "cross-validated"])
    assert re.search(r"tiny +Finds.*\n +Input: Speed.*\n +Score: macro F1 0\.", roadzoo("list").out)


def test_a_fetched_folder_needs_no_hub(roadzoo, built, tiny, clip, monkeypatch):
    assert roadzoo("fetch", "tiny", "--out", "a/mine").code == 0
    assert "not a new folder" in roadzoo("fetch", "tiny", "--out", "a").refusal()
    assert "no ready model tin" in roadzoo("fetch", "tin").refusal()
    expected = roadzoo("predict", "tiny", clip).out

    safetensors.torch.save_file(timm.create_model("resnet18").state_dict(), "other")
    monkeypatch.setattr("zoo.networks.weights.from_hub", lambda *_: Path("other"))
    assert "does not hold the weights" in roadzoo("predict", "tiny", clip).refusal()

    def offline(*_):
        raise zoo.UserError

    monkeypatch.setattr("zoo.networks.weights.from_hub", offline)
    assert "roadzoo fetch" in roadzoo("predict", "tiny", clip).refusal()
    assert roadzoo("predict", "a/mine", clip).out == expected


def test_it_reads_plain_tables_and_its_own_format(roadzoo, tiny, study, clip, monkeypatch):
    model = zoo.load("tiny")
    expected = model.predict(clip)["score"]
    (recording,) = model.reader.read(clip, Counter())
    table = pd.DataFrame({"time_s": recording.time_s} | {n: recording.signals[n] for n in CHANNELS})
    Path("logs").mkdir()
    in_km_h = table.assign(speed=table["speed"] * 3.6)
    in_km_h.rename(columns={"speed": "speed (km/h)"}).to_csv("logs/a.csv", index=False)
    raw = pd.read_csv(clip, header=None, na_values=".")
    found = [model.predict(source) for source in (table, raw, "logs")]
    found += [model.stream().push(rows) for rows in (table, raw)]
    found.append(model.predict(in_km_h, units={"speed": "km/h"}))
    for frame in found:
        np.testing.assert_allclose(frame["score"], expected, atol=1e-4)
    table.drop(columns="speed").to_csv("bad.csv", index=False)
    assert "has no column speed" in roadzoo("predict", "tiny", "bad.csv").refusal()

    # A long file of several clips is no single stream.
    clips = sorted(study.glob("HundredCar_Public_*.txt"))[:2]
    Path("both.txt").write_bytes(b"".join(path.read_bytes() for path in clips))
    monkeypatch.setattr("datamodules.tables.blocks._LONG_BYTES", 100)
    assert model.predict("both.txt")["recording"].nunique() == 2
    assert model.reader.reads_in_blocks(Path("logs/a.csv"))


def test_it_keeps_no_unit_of_its_training_files():
    trained = build_source({"kind": "recordings", "units": {"acc": "g"}}).reader()
    signals = InputSpec(channels=[Channel(name=n, unit="m/s²") for n in list(AXES)[:3]], rate_hz=50)
    for reader, in_g in ((trained, True), (with_plain_input(trained, signals), False)):
        (recording,) = reader.read_table(fakes.motion(), Counter())
        assert (recording.units["acc_x"] == "g") == in_g


def test_every_command_takes_its_name(roadzoo, tiny, study, on_study, clip):
    assert '"score"' in roadzoo("watch", "tiny", "--replay", clip).out
    assert "trained on some of this data" in roadzoo("evaluate", "tiny", study).out
    tune = ["task=crash_detection", "model=finetune", "model.source=tiny", "trainer.max_epochs=1"]
    assert "partly on its own training data" in roadzoo("train", *tune, *on_study).out


def test_a_folder_of_that_name_wins(roadzoo, tiny, boosting_run):
    assert "or a ready model: tiny" in roadzoo("predict", "./tiny", "x.csv").refusal()
    Path("tiny").mkdir()
    assert zoo.load("tiny").task.kind == "crash_detection"
    shutil.copytree(boosting_run / "model", "tiny/model")
    assert "give tiny/model" in roadzoo("predict", "tiny", "x.csv").err
    shutil.copytree(boosting_run / "model", "tiny", dirs_exist_ok=True)
    assert zoo.load("tiny").task.kind == "collision_time"


def test_a_refused_model_changes_nothing(built, tiny, impact_run, monkeypatch):
    before, recipe = contents(ready.FOLDER), ReadyRecipe.read("tiny")
    with pytest.raises(zoo.UserError, match="may hold no training sample"):
        package("tiny", recipe, impact_run)
    with pytest.raises(zoo.UserError, match="local path"):
        package("tiny", recipe.model_copy(update={"data": "In /home/me/clips"}), built / "run")
    monkeypatch.setattr(ready, "MOST_BYTES", ready.size_bytes(tiny) * 1.5)
    with pytest.raises(zoo.UserError, match="the limit is"):
        package("second", recipe, built / "run")
    assert contents(ready.FOLDER) == before


def test_the_check_finds_a_stale_model(roadzoo, tiny):
    assert "in its recipe" in roadzoo("ready", "build", "tiny", "seed=1").refusal()
    recipe, listing = tiny.with_suffix(".yaml"), tiny / "listing.json"
    recipe.write_text(yaml.safe_dump(RECIPE | {"sample": "time_s,speed\n0,1\n"}))
    assert "does not score the sample" in roadzoo("ready", "check").err
    content = json.loads(listing.read_text())
    listing.write_text(json.dumps(content | {"probe_scores": content["probe_scores"][::-1]}))
    assert "no longer gives the scores" in roadzoo("ready", "check").refusal()
    recipe.write_text(yaml.safe_dump(RECIPE | {"not_for": "Anything."}))
    assert "not built from its present recipe" in roadzoo("ready", "check").refusal()


def test_the_page_shows_events_and_refusals_and_overwrites_no_input(roadzoo, tiny, clip):
    shutil.copy(clip, "clip.txt")
    Path("<b>.csv").write_text("a,b\n1,2\n")
    command = ["predict", "tiny", "clip.txt", "<b>.csv", "--format", "events"]
    result = roadzoo(*command, "--report", "out/page.html")
    assert (result.code, result.out) == (1, roadzoo(*command).out)
    page = Path("out/page.html").read_text("utf-8")
    assert "Refused (1)" in page
    assert ("&lt;b&gt;.csv" in page, "<b>" in page, "src=" in page) == (True, False, False)
    assert page.count(". 8000</h3>") == len(pd.read_csv(io.StringIO(result.out)))
    for target in ("clip.txt", tiny / "manifest.json"):
        assert "one of the inputs" in roadzoo(*command, "--report", target).refusal()
    assert "one file" in roadzoo(*command, "--report", "x", "--out", "./x").refusal()
    assert Path("clip.txt").read_bytes() == clip.read_bytes()
    assert roadzoo("predict", "tiny", "<b>.csv", "--report", "none.html").code == 1
    assert "There is no prediction" in Path("none.html").read_text("utf-8")


def test_a_task_s_page_sees_each_recording_with_its_signals_and_clock(roadzoo, tiny, monkeypatch):
    from zoo.reports.predictions import PredictionPage

    heard = []

    class Review(PredictionPage):
        def see(self, predicted):
            return predicted.started, predicted.signals()["speed"].max(), len(predicted.predictions)

        def values(self, gathered):
            heard.append(gathered)
            return {"tables": {}, "heading": "A review"}

    monkeypatch.setattr("zoo.reports.tasks.crash_detection.PAGE", Review, raising=False)
    assert roadzoo("simulate", "task=crash_detection", "data.vehicles=1", "--out", "d").code == 0
    table = pd.read_csv(Path("d", pd.read_csv("d/recordings.csv")["path"][0]))
    start, speed = pd.Timestamp("2025-03-01 08:30"), table["speed"]
    table = table.assign(time=start + pd.to_timedelta(table.pop("time_s"), unit="s"))
    table.assign(speed=speed * 3.6).rename(columns={"speed": "speed (km/h)"}).to_csv("a.csv")
    result = roadzoo("predict", "tiny", "a.csv", "--out", "p.csv", "--report", "p.html")
    assert result.code == 0, result.err
    windows = len(pd.read_csv("p.csv"))
    assert heard[0].kept == [(start, pytest.approx(speed.max()), windows)]
    assert len(heard[0].predictions) == windows
    assert "<h1>A review</h1>" in Path("p.html").read_text("utf-8")
