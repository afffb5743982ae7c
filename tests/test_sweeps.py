"""Sweeps, their cache, several devices, tracking, and what a full disk leaves."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import timm

import zoo
from datamodules.readers.hundred_car import HundredCar
from zoo.runs.launchers import launch
from zoo.runs.launchers.local import slots
from zoo.runtime.cache import Cache
from zoo.training.features import Computed

import fakes
from conftest import QUICK, contents, finish, metrics, scores, start


def test_a_failed_trial_stops_no_other_and_a_second_sweep_does_only_what_is_missing(
    roadzoo, on_study
):
    sweep = ["train", "-m", "model=baseline", *on_study, "split.fold=0,9,1", "output_dir=sweep"]
    assert "split.fold=9: split.fold=9 holds none" in roadzoo(*sweep).refusal()
    trials = sorted(Path("sweep").glob("collision_time-baseline-hundred_car-fold?-????????"))
    assert [metrics(trial)["fold"] for trial in trials] == [0, 1]
    kept = (trials[0] / "metrics.json").stat().st_mtime_ns
    (trials[1] / "metrics.json").unlink()
    again = roadzoo(*sweep)
    assert (again.code, again.err.count("already finished")) == (1, 1)
    assert "2 of 3 trials are finished" in again.err
    assert (trials[0] / "metrics.json").stat().st_mtime_ns == kept


@pytest.mark.processes
def test_trials_side_by_side(on_study, tmp_path):
    sweep = ["-m", "model=baseline", *on_study, "split.fold=0,9,1", "hydra/launcher=local"]
    assert "split.fold=9" in finish(start(*sweep, cwd=tmp_path)).refusal()
    assert len(list(tmp_path.glob("outputs/*/metrics.json"))) == 2


@dataclass
class Errand:
    path: Path
    title: str
    nodes: int = 1
    devices: int = 1

    def __call__(self):
        if self.title == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        self.path.write_text(str(os.getpid()))
        return 1 / (self.title != "broken")


@pytest.mark.processes
def test_a_killed_worker_is_replaced(tmp_path):
    jobs = [Errand(tmp_path / name, name) for name in ("a", "killed", "broken", "b", "c")]
    failures = launch(jobs, {"kind": "local", "n_jobs": 2}, tmp_path)
    assert [re.sub(r"(\w+: \w+).*", r"\1", line) for line in failures] == [
        "killed: Its",
        "broken: ZeroDivisionError",
    ]
    assert len({(tmp_path / name).read_text() for name in "abc"} - {str(os.getpid())}) <= 3


def test_each_worker_gets_gpus_of_its_own():
    def gpus(*arguments):
        return [slot.get("CUDA_VISIBLE_DEVICES") for slot in slots(*arguments, 16)]

    assert gpus(None, 1, ["4", "6", "7"]) == ["4", "6", "7"]
    assert gpus(None, 2, list("0123")) == ["0,1", "2,3"]
    assert gpus(3, 1, ["0", "1"]) == ["0", "1", "0"]
    assert gpus(None, 1, []) == [None] * 4


def test_trials_share_data_and_features_and_end_as_they_would_alone(
    roadzoo, study, network_run, monkeypatch
):
    counts = {"load": 0, "batches": 0}
    for owner, name in ((HundredCar, "load"), (Computed, "batches")):

        def counted(self, rows, name=name, original=getattr(owner, name)):  # noqa: B008
            counts[name] += name == "load" or len(rows) > 1
            return original(self, rows)

        monkeypatch.setattr(owner, name, counted)
    data = ["data=hundred_car", f"data.path={shutil.copytree(study, 'study')}", *QUICK]
    assert (
        roadzoo("train", "-m", *data, "training.learning_rate=0.01,0.002", "output_dir=s").code == 0
    )
    assert counts == {"load": 1, "batches": 1}
    assert contents(network_run / "model") in [
        contents(folder) for folder in Path("s").glob("*/model")
    ]

    shared = [*data, "cache.dir=s/.cache", "trainer.max_epochs=1"]
    for change in ("seed=1", "encoder.bands.width=8"):
        assert roadzoo("train", *shared, change).code == 0
    assert counts == {"load": 1, "batches": 3}
    fakes.write_clip(fakes.clip(8000, conflict=140), "study/HundredCar_Public_8000.txt")
    assert roadzoo("train", *shared).code == 0
    assert counts == {"load": 2, "batches": 4}


@pytest.mark.parametrize(
    "task", ["impact data.vehicles=5 data.pushes=1", "lethality data.rows=900"]
)
def test_cached_data_is_the_data(roadzoo, task):
    for name, cache in (("plain", []), ("first", ["cache.dir=c"]), ("second", ["cache.dir=c"])):
        assert roadzoo("train", *f"task={task}".split(), *cache, f"output_dir={name}").code == 0
    assert contents("plain/model") == contents("first/model") == contents("second/model")
    assert Path("plain/run.json").read_text() == Path("second/run.json").read_text()


def test_the_cache_is_bounded_made_once_and_mends_itself(tmp_path):
    cache, made = Cache(dir=str(tmp_path), max_gb=25_000 / 1e9), []

    def get(number, size=1000):
        def compute():
            made.append(number)
            time.sleep(0.02)
            return {"x": np.full(size, number, float)}

        return cache.arrays(lambda: f"k{number}", compute)["x"][0]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(get, [1, 2, 3] * 4)) == [1, 2, 3] * 4
    assert sorted(made) == [1, 2, 3]
    for number in (2, 3, 1, 4):
        get(number)
        time.sleep(0.02)
    assert get(5, size=9000) == 5  # too large to keep
    assert sorted(path.stem for path in tmp_path.glob("*.entry")) == ["k1", "k3", "k4"]
    (tmp_path / "k1.entry").write_bytes(b"cut off")
    assert get(1) == 1


@pytest.fixture(scope="module")
def two_devices(on_study):
    return [*on_study, "model=cnn1d", "trainer=cpu", "trainer.devices=2", "training.refit=true"]


def helper_of(process):
    listed = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
    return int(re.search(rf"(\d+) +{process.pid} .*spawn_main", listed)[1])


@pytest.mark.processes
def test_two_processes_train_one_model_and_resume(two_devices, study, tmp_path):
    command = [*two_devices, "trainer.max_epochs=8", "training.patience=8"]
    result = finish(start(*command, "output_dir=whole", cwd=tmp_path))
    assert result.code == 0, result.err
    device, *epochs = result.err.splitlines()
    assert device == "Device: 2 processes, the first on cpu."
    assert all(line.startswith("Epoch") for line in epochs)
    assert result.err.count("Epoch 1:") == 2  # and once more for the refit
    assert result.out.count("report.html") == 1
    frame = pd.read_csv(tmp_path / "whole/predictions.csv", dtype={"recording": str})
    again = zoo.load(tmp_path / "whole/model").predict(study).dropna(subset="target")
    again = again[again["recording"].isin(frame["recording"])]
    assert (
        frame[["recording", "time_s"]].values.tolist()
        == again[["recording", "time_s"]].values.tolist()
    )
    assert scores(tmp_path / "whole")["r2"] > 0.7

    for victim in ("first", "helper"):
        process = start(*command, "output_dir=broken", cwd=tmp_path)
        next(line for line in process.stderr if line.startswith("Epoch"))
        os.kill(process.pid if victim == "first" else helper_of(process), signal.SIGTERM)
        result = finish(process)  # the pipes close only when both have ended
        assert result.code != 0
        assert "Traceback" not in result.err
        assert ("A device's process ended with -15" in result.err) == (victim == "helper")
    assert "Resuming" in finish(start(*command, "output_dir=broken", cwd=tmp_path)).err
    assert contents(tmp_path / "broken/model") == contents(tmp_path / "whole/model")


@pytest.mark.processes
def test_two_nodes(two_devices, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    place = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    command = [*two_devices, "trainer.devices=1", "trainer.num_nodes=2", "output_dir=run"]
    nodes = [start(*command, cwd=tmp_path, NODE_RANK=rank, **place) for rank in "01"]
    first, second = map(finish, nodes)
    assert (first.code, second.code, second.out) == (0, 0, ""), first.err + second.err
    assert scores(tmp_path / "run")["r2"] > 0.5


@pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")
@pytest.mark.parametrize("full_at", ["last.ckpt", "weights.safetensors", "report.html"])
def test_a_full_disk_loses_nothing(roadzoo, on_study, network_run, monkeypatch, full_at):
    command, calls, sync = ["train", *on_study, *QUICK, "output_dir=run"], [], os.fsync

    def fsync(descriptor):
        if full_at in str(Path(f"/proc/self/fd/{descriptor}").readlink()):
            calls.append(descriptor)
            if len(calls) > (full_at == "last.ckpt"):
                raise OSError(28, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No room is left" in roadzoo(*command).refusal()
    assert Path("run/model").exists() == (full_at == "report.html")
    assert not Path("run/metrics.json").exists()
    assert roadzoo(*command).code == 0
    assert contents("run/model") == contents(network_run / "model")
    assert not list(Path("run").rglob("*.partial"))


@pytest.mark.processes
def test_wandb_without_a_login_logs_each_trial_offline(on_study, tmp_path):
    pytest.importorskip("wandb")
    home = dict.fromkeys(
        ["HOME", "WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"], str(tmp_path)
    )
    home |= {"WANDB_ERROR_REPORTING": "false", "WANDB_API_KEY": ""}
    sweep = ["-m", *on_study, *QUICK, "split.fold=0,1", "logger=wandb", "output_dir=mine"]
    result = finish(start(*sweep, cwd=tmp_path, **home))
    assert result.code == 0, result.err
    assert "deprecated" not in result.err
    logs = [path.read_bytes() for path in tmp_path.glob("mine/*/logs/wandb/offline-run-*/*.wandb")]
    wanted = (
        b"validation_loss",
        b"test/model/r2",
        b"freeze",
        b"figures/Learning",
        b"manifest.json",
    )
    assert [all(key in log for key in wanted) for log in logs] == [True, True]
    assert len({re.search(rb"mine-[0-9a-f]{8}", log)[0] for log in logs}) == 1


def test_fetched_weights_serve_a_machine_without_internet(roadzoo, on_study, tmp_path, monkeypatch):
    published = tmp_path / "model.safetensors"
    safetensors.torch.save_file(timm.create_model("efficientnet_b0").state_dict(), published)
    monkeypatch.setattr("zoo.networks.weights.from_hub", lambda *_: published)
    result = roadzoo("fetch", "model=efficientnet_b0,resnet18,lstm", "split.fold=0,1", "--out", "w")
    assert result.out.split() == [
        "w/efficientnet_b0.ra_in1k.safetensors",
        "w/resnet18.tv_in1k.safetensors",
    ]
    monkeypatch.delattr("zoo.networks.weights.from_hub")
    assert roadzoo("train", *on_study, *QUICK, "model=efficientnet_b0", "model.weights=w").code == 0
    assert "need no pretrained" in roadzoo("fetch", "task=impact").out
