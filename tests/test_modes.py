"""`task=modes`, the diary and its page, and input from any phone."""

import itertools
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from scipy.spatial.transform import Rotation

import zoo
from datamodules.signals import SENSORS
from datamodules.windows import Channel, InputSpec
from zoo.cli import main
from zoo.config import compose
from zoo.encoders.spectra import MotionSpectra
from zoo.tasks import build_task
from zoo.tasks.diary import likeliest_path

import fakes
from conftest import metrics, prepared, scores

ACC, GYRO = SENSORS["acc"], SENSORS["gyro"]
PEOPLE = ["task=modes", "data.people=6", "data.minutes=0.4"]
MODES = ("bike", "run", "still", "vehicle", "walk")


def without_gravity(trip):
    return trip.assign(**{axis: trip[axis] - trip[axis].mean() for axis in ACC})


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    """A mixed folder: one person has no gyroscope, one no gravity, and one a slow phone."""
    folder = tmp_path_factory.mktemp("trips")
    assert main(["simulate", *PEOPLE, "--out", str(folder)]) == 0
    changes = {
        "p4": lambda trip: trip.drop(columns=GYRO),
        "p5": without_gravity,
        "p6": lambda trip: trip[(trip["time_s"] * 100).round() % 4 == 0],
    }
    for person, change in changes.items():
        for path in folder.glob(f"trips/{person}_*"):
            change(pd.read_csv(path)).to_csv(path, index=False)
    return folder


@pytest.fixture(scope="module")
def run(trips, tmp_path_factory):
    folder, files = tmp_path_factory.mktemp("modes"), ["data=recordings", f"data.path={trips}"]
    assert main(["train", "task=modes", *files, "model.weights=none", f"output_dir={folder}"]) == 0
    return folder


@pytest.fixture(scope="module")
def model(run):
    return zoo.load(run / "model")


@pytest.fixture(scope="module")
def journey(trips):
    """24 s each of walking, running and rest."""
    legs = [pd.read_csv(trips / f"trips/p1_{mode}.csv") for mode in ("walk", "run", "still")]
    return pd.concat([leg.assign(time_s=leg["time_s"] + 24 * n) for n, leg in enumerate(legs)])


def test_a_mixed_folder_trains_without_settings(run, trips):
    frame = pd.read_csv(run / "predictions.csv")
    assert set(frame["target"]) == set(MODES)
    assert set(frame.loc[frame["target"] == "vehicle", "mode"]) == {"car", "bus"}
    assert scores(run)["balanced_accuracy"] > 0.6
    np.testing.assert_allclose(frame[[f"{m}_probability" for m in MODES]].sum(axis=1), 1, atol=1e-5)
    assert any("without gravity" in note for note in metrics(run)["notes"])


def test_a_gyroscope_that_some_trips_lack_is_read_in_none(trips):
    files = ["data=recordings", f"data.path={trips}", "sampler.any_phone=true"]
    for fold in (0, 1):
        _, data = prepared(["task=vru", *files, f"split.fold={fold}"])
        assert [channel.name for channel in data.train.signals.channels] == ACC


def test_thinning_takes_from_the_groups_with_the_most():
    _, data = prepared([*PEOPLE, "sampler.most_train_windows=300"])
    kept = data.sampler.for_training(data.train, data.validation, 0)[0].index
    assert len(data.train) > len(kept) == 300
    assert np.ptp(kept.groupby(["group", "target"], observed=True).size()) <= 1


def test_an_unknown_label_is_refused_and_can_be_added():
    with pytest.raises(zoo.UserError, match="'hike' is none of the modes"):
        build_task(compose(["task=modes"])["task"]).class_of("hike")
    task = build_task(compose(["task=modes", "task.labels.walk=[walking,Hike]"])["task"])
    assert task.class_of("hike") == "walk"
    with pytest.raises(zoo.UserError, match="bus under two modes"):
        build_task(compose(["task=modes", "task.labels.walk=[bus]"])["task"])


