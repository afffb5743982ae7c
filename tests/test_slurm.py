"""Sweeps and searches on a real SLURM of one node. `.ci/slurm` runs these."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

from conftest import QUICK, ROADZOO, contents, finish, start

pytestmark = pytest.mark.slurm
ON_SLURM = ["hydra/launcher=slurm", "hydra.launcher.partition=cpu", "hydra.launcher.timeout_min=10"]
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


def test_a_sweep_outlives_a_failed_trial_and_is_not_done_twice(on_study, tmp_path):
    sweep = ["-m", "model=baseline", *on_study, "split.fold=0,1,9", "output_dir=sweep", *ON_SLURM]
    first = finish(start(*sweep, cwd=tmp_path))
    assert "split.fold=9: split.fold=9 holds none" in first.refusal()
    assert "Submitted 3 jobs" in first.err
    assert len(list(tmp_path.glob("sweep/*/metrics.json"))) == 2
    assert "Submitted 1 jobs" in finish(start(*sweep, cwd=tmp_path)).err
    refused = finish(start(*sweep, "hydra.launcher.partition=none", cwd=tmp_path))
    assert "invalid partition" in refused.refusal().lower()


def test_a_requeued_job_resumes_to_the_same_weights(on_study, tmp_path):
    command = [*on_study, *QUICK, "trainer.max_epochs=40", "training.patience=40"]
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
