"""`roadzoo train`, as a user runs it."""

import re
import shutil
import signal
from pathlib import Path

import filelock
import pandas as pd
import pytest
import torch
from sklearn.metrics import r2_score

from zoo.cli.listing import GROUPS
from zoo.config import compose
from zoo.config.groups import choices

import fakes
from conftest import QUICK, contents, finish, metrics, start

SMALL_FLEET = ["data.vehicles=40", "data.minutes=8"]
TASK_OF = dict.fromkeys(["accidents", "baac", "prf", "stats19"], "task=lethality")


def test_a_run_folder(any_run):
    summary, frame = (
        metrics(any_run),
        pd.read_csv(any_run / "predictions.csv", dtype={"group": str}),
    )
    assert list(frame)[:10] == [
        *("recording", "time_s", "score", "prediction", "target", "group", "fold"),
        *("collision_probability", "time_to_collision_s", "warning"),
    ]
    r2 = {name: scores["r2"]["value"] for name, scores in summary["scores"].items()}
    assert r2["model"] == pytest.approx(r2_score(frame["target"], frame["score"]))
    assert min(r2["model"], r2["boosting"]) > 0.7
    assert r2["constant"] <= 0 < r2["range / closing speed"]
    train, validation, test = (set(part["groups"]) for part in summary["split"].values())
    assert len(train) + len(validation) + len(test) == len(train | validation | test) == 15
    assert set(frame["group"]) == test
    ranked = frame.sort_values("score")
    assert ranked["collision_probability"].is_monotonic_increasing
    assert ranked["time_to_collision_s"].dropna().is_monotonic_decreasing


def test_the_report_is_self_contained(network_run):
    page = (network_run / "report.html").read_text("utf-8")
    assert [link[:15] for link in re.findall(r'(?:src|href)="([^"]*)', page)] == [
        "data:image/png;"
    ] * 5


def test_a_normal_run_warns_of_nothing_and_says_that_its_data_is_simulated(tmp_path):
    result = finish(start("task=collision_time", *QUICK, *SMALL_FLEET, cwd=tmp_path))
    assert result.code == 0, result.err
    assert all(line.startswith(("Epoch ", "recordings too")) for line in result.err.splitlines())
    (folder,) = (tmp_path / "outputs").iterdir()
    assert [path.name for path in tmp_path.iterdir()] == ["outputs"]
    assert all(word in result.out for word in ("boosting", "constant", folder.name))
    pages = [(folder / name).read_text("utf-8") for name in ("report.html", "model/README.md")]
    assert all("simulated data" in text for text in (result.out, *pages))


@pytest.mark.parametrize("device", ["cpu", "gpu"][: 1 + torch.cuda.is_available()])
def test_one_seed_gives_one_result_and_does_not_move_the_split(roadzoo, on_study, device):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        settings = [f"seed={seed}", f"trainer={device}", f"output_dir={folder}"]
        assert roadzoo("train", *on_study, *QUICK, *settings).code == 0
    assert contents("a/model") == contents("b/model") != contents("c/model")
    assert Path("a/predictions.csv").read_bytes() == Path("b/predictions.csv").read_bytes()
    assert metrics("a")["split"] == metrics("c")["split"]


def test_nothing_of_the_test_groups_reaches_the_model(roadzoo, study, network_run, tmp_path):
    changed = shutil.copytree(study, tmp_path / "changed")
    for event in pd.read_csv(network_run / "predictions.csv")["recording"].unique():
        frame = fakes.clip(event, conflict=140)
        frame[[3, 4, 6]] *= 3
        fakes.write_clip(frame, changed / f"HundredCar_Public_{event}.txt")
    on_changed = ["data=hundred_car", f"data.path={changed}", "output_dir=run"]
    assert roadzoo("train", *on_changed, *QUICK).code == 0
    assert metrics("run")["scores"] != metrics(network_run)["scores"]
    for name in ("model/weights.safetensors", "model/manifest.json"):
        assert Path("run", name).read_bytes() == (network_run / name).read_bytes()