def test_answers_ignore_the_gyroscope_and_how_the_phone_is_held(model, journey):
    turned = journey.drop(columns=GYRO)
    turned[ACC] = Rotation.random(random_state=0).apply(journey[ACC].to_numpy(copy=True))
    np.testing.assert_allclose(
        model.predict(turned)["score"], model.predict(journey)["score"], atol=1e-4
    )


@pytest.mark.parametrize("rate_hz", [20, 500])
def test_other_rates_and_linear_acceleration_give_the_same_diary(model, trips, rate_hz):
    for mode in ("run", "still"):
        trip, time_s = pd.read_csv(trips / f"trips/p1_{mode}.csv"), np.arange(0, 23, 1 / rate_hz)
        axes = {axis: np.interp(time_s, trip["time_s"], trip[axis]) for axis in ACC}
        other = pd.DataFrame({"time_s": time_s, **axes})
        for table in (other, without_gravity(other)):
            assert model.events(table)["prediction"].tolist() == [mode]


def test_acceleration_in_g_is_not_taken_for_linear(model, trips):
    for mode in ("still", "walk", "run"):
        trip = pd.read_csv(trips / f"trips/p1_{mode}.csv")
        with pytest.raises(zoo.UserError, match=r"data\.units\.acc=g"):
            model.predict(trip.assign(**{axis: trip[axis] / 9.81 for axis in ACC}))


def test_live_answers_start_after_a_second_and_never_look_ahead(model, journey):
    rows = journey[(journey["time_s"] < 10) | journey["time_s"].between(12, 30)]
    whole, stream = model.predict(rows), model.stream()
    assert (whole["time_s"][0], model.context_s) == (0.99, 7)
    pushed = pd.concat([stream.push(rows[at : at + 37]) for at in range(0, len(rows), 37)])
    np.testing.assert_allclose(pushed["score"], whole["score"], atol=1e-4)
    start = model.predict(rows[rows["time_s"] <= 2])
    np.testing.assert_allclose(start["score"], whole["score"][:2], atol=1e-4)


def test_stretches_cover_a_journey_but_for_its_gap(model, journey):
    time_s = journey["time_s"]
    diary = model.events(journey[~time_s.between(8, 14) & ~time_s.between(36, 36.5)])
    assert list(diary) == ["recording", "start_s", "end_s", "prediction", "score"]
    assert diary["prediction"].tolist() == ["walk", "walk", "run", "still"]
    np.testing.assert_allclose(diary["start_s"], [0, 14, 24, 48], atol=3.1)
    np.testing.assert_array_equal(diary["end_s"][1:3], diary["start_s"][2:])
    assert diary["end_s"][0] <= 8 < 13.9 < diary["start_s"][1]
    assert (diary["start_s"].iloc[0], diary["end_s"].iloc[-1]) == (0, time_s.iloc[-1])


@pytest.mark.parametrize(("stop_s", "expected"), [(30, ["bike"]), (300, ["bike", "still", "bike"])])
def test_a_red_light_does_not_end_a_ride_and_a_rest_does(stop_s, expected):
    task = build_task(compose(["task=modes"])["task"] | {"names": MODES})
    riding, waiting = [0.9, 0.01, 0.01, 0.07, 0.01], [0.05, 0.01, 0.7, 0.23, 0.01]
    chances = np.repeat([riding, waiting, riding], [60, stop_s, 60], axis=0)
    time_s = 1.0 + np.arange(len(chances))
    frame = pd.DataFrame(task.probability_columns(chances))
    frame = frame.assign(recording="r", time_s=time_s, score=chances.max(axis=1))
    diary = task.events_of([fakes.recording([0, *time_s])], frame, 1, 1)
    assert diary["prediction"].tolist() == expected


@given(st.integers(1, 6), st.integers(0, 1000))
def test_decoding_finds_the_best_of_all_paths(steps, seed):
    random = np.random.default_rng(seed)
    evidence, costs = random.normal(size=(steps, 3)), random.uniform(0, 2, steps)

    def merit(path):
        return evidence[range(steps), path].sum() - costs[1:] @ (np.diff(path) != 0)

    best = max(itertools.product(range(3), repeat=steps), key=merit)
    assert likeliest_path(evidence, costs).tolist() == list(best)


