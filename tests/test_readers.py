import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import UserError
from datamodules.recordings import Event, time_order
from datamodules.sources import build_source

import fakes
from conftest import prepared

HUNDRED_CAR, CONTEST = build_source({"kind": "hundred_car"}), build_source({"kind": "iov_contest"})


def load(kind, path, notes=None):
    return build_source({"kind": kind, "path": str(path)}).load(
        Counter() if notes is None else notes
    )


def test_the_study_reads_alike_from_a_folder_a_zip_and_compiled_files(study, tmp_path):
    expected = load("hundred_car", study).fingerprint()
    archive = shutil.make_archive(tmp_path / "all", "zip", study.parent, study.name)
    assert load("hundred_car", archive).fingerprint() == expected

    compiled = tmp_path / "compiled"
    compiled.mkdir()
    clips = [path.read_text() for path in sorted(study.glob("Hundred*"))]
    (compiled / "HundredCar_Crash_Public_Compiled.txt").write_text("".join(clips[::2]))
    (compiled / "HundredCar_NearCrash_Public_Compiled.txt").write_text("".join(clips[1::2]))
    (compiled / "notes.txt").write_text("Downloaded in May.")
    (compiled / "._HundredCar_Public_1.txt").write_bytes(b"\0\5\26\7")
    shutil.copy(study / fakes.EVENT_TABLE, compiled)
    assert load("hundred_car", compiled).fingerprint() == expected

    shutil.copy(archive, compiled)
    notes = Counter()
    assert load("hundred_car", compiled, notes).fingerprint() == expected
    assert notes["second copies of a recording left out"] == 30


def test_one_series_file_finds_the_event_table_beside_it(study):
    (recording,) = load("hundred_car", study / "HundredCar_Public_8000.txt").recordings
    assert (recording.name, recording.group) == ("8000", "1000")
    assert recording.events == (Event("near_crash", 13.5, 16.0, 15.0),)


def test_two_different_clips_of_one_name_are_refused(tmp_path):
    fakes.write_clip(fakes.clip(1), tmp_path / "a.txt")
    fakes.write_clip(fakes.clip(1, rows=200), tmp_path / "b.txt")
    with pytest.raises(UserError, match="recording 1, and so does another"):
        list(HUNDRED_CAR.read(tmp_path, Counter()))


def test_the_conflict_ignores_corrupt_readings_and_peaks_outside_the_event(tmp_path):
    frame = fakes.clip(1, conflict=180)
    frame.loc[175, 9], frame.loc[100, 8], frame.loc[176, 8] = -34, 3, np.nan
    fakes.write_clip(frame, tmp_path / "1.txt")
    (tmp_path / fakes.EVENT_TABLE).write_text("1\t9\t1170\t1190\tCrash\n")
    (recording,) = load("hundred_car", tmp_path).recordings
    assert recording.events == (Event("crash", 17, 19, 18),)
    assert np.isnan(recording.signals["longitudinal_acceleration"][175])


def test_units_and_radar_targets_worked_out_by_hand():
    row = np.zeros(79)
    row[[0, 4, 5, 9, 77, 78]] = 1, -1, 10, -0.5, 1, 2  # speed unknown, so GPS speed stands in
    row[20:23] = 4, 5, 0  # a car ahead, a nearer one to the right, and a stale slot
    row[34:37], row[48:51], row[62:65] = (100, 40, 5), (-10, -20, -50), (0, 0.2, 0)
    (recording,) = HUNDRED_CAR.read_table(pd.DataFrame([row]), Counter())
    signals = recording.signals
    expected = {
        "speed": 4.4704,
        "longitudinal_acceleration": -4.903325,
        "lead_range": 30.48,
        "lead_range_rate": -3.048,
        "nearest_range_rate": -6.096,
        "ahead_inverse_ttc": 0.5,
        "nearest_offset": -12.192 * np.sin(0.2),
        "rear_nearness": 0,
    }
    assert {name: signals[name][0] for name in expected} == pytest.approx(expected)
    assert np.isnan(signals["rear_range_rate"][0])
    assert signals["brake"].tolist() + signals["turn_signal"].tolist() == ["on", "right"]


def test_contest_rows_are_ordered_and_counted(tmp_path):
    header, first, second, third = fakes.CONTEST_LOG.splitlines()
    rows = [header, third, first.replace("30.125", "99"), second, first, "7,,1,未踩,ON,1,1"]
    (tmp_path / "train").mkdir()
    (tmp_path / "train" / "7.csv").write_text("\n".join(rows), "utf-8")
    labels = "车号,Label,CollectTime\n7,1,2020-11-29 23:59:59\n8,0,\n"
    (tmp_path / "train_labels.csv").write_text(labels, "utf-8")
    notes = Counter()
    (recording,) = load("iov_contest", tmp_path / "train", notes).recordings
    assert recording.time_s.tolist() == [0, 2, 4]
    assert recording.signals["speed"].tolist() == [30.125, 12.5, 0]
    assert recording.signals["brake"].tolist() == ["off", "on", "on"]
    assert recording.events == (Event("collision", 3, 3, 3),)
    assert +notes == {
        "rows without a time left out": 1,
        "rows put in order of time": 2,
        "rows with a repeated time left out": 1,
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [("7,1,", "missing for a collision"), ("7,2,", "neither 0 nor 1"), ("8,0,", "has a label")],
)
def test_bad_contest_labels(tmp_path, rows, message):
    (tmp_path / "7.csv").write_text(fakes.CONTEST_LOG, "utf-8")
    (tmp_path / "train_labels.csv").write_text(f"车号,Label,CollectTime\n{rows}\n", "utf-8")
    with pytest.raises(UserError, match=message):
        load("iov_contest", tmp_path)


@given(st.lists(st.one_of(st.integers(0, 20), st.just(np.nan))))
def test_time_order_keeps_the_last_row_of_each_time(times):
    expected = {time: row for row, time in enumerate(times) if time == time}
    kept = time_order(np.array(times, float), Counter())
    assert kept.tolist() == [expected[time] for time in sorted(expected)]


def test_the_real_study_gives_the_protocol_s_windows(real_data):
    _, data = prepared(["data=hundred_car", f"data.path={real_data / 'hundred_car'}"])
    assert len(data.train) + len(data.validation) + len(data.test) == 30_429
    folds = pd.read_csv(real_data / "hundred_car" / "folds.csv", dtype=str)
    assert set(data.groups.test) == set(folds["group"][folds["fold"] == "0"])


def test_the_real_contest_vehicle_agrees_with_pandas(real_data):
    (recording,) = CONTEST.read(real_data / "iov_contest", Counter())
    frame = pd.read_csv(real_data / "iov_contest" / "121.csv", parse_dates=["采集时间"])
    elapsed = frame["采集时间"] - frame["采集时间"][0]
    np.testing.assert_array_equal(recording.time_s, elapsed.dt.total_seconds())
    np.testing.assert_allclose(recording.signals["speed"], frame["车速"], rtol=1e-6)
    assert recording.signals["gear"].present() == ["drive", "neutral", "reverse"]
    assert (recording.name, recording.events) == ("121", None)
