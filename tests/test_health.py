"""Units, dead sensors, impossible values and input far from training, through every interface."""

import io
import json
import shutil
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import constants

import zoo
from datamodules import units
from datamodules.health.faults import constant, empty
from datamodules.sources import build_source
from zoo.cli import main
from zoo.config import compose

import fakes
from conftest import ROADZOO, prepared, start

G = constants.g
ACC, GYRO = (["acc_x", "acc_y", "acc_z"], ["gyro_x", "gyro_y", "gyro_z"])
BOTH = ["lateral_acceleration", "longitudinal_acceleration"]
QUICK = ["model=boosting", "model.trees=20"]
PEOPLE = ["task=vru", "data.people=5", "data.minutes=0.3"]


def logs(*overrides):
    return [log.table for log in build_source(compose(overrides)["data"]).logs()]


def times(rows, names, factor):
    return rows.assign(**{name: rows[name] * factor for name in names})


DRIVE = logs("task=crash_detection", "data.vehicles=1", "data.seed=7", "data.minutes=2")[0]
WALK = logs(*PEOPLE, "data.seed=7")[4]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("health")
    for task, size in (("vru", PEOPLE[1:]), ("crash_detection", ["data.vehicles=10"])):
        assert main(["simulate", f"task={task}", *size, "--out", str(folder / task)]) == 0
        own = ["data=recordings", f"data.path={folder / task}", f"output_dir={folder / task}_run"]
        assert main(["train", f"task={task}", *QUICK, *own]) == 0
    return folder


@pytest.fixture(scope="module")
def phone(folder):
    return zoo.load(folder / "vru_run/model")


@pytest.fixture(scope="module")
def car(folder):
    return zoo.load(folder / "crash_detection_run/model")


@pytest.fixture
def copy(folder, roadzoo):
    """Copies a task's files, changes each log, and gives the overrides that train on them."""

    def make(task, change):
        for number, path in enumerate(
            sorted(Path(shutil.copytree(folder / task, "own")).glob("*/*"))
        ):
            change(pd.read_csv(path), number).to_csv(path, index=False)
        return [f"task={task}", *QUICK, "data=recordings", "data.path=own", "output_dir=run"]

    return make


def earlier(model):
    """As a model of format 2 loads: with no record of its training data."""
    return type(model)(
        **vars(model) | {"sampler": model.sampler.model_copy(update={"profile": None})}
    )


def streamed(model, rows, size=37, **settings):
    stream = model.stream(**settings)
    found = [stream.push(rows[at : at + size]) for at in range(0, len(rows), size)]
    return pd.concat([own for own in found if len(own)], ignore_index=True), stream.notes


def assert_same(found, expected):
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-4)
    assert found["time_s"].tolist() == expected["time_s"].tolist()


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("km/h", "m/s", constants.kmh),
        ("MPH", "m s-1", constants.mph),
        ("knots", "kph", constants.knot / constants.kmh),
        ("G", "m/s^2", constants.g),
        ("ft/s²", "m_s2", constants.foot),
        ("°/s", "rad/s", constants.degree),
        ("µs", "min", constants.micro / constants.minute),
        ("in", "mi", constants.inch / constants.mile),
        ("g", "m/s", None),
    ],
)
def test_factors_are_scipy_s(source, target, expected):
    assert units.factor(source, target) == pytest.approx(expected)


OTHER = {"speed": "km/h", "yaw_rate": "rad/s", **dict.fromkeys(BOTH, "g")}
CONVERTED = times(times(times(DRIVE, ["speed"], 3.6), ["yaw_rate"], np.pi / 180), BOTH, 1 / G)


