"""task=crash_detection, through the command."""

import io
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score

import zoo
from datamodules.recordings import Event
from zoo.cli import main
from zoo.config import compose
from zoo.tasks import build_task

import fakes
from conftest import scores

TASK = "task=crash_detection"
FEW = [TASK, "data.vehicles=15"]
DEFAULTS = compose([TASK])["task"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crash")
    assert main(["train", *FEW, f"output_dir={folder}"]) == 0
    return folder


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drives")
    assert main(["simulate", *FEW, "--out", str(folder)]) == 0
    return folder


def test_the_scores_are_scikit_learn_s(run):
    frame, found = pd.read_csv(run / "predictions.csv"), scores(run)
    assert set(frame["prediction"]) == set(frame["target"]) == {0, 1}
    alone = frame[frame["near_crash_recording"] == 0]
    for name, part in (("macro_f1", frame), ("macro_f1_crashes", alone)):
        expected = f1_score(part["target"], part["prediction"], average="macro")
        assert found[name] == pytest.approx(expected)
    expected = average_precision_score(frame["target"], frame["score"])
    assert found["average_precision"] == pytest.approx(expected)
    events = frame[frame["target"] == 1].groupby("recording")["prediction"].max()
    assert found["event_recall"] == pytest.approx(events.mean())
    assert 0.75 < found["macro_f1"] < 1
    assert scores(run, "constant")["macro_f1"] < 0.5
    assert "Jacobian score" in (run / "report.html").read_text("utf-8")


def test_events_are_the_runs_of_positive_windows(roadzoo, run, drives):
    windows = zoo.load(run / "model").predict(drives)
    events = pd.read_csv(
        io.StringIO(roadzoo("predict", run / "model", drives, "--format", "events").out)
    )
    assert list(events) == ["recording", "start_s", "end_s", "peak_score", "alarm_s", "verdict"]
    covered = windows.merge(events).query("alarm_s <= time_s <= end_s")
    assert covered["prediction"].all()
    assert len(covered) == windows["prediction"].sum()
    peaks = covered.groupby(["recording", "start_s"])
    np.testing.assert_allclose(peaks["score"].max(), peaks["peak_score"].first())
    assert (
        len(events)
        == (
            windows.groupby("recording")["prediction"].diff().fillna(windows["prediction"]) > 0
        ).sum()
    )
    refusal = roadzoo("predict", run / "model", drives, "--format", "submission").refusal()
    assert "has no submission" in refusal


def test_a_calm_drive_has_no_event_and_that_is_no_error(roadzoo, run, drives):
    calm = pd.read_csv(drives / "drives/v1_1.csv")
    calm.iloc[:, 1:] = [10.0, 20, 0, 0, 0, 0]
    calm.iloc[:, 1:-1] += np.random.default_rng(0).normal(0, 0.05, (len(calm), 5))
    calm.to_csv("calm.csv", index=False)
    result = roadzoo("predict", run / "model", "calm.csv", "--format", "events")
    assert (result.code, result.out) == (0, "recording,start_s,end_s,peak_score,alarm_s,verdict\n")


@given(st.integers(0, 40), st.integers(0, 20), st.integers(1, 9), st.sampled_from([0, 2]))
def test_a_window_is_positive_if_more_than_half_of_it_is_in_the_event(start, length, span, ahead):
    changes = {"span_s": span, "look_ahead_s": ahead, "short_events": "ignore"}
    task = build_task(DEFAULTS | changes)
    drive = fakes.recording(range(50), events=(Event("Near-Crash", start, start + length, start),))
    windows = task.label(fakes.sampler(12).fit([drive])([drive], Counter()), [drive])
    judged = windows[:][:, 0, 12 - ahead - span : 12 - ahead]
    assert windows.index["time_s"].tolist() == judged[:, -1].tolist()
    inside = (judged >= start) & (judged <= start + length)
    assert windows.target.tolist() == (inside.mean(axis=1) > 0.5).tolist()


def test_a_window_that_holds_an_instant_is_positive():
    task = build_task(compose([TASK, "task.span_s=4"])["task"])
    drive = fakes.recording(range(20), events=(Event("collision", 9, 9, 9),))
    windows = task.label(fakes.sampler(4).fit([drive])([drive], Counter()), [drive])
    assert windows.index.query("target == 1")["time_s"].tolist() == [9, 10, 11, 12]


def test_a_user_s_columns_become_channels_unless_they_give_the_answer_away(roadzoo, drives):
    shutil.copytree(drives, "own")
    for number, path in enumerate(sorted(Path("own/drives").iterdir())):
        log = pd.read_csv(path).rename(columns={"speed": "Wheel Speed"})
        log["brake"] = log["brake"].map({0: "Off", 1: "On"})
        log = log.assign(
            n=log.index + 5, car=number, is_crash=log["pedal"] > 9, odo=log["Wheel Speed"].cumsum()
        )
        log.to_csv(path, sep=";", decimal=",")
    files = [TASK, "model=baseline", "data=recordings", "data.path=own"]
    result = roadzoo("train", *files, "output_dir=run")
    model = zoo.load("run/model")
    assert {channel.name: channel.categories for channel in model.sampler.fitted.channels} == {
        **dict.fromkeys(["pedal", "wheel_speed", "yaw_rate"]),
        **dict.fromkeys(["lateral_acceleration", "longitudinal_acceleration"]),
        "brake": ("off", "on"),
        "horizontal_acceleration": None,
    }
    assert all(f"column {name} left out" in result.err for name in ("n", "car", "is_crash", "odo"))
    assert scores("run")["macro_f1"] > 0.7
    in_ms = log.assign(time_s=log["time_s"] * 1000).rename(columns={"time_s": "t_ms"})
    mapped = model.predict(in_ms, columns={"time": "t_ms"}, units={"time": "ms"})
    np.testing.assert_allclose(mapped["score"], model.predict(path)["score"], atol=1e-4)

    assert roadzoo("train", "model=baseline", *files[2:], "output_dir=time").code == 0
    path.write_text(path.read_text().replace(";0,0;", ";oops;", 1))
    assert "'oops' is not a number" in roadzoo("train", *files).refusal()


def test_unknown_or_untimed_labels_are_refused(roadzoo, drives):
    shutil.copytree(drives, "own")
    files, events = [TASK, "data=recordings", "data.path=own"], Path("own/events.csv")
    events.write_text(events.read_text().replace("near_crash", "skid"))
    assert "'skid' is not in task.crashes" in roadzoo("train", *files).refusal()
    events.unlink()
    pd.read_csv("own/recordings.csv").assign(label="crash").to_csv("own/recordings.csv")
    assert "labelled crash, but not when" in roadzoo("train", *files).refusal()


def test_a_submission_for_the_contest(roadzoo):
    for name, seed in (("train", 0), ("test", 1)):
        fleet = ["data.vehicles=40", "data.minutes=8", f"data.seed={seed}"]
        assert roadzoo("simulate", "--out", name, *fleet).code == 0
    files = ["data=iov_contest", "data.path=train", "output_dir=run"]
    assert roadzoo("train", TASK, *files).code == 0
    truth = pd.read_csv("test/train_labels.csv", parse_dates=["CollectTime"])
    Path("test/train_labels.csv").unlink()
    pd.read_csv("test/train/1.csv")[:3].assign(车号=41).to_csv("test/train/41.csv", index=False)
    assert (
        roadzoo("predict", "run/model", "test", "--format", "submission", "--out", "s.csv").code
        == 0
    )
    found = pd.read_csv("s.csv", parse_dates=["CollectTime"])
    assert Path("s.csv").read_text("utf-8").startswith("车号,Label,CollectTime\n1,")
    assert found["车号"].tolist() == list(range(1, 42))
    assert found["Label"].tolist() == [*truth["Label"], 0]
    assert (found["CollectTime"] - truth["CollectTime"]).abs().max().total_seconds() <= 6


def test_look_ahead_is_named_wherever_a_score_is(roadzoo):
    result = roadzoo("train", *FEW, "model=baseline", "task.look_ahead_s=2.4", "output_dir=run")
    pages = [Path("run", name).read_text("utf-8") for name in ("report.html", "model/README.md")]
    assert all("2.4 s of look-ahead" in text for text in (result.out, *pages))


def test_the_paper_s_recipe(roadzoo):
    paper = ["experiment=crash_detection_paper", "data.vehicles=25", "trainer.max_epochs=2"]
    assert roadzoo("train", *paper, "output_dir=run").code == 0
    estimator = zoo.load("run/model").estimator
    assert estimator.classifier.machine.vectors.shape[1] == 1000 + 3
    assert not pd.read_csv("run/predictions.csv")["near_crash_recording"].any()
    assert scores("run")["macro_f1"] > 0.7
    assert "kept 3 of 72 features" in Path("run/report.html").read_text("utf-8")


def test_the_protocol_on_100_car(roadzoo, real_data):
    real = ["data=hundred_car", f"data.path={real_data / 'hundred_car'}", "output_dir=run"]
    assert roadzoo("train", TASK, "model=baseline", *real).code == 0
    assert scores("run")["macro_f1"] > 0.8
    assert len(zoo.load("run/model").predict(real_data / "hundred_car")) == 20_251
