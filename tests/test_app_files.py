"""Logs as apps and loggers write them, read with no setting by `inspect` and by a model."""

import json
import shlex
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from datamodules.readers import apps
from datamodules.readers.recordings import Recordings
from datamodules.recordings import Event
from datamodules.tables.files import InputFile
from zoo.reports.examination import examine

import fakes

G = 9.80665
WALK = fakes.motion(6).round(5)
ACC, GYRO = WALK.filter(like="acc").to_numpy().T, WALK.filter(like="gyro").to_numpy().T
START = pd.Timestamp("2021-03-15 09:24")
WHEN = START + pd.to_timedelta((WALK["time_s"] * 1000).round(), "ms")
SPEED = np.round(50 + 20 * np.sin(np.arange(120) / 9))
QUICK = ["model=baseline", "model.trees=3"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def phone(tmp_path_factory):
    people = ["task=vru", "data.people=5", "data.minutes=0.2", "model=boosting", "model.trees=5"]
    return zoo.train(*people, output_dir=tmp_path_factory.mktemp("phone"))


def axes(pattern, values, letters="xyz"):
    return {pattern.format(letter): axis for letter, axis in zip(letters, values, strict=True)}


def csv(columns, name="log.csv", before="", **dialect):
    Path(name).write_text(before + pd.DataFrame(columns).to_csv(index=False, **dialect), "utf-8")
    return Path(name)


def one(path, **given):
    (recording,) = examine(Path(path), given).recordings
    return recording


def samples(recording, name):
    values = recording.signals[name]
    return recording.time_s[~np.isnan(values)], values[~np.isnan(values)]


def printed(result, start):
    return shlex.split(result.out.partition(f"{start}: roadzoo ")[2].splitlines()[0])


def with_clock(clock):
    return lambda: csv(WALK.drop(columns="time_s").assign(time=clock))


def stock_phyphox(form):
    tables = fakes.phyphox(WALK)
    tables["Raw Data"] = tables.pop("Accelerometer")
    tables["Turning"] = tables.pop("Gyroscope")
    if form == "workbook":
        with pd.ExcelWriter("export.xlsx") as book:
            for name, table in tables.items():
                table.to_excel(book, sheet_name=name.replace("meta/", "Metadata "), index=False)
        return "export.xlsx"
    folder = fakes.write_export(tables, Path("export"))
    return shutil.make_archive("export", "zip", folder) if form == "zip" else folder


def sensor_logger_json():
    tables = fakes.sensor_logger(WALK)
    tables = {"TotalAcceleration": tables["Accelerometer"].assign(**axes("{}", ACC))} | {
        "Gyroscope": tables["Gyroscope"]
    }
    records = [t.astype(str).assign(sensor=n).to_dict("records") for n, t in tables.items()]
    Path("export.json").write_text(json.dumps([row for some in records for row in some]))
    return "export.json"


def android_watch():
    tables = {
        f"Watch{n}".replace("WatchMeta", "Meta"): t for n, t in fakes.sensor_logger(WALK).items()
    }
    return fakes.write_export(tables, Path("export"))


def apple_watch():
    down = np.broadcast_to([[0.1], [0.6], [0.79]], ACC.shape)
    columns = axes("acceleration{}", down - ACC / G, "XYZ") | axes("gravity{}", -down, "XYZ")
    columns |= {"seconds_elapsed": WALK["time_s"]} | axes("rotationRate{}", GYRO, "XYZ")
    return csv(columns, "WristMotion.csv")


WALKS = {
    "phyphox's stock folder": lambda: stock_phyphox("folder"),
    "phyphox's stock zip": lambda: stock_phyphox("zip"),
    "phyphox's stock workbook": lambda: stock_phyphox("workbook"),
    "phyphox side by side": lambda: csv(pd.concat(list(fakes.phyphox(WALK).values())[:2], axis=1)),
    "Sensor Logger's JSON": sensor_logger_json,
    "Sensor Logger on an Android watch": android_watch,
    "Sensor Logger on an Apple Watch": apple_watch,
    "AndroSensor": lambda: csv(
        axes("ACCELEROMETER {} (m/s²)", ACC, "XYZ")
        | axes("GYROSCOPE {} (rad/s)", GYRO, "XYZ")
        | {"Satellites in range": "0 / 0", "Time since start in ms ": 7 + 10 * WALK.index}
        | {"YYYY-MO-DD HH-MI-SS_SSS": WHEN.dt.strftime("%Y-%m-%d %H:%M:%S:%f").str[:-3]},
        before="sep=;\n",
        sep=";",
    ),
    "Physics Toolbox": lambda: csv(
        {"time": WALK["time_s"]} | axes("gF{}", ACC / G) | axes("w{}", GYRO) | {"": ""},
        sep=";",
        decimal=",",
    ),
    "SensorLog": lambda: csv(
        {"loggingTime(txt)": WHEN.dt.strftime("%Y-%m-%d %H:%M:%S.%f +0100")}
        | axes("accelerometerAcceleration{}(G)", -ACC / G, "XYZ")
        | axes("motionRotationRate{}(rad/s)", GYRO, "XYZ")
    ),
    "a spreadsheet's days": with_clock((44270.39 + WALK["time_s"] / 86400).round(10)),
    "a clock in tenths": with_clock(WHEN.dt.strftime("%H:%M:%S.%f").str[:-5]),
    "a date of either order": with_clock(WHEN.dt.strftime("03/04/2021 %H:%M:%S.%f")),
    "milliseconds": with_clock(7 + 10 * WALK.index),
    "microseconds since boot": with_clock(2 * 10**9 + 10**4 * WALK.index),
    "nanoseconds since boot": with_clock(2 * 10**12 + 10**7 * WALK.index),
    "nanoseconds after weeks": with_clock(2 * 10**15 + 10**7 * WALK.index),
}


@pytest.mark.parametrize("kind", WALKS)
def test_the_walk_however_it_was_logged(phone, kind):
    path = WALKS[kind]()
    recording = one(path)
    np.testing.assert_allclose(recording.time_s, WALK["time_s"], atol=1e-5)
    for name in WALK.columns[1:]:
        np.testing.assert_allclose(recording.signals[name], WALK[name], atol=1e-4)
    found, expected = (phone.model.predict(source)["score"] for source in (path, WALK))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_phyphox_tables_of_several_trips_stay_apart():
    table = fakes.phyphox(WALK)["Accelerometer"]
    linear = table.rename(columns=lambda header: header.replace("Acc", "Linear Acc"))
    fakes.write_export({"bike": linear[:300], "walk": table}, Path("trips"))
    found = examine(Path("trips"), {}).recordings
    assert [(Path(r.name).name, len(r.signals["acc_x"])) for r in found] == [
        ("bike.csv", 300),
        ("walk.csv", 600),
    ]


def test_a_saved_guess_serves_every_command(roadzoo, phone):
    columns = {"Zeit": WHEN} | axes("{}", ACC / G) | axes("Gyro {} (°/s)", np.degrees(GYRO))
    result = roadzoo("inspect", csv(columns), "--save", "my app.yaml")
    assert "acc_y: y\n" in Path("my app.yaml").read_text("utf-8")
    model = str(phone.folder / "model")
    command = [model if word == "MODEL" else word for word in printed(result, "To predict")]
    assert roadzoo(*command, "--out", "p.csv").code == 0
    expected = phone.model.predict(WALK)["score"]
    np.testing.assert_allclose(pd.read_csv("p.csv")["score"], expected, atol=1e-4)
    lines = roadzoo("watch", model, "data.preset=my app.yaml", "--replay", "log.csv").out
    np.testing.assert_allclose(
        [json.loads(n)["score"] for n in lines.splitlines()], expected, 0, 1e-4
    )
    assert "acc_y" in roadzoo("inspect", "log.csv", "data.preset=my app.yaml").out
    assert "new file" in roadzoo("inspect", "log.csv", "--save", "my app.yaml").refusal()
    csv(WALK, "ours.csv")
    assert "no table has its headers" in roadzoo(*command[:2], "ours.csv", command[-1]).refusal()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("columns: [", "is not YAML"),
        ("", "holds no settings"),
        ("colums: {time: t}", "no setting data.colums"),
        ("units: {acc: bananas}", "no unit of acceleration"),
        ("columns: {acc_x: nothing}", "data.preset is for tables with the headers nothing"),
        ("kind: accidents", "reads data=recordings, not data=accidents"),
    ],
)
def test_a_bad_preset_is_refused(phone, text, message):
    Path("p.yaml").write_text(text)
    with pytest.raises(zoo.UserError, match=message):
        phone.model.predict(WALK.rename(columns={"acc_x": "a"}), preset="p.yaml")