@pytest.mark.parametrize("where", ["brackets", "suffix", "row", "setting"])
def test_a_unit_is_converted_wherever_it_is_stated(car, tmp_path, where):
    forms = {"brackets": "{} [{}]", "suffix": "{}_{}"}
    names = {n: forms.get(where, "{}").format(n, u.replace("/", "_")) for n, u in OTHER.items()}
    text = CONVERTED.rename(columns=names).to_csv(index=False)
    if where == "row":
        text = text.replace("\n", "\n" + ",".join(OTHER.get(n, "") for n in DRIVE) + "\n", 1)
    (tmp_path / "log.csv").write_text(text)
    given_ = {"units": OTHER} if where == "setting" else {}
    frame = pd.read_csv(io.StringIO(text), header=[0, 1] if where == "row" else 0)
    expected = car.predict(DRIVE)
    for source in (tmp_path / "log.csv", frame, pd.read_csv(io.StringIO(text))):
        assert_same(car.predict(source, **given_), expected)
    assert_same(streamed(car, frame, **given_)[0], expected)


def test_a_fleet_whose_files_state_different_units_trains_as_one(roadzoo, folder, copy):
    def change(rows, number):
        return (
            times(rows, ["speed"], 3.6).rename(columns={"speed": "Speed (km/h)"})
            if number % 2
            else rows
        )

    assert roadzoo("train", *copy("crash_detection", change)).code == 0
    expected = pd.read_csv(folder / "crash_detection_run/predictions.csv")
    assert pd.read_csv("run/predictions.csv")["prediction"].equals(expected["prediction"])
    assert "| speed | m/s |" in Path("run/model/README.md").read_text("utf-8")


def test_a_fleet_whose_files_disagree_in_silence_is_refused(roadzoo, copy):
    own = copy(
        "crash_detection", lambda rows, number: times(rows, BOTH, 1 / G) if number % 2 else rows
    )
    assert "looks like g" in roadzoo("train", *own).refusal()


def test_what_a_file_states_beats_what_a_model_remembers(roadzoo, copy):
    own = copy("vru", lambda rows, _: times(rows, GYRO, 180 / np.pi))
    assert roadzoo("train", *own, "data.units.gyro=deg/s").code == 0
    model, stated = zoo.load("run/model"), WALK.rename(columns={n: f"{n} (rad/s)" for n in GYRO})
    assert_same(model.predict(stated), model.predict(times(WALK, GYRO, 180 / np.pi)))
    assert "gyro in deg/s" in Path("run/model/README.md").read_text("utf-8")
    with pytest.raises(zoo.UserError, match=r"states gyro_x in rad/s, but data\.units\.gyro is"):
        model.predict(stated, units={"gyro": "deg/s"})
    with pytest.raises(
        zoo.UserError, match="when read in deg/s: its rotation rate looks like rad/s"
    ):
        model.predict(WALK)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("+data.units.speed=bananas", "no unit of speed"),
        ("+data.units.speed=g", "no unit of speed"),
        ("+data.units.sped=km/h", "has no effect"),
        ("data.units.gyro=deg/s", "has no effect"),
        ("data.platform=ios", "has no effect"),
        ("data.rate_hz=10", "has no effect"),
    ],
)
def test_a_setting_without_effect_is_refused(roadzoo, folder, setting, message):
    data, model = folder / "crash_detection", folder / "crash_detection_run/model"
    log = data / "drives/v1_1.csv"
    for command in (
        ["train", "task=crash_detection", "data=recordings", f"data.path={data}"],
        ["predict", model, log],
        ["evaluate", model, data],
        ["watch", model, "--replay", log],
        ["inspect", data],
    ):
        assert message in roadzoo(*command, setting).refusal()


