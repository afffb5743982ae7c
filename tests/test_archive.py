"""`predict` in parts: the same rows as in one go, whatever happens on the way."""

import io
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest

from zoo.cli import main
from zoo.runs import archive

from conftest import ROADZOO, finish, start


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """A model, and a folder of plain logs with an index."""
    folder, task = tmp_path_factory.mktemp("fleet"), ["task=crash_detection", "data.vehicles=6"]
    trees = ["model=boosting", "model.trees=20"]
    assert main(["train", *task, *trees, f"output_dir={folder / 'run'}"]) == 0
    assert main(["simulate", *task, "--out", str(folder / "data")]) == 0
    return folder / "run" / "model", folder / "data"


@pytest.fixture
def logs(roadzoo, fleet):
    """Without the index. One has a stretch without data, one is too short, and one is no log."""
    Path("logs").mkdir()
    for number, log in enumerate(sorted(fleet[1].glob("*/*.csv"))[:6]):
        shutil.copy(log, f"logs/{number}.csv")
    table = pd.read_csv("logs/2.csv")
    table[:5].to_csv("logs/short.csv", index=False)
    table.iloc[200:500, 1:] = None
    table.to_csv("logs/2.csv", index=False)
    Path("logs/broken.zip").write_bytes(b"PK")
    return "logs"


def same(found, expected):
    found, expected = (frame.mask(frame == "") for frame in (found, expected))  # as CSV has it
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-6)


def parts(folder):
    return {file: file.stat().st_mtime_ns for file in sorted(Path(folder).glob("part-*"))}


@pytest.mark.parametrize("form", ["windows", "events"])
def test_every_way_of_writing_gives_the_same_table(roadzoo, fleet, logs, form, monkeypatch):
    predict = "predict", fleet[0], logs, "--format", form
    whole = roadzoo(*predict)
    expected = pd.read_csv(io.StringIO(whole.out))
    assert len(expected)
    assert form == "events" or "problem" in expected
    for out in (["parquet/"], ["csv", "--parts", "csv"], ["one.parquet", "--workers", 1]):
        assert "broken.zip" in roadzoo(*predict, "--out", *out).refusal()
    same(pd.read_parquet("parquet"), expected)
    same(pd.read_parquet("one.parquet"), expected)
    each = [table for table in map(pd.read_csv, parts("csv")) if len(table)]
    assert all(list(table) == list(expected) for table in each)
    same(pd.concat(each, ignore_index=True), expected)
    (refused,) = pd.read_csv("csv/_refused.csv").iloc[:, 0]
    assert "broken.zip" in refused
    assert not list(Path().glob(".*"))
    monkeypatch.setattr(archive, "PART_BYTES", 1000)  # a large folder needs no option
    in_parts = roadzoo(*predict)
    assert (in_parts.code, in_parts.out) == (1, whole.out)


def test_names_and_labels_do_not_depend_on_the_parts(roadzoo, fleet, boosting_run, study):
    for model, data in (fleet, (boosting_run / "model", study)):
        whole, in_parts = (roadzoo("predict", model, data, *more) for more in ([], ["--workers=1"]))
        assert "target" in whole.out
        assert (in_parts.code, in_parts.out) == (0, whole.out)


def test_a_repeated_command_does_only_what_has_changed(roadzoo, fleet, logs):
    predict = "predict", fleet[0], logs
    inside = *predict, "--out", "logs/out/"
    assert roadzoo(*inside).code == 1
    before = parts("logs/out")
    assert "8 of 8 files are done" in (again := roadzoo(*inside)).err
    assert "broken.zip" in again.refusal()
    assert parts("logs/out") == before
    Path("logs/broken.zip").unlink()
    shutil.copy("logs/0.csv", "logs/9.csv")
    pd.read_csv("logs/1.csv")[:400].to_csv("logs/1.csv", index=False)
    assert roadzoo(*inside).code == 0
    assert len(before.items() - parts("logs/out").items()) == 2  # of 1.csv and of the zip
    assert not Path("logs/out/_refused.csv").exists()
    same(pd.read_parquet("logs/out"), pd.read_csv(io.StringIO(roadzoo(*predict).out)))
    assert "another model" in roadzoo(*inside, "--format", "events").refusal()
    respelt = roadzoo("predict", fleet[0], Path(logs).resolve(), "--out", "logs/out")
    assert "not among the inputs" in respelt.refusal()
    assert "other files" in roadzoo(*predict, "--out", logs).refusal()


@pytest.mark.processes
def test_workers_go_on_after_a_kill(roadzoo, fleet, tmp_path):
    Path("logs").mkdir()
    for number in range(40):
        shutil.copy(next(fleet[1].glob("*/*.csv")), f"logs/{number}.csv")
    predict = "predict", fleet[0], "logs"
    killed = start(*predict, "--out", "out/", cwd=tmp_path, command=ROADZOO)
    while len(list(tmp_path.glob("out/.receipts/part-*"))) < 2:
        assert killed.poll() is None
        time.sleep(0.01)
    killed.kill()
    finish(killed)
    first, modified = next(iter(parts("out").items()))
    assert len(parts("out")) < 40
    result = finish(start(*predict, "--out", "out/", "--workers=2", cwd=tmp_path, command=ROADZOO))
    assert result.code == 0, result.err
    assert parts("out")[first] == modified
    same(pd.read_parquet("out"), pd.read_csv(io.StringIO(roadzoo(*predict).out)))