def test_the_next_app_takes_one_yaml_file(phone, monkeypatch):
    Path("next.yaml").write_text(
        "name: Next\ncolumns: {time: tick, acc_x: -p, acc_y: q, acc_z: r}\nunits: {acc: mg}"
    )
    monkeypatch.setattr(apps, "_FOLDER", Path())
    monkeypatch.setattr(apps, "built_in", apps.built_in.__wrapped__)
    table = WALK.rename(columns={"time_s": "tick", "acc_x": "p", "acc_y": "q", "acc_z": "r"})
    table[["p", "q", "r"]] *= np.array([-1, 1, 1]) * 1000 / G
    notes = Counter()
    found = phone.model.predict(table, notes=notes)["score"]
    np.testing.assert_allclose(found, phone.model.predict(WALK)["score"], atol=1e-4)
    assert notes["files read as Next"] == 1


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: csv(WALK.assign(time_s=WHEN), header=False), "no header row"),
        (with_clock("1.58E+12"), "a spreadsheet has rounded them to 1.58E"),
        (lambda: csv({"rpm": SPEED, "Öl": SPEED}), "headers are: rpm, Öl. Without times, state"),
        (
            lambda: csv(
                pd.concat([WALK[::10], -WALK[::10].assign(time_s=-WALK["time_s"])]).sort_index()
            ),
            "share their time",
        ),
    ],
)
def test_what_cannot_be_read_is_refused_by_its_cause(roadzoo, write, message):
    assert message in roadzoo("inspect", write()).refusal()


