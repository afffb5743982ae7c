"""A user's own recordings: exports, plain tables, the index, and what is refused."""

import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from datamodules.errors import UserError
from datamodules.recordings import Event
from datamodules.samplers.windows import WindowSampler
from datamodules.sources import build_source
from zoo.config import compose

import fakes
from conftest import prepared

WALK = fakes.motion()
EXPECTED = WALK.to_numpy()[:, 1:].reshape(12, 100, 6).swapaxes(1, 2)


def read(path, **settings):
    return list(build_source({"kind": "recordings", **settings}).read(path, Counter()))


@pytest.fixture(scope="module")
def cut():
    clean = list(build_source({"kind": "recordings"}).read_table(WALK, Counter()))
    sampler = WindowSampler(**compose(["task=vru"])["sampler"]).fit(clean)
    return lambda path, **settings: sampler(read(path, **settings), Counter())


def save(frame, path):
    writers = {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    writers[path.suffix](path, index=False)
    return path


EXPORTS = {
    "phyphox on android": (fakes.phyphox(WALK), {}),
    "phyphox on ios": (fakes.phyphox(WALK, ios=True), {"sep": ";", "decimal": ","}),
    "sensor logger on android": (fakes.sensor_logger(WALK), {}),
    "sensor logger on ios": (fakes.sensor_logger(WALK, "ios"), {}),
    "sensor logger standardised": (fakes.sensor_logger(WALK, "ios", standardised=True), {}),
}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("form", ["folder", "zip", "workbook"])
def test_every_export_gives_the_same_windows(cut, tmp_path, export, form):
    tables, dialect = EXPORTS[export]
    path = fakes.write_export(tables, tmp_path / "ride", **dialect)
    if form == "zip":
        path = tmp_path / shutil.make_archive(tmp_path / "ride", "zip", tmp_path, "ride")
    if form == "workbook":
        with pd.ExcelWriter(path := tmp_path / "ride.xlsx") as book:
            for name, table in tables.items():
                table.to_excel(book, sheet_name=name.replace("meta/", "Metadata "), index=False)
    np.testing.assert_allclose(cut(path)[:], EXPECTED, atol=1e-5)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_plain_table_with_or_without_a_mapping(cut, tmp_path, suffix):
    plain = save(WALK.assign(note="x", row=WALK.index), tmp_path / f"accelerometer{suffix}")
    np.testing.assert_allclose(cut(plain)[:], EXPECTED, atol=1e-5)
    other = WALK * [1000, *[1 / 9.80665] * 3, *[180 / np.pi] * 3] + [1.7e12, *[0] * 6]
    other.columns = ["Zeit", *"abcdef"]
    mapping = {
        "columns": dict(zip(["time", *WALK.columns[1:]], other.columns, strict=True)),
        "units": {"time": "ms", "acc": "g", "gyro": "deg/s"},
    }
    for path in (save(other, tmp_path / f"other{suffix}"), plain):
        np.testing.assert_allclose(cut(path, **mapping)[:], EXPECTED, atol=1e-4)


def test_times_may_be_dates(cut, tmp_path):
    dated = WALK.assign(
        time_s=pd.Timestamp("2025-01-31 23:59:55") + pd.to_timedelta(WALK["time_s"], "s")
    )
    path = save(dated.rename(columns={"time_s": "Timestamp"}), tmp_path / "dated.csv")
    np.testing.assert_allclose(cut(path)[:], EXPECTED, atol=1e-3)


def test_no_window_spans_a_pause_that_the_clock_hides(cut, tmp_path):
    windows = cut(fakes.write_export(fakes.phyphox(WALK, pause_s=2.505), tmp_path))
    assert windows.index["time_s"].tolist()[:4] == [0.99, 1.99, 3.5, 4.5]


def without(tables, name):
    return {key: table for key, table in tables.items() if key != name}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (fakes.motion(rate_hz=10), "too slow: it has acc_x at 10 Hz"),
        (WALK.assign(gyro_x=WALK["gyro_x"][::10]), "too slow: it has gyro_x at 10 Hz"),
        (WALK.assign(time_s=WALK["time_s"] * 1000), "data.units.time"),
        (WALK * [1, *[1 / 9.81] * 3, 1, 1, 1], "data.units.acc=g"),
        (WALK * [1, *[1000 / 9.81] * 3, 1, 1, 1], "looks like mg"),
        (WALK * [1, 1, 1, 1, 57, 57, 57], "data.units.gyro=deg/s"),
        (WALK - [0, 1, 6, 7.7, 0, 0, 0], "it lacks gravity"),
        (WALK.iloc[:, :4], "lacks gyro_x, gyro_y, gyro_z"),
        (WALK.assign(gyro_y=np.nan), "lacks gyro_y"),
        (WALK.rename(columns={"acc_x": "ax"}), "no column acc_x. Its headers are: time_s, ax,"),
        (without(fakes.sensor_logger(WALK), "Gravity"), "it lacks gravity"),
        (without(fakes.sensor_logger(WALK), "Metadata"), "data.platform=ios"),
        (without(fakes.phyphox(WALK), "Gyroscope"), "lacks gyro_x"),
    ],
)
def test_what_a_model_cannot_use_is_refused_by_name(cut, tmp_path, content, message):
    is_export = isinstance(content, dict)
    path = fakes.write_export(content, tmp_path) if is_export else save(content, tmp_path / "t.csv")
    with pytest.raises(UserError, match=message):
        cut(path)


