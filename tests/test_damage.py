"""Damaged caches, checkpoints, runs and journals are made again or named; so are typos."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.cli import main
from zoo.config.groups import conf_dir
from zoo.runs.finished import is_finished
from zoo.runs.journal import Journal
from zoo.runtime.cache import Cache

from conftest import QUICK, contents, metrics, scores


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def zero(path):
    content, size = bytearray(path.read_bytes()), min(2**15, path.stat().st_size // 4)
    content[2 * size : 3 * size] = bytes(size)
    path.write_bytes(content)


def change_a_digit(path):
    head, _, tail = path.read_text("utf-8").partition("0.")
    path.write_text(f"{head}1.{tail}", "utf-8")


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def test_damaged_cache_entries_change_no_result(roadzoo, on_study, network_run):
    command = ["train", *on_study, *QUICK, "cache.dir=cache"]
    assert roadzoo(*command, "trainer.max_epochs=1", "+trainer.limit_train_batches=1").code == 0
    entries = {path: path.read_bytes() for path in Path("cache").glob("*.entry")}
    assert len(entries) == 3  # the data, the features and the baseline
    for path in entries:
        zero(path)
    assert roadzoo(*command, "output_dir=run").code == 0
    assert contents("run/model") == contents(network_run / "model")
    assert all(path.read_bytes() == content for path, content in entries.items())


def test_an_entry_under_another_name_or_without_room_is_not_used(tmp_path):
    cache = Cache(dir=str(tmp_path), max_gb=1)
    cache.arrays(lambda: "a", lambda: {"x": np.zeros(1)})
    (tmp_path / "a.entry").rename(tmp_path / "b.entry")
    assert cache.arrays(lambda: "b", lambda: {"x": np.ones(1)})["x"] == 1

    def full_disk():
        yield b"ab"
        raise OSError(28, "No space left on device")

    (tmp_path / "c.entry").write_bytes(b"damaged!")
    assert cache.file(lambda: "c", 4, full_disk()) is None


@pytest.fixture(scope="module")
def early_stop(on_study, tmp_path_factory):
    """A network that stopped before its last epoch, and its command."""
    command = [
        *on_study,
        "model=mlp",
        "trainer=cpu",
        "trainer.max_epochs=30",
        "training.patience=1",
    ]
    folder = zoo.train(*command, output_dir=tmp_path_factory.mktemp("early")).folder
    return folder, command


@pytest.mark.parametrize("harm", [cut, zero, None])
def test_a_lost_model_is_made_again_with_or_without_its_checkpoint(roadzoo, early_stop, harm):
    original, command = early_stop
    run = Path(shutil.copytree(original, "run"))
    remove(run / "model")
    if harm:
        harm(run / "checkpoints/last.ckpt")
    result = roadzoo("train", *command, "output_dir=run")
    assert result.code == 0, result.err
    assert f"{run / 'model'} is missing or damaged" in result.err
    assert ("last.ckpt is damaged" in result.err) == ("Epoch 1:" in result.err) == bool(harm)
    assert contents(run / "model") == contents(original / "model")


@pytest.fixture(scope="module")
def sweep(on_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    command = ["train", "-m", "model=baseline", "model.trees=5", *on_study, "split.fold=0,1"]
    assert main([*command, f"output_dir={folder}"]) == 0
    return folder, [*command, "output_dir=sweep"]


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("metrics.json", change_a_digit),
        ("predictions.csv", change_a_digit),
        ("model/trees.txt", zero),
        ("report.html", remove),
    ],
)
def test_a_damaged_result_is_named_by_report_and_made_again_by_its_sweep(
    roadzoo, sweep, name, harm
):
    original, command = sweep
    run = next(Path(shutil.copytree(original, "sweep")).glob("*fold0*"))
    before = scores(run), (run / "predictions.csv").read_bytes()
    (run / "model/README.md").write_text("My own card.")
    harm(run / name)
    compared = roadzoo("report", "sweep")
    assert f"{run / name} is missing" in compared.err
    assert compared.code == (name != "report.html")
    again = roadzoo(*command)
    assert f"{run / name} is missing or damaged" in again.err
    assert (again.code, again.err.count("already finished")) == (0, 1)
    assert (scores(run), (run / "predictions.csv").read_bytes()) == before
    assert (run / "earlier_card.md").read_text() == "My own card."
    assert is_finished(run)


def test_python_makes_a_damaged_run_again_too(roadzoo, on_study, boosting_run):
    cut(Path(shutil.copytree(boosting_run, "run"), "metrics.json"))
    again = zoo.train("model=boosting", *on_study, output_dir="run")
    assert len(again.predictions) == metrics(boosting_run)["split"]["test"]["windows"]


@pytest.mark.parametrize("harm", [cut, remove])
def test_a_run_without_its_record_is_named(roadzoo, sweep, harm):
    original, command = sweep
    run = next(Path(shutil.copytree(original, "sweep")).glob("*fold0*"))
    harm(run / "run.json")
    assert f"{run / 'run.json'} is missing or damaged" in roadzoo("report", "sweep").refusal()
    assert str(run) in roadzoo(*command).refusal()


def test_a_run_of_an_earlier_release_is_checked_without_checksums(roadzoo, boosting_run):
    run = Path(shutil.copytree(boosting_run, "run"))
    earlier = {key: value for key, value in metrics(run).items() if key not in ("sha256", "device")}
    (run / "metrics.json").write_text(json.dumps(earlier))
    assert roadzoo("report", run).code == 0
    zero(run / "predictions.csv")
    assert "predictions.csv is missing, or not as" in roadzoo("report", run).refusal()


def test_a_search_goes_on_from_the_sound_part_of_its_journal(roadzoo, on_study):
    Path("space.yaml").write_text("model.leaves: {low: 2, high: 9}")
    search = ["tune", "model=baseline", "model.trees=5", *on_study, "--space", "space.yaml"]
    search += ["--trials", 2, "output_dir=s"]
    assert roadzoo(*search).code == 0
    journal = Path("s/journal.log")
    journal.write_text(journal.read_text().replace('"values":[0.', '"values":[9.', 1))
    remove(Path("s/best/model"))
    result = roadzoo(*search)
    assert result.code == 0, result.err
    assert "journal.log is damaged" in result.err
    trials = pd.read_csv("s/trials.csv")
    assert trials["state"].tolist() == ["complete"] * 2
    assert trials["validation_score"].max() < 1
    assert zoo.load("s/best/model").context_s == 10


@pytest.mark.parametrize("harm", [cut, zero])
def test_a_journal_keeps_its_lines_up_to_the_damage(tmp_path, harm):
    logs, path = [{"op_code": 2, "number": number} for number in range(9)], tmp_path / "journal.log"
    Journal(path).append_logs(logs)
    assert Journal(path).repair() is None
    harm(path)
    damaged = path.read_bytes()
    assert Journal(path).repair().read_bytes() == damaged
    assert [log["number"] for log in Journal(path).read_logs(0)] == [0, 1, 2, 3]


@pytest.fixture(params=["--config-dir mine", "-cp whole", "hydra.searchpath=[file://mine]"])
def own_config(request, roadzoo):
    shutil.copytree(conf_dir(), "whole")
    for folder in (Path("mine/experiment"), Path("whole/experiment")):
        folder.mkdir(parents=True, exist_ok=True)
        head = "# @package _global_\ndefaults:\n  - override /model: baseline\n"
        (folder / "quick.yaml").write_text(f"{head}seed: 7\n")
        (folder / "wrong.yaml").write_text(f"{head}modle:\n  trees: 3\n")
    return request.param.split()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("experiment=quick +modle.trees=1", "no setting modle.trees. Did you mean model.trees?"),
        ("experiment=quick model.tres=1", "no setting model.tres. Did you mean model.trees?"),
        ("experiment=quick +hydra.launchr.n_jobs=1", "Did you mean hydra.launcher?"),
        ("experiment=wrong", "no setting modle. Did you mean model?"),
    ],
)
def test_a_typo_is_refused_with_any_search_path(roadzoo, own_config, words, message):
    assert message in roadzoo("train", *own_config, *words.split()).refusal()
    with pytest.raises(zoo.UserError) as refused:
        zoo.train(*own_config, *words.split())
    assert message in str(refused.value)


def test_a_user_s_own_experiment_takes_more_settings(roadzoo, own_config, on_study):
    words = ["experiment=quick", *on_study, "model.trees=3", "output_dir=run"]
    zoo.train(*own_config, *words)
    config = json.loads(Path("run/run.json").read_text())["config"]
    assert (config["seed"], config["model"]["trees"]) == (7, 3)
    assert "already finished" in roadzoo("train", *words, *own_config).err
    assert "seed: 7" in roadzoo("train", *own_config, "--cfg", "job", *words).out


@pytest.mark.parametrize(
    ("words", "sources"),
    [
        ("data.path=logs", "data=hundred_car or data=iov_contest or data=recordings"),
        ("task=vru +data.columns.time=t", "data=recordings"),
    ],
)
def test_a_setting_of_files_asks_for_a_source(roadzoo, words, sources):
    assert f"unless you add {sources}." in roadzoo("train", *words.split()).refusal()
