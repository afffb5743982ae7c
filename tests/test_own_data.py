"""A newcomer's files: clocks, inspection, bad input, limits, and transfer."""

import json
import shlex
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from datamodules.readers.recordings import Recordings
from datamodules.tables import blocks, files
from zoo.cli import main

import fakes
from conftest import scores

PEOPLE = ["task=vru", "data.people=5", "data.minutes=0.2"]
START = pd.Timestamp("2024-12-31 23:59:57")


def read(frame, **settings):
    (recording,) = Recordings(kind="recordings", **settings).read_table(frame, Counter())
    return recording


def written(time_s, form):
    moments = START + pd.to_timedelta((time_s * 1000).round(), unit="ms")
    if form in ("s", "ms", "us", "ns"):
        return (moments - pd.Timestamp(0)) / pd.Timedelta(1, form)
    return moments.dt.strftime(form)


CLOCKS = [
    "s",
    "ms",
    "us",
    "ns",
    "%H:%M:%S.%f",
    "%H:%M:%S,%f",
    "%H:%M:%S:%f",
    "%I:%M:%S.%f %p",
    "%H:%M:%S",
]
CLOCKS += ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S,%f", "%d %b %Y %H:%M:%S.%f"]


@given(
    st.sampled_from(CLOCKS), st.sampled_from([10, 25, 100]), st.integers(0, 9), st.integers(4, 7)
)
def test_any_clock_gives_the_clean_times_across_midnight(form, rate_hz, skipped, seconds):
    clean = fakes.motion(seconds + 0.5, rate_hz)[skipped:]
    found = read(clean.drop(columns="time_s").assign(Time=written(clean["time_s"], form)))
    np.testing.assert_allclose(found.time_s, read(clean).time_s, atol=1e-6)


