"""What every model folder promises, through the command and through Python."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

import zoo

import fakes
from conftest import ROOT, finish, start

ANSWERS = ["score", "prediction", "collision_probability", "time_to_collision_s", "warning"]


def assert_same(found, expected):
    pd.testing.assert_frame_equal(
        found[ANSWERS].reset_index(drop=True),
        expected[ANSWERS].reset_index(drop=True),
        atol=1e-4,
        rtol=0,
    )


def test_a_reloaded_model_repeats_the_run(roadzoo, any_run, study):
    moved = shutil.copytree(any_run / "model", "elsewhere")
    assert roadzoo("predict", moved, study, "--out", "p.csv").code == 0
    ran = pd.read_csv(any_run / "predictions.csv")
    again = ran[["recording", "time_s"]].merge(pd.read_csv("p.csv"), how="left")
    assert_same(again, ran)
    assert again["target"].equals(ran["target"])


def test_a_file_without_labels_a_frame_and_standard_output_agree(roadzoo, any_run):
    frame = fakes.clip(1)
    printed = roadzoo("predict", any_run / "model", fakes.write_clip(frame, "clip.txt")).out
    predictions = zoo.load(any_run / "model").predict(frame)
    assert list(predictions) == ["recording", "time_s", *ANSWERS]
    assert predictions["time_s"].tolist() == [n / 2 for n in range(20, 44)]
    assert_same(pd.read_csv(io.StringIO(printed)), predictions)


@pytest.mark.parametrize(("start", "end"), [(0, 101), (0, 163), (5, 220), (75, 200)])
def test_cutting_a_recording_changes_no_prediction_that_is_left(any_run, start, end):
    model, frame = zoo.load(any_run / "model"), fakes.clip(1)
    frame.loc[70:82, [4, 9, 77]] = None  # a filled hole must not carry anything across the cut
    whole, part = model.predict(frame), model.predict(frame[start:end])
    assert model.context_s == 10
    kept = whole["time_s"].between(start / 10 + model.context_s, (end - 1) / 10)
    assert_same(part, whole[kept])


def test_neither_the_clock_nor_the_id_is_an_input(any_run):
    model, frame = zoo.load(any_run / "model"), fakes.clip(1)
    shifted = frame.copy()
    shifted[[0, 1, 2]] += 777
    assert_same(model.predict(shifted), model.predict(frame))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_predicts_what_a_cpu_does(network_run, study):
    assert_same(*(zoo.load(network_run / "model", d).predict(study) for d in ("cuda", "cpu")))


def test_good_inputs_are_finished_and_bad_ones_named(roadzoo, boosting_run):
    good = fakes.write_clip(fakes.clip(1), "good.txt")
    short = fakes.write_clip(fakes.clip(2)[:50], "short.txt")
    Path("other.csv").write_text(fakes.CONTEST_LOG, "utf-8")
    inputs = [short, good, "other.csv", "lost"]
    message = roadzoo("predict", boosting_run / "model", *inputs, "--out", "p.csv").refusal()
    assert "short.txt: No recording is long enough" in message
    assert "other.csv is not a 100-Car series" in message
    assert "lost does not exist" in message
    assert set(pd.read_csv("p.csv")["recording"]) == {1}


def test_no_input_is_overwritten(roadzoo, boosting_run, study):
    model, data = shutil.copytree(boosting_run / "model", "m"), Path(shutil.copytree(study, "d"))
    clip = data / "HundredCar_Public_8000.txt"
    for out in (clip, data / fakes.EVENT_TABLE, Path(model, "manifest.json")):
        before = out.read_bytes()
        assert "one of the inputs" in roadzoo("predict", model, clip, "--out", out).refusal()
        assert out.read_bytes() == before
    for _ in range(2):
        assert roadzoo("predict", model, data, "--out", data / "p.csv").code == 0


def test_users_text_stays_text(roadzoo):
    assert roadzoo("simulate", "--out", "fleet", "data.vehicles=40", "data.minutes=8").code == 0
    for path in Path("fleet").rglob("*.csv"):
        frame = pd.read_csv(path).replace("有人", "<b>[x](y)")
        frame.assign(车号="=<i>" + frame["车号"].astype(str)).to_csv(path, index=False)
    files = ["data=iov_contest", "data.path=fleet"]
    assert roadzoo("train", "model=boosting", *files, "output_dir=run").code == 0
    assert pd.read_csv("run/predictions.csv")["recording"].str.startswith("'=<i>").all()
    assert "=&lt;i&gt;" in Path("run/report.html").read_text("utf-8")
    assert r"\<b\>\[x\](y)" in Path("run/model/README.md").read_text("utf-8")


def test_a_model_folder_holds_no_path_and_no_pickle(any_run, study):
    files = list((any_run / "model").rglob("*.*"))
    assert {path.suffix for path in files} <= {".json", ".md", ".safetensors", ".txt"}
    assert not any(str(study.parent).encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=99), "Upgrade roadzoo"),
        (lambda m: m.clear(), "not written by roadzoo"),
        (lambda m: m["estimator"].update(kind="os.system"), "no estimator of kind"),
        (lambda m: m["estimator"]["params"]["network"].update(name="hf-hub:a/b"), "no network"),
        (lambda m: m["estimator"]["params"]["network"].update(stages=3), "does not fit"),
        (lambda m: m["sha256"].update({"weights.safetensors": "0"}), "missing or damaged"),
    ],
)
def test_a_damaged_or_foreign_folder_is_refused(roadzoo, network_run, study, change, message):
    path = Path(shutil.copytree(network_run / "model", "m"), "manifest.json")
    manifest = json.loads(path.read_text("utf-8"))
    change(manifest)
    path.write_text(json.dumps(manifest))
    assert message in roadzoo("predict", "m", study).refusal()


def test_a_run_folder_in_place_of_its_model_is_pointed_out(roadzoo, network_run, study):
    assert f"Give {network_run / 'model'}" in roadzoo("predict", network_run, study).refusal()


def imported_by(*arguments):
    line = [sys.executable, "-X", "importtime", "-m", "zoo", *arguments]
    lines = subprocess.run(line, cwd=ROOT, capture_output=True, text=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.mark.parametrize("arguments", ["--help", "list", "train --help", "train +model.freez=1"])
def test_quick_answers_import_nothing_heavy(arguments):
    modules = imported_by(*arguments.split())
    assert "zoo.cli" in modules
    assert not modules & {"torch", "numpy", "pandas"}


def test_help_shows_the_settings_of_the_choices_beside_it(roadzoo):
    shown = roadzoo("train", "task=impact", "data=recordings", "--help")
    assert shown.code == 0
    assert all(
        text in shown.out for text in ("efficientnet_b4,", "noise_factor:", "other_columns:")
    )


def test_help_shows_a_user_s_own_experiment(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text("# @package _global_\nseed: 4711\n")
    shown = finish(start("--config-dir", tmp_path, "experiment=mine", "--help", cwd=tmp_path))
    assert shown.code == 0, shown.err
    assert "seed: 4711" in shown.out


def test_prediction_imports_no_lightning(network_run, study):
    modules = imported_by("predict", network_run / "model", study / "HundredCar_Public_8000.txt")
    assert "timm" in modules
    assert not modules & {"lightning", "matplotlib", "hydra"}


def test_a_phone_model_needs_no_timm(roadzoo, tmp_path):
    few = "task=vru", "data.people=5", "data.minutes=0.1"
    quick = "model.weights=none", "trainer.max_epochs=1", "output_dir=run"
    assert roadzoo("train", *few, *quick).code == roadzoo("simulate", *few, "--out", "d").code == 0
    modules = imported_by("predict", tmp_path / "run/model", tmp_path / "d")
    assert "zoo.networks.resnet" in modules
    assert not modules & {"timm", "torchvision", "torch._dynamo", "sympy"}