NOISE = np.random.default_rng(0).normal([0, 0, G, 0, 0, 0], [3, 3, 3, 1, 1, 1], (len(WALK), 6))


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (times(WALK, GYRO, 0), "gyro is stuck"),
        (WALK.assign(acc_x=0.1, acc_y=0.2, acc_z=9.8), "acc is stuck"),
        (WALK.assign(**dict.fromkeys(GYRO, -9999)), "dead sensor: gyro"),
        (times(WALK, ACC, 1 / G), "acceleration looks like g"),
        (times(WALK, ["time_s"], 1 / 60), "time looks like min"),
        (WALK.assign(**dict(zip([*ACC, *GYRO], NOISE.T, strict=True))), "random noise"),
        (DRIVE.assign(**dict.fromkeys(BOTH, np.nan)), "longitudinal_acceleration are empty"),
        (DRIVE.assign(**dict.fromkeys(DRIVE.columns[1:], np.nan)), "are empty"),
        (times(DRIVE, BOTH, 0), "longitudinal_acceleration are stuck"),
        (times(DRIVE, ["speed"], 0), "speed is stuck"),
        (times(DRIVE, BOTH, 1 / G), "longitudinal_acceleration looks like g"),
        (times(DRIVE, BOTH[:1], 1 / G), "lateral_acceleration looks like g"),
        (times(DRIVE, BOTH, -1), "Forward must be positive"),
        (times(DRIVE, ["speed"], 3.6), "speed looks like km/h"),
        (times(DRIVE, ["speed"], 1 / constants.mph), "speed looks like mph"),
        (times(DRIVE, ["yaw_rate"], np.pi / 180), "yaw_rate looks like rad/s"),
        (times(DRIVE, ["time_s"], 1 / 60), "time looks like min"),
    ],
)
def test_input_far_from_training_is_refused_with_its_cause(phone, car, rows, message, recorded):
    model = phone if "acc_x" in rows else car
    with pytest.raises(zoo.UserError, match=message):
        (model if recorded else earlier(model)).predict(rows)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (times(WALK, ["gyro_z"], 0), "gyro_z is stuck"),
        (DRIVE.assign(pedal=np.nan), "pedal is empty"),
        (times(DRIVE, ["pedal"], 150 / DRIVE["pedal"].median()), "training had 0 to"),
    ],
)
def test_what_only_the_record_of_training_shows(phone, car, rows, message):
    model = phone if "acc_x" in rows else car
    with pytest.raises(zoo.UserError, match=message):
        model.predict(rows)
    assert earlier(model).predict(rows)["score"].notna().all()


def test_the_advice_of_a_refusal_works(roadzoo, folder, car):
    CONVERTED.to_csv("log.csv", index=False)
    command = ["predict", folder / "crash_detection_run/model", "log.csv"]
    while (result := roadzoo(*command)).code:
        command += result.refusal().partition("If so, add ")[2].partition(".\n")[0].split()
    assert len(command) == 7
    assert_same(pd.read_csv(io.StringIO(result.out)), car.predict(DRIVE))


def test_impacts_in_g_or_with_a_dead_sensor(impact_run):
    model, rows = zoo.load(impact_run / "model"), fakes.knocks(12)
    assert len(model.predict(rows)) == 12
    for spoilt, message in (
        (times(rows, ACC, 1 / G), "looks like g"),
        (times(rows, GYRO, 0), "stuck"),
    ):
        with pytest.raises(zoo.UserError, match=message):
            model.predict(spoilt)
    assert len(model.predict(times(rows, ACC, 1 / G), units={"acc": "g"})) == 12


def test_rest_is_no_fault(phone, car):
    noise = np.random.default_rng(0).normal(0, [0.02] * 3 + [0.002] * 3, (len(WALK), 6))
    table = WALK.assign(**dict(zip([*ACC, *GYRO], (noise + np.eye(6)[2] * G).T, strict=True)))
    for rows in (table, times(table, GYRO, 0), table.round(dict.fromkeys(ACC, 0))):
        assert phone.predict(rows)["score"].notna().all()
    parked = times(DRIVE, DRIVE.columns[1:], 0)
    assert (car.predict(parked)["prediction"] == 0).all()


def test_a_sensor_that_fails_for_a_while_costs_only_those_windows(phone):
    rows, notes = WALK.copy(), Counter()
    rows.loc[rows["time_s"].between(5, 9, "left"), GYRO] = 0
    found, clean = phone.predict(rows, notes=notes), phone.predict(WALK)
    unscored = found["score"].isna()
    assert found["time_s"][unscored].round().tolist() in ([6, 7, 8, 9], [6, 7, 8])
    assert found["prediction"][unscored].isna().all()
    assert set(found["problem"][unscored]) == {"gyro is stuck"}
    assert notes["windows without a score, since gyro is stuck"] == unscored.sum()
    assert_same(found[:5], clean[:5])
    # The mean over windows starts afresh, as after a gap.
    after = phone.predict(rows[rows["time_s"] >= 9])
    np.testing.assert_allclose(found["score"][9:], after["score"], atol=1e-4)
    with pytest.warns(zoo.ResultWarning, match="without a score, since gyro is stuck"):
        phone.predict(rows)