def test_a_stream_does_not_guess_the_unit_of_its_clock(phone):
    with pytest.raises(zoo.UserError, match=r"data\.units\.time=ms"):
        phone.model.stream().push(WALK.drop(columns="time_s").assign(time=10 * WALK.index))


def torque(rows=slice(None), **more):
    when = START + pd.to_timedelta(np.arange(120), "s")
    fixed = np.arange(120) >= 5
    columns = {
        "GPS Time": np.where(fixed, when.strftime("%a %b %d %H:%M:%S GMT+08:00 %Y"), "-"),
        " Device Time": when.strftime("%d-%b-%Y %H:%M:%S.000"),
        " Latitude": 45 + np.sin(SPEED),
        "Engine RPM(rpm)": np.where(fixed, 30 * SPEED, None),
        "Speed (OBD)(km/h)": np.where(fixed, SPEED, None),
        "0-100kph Time(s)": None,
    }
    return pd.DataFrame(columns | more)[rows].to_csv(index=False, na_rep="-")


@pytest.mark.parametrize(
    "text",
    [
        torque(),
        torque(slice(60)) + torque(slice(60, None), **{"Voltage(V)": 14}),
        torque(slice(0)) + torque().replace("-Mar-", "-mars-"),
        torque(**{"Speed (OBD)(km/h)": None, "Speed (GPS)(km/h)": [None] * 5 + [*SPEED[5:]]}),
        torque(**{" Engine RPM(rpm)": 0}),
        torque() + "Mon Mar 15 09:26:00 GMT+08:00 2021,15-Mar-20",
    ],
    ids=["plain", "started again", "french", "no adapter", "a column twice", "killed"],
)
def test_torque(text):
    Path("trackLog.csv").write_text(text)
    recording = one("trackLog.csv")
    assert (recording.time_s.tolist(), recording.rate_hz) == (list(range(120)), 1)
    assert {name: recording.units[name] for name in recording.signals} == {
        "rpm": "rpm",
        "speed": "m/s",
    }
    np.testing.assert_allclose(recording.signals["speed"], [np.nan] * 5 + [*SPEED[5:] / 3.6], 1e-6)


