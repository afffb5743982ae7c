"""`split.fold=all`, and `roadzoo report` over folds and seeds."""

import contextlib
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score, r2_score
from test_docs import commands

import zoo
from zoo.classifiers.linear import Linear
from zoo.cli import main
from zoo.reports import pages
from zoo.runs import comparison_page
from zoo.runs.comparison import compare
from zoo.runs.stored import find_runs
from zoo.tasks.lethality import Lethality

from conftest import ROOT, contents, finish, metrics, scores, start

THREE = ["split.fold=all", "split.folds=3"]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The folder in which the manual's example has run."""
    folder = tmp_path_factory.mktemp("example")
    with contextlib.chdir(folder):
        for command in commands(ROOT / "docs/comparing.md"):
            if "study" in command or "output_dir=study" in command:
                assert main(command) == 0
    return folder


def accuracy(run):
    frame = pd.read_csv(run / "predictions.csv").dropna(subset="target")
    missed = pd.read_csv(run / "missed.csv")
    return (frame["target"] == frame["prediction"]).sum() / (len(frame) + len(missed))


def test_seeds_are_averaged_and_each_fold_counts_once(example):
    table = pd.read_csv(example / "study.csv").set_index("model")
    assert sorted(table.index) == ["forest", "svm"]
    for name, row in table.iterrows():
        each = [accuracy(run) for run in example.glob(f"study/impact-{name}-*")]
        assert (row["seeds"], row["folds"], len(each)) == (2, "0 1 2", 2)
        assert row["accuracy"] == pytest.approx(np.mean(each))
        assert row["accuracy_sd"] == pytest.approx(np.std(each, ddof=1))
    assert table["difference"].iloc[1] == pytest.approx(table["accuracy"].diff().iloc[1])
    assert "Confusion matrix: forest" in (example / "study.html").read_text("utf-8")
    for suffix in ("md", "tex"):
        assert f"{table['accuracy']['forest']:.3f}" in (example / f"study.{suffix}").read_text(
            "utf-8"
        )


def test_a_whole_and_its_folds_give_one_answer(roadzoo, example):
    whole = Path(shutil.copytree(min(example.glob("study/impact-forest-*")), "whole"))
    folds = sorted(whole.glob("folds/*"))

    def reported(*runs):
        assert roadzoo("report", *runs).code == 0
        return pd.read_csv("comparison.csv").drop(columns="size_mb").to_dict("records")

    alone = reported(whole)
    assert alone[0]["accuracy"] == pytest.approx(scores(whole)["accuracy"])
    copy = shutil.copytree(folds[0], "copy")
    for runs in (folds, [copy, *folds, whole]):
        assert repr(reported(*runs)) == repr(alone)
    (whole / "metrics.json").unlink()
    assert "None of these runs has finished" in roadzoo("report", whole).refusal()


def test_tables_keep_text_as_text_and_overwrite_nothing(roadzoo, example):
    entries = compare(find_runs([example / "study"])[0])
    entries[0].name = r"[a]_b|50% \input{x} & <i>"
    latex, markdown = comparison_page.latex(entries), comparison_page.markdown(entries)
    assert r"{[}a]\_b\textbar{}50\% \textbackslash{}input\{x\} \& \textless{}i" in latex
    assert r"\[a\]\_b\|50% \\input{x} \& \<i\>" in markdown
    assert pages.render("comparison.tex", tables=[[["-0.1"]]], caption="", mark="").count("$-$0.1")
    Path("paper.tex").write_text("mine")
    assert "would be lost" in roadzoo("report", example / "study", "--out", "paper.html").refusal()
    assert list(Path().iterdir()) == [Path("paper.tex")]