def test_training_on_simulated_files_is_training_on_the_simulator(roadzoo):
    assert roadzoo("simulate", "--out", "fleet", *SMALL_FLEET).code == 0
    assert len(pd.read_csv("fleet/train/1.csv").columns) == 19
    assert "not an empty folder" in roadzoo("simulate", "--out", "fleet").refusal()
    files = ["data=iov_contest", "data.path=fleet"]
    assert roadzoo("train", "model=boosting", *files, "output_dir=a").code == 0
    assert roadzoo("train", "model=boosting", *SMALL_FLEET, "output_dir=b").code == 0
    assert Path("a/predictions.csv").read_bytes() == Path("b/predictions.csv").read_bytes()


def test_the_default_fleet_is_neither_trivial_nor_hopeless(roadzoo):
    assert roadzoo("train", "model=boosting", "output_dir=run").code == 0
    assert 0.15 < metrics("run")["scores"]["model"]["r2"]["value"] < 0.7


def test_the_paper_s_recipe(roadzoo):
    short = ["model.weights=none", "trainer.max_epochs=1", "sampler.stride_s=60", *SMALL_FLEET]
    assert roadzoo("train", "experiment=collision_time_paper", *short, "output_dir=run").code == 0
    assert "28 of 34 kept blocks frozen" in Path("run/model/README.md").read_text("utf-8")
    targets = pd.read_csv("run/predictions.csv").groupby("recording")["target"]
    assert targets.nunique().max() == 1
    assert targets.first().min() == 0 < targets.first().max()


def test_a_run_never_overwrites_another(roadzoo, study, tmp_path):
    copied = shutil.copytree(study, tmp_path / "study")
    command = ["train", "model=boosting", "data=hundred_car", "data.path=study", "output_dir=run"]
    first, before = roadzoo(*command), contents("run")
    again = roadzoo(*command)
    assert (again.code, again.out) == (0, first.out)
    assert "already finished" in again.err
    assert "other settings (seed=0)" in roadzoo(*command, "seed=1").refusal()
    with filelock.FileLock("run/.lock"):
        assert "Another run is writing" in roadzoo(*command).refusal()
    fakes.write_clip(fakes.clip(8000, rows=230), copied / "HundredCar_Public_8000.txt")
    assert "other data" in roadzoo(*command).refusal()
    assert contents("run") == before

    Path("mine/model").mkdir(parents=True)
    assert "not from this run" in roadzoo(*command, "output_dir=mine").refusal()