def test_units_in_headers_and_a_stated_rate():
    clean = fakes.motion(3)
    own = clean * [1000, *[1 / 9.80665] * 3, *[180 / np.pi] * 3]
    own.columns = [
        "Time (ms)",
        *(f"Acc {a} [g]" for a in "XYZ"),
        *(f"gyro_{a} (deg/s)" for a in "xyz"),
    ]
    rows = own.to_csv(index=False, header=False)
    text = f"time,{','.join(clean.columns[1:])}\nms,g,g,g,[deg/s],[deg/s],[deg/s]\n{rows}"
    below = files.InputFile.of("log.csv", text.encode())
    for found in (read(own), read(below), read(own.iloc[:, 1:], rate_hz=100)):
        np.testing.assert_allclose(found.time_s, clean["time_s"], atol=1e-9)
        values = fakes.sampler().fit([found]).readings(found, Counter()).values
        np.testing.assert_allclose(values, clean.iloc[:, 1:], atol=1e-5)
    with pytest.raises(zoo.UserError, match=r"state data\.rate_hz"):
        read(own.iloc[:, 1:])
    with pytest.raises(zoo.UserError, match="not hours, minutes and seconds"):
        read(clean.assign(time_s="59:58.1"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return zoo.train(*PEOPLE, "model.weights=none", output_dir=folder / "a b, ü", seed=1)


def test_python_trains_what_the_command_does(roadzoo, trained):
    assert roadzoo("train", *PEOPLE, "model.weights=none", "seed=1", "output_dir=run").code == 0
    assert trained.scores["accuracy"].value == scores("run")["accuracy"]
    assert len(trained.predictions) == len(pd.read_csv("run/predictions.csv"))
    assert trained.report.is_file()
    with pytest.raises(zoo.UserError, match="no setting sed"):
        zoo.train(sed=1)


@pytest.mark.parametrize("clock", ["%H:%M:%S.%f", None])
def test_a_stream_follows_a_clock_across_midnight_or_none(trained, clock):
    rows = fakes.motion(8)
    own = (
        rows.assign(time_s=written(rows["time_s"], clock)) if clock else rows.drop(columns="time_s")
    )
    stream = trained.model.stream(**({} if clock else {"rate_hz": 100}))
    found = pd.concat(
        [stream.push(own[at : at + 70]) for at in range(0, len(own), 70)], ignore_index=True
    )
    pd.testing.assert_frame_equal(found, trained.model.predict(rows), atol=1e-4)


@pytest.mark.parametrize("kind", ["plain.csv", "plain.parquet", "shuffled.csv", "wide.csv"])
def test_a_long_log_is_predicted_in_pieces_with_the_same_answers(
    trained, tmp_path, monkeypatch, kind
):
    rows, path = fakes.motion(40).round(4), tmp_path / kind
    expected = trained.model.predict(rows).assign(recording=str(path))
    rows = rows.sample(frac=1, random_state=0) if kind == "shuffled.csv" else rows
    if path.suffix == ".parquet":
        rows.to_parquet(path)
    else:
        text = "A title\n" + rows.to_csv(index=False, sep=";", decimal=",")
        path.write_text(text, "utf-16" if kind == "wide.csv" else "utf-8")
    for name, value in (("_LONG_BYTES", 100), ("_BLOCK_BYTES", 9000), ("_BLOCK_ROWS", 333)):
        monkeypatch.setattr(blocks, name, value)
    if kind.startswith("plain"):
        monkeypatch.delattr(Recordings, "_one")  # which reads a file whole
    pd.testing.assert_frame_equal(trained.model.predict(path), expected, atol=1e-4)


@pytest.mark.parametrize("in_order", [True, False])
def test_a_long_data_frame_is_predicted_in_pieces_or_sorted(trained, monkeypatch, in_order):
    rows = fakes.motion(20).drop(range(700, 800))
    expected = trained.model.predict(rows)
    monkeypatch.setattr(blocks, "_LONG_ROWS", 100)
    monkeypatch.setattr(blocks, "_BLOCK_ROWS", 333)
    if in_order:
        monkeypatch.setattr(type(trained.model), "_read", None)  # which takes a table whole
    found = trained.model.predict(rows if in_order else rows[::-1])
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)


def test_wild_times_and_oversized_input_allocate_nothing(roadzoo, trained):
    rows = fakes.motion(5)
    wild = rows.assign(time_s=rows["time_s"].where(rows.index != 499, 1e15))
    assert len(trained.model.predict(wild)) == 4
    burst = rows.assign(time_s=np.append(np.arange(200) * 1e-9, 0.2 + np.arange(300) / 100))
    assert trained.model.predict(burst)["score"].notna().all()
    sparse = fakes.recording([0, 1e9, 2e9])
    with pytest.raises(zoo.UserError, match="the limit is 100,000,000"):
        fakes.sampler(max_gap_s=1e10).fit([sparse])
    with zipfile.ZipFile("bomb.xlsx", "w") as book:
        book.writestr("sheet.xml", "")
        book.infolist()[0].file_size = files.MAX_FILE_BYTES + 1
    assert "limit of 1 GiB" in roadzoo("predict", trained.folder / "model", "bomb.xlsx").refusal()


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    sizes = {
        "vru": PEOPLE[1:],
        "impact": ["data.vehicles=5", "data.pushes=1"],
        "crash_detection": ["data.vehicles=8"],
        "collision_time": ["data.vehicles=40", "data.minutes=8"],
        "lethality": ["data.rows=900"],
    }
    for task, size in sizes.items():
        assert main(["simulate", f"task={task}", *size, "--out", str(folder / task)]) == 0
    return folder


def suggested(result):
    return shlex.split(result.out.partition("To train: roadzoo ")[2].splitlines()[0])


@pytest.mark.parametrize(
    "task", ["vru", "impact", "crash_detection", "collision_time", "lethality"]
)
def test_the_command_that_inspect_prints_trains(roadzoo, layouts, task):
    result = roadzoo("inspect", shutil.copytree(layouts / task, "my data, 2"), "--plot", "p.png")
    assert Path("p.png").stat().st_size > 10_000
    assert suggested(result)[1] == f"task={task}"
    assert roadzoo(*suggested(result), "model=baseline", "model.trees=5").code == 0


def test_inspect_finds_foreign_headers_units_gaps_and_stuck_values(roadzoo, layouts):
    for path in Path(shutil.copytree(layouts / "vru", "own")).glob("trips/*.csv"):
        rows = pd.read_csv(path) * [1000, *[1 / 9.80665] * 3, 1, 1, 0]
        rows.columns = ["Zeit", "ax", "ay", "az", "wx", "wy", "wz"]
        rows.round({"Zeit": 0}).to_csv(path, index=False, sep=";", decimal=",")
    pd.read_csv(path, sep=";").drop(range(200, 300)).to_csv(path, index=False, sep=";")
    result = roadzoo("inspect", "own")
    assert all(
        text in result.out for text in ("recordings: 25", "gaps: 1,", "groups: 5", "walk (5)")
    )
    stuck = {
        line.split()[0]: line.split()[-1] for line in result.out.splitlines() if "rad/s" in line
    }
    assert stuck == {"gyro_x": "0.0%", "gyro_y": "0.0%", "gyro_z": "100.0%"}
    assert {"data.columns.time=Zeit", "data.units.acc=g"} <= {*suggested(result)}
    assert roadzoo(*suggested(result), "model=boosting", "output_dir=run").code == 0
    assert scores("run")["accuracy"] > 0.7


def spoil_logs(change):
    def spoil(folder):
        for number, path in enumerate(sorted(folder.glob("*/*.csv"))):
            change(pd.read_csv(path), number).to_csv(path, index=False)

    return spoil


def spoil_table(name, change):
    def spoil(folder):
        if (folder / name).exists():
            change(pd.read_csv(folder / name)).to_csv(folder / name, index=False)

    return spoil


def cut_off(folder):
    path = next(folder.glob("*/*.csv"))
    path.write_text(path.read_text()[:3000].rpartition(",")[0])


def last_is(value):
    return spoil_logs(lambda log, _: log.assign(**{log.columns[-2]: value}))


SPOILS = {
    "empty file": lambda folder: next(folder.glob("*/*.csv")).write_text(""),
    "no table": lambda folder: next(folder.glob("*/*.csv")).write_bytes(bytes(range(256)) * 9),
    "cut off": cut_off,
    "lost file": lambda folder: next(folder.glob("*/*.csv")).unlink(),
    "one row": spoil_logs(lambda log, number: log if number else log[:1]),
    "all short": spoil_logs(lambda log, _: log[:20]),
    "constant": last_is(0.0),
    "all missing": last_is(np.nan),
    "infinities": spoil_logs(
        lambda log, _: log.mask((log.index % 50 == 7)[:, None] & (log.columns != "time_s"), np.inf)
    ),
    "one class": lambda f: [
        spoil_table(n, lambda t: t.assign(label=t["label"][0]) if "label" in t else t)(f)
        for n in ("events.csv", "recordings.csv")
    ],
    "one group": spoil_table("recordings.csv", lambda t: t.assign(group="a")),
    "twice": spoil_table("recordings.csv", lambda t: pd.concat([t, t[:1].assign(group="b")])),
    "rare class": lambda f: [
        spoil_table(n, lambda t: t.assign(label=["tram", *t["label"][1:]]) if "label" in t else t)(
            f
        )
        for n in ("events.csv", "recordings.csv")
    ],
    "outside": spoil_table(
        "events.csv", lambda t: t.assign(start_s=t["start_s"] + 9e3, end_s=t["end_s"] + 9e3)
    ),
}


@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize(
    ("task", "layout"),
    [
        ("vru", "vru"),
        ("impact", "impact"),
        ("crash_detection",) * 2,
        ("collision_time", "crash_detection"),
    ],
)
def test_bad_input_gets_a_result_or_a_short_error(
    roadzoo, layouts, monkeypatch, task, layout, spoil
):
    monkeypatch.setattr("zoo.reports.figures.Figure.data_uri", lambda _: "")  # most of the time
    SPOILS[spoil](Path(shutil.copytree(layouts / layout, "own")))
    own = [f"task={task}", "data=recordings", "data.path=own", "model=baseline", "model.trees=3"]
    for command in (["inspect", "own"], ["train", *own, "output_dir=run"]):
        if (result := roadzoo(*command)).code:
            result.refusal()
    if not result.code:
        assert spoil not in (
            "empty file",
            "no table",
            "cut off",
            "lost file",
            "one group",
            "twice",
            "all short",
        )
        assert np.isfinite(next(iter(scores("run").values())))
        assert pd.read_csv("run/predictions.csv")["score"].notna().all()


@pytest.mark.parametrize("task", ["impact", "lethality", "crash_detection"])
def test_evaluate_repeats_a_run_s_score_on_its_test_data(roadzoo, layouts, task):
    data = Path(shutil.copytree(layouts / task, "own"))
    train = suggested(roadzoo("inspect", data))
    assert roadzoo(*train, "model=baseline", "output_dir=run").code == 0
    tested = pd.read_csv("run/predictions.csv")
    if task == "lethality":
        pd.read_csv(data / "accidents.csv").iloc[tested["row"]].to_csv(data / "accidents.csv")
    else:
        for name in ("recordings.csv", "events.csv"):
            table = pd.read_csv(data / name)
            table[table["path"].isin(tested["recording"])].to_csv(data / name)
    found = json.loads(roadzoo("evaluate", "run/model", data, "--json").out)
    assert {name: own["value"] for name, own in found.items()} == pytest.approx(scores("run"))
    if task != "lethality":
        log = data / tested["recording"][0]
        assert "has a label" in roadzoo("evaluate", "run/model", log).refusal()


def test_a_model_of_100_car_reads_a_plain_table_of_its_channels(roadzoo, boosting_run):
    model = zoo.load(boosting_run / "model")
    (clip,) = model.reader.read_table(fakes.clip(1), Counter())
    rows = pd.DataFrame({name: own.tolist() for name, own in clip.signals.items()}).assign(
        t=clip.time_s
    )
    found = model.predict(rows, kind="recordings")
    np.testing.assert_allclose(found["score"], model.predict(fakes.clip(1))["score"], atol=1e-4)