def test_the_final_model_learns_from_every_row_and_from_out_of_fold_scores(tmp_path, monkeypatch):
    learned, heard = [], []

    def solve(self, train, *others, original=Linear._solve):
        learned.append(set(train.windows.index["row"]))
        return original(self, train, *others)

    def hook(self, raw, predictions, data, original=Lethality.calibrate_out_of_fold):
        heard.append(predictions.assign(raw=raw[:, 1]))
        return original(self, raw, predictions, data)

    monkeypatch.setattr(Linear, "_solve", solve)
    monkeypatch.setattr(Lethality, "calibrate_out_of_fold", hook)
    settings = ["data.rows=1500", "model.smoothing=[1]", *THREE]
    run = zoo.train(*settings, task="lethality", model="logistic", output_dir=tmp_path)
    frame, (pooled,) = run.predictions, heard
    assert sorted(frame["row"]) == list(range(1500)) == sorted(learned[-1])
    expected = average_precision_score(frame["target"], frame["score"])
    assert run.scores["average_precision"].value == pytest.approx(expected)
    assert scores(tmp_path, "constant")["average_precision"] < expected
    for fold, rows in pooled.groupby("fold"):
        assert not learned[fold] & set(rows["row"])
        decision = zoo.load(tmp_path / f"folds/fold{fold}/model").task.decision
        assert decision(rows["raw"].to_numpy()) == pytest.approx(rows["score"].to_numpy())
    calibrated = run.model.task.decision(pooled["raw"].to_numpy())
    assert calibrated.mean() == pytest.approx(frame["target"].mean(), abs=0.003)
    card = (tmp_path / "model/README.md").read_text("utf-8")
    assert f"{expected:.3f}" in card
    assert "no test of its own" in card
    assert "No test data was used" not in card
    assert "Confusion matrix" in run.report.read_text("utf-8")


def test_few_groups_are_a_fold_each_even_one_without_an_event(roadzoo):
    assert roadzoo("simulate", "task=crash_detection", "data.vehicles=12", "--out", "d").code == 0
    listing, events = (pd.read_csv(f"d/{name}.csv") for name in ("recordings", "events"))
    eventful = listing.iloc[:, 0].isin(events.iloc[:, 0])
    listing["group"] = np.where(eventful, "v" + (eventful.cumsum() % 3).astype(str), "calm")
    listing.to_csv("d/recordings.csv", index=False)
    command = [
        "train",
        "task=crash_detection",
        "model=baseline",
        "model.trees=10",
        "split.fold=all",
    ]
    command += ["data=recordings", "data.path=d", "output_dir=run"]
    assert (result := roadzoo(*command)).code == 0, result.err
    frame = pd.read_csv("run/predictions.csv")
    assert frame.groupby("fold")["group"].nunique().tolist() == [1] * 4
    assert not frame.query("group == 'calm'")["target"].any()
    expected = f1_score(frame["target"], frame["prediction"], average="macro")
    assert scores("run")["macro_f1"] == pytest.approx(expected)

    shutil.rmtree("run/folds")
    assert "already finished" in roadzoo(*command).err
    assert "other settings" in roadzoo(*command, "seed=1").refusal()
    Path("d/folds.csv").write_text("group,fold\nv0,0\nv1,1\nv2,2\ncalm,2\n")
    assert "other data" in roadzoo(*command).refusal()
    assert not Path("run/folds").exists()


@pytest.mark.processes
def test_folds_side_by_side_go_on_after_a_kill(roadzoo, on_study, tmp_path):
    command = [*on_study, "model=mlp", "trainer=cpu", "trainer.max_epochs=2", *THREE]
    command += ["output_dir=run"]
    launcher = ["hydra/launcher=local", "hydra.launcher.n_jobs=1"]
    process = start(*command, *launcher, cwd=tmp_path)
    next(line for line in process.stderr if "fold0" in line)
    process.send_signal(signal.SIGTERM)
    assert finish(process).code != 0
    assert not Path("run/metrics.json").exists()
    first = contents("run/folds/fold0")
    assert (result := roadzoo("train", *command)).code == 0, result.err
    assert contents("run/folds/fold0") == first
    frame = pd.read_csv("run/predictions.csv")
    assert scores("run")["r2"] == pytest.approx(r2_score(frame["target"], frame["score"]))
    assert [fold["fold"] for fold in metrics("run")["folds"]] == [0, 1, 2]

    def refitted(run):
        manifest = json.loads(Path(run, "model/manifest.json").read_text("utf-8"))
        return manifest["estimator"]["params"]["training"]["refit"]

    assert (refitted("run"), refitted("run/folds/fold0")) == (True, False)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train split.fold=al", "neither a whole number from 0 nor all"),
        ("train split.fold=all data.vehicles=2", "Too few groups: the data has 2"),
        (
            "train split.fold=all task=lethality data.rows=500 split.test_from=2025-01-01",
            "one test",
        ),
        ("tune split.fold=all", "tested later"),
    ],
)
def test_refusals(roadzoo, command, message):
    assert message in roadzoo(*command.split(), "model=baseline").refusal()