@pytest.mark.processes
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_resumes_to_the_same_weights(roadzoo, on_study, tmp_path, stop):
    command = [*on_study, *QUICK, "trainer.max_epochs=8", "training.patience=8"]
    process = start(*command, "output_dir=broken", cwd=tmp_path)
    next(line for line in process.stderr if line.startswith("Epoch 2"))
    process.send_signal(stop)
    result = finish(process)
    assert result.code != 0
    assert "Traceback" not in result.err
    assert not Path("broken/model").exists()
    assert "Resuming after epoch" in roadzoo("train", *command, "output_dir=broken").err
    assert roadzoo("train", *command, "output_dir=whole").code == 0
    assert contents("broken/model") == contents("whole/model")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.freez=1", "no setting model.freez. Did you mean model.freeze?"),
        ("+model.freez=1", "no setting model.freez. Did you mean model.freeze?"),
        ("-m ++sed=1,2", "no setting sed. Did you mean seed?"),
        ("modle=boosting", "Did you mean model?"),
        ("model=boosting model.freeze=1", "no setting model.freeze"),
        ("trainer.max_epoch=1", "Did you mean trainer.max_epochs?"),
        ("+trainer.max_epoch=1", "trainer.max_epoch is no argument"),
        ("model=resnet9", "no model=resnet9. Choose from: alexnet, auto"),
        ("model=timm", "model.name needs a value"),
        ("model=timm model.name=hf-hub:a/b", "timm has no network"),
        ("model.freeze=2", "model.freeze=2: Input should be less than or equal to 1"),
        ("model.stages=9", "has 7 stages"),
        ("model.weights=lost.pt", "model.weights=lost.pt is no file"),
        ("encoder.bands.height=99999", "encoder.bands.height=99999"),
        ("trainer.num_nodes=2", "needs hydra/launcher=slurm"),
        ("-m hydra/launcher=local hydra.launcher.n_jobs=0", "n_jobs=0"),
        ("data=hundred_car", "add data.path="),
        ("data=hundred_car data.path=nowhere", "nowhere does not exist"),
        ("data=iov_contest data.path={study}", "is a contest log"),
        ("task=vru data=hundred_car", "cannot use data=hundred_car. Choose from: recordings"),
        ("task=vru encoder=rqa", "encoder=rqa gives features"),
        ("task=vru task.vulnerable=[walk,run]", "The label 'bike' is in neither"),
        ("task=vru task.vulnerable=[walk,Car]", "car is listed as vulnerable and"),
        ("task=vru stack.others=[resnet9]", "no model resnet9"),
        ("task=vru encoder.recurrence.dimension=99", "does not fit in"),
        ("task=vru data=recordings data.units.acc=kg", "no unit of acceleration"),
        ("stack=forest", "needs a task with classes"),
        ("model=autoencoder classifier=none", "gives only features"),
        ("model=boosting classifier=svm", "is a classifier itself"),
        ("model=lstm features.keep=3", "needs a classifier"),
        ("model=lstm encoder=bands", "encoder=bands gives images"),
        ("task=crash_detection sampler.window_s=2", "shorter than task.span_s"),
        ("task=vru model=templates", "cannot serve task=vru. Choose from: alexnet"),
        ("task=impact stack=mean", "no consecutive windows"),
        ("task=impact sampler.threshold_m_s2=99", "sampler.threshold_m_s2=99"),
        ("task=lethality model=resnet18", "cannot serve task=lethality. Choose from: bagging"),
        ("task=lethality data.rows=40", "The rarer outcome has"),
        ("task=lethality split.test_from=2030-01-01", "Of 0 test rows"),
        ("data.vehicles=4", "Too few groups"),
        ("split.fold=5", "Folds that do: 0, 1, 2, 3, 4"),
        ("sampler.window_s=3", "multiple of the 2 s"),
        ("sampler.window_s=6000", "give no window"),
        ("sampler.exclude=[sped]", "no channel sped"),
    ],
)
def test_a_mistake_gets_a_short_message(roadzoo, study, arguments, message):
    assert message in roadzoo("train", *arguments.format(study=study).split()).refusal()


def test_unreachable_weights_are_an_error_and_leave_the_folder_usable(roadzoo, on_study, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    result = finish(start(*on_study, "output_dir=run", cwd=tmp_path, **offline))
    assert "set model.weights=FILE" in result.refusal()
    assert roadzoo("train", *on_study, *QUICK, "output_dir=run").code == 0


def test_everything_that_is_listed_composes(roadzoo):
    listed = roadzoo("list").out
    for group in GROUPS:
        for name, description in choices(group).items():
            assert re.search(rf"{name} +{re.escape(description)}", listed)
            assert description
            named = {"timm": ["model.name=resnet18"], "finetune": ["model.source=m"]}.get(name, [])
            named += ["logger._target_=a.Logger"] if name == "custom" else []
            named += [TASK_OF[name]] if name in TASK_OF else []
            assert compose([f"{group}={name}", *named])["model"]["estimator"]


def test_the_headline_command_reaches_its_floor(roadzoo, real_data):
    real = ["data=hundred_car", f"data.path={real_data / 'hundred_car'}", "split.fold=0"]
    result = roadzoo("train", "model=efficientnet_b4", "task=collision_time", *real, "output_dir=r")
    assert result.code == 0, result.err
    assert metrics("r")["scores"]["model"]["r2"]["value"] >= 0.30
