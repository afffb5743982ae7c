"""`model.stream()` and `roadzoo watch`."""

import functools
import io
import json
import os
import signal
import socket
import subprocess
import sys
import tracemalloc
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zoo
from datamodules.samplers.streams import LATE, RowStream
from datamodules.sources import build_source
from zoo.cli import main
from zoo.config import compose
from zoo.inference.watcher import MALFORMED, TURNED_AWAY, Watcher

import fakes
from conftest import ROOT

RUNS = {
    "vru": "task=vru data.people=5 data.minutes=0.2 model.weights=none trainer.max_epochs=1",
    "crash": "task=crash_detection data.vehicles=10 trainer.max_epochs=1 task.look_ahead_s=1.2",
    "contest": "model=baseline data.vehicles=40 data.minutes=8 stack=mean stack.windows=3",
    "paper": "experiment=impact_paper data.vehicles=5 data.pushes=2",
}


def simulated(*overrides):
    return next(build_source(compose(overrides)["data"]).logs()).table


@pytest.fixture(scope="module")
def case(tmp_path_factory, network_run, impact_run):
    """From a name to a model folder, and rows for it that have a gap and missing cells."""
    folder = tmp_path_factory.mktemp("streams")

    @functools.cache
    def build(name):
        run = {"100-Car": network_run, "impact": impact_run}.get(name, folder / name)
        if name in RUNS:
            assert main(["train", *RUNS[name].split(), f"output_dir={run}"]) == 0
        if name == "100-Car":
            rows = fakes.clip(1, rows=300)
        elif name == "contest":
            rows = build_source(compose(["data.vehicles=1"])["data"])._tables()[0]
        elif name == "vru":
            rows = fakes.motion(25, rate_hz=250, start_s=1.7e9)
            rows.loc[rows.index % 5 > 0, "gyro_x":] = np.nan
        elif name == "crash":
            rows = simulated("task=crash_detection")
            rows.loc[200:240, "speed"] = np.nan
        else:
            rows = simulated("task=impact", "data.pushes=1")
        return run / "model", rows.drop(range(len(rows) // 2, len(rows) // 2 + len(rows) // 30))

    return build


def assert_same(found, expected):
    assert len(expected) > 5
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected, atol=1e-4, rtol=0)


load = functools.cache(zoo.load)


@pytest.mark.parametrize("name", ["100-Car", "impact", *RUNS])
@settings(max_examples=8)
@given(shares=st.lists(st.floats(0, 1), max_size=40), singly=st.floats(0, 0.9))
def test_any_chunking_gives_the_file_s_predictions(case, name, shares, singly):
    folder, rows = case(name)
    cuts = {0, len(rows), *(int(share * len(rows)) for share in shares)}
    cuts |= {min(len(rows), int(singly * len(rows)) + row) for row in range(30)}
    stream = load(folder).stream()
    found = [stream.push(rows.iloc[start:end]) for start, end in pairwise(sorted(cuts))]
    assert_same(pd.concat(found), load(folder).predict(rows))


@pytest.mark.parametrize("name", ["impact", "crash", "contest"])
def test_one_push_may_hold_more_windows_than_are_scored_at_once(case, name, monkeypatch):
    folder, rows = case(name)
    expected = load(folder).predict(rows)
    monkeypatch.setattr("zoo.estimators.tabular._WINDOWS_AT_ONCE", 3)
    assert_same(load(folder).stream().push(rows), expected)


steps = st.lists(
    st.sampled_from([1, 1, 1, 1, 1, 1, 0.3, 0.3, 2, 2.5, 1e6]), min_size=1, max_size=120
)


@settings(max_examples=200)
@given(
    steps,
    st.sampled_from(["hold", "average", "interpolate"]),
    st.integers(1, 4),
    st.integers(1, 6),
    st.integers(0, 999),
)
def test_any_rows_in_any_pieces_give_the_same_windows(steps, resample, window_s, stride_s, seed):
    random, time_s = np.random.default_rng(seed), np.cumsum([0, *steps]).round(6)
    x, y = np.where(random.random((2, len(time_s))) < 0.15, np.nan, random.random((2, len(time_s))))
    gear = random.choice(["a", "b", ""], len(time_s), p=[0.02, 0.02, 0.96]).tolist()
    whole = fakes.recording(time_s, x=x, y=y, gear=["a", *gear[1:]])
    whole = replace(whole, pauses_s=(float(random.choice(time_s)),) * (seed % 2))
    sampler = fakes.sampler(window_s, stride_s, resample=resample).fit([whole])
    expected, stream, found = sampler([whole], Counter()), RowStream(sampler, "r", Counter()), {}
    cuts = np.flatnonzero(random.random(len(time_s) - 1) < random.random()) + 1
    for rows in np.split(np.arange(len(time_s)), cuts):
        first_s, signals = time_s[rows[0]], {k: v[rows] for k, v in whole.signals.items()}
        piece = replace(whole, time_s=time_s[rows] - first_s, signals=signals, start_s=first_s)
        for cut, _ in stream.push(replace(piece, pauses_s=() if rows[0] else whole.pauses_s)):
            found |= dict(zip(cut.columns["time_s"], sampler.windows(cut, None)[:], strict=True))
    assert list(found) == expected.index["time_s"].tolist()
    if found:
        np.testing.assert_allclose(list(found.values()), expected[:], atol=1e-5)


def test_push_takes_dicts_skips_late_rows_and_outlives_a_wild_clock(case):
    model, rows = load(case("vru")[0]), fakes.motion(8)
    stream, records = model.stream(), rows.to_dict("records")
    found = [stream.push(records[0]), stream.push(records[1:300]), stream.push(records[250:260])]
    found += [stream.push([]), stream.push(rows[300:].to_dict("list"))]
    assert_same(pd.concat(found), model.predict(rows))
    assert +stream.notes == {LATE: 10}
    stream.push(records[0] | {"time_s": 1e15})
    assert stream.push(fakes.motion(3, start_s=8))["time_s"].tolist() == [8.99, 9.99, 10.99]
    with pytest.raises(zoo.UserError, match="lacks gyro_x"):
        model.stream().push(rows.drop(columns="gyro_x"))


def test_memory_stays_flat(case):
    stream, sizes = load(case("paper")[0]).stream(), []
    tracemalloc.start()
    for second in range(0, 3000, 10):
        stream.push(fakes.motion(10, start_s=second).div([1, 9, 1, 1, 1, 1, 1]))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert min(sizes[-50:]) - max(sizes[50:100]) < 200_000  # the rows between are 11 MB


def lines(rows, **extra):
    return [json.dumps(row | extra).encode() for row in rows.to_dict("records")]


def answers(text, sender):
    frame = pd.DataFrame(map(json.loads, text.splitlines()))
    return frame[frame.pop("sender") == sender]


def predicted(folder, rows):
    return load(folder).predict(rows).drop(columns="recording")


@pytest.mark.parametrize("name", ["100-Car", "contest", "impact"])
def test_replay_and_a_piped_table_agree_with_predict(roadzoo, case, monkeypatch, name):
    folder, rows = case(name)
    rows.to_csv("log.csv", index=False, header=name != "100-Car", sep=";", decimal=",")
    replayed = roadzoo("watch", folder, "--replay", "log.csv", "--speed", "2000")
    sender = "log.csv" if name == "impact" else "1"
    assert_same(answers(replayed.out, sender), predicted(folder, rows))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("log.csv").read_bytes())))
    assert_same(answers(roadzoo("watch", folder).out, "stdin"), predicted(folder, rows))