@pytest.mark.parametrize("cells", [("", False), ("iPhone", False), ("ios", "WAHR")])
def test_an_unclear_platform_is_never_guessed(tmp_path, cut, cells):
    tables = fakes.sensor_logger(WALK, "ios")
    tables["Metadata"] = pd.DataFrame([cells], columns=["platform", "standardisation"])
    fakes.write_export(tables, tmp_path)
    with pytest.raises(UserError, match="the sign of its acceleration"):
        read(tmp_path)
    np.testing.assert_allclose(cut(tmp_path, platform="ios")[:], EXPECTED, atol=1e-4)


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_an_export_with_other_line_ends(tmp_path, cut, end):
    fakes.write_export(fakes.sensor_logger(WALK, "ios"), tmp_path, lineterminator=end)
    np.testing.assert_allclose(cut(tmp_path)[:], EXPECTED, atol=1e-4)


def test_the_index_gives_groups_labels_and_events(tmp_path):
    (tmp_path / "trips").mkdir()
    save(WALK, tmp_path / "trips" / "a.csv")
    fakes.write_export(fakes.phyphox(WALK[:500]), tmp_path / "b")
    assert [r.name for r in read(tmp_path)] == [str(tmp_path / "b"), str(tmp_path / "trips/a.csv")]

    (tmp_path / "recordings.csv").write_text("Path;Group;Label\ntrips\\a.csv;ann; Walk\nb;bo;\n")
    (tmp_path / "events.csv").write_text("path,start_s,end_s,label\nb,1,2.5,BUS\n")
    for path in (tmp_path, tmp_path / "recordings.csv"):
        assert [(r.name, r.group, r.label, r.events) for r in read(path)] == [
            ("trips\\a.csv", "ann", "walk", ()),
            ("b", "bo", None, (Event("bus", 1, 2.5, 1),)),
        ]
    (tmp_path / "events.csv").write_text("path,start_s,end_s,label\nb,,2.5,bus\n")
    with pytest.raises(UserError, match="row 1: start_s '' is missing"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("path,group,label\na.csv,1,walk\ncopy.csv,2,walk", "one recording twice"),
        ("path,group,label\nlost.csv,1,walk", "lost.csv does not exist"),
        ("path,label\na.csv,walk", "needs a column group"),
        ("path,group,label\na.csv,1,walk\nb.csv,2,", None),
    ],
)
def test_a_bad_index(tmp_path, rows, message):
    for name, frame in (("a", WALK), ("copy", WALK), ("b", WALK[:300])):
        save(frame, tmp_path / f"{name}.csv")
    (tmp_path / "recordings.csv").write_text(rows)
    source, notes = build_source({"kind": "recordings", "path": str(tmp_path)}), Counter()
    if message:
        with pytest.raises(UserError, match=message):
            source.load(notes)
    else:
        assert (
            len(source.load(notes).recordings) == notes["recordings without labels left out"] == 1
        )


def test_the_real_trips_give_the_protocol_s_windows(real_data):
    _, data = prepared(["task=vru", "data=recordings", f"data.path={real_data / 'phones'}"])
    assert len(data.train) + len(data.validation) + len(data.test) == 25_049


@pytest.mark.parametrize(
    ("name", "rate_hz"),
    [
        ("phyphox.xlsx", 68),
        ("phyphox.zip", 422),
        ("phyphox_comma_2hz", 2),
        ("phyphox_comma_android", 20),
        ("phyphox_comma_ios", 5),
        ("phyphox_decimal_comma", 10),
        ("sensor_logger", 59),
    ],
)
def test_real_exports(real_data, name, rate_hz):
    (recording,) = read(real_data / "phone_exports" / name)
    assert round(recording.rate_hz) == rate_hz
    pull = np.linalg.norm([recording.signals[f"acc_{axis}"] for axis in "xyz"], axis=0)
    assert 9 < np.nanmedian(pull) < 14
