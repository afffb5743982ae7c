"""Bus logs that python-can and asammdf write, against the values that cantools encoded."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from datamodules.tables import grids
from zoo.reports.examination import examine

asammdf, can, cantools = map(pytest.importorskip, ("asammdf", "can", "cantools"))

DBC = """VERSION ""
BO_ 256 Wheels: 3 ECU
 SG_ Speed : 0|16@1+ (0.01,0) [0|300] "km/h" ECU
 SG_ Counter : 16|8@1+ (1,0) [0|255] "" ECU
BO_ 257 Imu: 5 ECU
 SG_ Backward : 7|16@0- (0.001,0) [-2|2] "g" ECU
 SG_ Left : 23|16@0- (0.01,0) [-20|20] "m/s^2" ECU
 SG_ Counter : 32|8@1+ (1,0) [0|255] "" ECU
"""
WHEELS_S, IMU_S = np.arange(150) / 5, np.arange(600) / 20 + 0.013
SPEED = (54 + 18 * np.sin(WHEELS_S / 3)).round(2)
BACKWARD, LEFT = (-5 / 3 * np.cos(IMU_S / 3) / 9.80665).round(3), (np.sin(IMU_S) / 4).round(2)
MAPPING = {"longitudinal_acceleration": "-Backward", "lateral_acceleration": "Left"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("dbc").mkdir()
    Path("dbc/car.dbc").write_text(DBC)


def write_frames(name, frames):
    with can.Logger(name) as logger:
        for time_s, identifier, data, bus in sorted(frames):
            frame = {"arbitration_id": identifier, "is_extended_id": identifier > 2047}
            logger(can.Message(timestamp=1.6e9 + time_s, data=data, channel=bus, **frame))
    return Path(name)


def drive(name, more=()):
    encode = cantools.database.load_string(DBC).encode_message
    frames = [(0.5, 999, b"other", 0), *more]
    for n, (time_s, speed) in enumerate(zip(WHEELS_S, SPEED, strict=True)):
        frames.append((time_s, 256, encode(256, {"Speed": speed, "Counter": n % 4}), 0))
    for time_s, backward, left in zip(IMU_S, BACKWARD, LEFT, strict=True):
        frames.append(
            (time_s, 257, encode(257, {"Backward": backward, "Left": left, "Counter": 0}), 0)
        )
    return write_frames(name, frames)


def measured(name):
    with asammdf.MDF() as mdf:
        rule = {"a": 0.01, "b": 0}
        mdf.append(
            asammdf.Signal((SPEED * 100).round(), WHEELS_S, "km/h", "Speed", conversion=rule)
        )
        imu = [(BACKWARD, "g", "Backward"), (LEFT, "m/s^2", "Left")]
        mdf.append([asammdf.Signal(values, IMU_S, unit, name) for values, unit, name in imu])
        mdf.save(name)
    return Path(name)


def read(path, **given):
    (recording,) = examine(path, given).recordings
    return recording


def samples(recording, name):
    values = recording.signals[name]
    return recording.time_s[~np.isnan(values)], values[~np.isnan(values)]


@pytest.mark.parametrize("name", ["a.blf", "a.asc", "a.log", "a.mf4", "values.mf4"])
def test_signals_keep_their_clocks_and_units(name):
    path, given = (
        (measured(name), {}) if "values" in name else (drive(name), {"dbc": "dbc/car.dbc"})
    )
    recording = read(path, columns=MAPPING, **given)
    expected = {
        "speed": (WHEELS_S, SPEED / 3.6),
        "longitudinal_acceleration": (IMU_S, -9.80665 * BACKWARD),
        "lateral_acceleration": (IMU_S, LEFT),
    }
    for channel, values in expected.items():
        np.testing.assert_allclose(samples(recording, channel), values, atol=1e-4)
    assert recording.rate_hz == pytest.approx(20, abs=0.01)


def test_a_model_answers_as_on_a_table_of_the_same_samples(roadzoo, on_study):
    channels = f"sampler.channels=[speed,{','.join(MAPPING)}]"
    train = ["task=crash_detection", "model=boosting", "model.trees=10", channels, *on_study]
    model = zoo.train(*train, output_dir="run").model
    # At each tick of 0.1 s, the latest speed and the mean of the accelerations since the last.
    imu = pd.DataFrame(dict(zip(MAPPING, [-9.80665 * BACKWARD, LEFT], strict=True)))
    table = imu.groupby(np.ceil(IMU_S * 10)).mean().reindex(range(300))
    table = table.assign(t=table.index / 10, speed=SPEED.repeat(2) / 3.6)
    expected = model.predict(table, kind="recordings")
    command = ["predict", "run/model", drive("a.blf"), "data=recordings", "data.dbc=dbc/car.dbc"]
    mapping = [f"data.columns.{name}={header}" for name, header in MAPPING.items()]
    assert roadzoo(*command, *mapping, "--out", "p.csv").code == 0
    np.testing.assert_allclose(pd.read_csv("p.csv")["score"], expected["score"], atol=1e-4)
    lines = roadzoo("watch", "run/model", *command[3:], *mapping, "--replay", "a.blf").out
    watched = [json.loads(line)["score"] for line in lines.splitlines()]
    np.testing.assert_allclose(watched, expected["score"], atol=1e-4)
    assert "Its headers are: time, Speed, Wheels.Counter, Backward" in roadzoo(*command).refusal()
    assert "=-HEADER" in roadzoo(*command, *(m.replace("=-", "=") for m in mapping)).refusal()


def test_a_database_is_found_beside_its_log_or_asked_for(roadzoo):
    assert "add data.dbc=FILE" in roadzoo("inspect", drive("a.log")).refusal()
    assert "lost.dbc does not exist" in roadzoo("inspect", "a.log", "data.dbc=lost.dbc").refusal()
    drive("dbc/a.log")
    assert "decoded with car.dbc" in roadzoo("inspect", "dbc").out
    Path("dbc/car.dbc").write_text(DBC.replace("BO_ 25", "BO_ 35"))
    assert "none of the signals" in roadzoo("inspect", "dbc").refusal()


@pytest.mark.parametrize("name", ["a.blf", "a.mf4", "a.log"])
def test_a_log_that_is_cut_off_is_named(roadzoo, name):
    content = drive(name).read_bytes()
    Path(name).write_bytes(content[: content.index(b")", 5000) if name == "a.log" else -1500])
    assert name in roadzoo("inspect", name, "data.dbc=dbc/car.dbc").refusal()


def test_one_identifier_on_two_buses_is_never_mixed():
    path = drive("a.log", [(1.1, 256, b"\xff\x70\x00", 1), (2.1, 256, b"\x01", 0)])
    with pytest.raises(zoo.UserError, match=r"data\.bus=can0"):
        read(path, dbc="dbc/car.dbc")
    found = examine(path, {"dbc": "dbc/car.dbc", "bus": "can0"})
    np.testing.assert_allclose(samples(found.recordings[0], "speed")[1], SPEED / 3.6, atol=1e-4)
    assert found.notes["frames that do not fit their DBC left out"] == 1


def test_a_truck_s_messages_are_known_whoever_sends_them():
    Path("truck.dbc").write_text(
        'VERSION ""\nBO_ 2566844926 CCVS: 8 ECU\n'
        ' SG_ Speed : 8|16@1+ (0.00390625,0) [0|250.996] "km/h" ECU\n'
        'BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN","ExtendedCAN","reserved","J1939PG";\n'
        'BA_ "VFrameFormat" BO_ 2566844926 3;\n'
    )
    speeds = [b"\x00\x24", b"\xff\xff", b"\x00\x48", b"\x00\x12"]
    frames = [(n, 0x0CFEF100, b"\0" + speed + bytes(5), 0) for n, speed in enumerate(speeds)]
    recording = read(write_frames("a.log", frames))
    np.testing.assert_allclose(samples(recording, "speed"), [[0, 2, 3], [10, 20, 5]])


def test_a_huge_log_is_thinned_or_refused(monkeypatch):
    monkeypatch.setattr(grids, "MAX_CELLS", 2000)
    found = examine(drive("a.log"), {"dbc": "dbc/car.dbc"})
    assert found.notes["files with so many signals that times are cut to 0.1 s"]
    monkeypatch.setattr(grids, "MAX_CELLS", 100)
    with pytest.raises(zoo.UserError, match="Choose some"):
        read(Path("a.log"), dbc="dbc/car.dbc")


def test_a_real_drive_is_what_asammdf_decodes(real_data):
    log, dbc = real_data / "can_logs/00000001-63BEF5CD.MF4", real_data / "can_logs/gnss.dbc"
    recording = read(log)
    with asammdf.MDF(log) as raw, raw.extract_bus_logging({"CAN": [(dbc, 0)]}) as decoded:
        for name in ("Speed", "AccelerationX"):
            time_s, values = samples(recording, name.lower())
            signal = decoded.get(name)
            np.testing.assert_allclose(values, signal.samples, atol=1e-5)
            np.testing.assert_allclose(np.diff(time_s), np.diff(signal.timestamps), atol=1e-5)