def readings(names):
    rows = [
        (60_000 + n / 10 + delay, name, factor * speed, unit)
        for n, speed in enumerate(SPEED)
        for name, (delay, factor, unit) in zip(
            names, [(0, 1, "km/h"), (0.03, 30, "rpm")], strict=True
        )
    ]
    return pd.DataFrame(rows, columns=["SECONDS", "PID", "VALUE", "UNITS"])


def openxc():
    rows = readings(["vehicle_speed", "engine_speed"]).iloc[:, :3]
    lines = rows.set_axis(["timestamp", "name", "value"], axis=1).to_json(
        orient="records", lines=True
    )
    Path("trace.json").write_text('{"metadata": {"version": "v3"}}\n' + lines)
    return "trace.json"


@pytest.mark.parametrize(
    "write",
    [
        lambda: csv(
            readings(["Vehicle speed", "Engine RPM"]).assign(**{"": ""}), sep=";", quoting=1
        ),
        lambda: csv(
            readings(["speed", "rpm"])
            .sort_values(["PID", "SECONDS"])
            .set_axis(["t", "signal", "value", "unit"], axis=1)
        ),
        openxc,
    ],
    ids=["Car Scanner", "by signal", "OpenXC"],
)
def test_a_row_for_each_reading_is_pivoted_with_its_units(write):
    recording = one(write())
    assert recording.rate_hz == pytest.approx(10)
    assert {name: recording.units[name] for name in recording.signals} == {
        "speed": "m/s",
        "rpm": "rpm",
    }
    np.testing.assert_allclose(
        samples(recording, "speed"), [np.arange(120) / 10, SPEED / 3.6], 0, 1e-5
    )
    np.testing.assert_allclose(
        samples(recording, "rpm"), [np.arange(120) / 10 + 0.03, 30 * SPEED], 0, 1e-5
    )


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from("ab")), min_size=1, unique=True))
def test_a_pivot_keeps_every_reading_as_pandas_does(pairs):
    rows = pd.DataFrame(
        [(n / 40, name, n + 0.5) for n, name in pairs], columns=["t", "name", "value"]
    )
    expected = rows.pivot(index="t", columns="name", values="value")
    reader = Recordings(kind="recordings", columns=dict.fromkeys(expected))
    (found,) = reader.read_table(
        InputFile.of("a.csv", rows.to_csv(index=False).encode()), Counter()
    )
    np.testing.assert_allclose(found.start_s + found.time_s, expected.index)
    for name in expected:
        np.testing.assert_array_equal(found.signals[name], expected[name])


