"""`roadzoo report`."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import r2_score

from zoo.cli import main

import fakes


@pytest.fixture(scope="module")
def sweep(on_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    trials = ["model.learning_rate=0.001,0.1,0.1001", "model.trees=60", "split.fold=0,1"]
    assert main(["train", "-m", "model=baseline", *on_study, *trials, f"output_dir={folder}"]) == 0
    return folder


def test_folds_are_pooled_and_a_tie_reads_as_a_tie(roadzoo, sweep):
    result = roadzoo("report", sweep, *sweep.iterdir(), "--out", "out/c.html")
    assert result.code == 0, result.err
    table = pd.read_csv("out/c.csv")
    assert table["against_first"].tolist() == ["first", "tie", "worse"]
    assert table["model"][2] == "baseline model.learning_rate=0.001"
    assert (table[["fit_s", "predict_ms", "size_mb"]] >= 0).all(axis=None)
    runs = [p.parent for p in sweep.glob("*/run.json") if '"learning_rate": 0.001' in p.read_text()]
    pooled = pd.concat(pd.read_csv(run / "predictions.csv") for run in runs)
    assert table["r2"][2] == pytest.approx(r2_score(pooled["target"], pooled["score"]))
    assert table["difference"][2] == pytest.approx(table["r2"][2] - table["r2"][0])
    # Pairing takes out what the test groups add to both.
    assert table.eval("difference_high - difference_low < r2_high - r2_low")[1]
    page = Path("out/c.html").read_text("utf-8")
    assert "Sweep over model.learning_rate" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert roadzoo("report", sweep, "--out", "out/c.html").code == 0


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("split.seed=1", "their splits differ"),
        ("split.fold=2", "their splits differ, with folds"),
        ("task.horizon_s=4 split.fold=0,1", "cut or labelled differently"),
        ("sampler.stride_s=1 split.fold=0,1", "cut or labelled differently"),
        ("data.path=changed", "their data differs"),
        ("task=crash_detection", "their tasks differ"),
    ],
)
def test_runs_that_measure_different_things_are_not_ranked(
    roadzoo, sweep, study, on_study, change, reason
):
    shutil.copytree(study, "changed")
    fakes.write_clip(fakes.clip(8000, rows=230), "changed/HundredCar_Public_8000.txt")
    other = ["model=baseline", "model.trees=5", *on_study, *change.split(), "output_dir=other"]
    assert roadzoo("train", "-m", *other).code == 0
    assert reason in roadzoo("report", sweep, "other").refusal()
    assert not list(Path().glob("comparison.*"))


def test_nothing_is_overwritten_and_nothing_is_left_out_silently(roadzoo, sweep):
    first, second, *_ = Path(shutil.copytree(sweep, "runs")).glob("*fold0*")
    assert "run's own files" in roadzoo("report", first, "--out", first / "report.html").refusal()
    Path("mine.csv").write_text("a,b\n")
    assert "would be lost" in roadzoo("report", first, "--out", "mine.html").refusal()
    assert "does not exist" in roadzoo("report", "nowhere").refusal()
    (second / "metrics.json").unlink()
    result = roadzoo("report", first, second)
    assert (result.code, "has not finished" in result.err) == (0, True)
    assert "Too few for intervals" in result.out
    (first / "predictions.csv").write_text("score\n")
    assert "not as its run wrote it" in roadzoo("report", first).refusal()
