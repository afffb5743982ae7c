"""Sweeps and searches on a real SLURM of one node. `.ci/slurm` runs these."""

import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

from conftest import QUICK, ROADZOO, ROOT, contents, finish, metrics, start

pytestmark = pytest.mark.slurm
ON_SLURM = ["hydra/launcher=slurm", "hydra.launcher.partition=cpu", "hydra.launcher.timeout_min=10"]
# As in `srun --pty bash`, only the first task has a terminal and runs the command.
SHELL = ["--pty", "sh", "-c", 'test "$SLURM_PROCID" != 0 || exec "$@"', "sh"]
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=cpu Nodes={host} MaxTime=INFINITE State=UP
"""


def say(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


@pytest.fixture(scope="module", autouse=True)
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(
        CONFIG.format(folder=folder, host=socket.gethostname().split(".")[0])
    )
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "log", "seed")]
    munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("OMP_NUM_THREADS", "1")
        for command in (munged, ["slurmctld", "-D"], ["slurmd", "-D"]):
            daemon = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(daemon.terminate)
            until((folder / "munge.socket").exists)
        stack.callback(say, "scancel", "--partition=cpu")
        until(lambda: say("sinfo", "--noheader", "--format=%t") == "idle", 30)
        yield


def test_an_archive_is_predicted_by_an_array_and_not_twice(boosting_run, study, tmp_path):
    predict = ["predict", boosting_run / "model", study]
    array = [*predict, "--out", "parts/", "--workers", 2, *ON_SLURM]
    first = finish(start(*array, cwd=tmp_path, command=ROADZOO))
    assert first.code == 0, first.err
    assert "Submitted 2 jobs" in first.err
    finish(start(*predict, "--out", "whole.parquet", cwd=tmp_path, command=ROADZOO))
    found, expected = (pd.read_parquet(tmp_path / name) for name in ("parts", "whole.parquet"))
    pd.testing.assert_frame_equal(found, expected)
    again = finish(start(*array, cwd=tmp_path, command=ROADZOO))
    assert (again.code, "Submitted" in again.err) == (0, False)


def test_a_sweep_outlives_a_failed_trial_and_is_not_done_twice(on_study, tmp_path):
    sweep = ["-m", "model=baseline", *on_study, "split.fold=0,1,9", "output_dir=sweep", *ON_SLURM]
    first = finish(start(*sweep, cwd=tmp_path))
    assert "split.fold=9: split.fold=9 holds none" in first.refusal()
    assert "Submitted 3 jobs" in first.err
    assert len(list(tmp_path.glob("sweep/*/metrics.json"))) == 2
    assert "Submitted 1 jobs" in finish(start(*sweep, cwd=tmp_path)).err
    refused = finish(start(*sweep, "hydra.launcher.partition=none", cwd=tmp_path))
    assert "invalid partition" in refused.refusal().lower()


def test_folds_are_jobs_and_the_final_fits_follow(on_study, tmp_path):
    sweep = ["-m", "model=baseline", *on_study, "split.fold=all", "split.folds=3", "seed=0,1"]
    result = finish(start(*sweep, "output_dir=sweep", *ON_SLURM, cwd=tmp_path))
    assert result.code == 0, result.err
    assert result.err.index("Submitted 6 jobs") < result.err.index("Submitted 2 jobs")
    assert len(list(tmp_path.glob("sweep/*/model"))) == 2


@pytest.mark.parametrize("devices", [1, 2])
def test_a_requeued_job_resumes_to_the_same_weights(on_study, tmp_path, devices):
    command = [*on_study, *QUICK, "trainer.max_epochs=40", "training.patience=40"]
    command.append(f"trainer.devices={devices}")
    sweep = start("-m", *command, "output_dir=sweep", *ON_SLURM, cwd=tmp_path)
    until(lambda: list(tmp_path.glob("sweep/*/checkpoints/last.ckpt")))
    job = say("squeue", "--noheader", "--format=%i")
    say("scancel", "--signal=USR2", job)
    until(lambda: say("squeue", "--noheader", "--format=%T") == "PENDING")
    say("scontrol", "update", f"jobid={job}", "StartTime=now")
    whole = finish(start(*command, "output_dir=whole", cwd=tmp_path))
    result = finish(sweep)
    assert result.code == whole.code == 0, result.err
    (log,) = tmp_path.glob("sweep/.submitit/*_0_log.err")
    assert "Resuming after epoch" in log.read_text()
    (folder,) = tmp_path.glob("sweep/*/model")
    assert contents(folder) == contents(tmp_path / "whole/model")


def test_a_cancelled_job_does_not_leave_the_sweep_waiting(on_study, tmp_path):
    sweep = start(
        "-m",
        *on_study,
        *QUICK,
        "trainer.max_epochs=999",
        "training.patience=999",
        *ON_SLURM,
        cwd=tmp_path,
    )
    say("scancel", until(lambda: say("squeue", "--noheader", "--states=R", "--format=%i")))
    assert "cancelled or killed" in finish(sweep).refusal()


def test_two_processes_in_a_job_and_a_search_with_two_workers(on_study, tmp_path):
    ddp = [*on_study, *QUICK, "trainer.devices=2", "output_dir=ddp", *ON_SLURM]
    result = finish(start("-m", *ddp, cwd=tmp_path))
    assert result.code == 0, result.err
    search = ["tune", "model=baseline", *on_study, "--trials", 5, "--workers", 2, "output_dir=s"]
    result = finish(start(*search, *ON_SLURM, cwd=tmp_path, command=ROADZOO))
    assert result.code == 0, result.err
    assert len(pd.read_csv(tmp_path / "s/trials.csv")) == 5
    assert Path(tmp_path, "s/best/model/manifest.json").is_file()


def test_a_job_ends_when_one_of_its_devices_is_lost(on_study, tmp_path):
    endless = ["trainer.devices=2", "trainer.max_epochs=999", "training.patience=999"]
    sweep = start("-m", *on_study, *QUICK, *endless, *ON_SLURM, cwd=tmp_path)
    until(lambda: list(tmp_path.glob("outputs/*/checkpoints/last.ckpt")))
    pids = ",".join(re.findall(r"^(\d+) ", say("scontrol", "listpids"), re.MULTILINE))
    ranks = re.findall(r"(\d+) .*spawn_main", say("ps", "-ww", "-o", "pid=,args=", "-p", pids))
    os.kill(int(ranks[-1]), signal.SIGKILL)
    assert "A device's process ended with -9" in finish(sweep).refusal()


@pytest.mark.parametrize(("options", "devices"), [([], 2), (SHELL, 1)])
def test_srun_with_a_task_for_each_device_or_with_a_terminal(on_study, tmp_path, options, devices):
    train = [sys.executable, ROOT / "train.py", *on_study, *QUICK, f"trainer.devices={devices}"]
    with ExitStack() as stack:
        ends = [stack.enter_context(os.fdopen(end, "r+b", buffering=0)) for end in pty.openpty()]
        result = subprocess.run(
            ["srun", "-n2", "--partition=cpu", *options, *train, "output_dir=run"],
            cwd=tmp_path,
            stdin=ends[1],
            stdout=ends[1],
            stderr=subprocess.PIPE,
            text=True,
            timeout=200,
        )
    assert result.returncode == 0, result.stderr
    assert metrics(tmp_path / "run")["device"].startswith("cpu" if options else "2 processes")


def test_a_sweep_that_is_submitted_from_within_a_job(on_study, tmp_path):
    sweep = ["-m", "model=baseline", *on_study, "output_dir=sweep", *ON_SLURM]
    within = {"SLURM_JOB_ID": "999", "SLURM_NTASKS": "8", "RANK": "3", "LOCAL_RANK": "3"}
    result = finish(start(*sweep, cwd=tmp_path, **within))
    assert result.code == 0, result.err
    assert len(list(tmp_path.glob("sweep/*/metrics.json"))) == 1