@settings(max_examples=15)
@given(st.booleans(), st.floats(0.1, 0.7), st.floats(0.1, 0.25), st.integers(5, 400), st.booleans())
def test_streams_and_files_agree_on_faults(phone, car, walking, begin, length, size, stuck):
    model, rows, names = (phone, WALK, GYRO) if walking else (car, DRIVE, BOTH)
    spoilt = rows.copy()
    spoilt.loc[begin * len(rows) // 1 : (begin + length) * len(rows) // 1, names] = (
        0 if stuck else np.nan
    )
    found, expected = streamed(model, spoilt, size)[0], model.predict(spoilt)
    assert_same(found, expected)


def test_impossible_values_are_missing_and_counted(car):
    rows, holes, notes = DRIVE.copy(), DRIVE.copy(), Counter()
    for row, name in ((300, BOTH[0]), (500, BOTH[1]), (700, "speed"), (900, "pedal")):
        rows.loc[row, name], holes.loc[row, name] = -9999, np.nan
    assert_same(car.predict(rows, notes=notes), car.predict(holes))
    assert_same(streamed(earlier(car), rows)[0], car.predict(holes))
    assert sum(count for what, count in notes.items() if "impossible" in what) == 4


def test_watch_gives_no_score_without_data(roadzoo, folder):
    model, names = folder / "crash_detection_run/model", DRIVE.columns[1:]
    rows = DRIVE.astype(float)
    rows.loc[400:700, names] = np.nan
    rows.to_csv("log.csv", index=False)
    result = roadzoo("watch", model, "--replay", "log.csv")
    lines = [json.loads(line, parse_constant=pytest.fail) for line in result.out.splitlines()]
    unscored = [line for line in lines if line["score"] is None]
    assert 20 < len(unscored) < 35
    assert all(line["prediction"] is None and "empty" in line["problem"] for line in unscored)
    assert "windows without a score, since every channel is empty" in result.err
    rows.assign(**dict.fromkeys(names, np.nan)).to_csv("log.csv", index=False)
    assert (
        "no rows that the model could use"
        in roadzoo("watch", model, "--replay", "log.csv").refusal()
    )


