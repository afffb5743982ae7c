"""Sets of sensors, ordinary driving, thresholds by alarms an hour, and the review page."""

import io
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import zoo
from datamodules import derived, sensors
from datamodules.windows import Channel, InputSpec
from zoo.cli import main
from zoo.tasks.alarms import WATCHED, AlarmCurve, rate_interval

from conftest import metrics, prepared

SPEED, FORWARD, SIDEWAYS = THREE = ["speed", "longitudinal_acceleration", "lateral_acceleration"]
QUICK = ["model=baseline", "model.trees=40", "data=recordings"]
UNKNOWN = "rate of false alarms is unknown"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """`fleet` has events, and some of its files lack the pedal. `calm` has three signals."""
    folder = tmp_path_factory.mktemp("alarms")
    for name, seed, size in (("fleet", 0, "data.minutes=0.75"), ("other", 1, "data.minutes=4")):
        words = ["task=crash_detection", "data.vehicles=10", size, f"data.seed={seed}"]
        assert main(["simulate", *words, "--out", str(folder / name)]) == 0
    for path in folder.glob("fleet/drives/v[12]_*.csv"):
        pd.read_csv(path).drop(columns="pedal").to_csv(path, index=False)
    (folder / "calm").mkdir()
    eventful = {*pd.read_csv(folder / "other/events.csv")["path"]}
    for name in sorted({*pd.read_csv(folder / "other/recordings.csv")["path"]} - eventful):
        log = pd.read_csv(folder / "other" / name)
        log[["time_s", *THREE]].to_csv(folder / "calm" / Path(name).name, index=False)
    return folder


@pytest.fixture(scope="module")
def run(data):
    words = [
        f"data.path={data / 'fleet'}",
        f"data.ordinary={data / 'calm'}",
        f"output_dir={data / 'run'}",
    ]
    assert main(["train", "task=crash_detection", *QUICK, *words]) == 0
    return data / "run"


@pytest.fixture(scope="module")
def crash(data):
    """A log with a crash, and when that starts."""
    event = pd.read_csv(data / "other/events.csv").query("label == 'crash'").iloc[0]
    return pd.read_csv(data / "other" / event["path"]), event["start_s"]


def test_a_run_scores_each_set_of_sensors_and_counts_false_alarms(run):
    sets = metrics(run)["sensor_sets"]
    assert [len(name.split(", ")) for name in sets] == [6, 5, 3]
    assert all(own["macro_f1"]["value"] > 0.7 for own in sets.values())
    rate = metrics(run)["scores"]["model"]["alarms_per_hour"]
    assert rate["low"] <= rate["value"] < rate["high"]
    assert all(name in (run / "model/README.md").read_text("utf-8") for name in sets)
    assert "Events found against false alarms" in (run / "report.html").read_text("utf-8")
    assert not pd.read_csv(run / "predictions.csv")["recording"].str.contains("calm").any()


def test_the_final_model_s_curve_rests_on_every_ordinary_hour(roadzoo, data):
    words = [f"data.path={data / 'fleet'}", f"data.ordinary={data / 'calm'}", "split.folds=2"]
    command = ["task=crash_detection", *QUICK, "task.copies=0", "split.fold=all", "output_dir=run"]
    assert roadzoo("train", *command, *words).code == 0
    (curve,) = zoo.load("run/model").task.alarm_curves
    tested = metrics("run")["sensor_sets"][curve.sensors]
    assert curve.hours == pytest.approx(tested["ordinary_hours"]["value"])


def test_a_range_is_not_passed_over_for_a_lateral_acceleration():
    sets = [tuple(THREE), (SPEED, FORWARD, "lead_range")]
    assert sensors.choose(sets, "log", [*THREE, "lead_range"]) == sets[1]


def test_no_ordinary_group_is_in_two_parts(data):
    words = ["task=crash_detection", *QUICK, f"data.path={data / 'fleet'}"]
    split = prepared([*words, f"data.ordinary={data / 'calm'}"])[1]
    parts = [{*part.index["group"]} for part in (split.train, split.held_out, split.further)]
    assert all(any("calm" in group for group in part) for part in parts)
    assert sum(map(len, parts)) == len(set().union(*parts))
    assert not parts[0] & {*split.groups.validation, *split.groups.test}