def test_clock_times_are_the_log_s_own(model, tmp_path):
    def times(source):
        return model.events(source)[["start_time", "end_time"]].to_numpy().tolist()

    walk = fakes.motion(20)
    log = fakes.phyphox(walk, pause_s=9.995)
    log["meta/time"]["system time"] = 1717750183 + np.array([0, 10, 610, 699])
    log["meta/time"]["system time text"] = "2024-06-07 10:49:43.000 UTC+02:00"
    assert times(fakes.write_export(log, tmp_path / "paused")) == [
        ["2024-06-07 10:49:43+02:00", "2024-06-07 10:49:53+02:00"],
        ["2024-06-07 10:59:53+02:00", "2024-06-07 11:00:03+02:00"],
    ]
    log = fakes.sensor_logger(walk)
    assert times(fakes.write_export(log, tmp_path / "utc"))[0][0] == "2023-11-14 22:13:20+00:00"
    log["Metadata"]["recording timezone"] = "Asia/Tokyo"
    assert times(fakes.write_export(log, tmp_path / "zone"))[0][0] == "2023-11-15 07:13:20+09:00"
    moments = pd.Timestamp("2024-01-31 23:59:50") + pd.to_timedelta(walk["time_s"], unit="s")
    for form, end in {
        "%Y-%m-%d %H:%M:%S.%f": "2024-02-01 00:00:10",
        "%Y-%m-%dT%H:%M:%S.%f-05:00": "2024-02-01 00:00:10-05:00",
        "%H:%M:%S.%f": "00:00:10",
    }.items():
        assert times(walk.assign(time_s=moments.dt.strftime(form)))[0][1] == end


def test_the_page_adds_up_and_one_bad_trip_loses_no_other(roadzoo, run, journey):
    Path("trips").mkdir()
    journey.to_csv("trips/<b>day.csv", index=False)
    journey[::20].to_csv("trips/slow.csv", index=False)
    journey[:20].to_csv("trips/brief.csv", index=False)
    Path("trips/junk.zip").write_bytes(b"junk")
    options = ["--format", "events", "--out", "diary.csv", "--report", "diary.html"]
    assert roadzoo("predict", run / "model", "trips", *options).code == 1
    diary, page = pd.read_csv("diary.csv"), Path("diary.html").read_text("utf-8")
    assert diary["prediction"].tolist() == ["walk", "run", "still"]
    assert f"<strong>{diary['end_s'][1] / diary['end_s'][2]:.0%}</strong> of that time" in page
    assert "&lt;b&gt;day.csv" in page
    refused = page[page.index('id="refused"') :]
    assert re.search("slow.csv is too slow", refused)
    assert "junk.zip" in refused
    assert "brief.csv, which is too short" in refused
    assert roadzoo("predict", run / "model", "trips/junk.zip", *options[-2:]).code == 1
    assert "No trip could be used" in Path("diary.html").read_text("utf-8")


def test_band_powers_agree_with_scipy():
    channels = tuple(Channel(name=axis, unit="m/s²") for axis in ACC)
    encoder = MotionSpectra(InputSpec(channels=channels, rate_hz=100), 400)
    acc = np.random.default_rng(0).normal([[0], [0], [9.8]], 1, (3, 400))
    found = dict(zip(encoder.names, encoder(torch.tensor(acc[None]).float())[0], strict=True))
    hz, density = signal.periodogram(acc, 100, ("tukey", 0.4))
    for part, axes in (("all axes", slice(3)), ("vertical", slice(2, 3))):
        expected = density[axes, (hz >= 18) & (hz < 26)].sum() * hz[1]
        assert np.exp(4 * found[f"{part}: power, 18 to 26 Hz"].item()) == pytest.approx(
            expected, 0.03
        )


def test_a_long_table_in_pieces_gives_the_same_diary(model, journey, monkeypatch):
    dated = journey.assign(time_s=journey["time_s"] + 1.7e9)
    whole = model.events(dated, notes=Counter())
    monkeypatch.setattr(type(model.reader), "reads_in_blocks", lambda *_: True)
    pd.testing.assert_frame_equal(model.events(dated), whole, atol=1e-3)