def test_input_that_the_model_cannot_use_is_an_error(roadzoo, case):
    Path("junk.jsonl").write_text('{"a": 1}\nhello\n')
    assert (
        "no rows that the model could use"
        in roadzoo("watch", case("vru")[0], "--replay", "junk.jsonl").refusal()
    )
    Path("g.jsonl").write_bytes(b"\n".join(lines(fakes.motion().div([1, *[9.8] * 6]))))
    assert "data.units.acc=g" in roadzoo("watch", case("vru")[0], "--replay", "g.jsonl").refusal()
    assert roadzoo("watch", case("vru")[0], "--replay", "g.jsonl", "data.units.acc=g").code == 0


def test_senders_are_kept_apart_and_bad_lines_are_counted(case):
    folder, out = case("vru")[0], []
    walk = fakes.motion(8)
    ride = fakes.motion(8, start_s=50).div([1, 3, 1, 1, 9, 9, 9])
    mixed = [
        line
        for pair in zip(lines(walk, sender="a"), lines(ride, sender="b"), strict=True)
        for line in pair
    ]
    row = {"sender": "a", **walk.iloc[300]}
    junk = [b"{", b"\xff\xfe1", b"{" * 5000, b'{"a":' * 5000, b"{}", b"9" * 70_000]
    junk += [
        json.dumps(row | change).encode()
        for change in ({"acc_x": "x"}, {"time_s": None}, {"acc_x": [1]})
    ]
    mixed[600:600] = [*junk, mixed[10], *lines(walk[:2], sender="c")]
    watcher = Watcher(load(folder), 2, out.append, lambda _: None)
    for start in range(0, len(mixed), 170):
        watcher.receive(("udp", line) for line in mixed[start : start + 170])
    assert_same(answers("".join(out), "a"), predicted(folder, walk))
    assert_same(answers("".join(out), "b"), predicted(folder, ride))
    notes = +watcher.notes
    assert notes.pop(LATE) == 1
    assert notes[TURNED_AWAY] >= 2
    assert notes[MALFORMED] + notes[TURNED_AWAY] == notes.total() == len(junk) + 2


@pytest.mark.processes
def test_udp_on_loopback_answers_before_the_input_ends(case):
    folder, rows = case("impact")
    rows = rows[:1300]
    command = [sys.executable, "-m", "zoo", "watch", folder, "--udp", "0"]
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, cwd=ROOT, env=environment, **pipes) as process,
        socket.socket(type=socket.SOCK_DGRAM) as phone,
    ):
        try:
            said = next(line for line in process.stderr if line.startswith("Listening"))
            assert said.startswith("Listening on 127.0.0.1:")
            phone.connect(("127.0.0.1", int(said.strip(".\n").rpartition(":")[2])))
            packets, expected = lines(rows), predicted(folder, rows)
            for start in range(0, len(packets), 100):
                phone.send(b"\n".join(packets[start : start + 100]))
            text = "".join(process.stdout.readline() for _ in range(len(expected)))
        finally:
            process.send_signal(signal.SIGTERM)
        assert "wrote 6 predictions" in process.communicate(timeout=60)[1]
        assert process.returncode == 0
        assert_same(answers(text, "127.0.0.1:{1}".format(*phone.getsockname())), expected)