def test_a_repeated_reading_costs_no_other_signal_its_own():
    rows = readings(["Vehicle speed", "Engine RPM"]).assign(SECONDS=np.arange(240) // 2 / 8)
    recording = one(csv(pd.concat([rows, rows[::4]]).sort_index(kind="stable")))
    assert recording.signals["rpm"].tolist() == (30 * SPEED).tolist()


def test_readings_in_two_units_or_of_two_drives():
    rows = readings(["Vehicle speed", "Engine RPM"])
    assert (
        len(examine(csv(pd.concat([rows, rows.assign(VALUE=rows["VALUE"] + 1)])), {}).recordings)
        == 2
    )
    rows.loc[10, "UNITS"] = "mph"
    with pytest.raises(zoo.UserError, match="Vehicle speed in km/h and in mph"):
        one(csv(rows))


@pytest.mark.parametrize("ends", [[","], [",", ""], ["", ", "]])
def test_an_adapter_s_log_without_a_clock_and_with_a_closing_comma(ends):
    rows = [f"{30 * v}, {v}, {v / 2}{ends[n % len(ends)]}\n" for n, v in enumerate(SPEED)]
    Path("drive.csv").write_text("".join(["ENGINE_RPM (),VEHICLE_SPEED (),THROTTLE ()\n", *rows]))
    recording = one("drive.csv", rate_hz="10")
    assert list(recording.signals) == ["engine_rpm", "vehicle_speed", "throttle"]
    assert (recording.signals["vehicle_speed"].tolist(), recording.rate_hz) == (SPEED.tolist(), 10)


def test_a_fleet_without_clocks_trains(roadzoo):
    for n in range(6):
        speed = 15 + np.random.default_rng(n).normal(0, 0.1, 600) + np.sin(np.arange(600) / 20)
        speed[300:330] -= 8
        csv({"speed": speed, "rpm": 1500 + 300 * np.cos(np.arange(600) / (9 + n))}, f"v{n}.csv")
    paths = {"path": [f"v{n}.csv" for n in range(6)]}
    csv(paths | {"group": range(6)}, "recordings.csv")
    csv(paths | {"start_s": 30, "end_s": 33, "label": "crash"}, "events.csv")
    result = roadzoo(*printed(roadzoo("inspect", ".", "data.rate_hz=10"), "To train"), *QUICK)
    assert result.code == 0, result.err


def test_places_and_clocks_are_no_channels():
    others = ["GPS Latitude(°)", "locationLongitude(WGS84)", "locationTimestamp_since1970(s)", "y"]
    columns = {"time_s": np.arange(120), "speed": SPEED / 3.6} | dict.fromkeys(others, SPEED)
    assert list(one(csv(columns)).signals) == ["speed"]


def test_trips_in_one_table_are_told_apart_in_training_too(roadzoo):
    trips = [
        (fakes.motion(4 + n / 10) * [1, 1, 1, 1, *[1 + n / 50 if n % 2 else 0.1] * 3]).assign(
            subject=f"p{n // 2}", trip=n, activity="walk" if n % 2 else "car"
        )
        for n in range(10)
    ]
    for n, trip in enumerate(trips):
        trip["acc_x"] += n / 100
    csv(pd.concat(trips).sort_values("time_s", kind="stable"))  # their rows are interleaved
    result = roadzoo("inspect", "log.csv", "--save", "p.yaml")
    assert all(text in result.out for text in ("recordings: 10,", "groups: 5", "car (5), walk (5)"))
    assert roadzoo(*printed(result, "To train"), *QUICK, "output_dir=run").code == 0
    Path("p.yaml").unlink()  # the model holds what it said
    found = zoo.load("run/model").predict("log.csv").groupby("recording")["mode"].first()
    assert found.to_dict() == {f"log.csv#p{n // 2}#{n}": ["car", "walk"][n % 2] for n in range(10)}
    assert "has no effect" in roadzoo("inspect", "log.csv", "data.columns.label=lable").refusal()


def test_a_label_that_changes_gives_events():
    labels = np.where((WALK["time_s"] >= 2) & (WALK["time_s"] <= 3), "Crash", "calm")
    columns = {"group": "v", "label": "state"}
    recording = one(csv(WALK.assign(v=1, state=labels)), columns=columns)
    assert (recording.label, recording.events) == ("calm", (Event("crash", 2, 3, 2),))
