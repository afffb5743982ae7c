"""`roadzoo tune`."""

import shlex
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest

import fakes
from conftest import ROADZOO, contents, finish, start

SPACE = "training.learning_rate: {low: 0.000001, high: 0.01, log: true}\nmodel.dense: [8, 16]\n"


@pytest.fixture
def search(on_study, tmp_path):
    (tmp_path / "space.yaml").write_text(SPACE)
    return ["tune", "model=mlp", *on_study, "--space", "space.yaml", "output_dir=s"]


def test_a_search_prunes_goes_on_and_ends_with_a_model_that_its_overrides_reproduce(
    roadzoo, search
):
    assert roadzoo(*search, "--trials", 4).code == 0
    before = pd.read_csv("s/trials.csv")
    result = roadzoo(*search, "--trials", 12)
    trials = pd.read_csv("s/trials.csv")
    assert (len(trials), result.err.count("Trial ")) == (12, 8)
    assert trials[:4].equals(before)
    assert set(trials["state"]) == {"complete", "pruned"}
    command = shlex.split(Path("s/best.txt").read_text())
    best = trials.fillna({"overrides": ""}).loc[trials["validation_score"].idxmax(), "overrides"]
    assert " ".join(command).endswith(best)
    assert roadzoo(*command[1:], "output_dir=again").code == 0
    assert contents("again/model") == contents("s/best/model")
    assert "other settings" in roadzoo(*search, "seed=1").refusal()


def test_the_test_groups_play_no_part_in_a_search(roadzoo, study):
    search = ["tune", "model=baseline", "data=hundred_car", "data.path=study", "--trials", 4]
    shutil.copytree(study, "study")
    assert roadzoo(*search, "output_dir=a").code == 0
    for event in pd.read_csv("a/best/predictions.csv")["recording"].unique():
        fakes.write_clip(fakes.clip(event, conflict=140), f"study/HundredCar_Public_{event}.txt")
    assert roadzoo(*search, "output_dir=b").code == 0
    assert Path("a/trials.csv").read_text() == Path("b/trials.csv").read_text()
    assert "other data" in roadzoo(*search, "output_dir=a", "--trials", 5).refusal()


@pytest.mark.processes
def test_two_workers_finish_what_a_killed_one_left(search, tmp_path):
    process = start(*search, "--trials", 7, cwd=tmp_path, command=ROADZOO)
    next(line for line in process.stderr if line.startswith("Trial 1"))
    while not (tmp_path / "s/trials/2").exists():
        assert process.poll() is None
    process.send_signal(signal.SIGKILL)
    finish(process)
    result = finish(start(*search, "--trials", 7, "--workers", 2, cwd=tmp_path, command=ROADZOO))
    assert result.code == 0, result.err
    trials = pd.read_csv(tmp_path / "s/trials.csv")
    assert len(trials) == 7
    assert set(trials["state"]) <= {"complete", "pruned"}


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("model.dens: [1, 2]", "Did you mean model.dense?"),
        ("split.fold: [0, 1]", "cannot be tuned"),
        ("model.dense: {low: 9, high: 2}", "a low below a high"),
        ("model.dense: 3", "needs lines such as"),
        ("a: [", "is not YAML"),
    ],
)
def test_a_wrong_space_is_refused_before_any_trial(roadzoo, search, space, message):
    Path("space.yaml").write_text(space)
    assert message in roadzoo(*search).refusal()
    assert not Path("s").exists()