def test_a_log_is_read_from_the_largest_tested_set_that_it_has(run, crash):
    model, (log, start_s) = zoo.load(run / "model"), crash
    three, notes = model.predict(log[["time_s", *THREE]]), Counter()
    assert three.query("prediction == 1")["time_s"].between(start_s, start_s + 5).any()
    assert not np.allclose(three["score"], model.predict(log)["score"], atol=1e-3)
    four = model.predict(log[["time_s", "yaw_rate", *THREE]], notes=notes)
    pd.testing.assert_frame_equal(four, three)
    assert any("yaw_rate unused" in note for note in notes)
    with pytest.raises(zoo.UserError, match="lacks lateral_acceleration, and the model was not"):
        model.predict(log.drop(columns=SIDEWAYS))

    stream, rows = model.stream(), log[["time_s", *THREE]]
    live = pd.concat(stream.push(rows[at : at + 170]) for at in range(0, len(rows), 170))
    pd.testing.assert_frame_equal(live.reset_index(drop=True), three, check_dtype=False, atol=1e-4)


def test_missing_signals_are_estimated_from_the_past_alone():
    names = [SPEED, FORWARD, "lead_range", "lead_range_rate"]
    signals = InputSpec(channels=[Channel(name=name, unit="") for name in names], rate_hz=10)
    time_s = np.arange(60) / 10
    range_m = 50 - 4 * time_s + 20 * (time_s >= 4)  # then another vehicle is the target
    values = np.stack([20 - 2 * time_s, time_s, range_m, time_s], axis=1).astype("f4")
    found = derived.from_sensors(values, signals, [SPEED, "lead_range"])
    np.testing.assert_allclose(found[:, 1], [np.nan] * 10 + [-2] * 50, atol=1e-3)
    unknown = [np.nan] * 5
    np.testing.assert_allclose(found[:, 3], unknown + [-4] * 35 + unknown + [-4] * 15, atol=1e-3)
    early = derived.from_sensors(values[:30], signals, [SPEED, "lead_range"])
    np.testing.assert_array_equal(early, found[:30])


@given(st.lists(st.integers(1, 30), min_size=1, max_size=60), st.integers(1, 3), st.floats(0.1, 9))
def test_a_threshold_raises_no_more_alarms_than_were_asked_for(levels, gap_s, allowed):
    score = np.array(levels) / 31
    frame = pd.DataFrame({"recording": "a", "time_s": range(len(score)), "score": score})
    curve = AlarmCurve.measure("", frame.assign(**{WATCHED: 3600 / len(score)}), gap_s)

    def alarms(threshold):
        return (np.diff(np.flatnonzero(score >= threshold), prepend=-99) > gap_s).sum()

    assert alarms(curve.threshold(allowed)) <= allowed + 1e-5
    assert curve.threshold(allowed / 2) >= curve.threshold(allowed)
    assert [alarms(level) for level in curve.scores] == list(curve.alarms)


def test_the_interval_is_poisson_s_unless_groups_differ():
    even = rate_interval(np.array([2, 2, 2]), np.ones(3))
    assert even == pytest.approx([2, stats.chi2.ppf(0.025, 12) / 6, stats.chi2.ppf(0.975, 14) / 6])
    assert rate_interval(np.zeros(3), np.ones(3)) == pytest.approx([0, 0, -np.log(0.025) / 3])
    assert rate_interval(np.array([6, 0, 0]), np.ones(3))[2] > 2 * even[2]


def test_calibrate_sets_the_threshold_on_the_user_s_own_logs(roadzoo, data, run):
    calm, rate = data / "calm", ["--alarms-per-hour", "20"]
    assert roadzoo("calibrate", run / "model", calm, *rate, "--out", "mine").code == 0
    model = zoo.load("mine")
    hours, events = len(model.predict(calm)) * 1.2 / 3600, model.events(calm)
    assert len(events) == int(20 * hours)
    assert (events["ordinary_per_hour"] <= 20).all()
    found = json.loads(roadzoo("evaluate", "mine", calm, "--ordinary", "--json").out)
    assert found["alarms_per_hour"]["value"] == pytest.approx(len(events) / hours)
    assert "Calibrated anew" in Path("mine/README.md").read_text("utf-8")

    fewer = roadzoo("predict", "mine", calm, "--format", "events", "--alarms-per-hour", "0.1")
    assert fewer.out.count("\n") == 1
    assert "too few" in fewer.err
    with pytest.warns(zoo.ResultWarning, match="too few"):
        model.predict(calm, alarms_per_hour=0.1)
    log = calm / Path(events["recording"][0]).name
    for per_hour, alarmed in (("20", True), ("0.1", False)):
        lines = roadzoo("watch", "mine", "--replay", log, "--alarms-per-hour", per_hour).out
        assert any(json.loads(line)["prediction"] for line in lines.splitlines()) == alarmed

    assert "above 0" in roadzoo("predict", "mine", calm, "--alarms-per-hour", "0").refusal()
    assert "not a new folder" in roadzoo("calibrate", "mine", calm, "--out", "mine").refusal()
    eventful = roadzoo("calibrate", "mine", data / "fleet", "--out", "bad").refusal()
    assert "is no ordinary driving" in eventful
    assert not Path("bad").exists()