@given(
    st.lists(st.sampled_from([0.0, 0.0, 0.0, 1.0, np.nan]), min_size=12, max_size=40),
    st.integers(5, 12),
)
def test_empty_and_constant_windows_are_pandas(column, length):
    values, series = np.array(column, np.float32)[:, None], pd.Series(column)
    stops, rolled = np.arange(length, len(column) + 1), series.rolling(length, min_periods=1)
    expected = (rolled.min() == rolled.max())[length - 1 :]
    assert constant(values, stops - length, stops)[:, 0].tolist() == expected.tolist()
    shares = [series.isna().rolling(size).mean() > 0.5 for size in (length, length // 4)]
    assert empty(values, stops - length, stops)[:, 0].tolist() == [
        *(shares[0] | shares[1])[length - 1 :]
    ]


def test_ios_signs_in_a_plain_table(roadzoo, phone, copy):
    flipped = times(WALK, ACC, -1)
    names = {f"acc_{a}": f"accelerometerAcceleration{a.upper()}(G)" for a in "xyz"}
    core_motion = times(flipped, ACC, 1 / G).rename(columns=names)

    def windows(model, rows, **settings):
        return model.sampler(
            list(model.reading(**settings).reader.read_table(rows, Counter())), Counter()
        )[:]

    expected = windows(phone, WALK)
    np.testing.assert_allclose(windows(phone, flipped, platform="ios"), expected, atol=1e-5)
    np.testing.assert_allclose(windows(phone, core_motion), expected, atol=1e-5)
    np.testing.assert_allclose(windows(phone, core_motion, columns=names), expected, atol=1e-5)
    with pytest.raises(zoo.UserError, match="has iOS's headers"):
        phone.predict(core_motion, platform="android")
    own = copy("vru", lambda rows, _: times(rows, ACC, -1))
    assert roadzoo("train", *own, "data.platform=ios").code == 0
    np.testing.assert_allclose(windows(zoo.load("run/model"), flipped), expected, atol=1e-5)


def test_a_clock_that_restarts_begins_a_new_recording(phone):
    trips = [rows[rows["time_s"] < 4.02] for rows in logs(*PEOPLE)[:6]]
    found, joined = phone.predict(pd.concat(trips)), pd.concat(trips, ignore_index=True)
    assert found["recording"].tolist() == [f"DataFrame#{n // 4 + 1}" for n in range(24)]
    assert_same(found, pd.concat(map(phone.predict, trips)))
    assert_same(phone.stream().push(joined), found)
    with pytest.raises(zoo.UserError, match="share their time with a different row"):
        phone.predict(joined.sort_values("time_s"))


def test_repeated_or_misplaced_rows_are_no_restart(phone):
    half, expected = len(WALK) // 2, phone.predict(WALK)
    for parts in ([WALK, WALK], [WALK[half:], WALK[:half]], [WALK[: half + 400], WALK[half:]]):
        assert_same(phone.predict(pd.concat(parts)), expected)
    assert_same(phone.predict(WALK.loc[WALK.index.repeat(2)]), expected)


def test_one_bad_trip_in_a_folder_loses_no_other(roadzoo, folder):
    Path("trips").mkdir()
    for name, rows in (("a", WALK), ("dead", times(WALK, GYRO, 0)), ("z", WALK[:900])):
        rows.to_csv(f"trips/{name}.csv", index=False)
    Path("trips/cut.csv").write_text(WALK.to_csv(index=False)[:3000].rpartition(",")[0])
    for _ in range(2):  # the second time, its own output lies in the folder
        result = roadzoo("predict", folder / "vru_run/model", "trips", "--out", "trips/p.csv")
        assert (result.code, result.err.count("roadzoo: ")) == (1, 2)
        assert all(name in result.err for name in ("dead.csv", "cut.csv", "Refused: 2"))
        assert {Path(name).stem for name in pd.read_csv("trips/p.csv")["recording"]} == {"a", "z"}


def test_a_reader_that_stops_early_gets_no_complaint(folder, tmp_path):
    model, data = folder / "crash_detection_run/model", folder / "crash_detection"
    for command in (["predict", model, data], ["train", "--info"]):
        with start(*command, cwd=tmp_path, command=ROADZOO) as process:
            process.stdout.close()
            assert "Broken pipe" not in process.stderr.read()


def test_advice_names_what_is_missing(roadzoo, folder):
    DRIVE.drop(columns="speed").to_csv("log.csv", index=False)
    message = roadzoo("predict", folder / "crash_detection_run/model", "log.csv").refusal()
    assert "+data.columns.speed=HEADER" in message
    assert "acc_x" not in message


def test_too_many_channels_or_samples_are_refused(roadzoo, copy):
    def widen(rows, _):
        return rows.join(
            pd.DataFrame(np.outer(rows["yaw_rate"], np.arange(1, 131))).add_prefix("c")
        )

    assert (
        "137 channels; the limit is 128"
        in roadzoo("train", *copy("crash_detection", widen)).refusal()
    )
    assert "adds nothing" in roadzoo("train", *PEOPLE, "sampler.rate_hz=1000000").refusal()


def test_a_simulated_model_says_so_everywhere(roadzoo, impact_run):
    model = zoo.load(impact_run / "model")
    for call in (lambda: model.predict(fakes.knocks()), model.stream):
        with pytest.warns(zoo.ResultWarning, match="simulated"):
            call()
    roadzoo(
        "simulate", "task=impact", "data.vehicles=2", "data.pushes=1", "data.seed=5", "--out", "d"
    )
    assert "simulated" in roadzoo("evaluate", impact_run / "model", "d").out
    assert json.loads(roadzoo("evaluate", impact_run / "model", "d", "--json").out)["accuracy"][
        "simulated"
    ]


def test_a_real_model_gives_no_warning(phone):
    with warnings.catch_warnings(action="error"):
        assert len(phone.predict(WALK))


def test_scores_on_a_model_s_own_training_data_say_so(roadzoo, folder):
    data = ["task=crash_detection", "data=recordings", f"data.path={folder / 'crash_detection'}"]
    data += ["trainer.max_epochs=1"]
    assert roadzoo("train", *data, "model=cnn1d", "output_dir=first").code == 0
    assert "too high" in roadzoo("evaluate", "first/model", folder / "crash_detection").out
    tune = [*data, "model=finetune", "model.source=first/model"]
    result = roadzoo("train", *tune, "split.fold=1", "output_dir=again")
    card = Path("again/model/README.md").read_text("utf-8")
    assert all("trained on 8 recordings of the test" in text for text in (result.out, card))
    assert "No test data was used" not in card
    assert "No test data was used" in Path("first/model/README.md").read_text("utf-8")


def test_a_class_that_only_the_test_fold_has_is_remarked(roadzoo, copy):
    own, index = copy("vru", lambda rows, _: rows), pd.read_csv("own/recordings.csv")
    index.loc[0, "label"] = "tram"
    index.to_csv("own/recordings.csv", index=False)
    Path("own/folds.csv").write_text("group,fold\n" + "".join(f"P{n + 1},{n}\n" for n in range(5)))
    result = roadzoo("train", *own, "task.classes=modes", "sampler.gravity=false")
    pages = [Path("run", name).read_text("utf-8") for name in ("model/README.md", "report.html")]
    for text in (result.out, *pages):
        assert "Only the test fold has tram" in text
        assert "how the phone is held" in text


def test_inspect_names_faults_and_suits_mixed_sensors(roadzoo, copy):
    copy(
        "vru",
        lambda rows, number: [rows, rows.drop(columns=GYRO), times(rows, GYRO, 0)][number % 3],
    )
    shown = roadzoo("inspect", "own").out
    assert "task=vru" in shown
    assert "crash" not in shown
    assert "gyro is stuck" in shown
    tables = fakes.phyphox(WALK)
    fakes.write_export(
        {name: tables[name] for name in ("Accelerometer", "meta/time")}, Path("ride")
    )
    assert "acc_z" in roadzoo("inspect", "ride").out
    fakes.write_export({"Accelerometer": tables["Accelerometer"]}, Path("alone"))
    assert "acc_z" in roadzoo("inspect", "alone").out


def test_a_gps_speed_of_zero_is_unknown():
    rows = fakes.clip(1)
    rows.loc[:9, [4, 5]] = [[-1, 0]] * 5 + [[-1, 10]] * 5
    (clip,) = build_source({"kind": "hundred_car"}).read_table(rows, Counter())
    np.testing.assert_allclose(clip.signals["speed"][:10], [np.nan] * 5 + [10 * constants.mph] * 5)


@pytest.mark.parametrize("task", ["vru", "crash_detection"])
def test_no_real_recording_is_refused(real_data, task):
    if task == "vru":
        trained, others = ["data=recordings", f"data.path={real_data / 'phones'}"], "many_phones"
        trained += ["sampler.channels=[acc_x,acc_y,acc_z]", "sampler.min_rate_hz=null"]
    else:
        trained, others = (
            ["data=hundred_car", f"data.path={real_data / 'hundred_car'}"],
            "ordinary_driving",
        )
        trained += ["sampler.channels=[speed,longitudinal_acceleration]"]
    sampler = prepared([f"task={task}", *trained])[1].sampler
    columns = dict.fromkeys(channel.name for channel in sampler.fitted.channels)
    reader, count, unusable = build_source({"kind": "recordings", "columns": columns}), 0, Counter()
    for recording in reader.read(real_data / others, Counter()):
        count += len(sampler([recording], Counter()).usable(unusable, ""))
    assert unusable.total() < count / 1000
