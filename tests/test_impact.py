"""task=impact: the detector, DTW, and the command."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from scipy.spatial.transform import Rotation

import zoo
from datamodules.readers.recordings import Recordings
from datamodules.samplers import build_sampler
from datamodules.segments import SEGMENTS
from zoo.config import compose
from zoo.estimators.neighbours import nearest_by_class
from zoo.estimators.templates import most_typical, ratio_norms
from zoo.estimators.warping import dtw

from conftest import FEW_PUSHES, scores

SAMPLER = compose(["task=impact"])["sampler"]
AXES = ["acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z"]


def parked(*pushes, seconds=12, noise=0.02):
    """A phone lying flat. Each push is a time and a size, and rings along x."""
    time_s = np.arange(seconds * 100) / 100
    motion = np.random.default_rng(0).normal(0, noise, (len(time_s), 6)) + np.eye(6)[2] * 9.81
    for at_s, size in pushes:
        since_s = (time_s - at_s).round(6)
        ringing = np.exp(-6 * since_s.clip(0)) * np.cos(30 * since_s)
        motion[:, 0] += size * np.where(since_s >= 0, ringing, 0)
    return pd.DataFrame(motion, columns=AXES).assign(time_s=time_s)


def detect(frame, **changes):
    recordings = list(Recordings(kind="recordings").read_table(frame, Counter()))
    sampler = build_sampler(SAMPLER | changes).fit(recordings)
    return sampler, sampler(recordings, Counter())


def test_each_push_is_found_once_at_its_peak_however_it_rings():
    sampler, windows = detect(parked((0.05, 3), (2, 8), (4.5, -1), (6, 20), (11.9, 5)))
    assert sampler.threshold_m_s2 == pytest.approx(6 * 0.02, rel=0.4)
    assert windows.index["time_s"].tolist() == [0.05, 2, 4.5, 6]  # the last has no whole frame
    np.testing.assert_allclose(windows.index["peak_m_s2"][1:], [8, 1, 20], rtol=0.06)
    assert windows[:].shape == (4, 6, 50)
    assert abs(windows[:][:, 0]).argmax(axis=1).tolist() == [20] * 4
    assert detect(parked((2, 8), (4.5, -1)), threshold_m_s2=2)[1].index["time_s"].tolist() == [2]


def test_horizontal_follows_gravity():
    frame = parked((2, 8))
    frame.loc[600, "acc_z"] += 9  # a knock from above
    upright = Rotation.from_euler("y", 90, degrees=True).as_matrix()
    turned = frame.copy()
    turned[AXES[:3]] = frame[AXES[:3]].to_numpy() @ upright.T
    for own in (frame, turned, frame.assign(acc_z=frame["acc_z"] - 9.81)):
        assert detect(own, threshold_m_s2=1)[1].index["time_s"].tolist() == [2]


def test_the_filter_is_scipy_s_causal_butterworth():
    frame = parked((2, 8), noise=0)
    windows = detect(frame, low_pass_hz=20, threshold_m_s2=1)[1]
    filtered = pd.Series(signal.lfilter(*signal.butter(2, 20, fs=100), frame["acc_x"]))
    expected = (filtered - filtered.rolling(100).mean()).to_numpy()
    peak = round(windows.index["time_s"].item() * 100)
    np.testing.assert_allclose(windows[:][0, 0], expected[peak - 20 : peak + 30], atol=1e-5)


def plain_dtw(one, other):
    cost = np.full((one.shape[1] + 1, other.shape[1] + 1), np.inf)
    cost[0, 0] = 0
    for i, j in np.ndindex(one.shape[1], other.shape[1]):
        step = min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
        cost[i + 1, j + 1] = np.square(one[:, i] - other[:, j]).sum() + step
    return np.sqrt(cost[-1, -1])


@given(st.integers(0, 99), st.integers(1, 3), st.integers(1, 3), st.integers(1, 8))
def test_dtw_is_the_textbook_s(seed, count, channels, length):
    queries, kept = np.split(
        np.random.default_rng(seed).normal(size=(count + 2, channels, length)), [count]
    )
    np.testing.assert_allclose(
        dtw(queries, kept), [[plain_dtw(q, k) for k in kept] for q in queries]
    )
    straight = np.linalg.norm((queries[:, None] - kept).reshape(count, 2, -1), axis=2)
    np.testing.assert_allclose(dtw(queries, kept, band=0), straight)


@pytest.mark.parametrize(
    ("name", "right", "of"),
    [("RacketSports", 122, 152), ("BasicMotions", 39, 40), ("Epilepsy", 133, 138)],
)
def test_the_published_uea_results(real_data, name, right, of):
    with np.load(real_data / "uea" / f"{name}.npz") as file:
        train, test, train_labels, test_labels = (
            file[f"{a}_{b}"] for a in "xy" for b in ("train", "test")
        )
    classes, labels = np.unique(train_labels, return_inverse=True)
    found = classes[nearest_by_class(dtw(test, train), labels, 1).argmin(axis=1)]
    assert ((found == test_labels).sum(), len(found)) == (right, of)


def test_the_ratio_rule_and_pruning_by_hand():
    frame, templates = np.zeros((1, 2, 1)), np.array([[[1], [40]], [[2], [10]]], float)
    np.testing.assert_allclose(
        ratio_norms(frame, templates), [[np.hypot(0.5, 1), np.hypot(1, 0.25)]]
    )
    frames = np.array([0, 1, 2, 1.1, 30, 31])[:, None, None]
    assert sorted(most_typical(frames, 10, prune=True).ravel()) == [0, 1, 1.1, 2]
    assert sorted(most_typical(frames, 2, prune=True).ravel()) == [1, 1.1]
    assert len(most_typical(frames, 10, prune=False)) == 6


def test_the_default_meets_its_floors_on_unseen_vehicles(roadzoo, impact_run):
    assert (
        roadzoo("simulate", "task=impact", "data.vehicles=8", "data.seed=7", "--out", "new").code
        == 0
    )
    found = zoo.load(impact_run / "model").predict("new").dropna(subset="target")
    assert set(found["target"]) == set(SEGMENTS)
    assert len(found) >= 0.99 * len(events := pd.read_csv("new/events.csv"))
    assert (found["target"] == found["prediction"]).sum() >= 0.94 * len(events)
    assert list(found)[:5] == ["recording", "time_s", "score", "prediction", "target"]
    page = (impact_run / "report.html").read_text("utf-8")
    assert all(title in page for title in ("Hits and confusions", "Templates", "A trace"))


def test_a_strange_event_is_unknown_and_a_calm_recording_has_no_row(roadzoo, impact_run):
    model, frame = zoo.load(impact_run / "model"), parked(noise=0.15)
    frame[AXES[3:]] /= 8
    frame.to_csv("calm.csv", index=False)
    result = roadzoo("predict", impact_run / "model", "calm.csv")
    assert (result.code, result.out) == (0, "recording,time_s,score,prediction,nearest,peak_m_s2\n")
    frame.loc[300:330, AXES] += np.random.default_rng(0).normal(
        0, [3, 3, 3, 0.3, 0.3, 0.3], (31, 6)
    )
    frame.loc[700:740, "acc_y"] += 5 * np.sin(np.arange(41) * 1.3)
    assert model.predict(frame)["prediction"].tolist() == ["unknown", "unknown"]
    with pytest.raises(zoo.UserError, match=r"add data\.units\.acc=g"):
        model.predict(parked().div([9.81] * 3 + [1] * 4))


def test_rotation_matters_as_in_the_paper(roadzoo):
    sweep = ["-m", "experiment=impact_paper", *FEW_PUSHES, "model.rotation=false,true"]
    assert roadzoo("train", *sweep, "output_dir=runs").code == 0
    assert roadzoo("report", "runs").code == 0
    table = pd.read_csv("comparison.csv")
    assert table["model"][0] == "impact_paper model.rotation=true"
    assert table["accuracy"][1] < min(0.7, table["accuracy"][0] - 0.15)


@pytest.fixture(scope="module")
def pushes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pushes")
    assert zoo.cli.main(["simulate", "task=impact", *FEW_PUSHES, "--out", str(folder)]) == 0
    return folder


def test_missed_and_false_events_are_counted_apart(roadzoo, pushes):
    events = pd.read_csv(Path(shutil.copytree(pushes, "own"), "events.csv"))
    first = events.groupby("path").head(1)
    nothing = first.assign(start_s=0.5, end_s=1.0)
    pd.concat([events.drop(first.index), nothing, nothing.assign(start_s=1.1, end_s=1.7)]).to_csv(
        "own/events.csv"
    )
    assert (
        roadzoo("train", "task=impact", "data=recordings", "data.path=own", "output_dir=run").code
        == 0
    )
    found, frame = scores("run"), pd.read_csv("run/predictions.csv")
    vehicles = frame["group"].nunique()
    assert (found["missed_events"], found["false_events"]) == (2 * vehicles, vehicles)
    assert len(pd.read_csv("run/missed.csv")) == 2 * vehicles
    right = (frame["target"] == frame["prediction"]).sum()
    assert found["accuracy"] == pytest.approx(right / (len(frame) + vehicles))
    assert roadzoo("report", "run").code == 0
    assert pd.read_csv("comparison.csv")["accuracy"].item() == pytest.approx(found["accuracy"])


def test_one_label_for_a_recording_of_many_pushes(roadzoo):
    rows = []
    for person, (label, sign) in (
        (p, side) for p in range(6) for side in (("Door", 1), ("<b>", -1))
    ):
        name, sizes = f"{person}_{sign}.csv", sign * (3 + person + np.arange(5))
        parked(*zip(range(1, 11, 2), sizes, strict=True)).to_csv(name, index=False)
        rows.append({"path": name, "group": person, "label": label})
    pd.DataFrame(rows).to_csv("recordings.csv", index=False)
    assert (
        roadzoo("train", "task=impact", "data=recordings", "data.path=.", "output_dir=run").code
        == 0
    )
    assert scores("run") == {"accuracy": 1, "unknown_events": 0}
    assert json.loads(Path("run/metrics.json").read_text())["split"]["test"]["windows"] == 20
    assert "<b>" not in Path("run/report.html").read_text("utf-8")


def test_the_real_taps_reach_the_floor(roadzoo, real_data):
    real = ["data=recordings", f"data.path={real_data / 'taps'}", "split.fold=0,1,2,3,4,5,6"]
    assert roadzoo("train", "-m", "task=impact", *real, "output_dir=runs").code == 0
    assert roadzoo("report", "runs").code == 0
    (row,) = pd.read_csv("comparison.csv").itertuples()
    assert row.accuracy >= 0.83
    assert row.false_events <= 100