def test_collision_probabilities_are_at_the_stated_rate_and_times_need_a_warning(roadzoo, data):
    run, words = Path("run"), [f"data.path={data / 'fleet'}", "task.events_per_hour=0.01"]
    assert roadzoo("train", "task=collision_time", *QUICK, *words, "output_dir=run").code == 0
    frame = pd.read_csv(run / "predictions.csv")
    assert set(frame["warning"]) == {0, 1}
    assert frame["time_to_collision_s"].notna().equals(frame["warning"] == 1)
    calm = frame.query("target == 0")["collision_probability"].mean()
    assert 1 / 3 < calm / (0.01 * 5 / 3600) < 3

    log = pd.read_csv(data / "fleet/drives/v3_1.csv").query("time_s < 10.1")
    log.to_csv("log.csv", index=False)
    result = roadzoo("predict", run / "model", "log.csv")
    assert UNKNOWN in result.err
    assert pd.read_csv(io.StringIO(result.out))["time_to_collision_s"].isna().all()
    live = roadzoo("watch", run / "model", "--replay", "log.csv").out
    assert '"time_to_collision_s": null' in live
    assert UNKNOWN in roadzoo("predict", run / "model", "log.csv", "--alarms-per-hour=1").refusal()


def test_the_review_page_ranks_events_and_their_verdicts_are_labels(roadzoo, data, run, crash):
    shutil.copytree(data / "fleet/drives", "own/drives")
    log, start_s = crash
    start = pd.Timestamp("2026-03-01 08:00")
    dated = log.assign(time_s=start + pd.to_timedelta(log["time_s"], "s"))
    dated.rename(columns={"time_s": "time"}).to_csv("own/drives/<b>.csv", index=False)
    outputs = ["--format", "events", "--out", "own/events.csv", "--report", "page.html"]
    assert roadzoo("predict", run / "model", "own/drives", *outputs).code == 0
    events, page = pd.read_csv("own/events.csv"), Path("page.html").read_text("utf-8")
    assert page.count("<svg") == len(events) > 10
    assert f"<strong>{(40 * 45 + 240) / 3600:.2f}</strong>hours read" in page
    assert f"1. {events.loc[events['peak_score'].idxmax(), 'recording']}<" in page.replace(
        "&lt;b&gt;", "<b>"
    )
    assert "<b>" not in page
    assert f"{start + pd.Timedelta(seconds=start_s + 1):%Y-%m-%d %H:%M}" in page
    assert f"{-log[FORWARD].min():.0f}." in page

    index = pd.read_csv(data / "fleet/recordings.csv")
    index.to_csv("own/recordings.csv", index=False)
    events = events[~events["recording"].str.contains("<")]
    events.to_csv("own/events.csv", index=False)
    words = ["task=crash_detection", *QUICK, "data.path=own"]
    assert "is missing" in roadzoo("train", *words).refusal()
    verdicts = np.resize(["near-crash", "crash", "false alarm"], len(events))
    events.assign(verdict=verdicts).to_csv("own/events.csv", index=False)
    split = prepared([*words, "task.copies=0"])[1]
    windows = pd.concat(part.index for part in (split.train, split.validation, split.test))
    real = events[verdicts != "false alarm"]["recording"].str.removeprefix("own/")
    assert {*windows.query("target == 1")["recording"]} == {*real}


def test_ordinary_driving_is_refused_where_it_has_no_effect(roadzoo):
    assert "raises no alarms" in roadzoo("train", "task=vru", "data.ordinary=.").refusal()
    assert (
        "needs ordinary" in roadzoo("train", "data.vehicles=9", "task.alarms_per_hour=1").refusal()
    )
