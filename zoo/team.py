"""The processes of a run on several devices. All of them fit; only the first scores and writes."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import Any

import torch
import torch.distributed

from datamodules.errors import UserError
from zoo.trial import Trial

_MEETING = "ROADZOO_MEETING"  # a file: on one machine, the processes need no open port to meet
_LOST = "A device's process ended with {}. The same command goes on from the last epoch."


def rank() -> int:
    return int(os.environ.get("ROADZOO_RANK", 0))


def local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", 0)) if "ROADZOO_RANK" in os.environ else 0


class Team:
    """This process's place. torchrun or srun may have started all, or one on each node."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.size, env = trial, trial.devices * trial.nodes, os.environ
        self.rank, self._starts_others = 0, True
        tasks = int(env.get("SLURM_STEP_NUM_TASKS", 1))
        if "LOCAL_RANK" in env and "RANK" in env:
            started, self.rank, self._starts_others = (
                int(env.get("WORLD_SIZE", 1)),
                int(env["RANK"]),
                False,
            )
        elif tasks not in (1, trial.nodes):
            started, self.rank, self._starts_others = tasks, int(env["SLURM_PROCID"]), False
        else:
            started = self.size
            if trial.nodes > 1:
                node = env.get("SLURM_PROCID") if tasks > 1 else env.get("NODE_RANK")
                if node is None or not (tasks > 1 or {"MASTER_ADDR", "MASTER_PORT"} <= env.keys()):
                    raise UserError(
                        "trainer.num_nodes needs hydra/launcher=slurm, srun or torchrun; or "
                        "NODE_RANK, MASTER_ADDR and MASTER_PORT set on each node."
                    )
                self.rank = int(node) * trial.devices
        if started != self.size:
            raise UserError(
                f"{started} processes were started, but trainer.devices and trainer.num_nodes "
                f"make {self.size}."
            )

    @contextmanager
    def working(self, helper: Callable[[Trial], None]) -> Iterator[None]:
        """While this process fits. It starts `helper` for its node's other devices, if need be."""
        if self.size == 1:
            yield
            return
        before, threads = dict(os.environ), torch.get_num_threads()
        helpers: list[Any] = []
        done, finish = multiprocessing.Pipe(duplex=False)
        with tempfile.TemporaryDirectory() as temporary, done, finish:
            try:
                os.environ.update(self._address(temporary))
                if self._starts_others:
                    torch.set_num_threads(share := max(1, threads // self.trial.devices))
                    for other in range(self.rank + 1, self.rank + self.trial.devices):
                        os.environ.update(self._place(other), OMP_NUM_THREADS=str(share))
                        context = multiprocessing.get_context("spawn")
                        helpers.append(context.Process(target=_help, args=(helper, self.trial)))
                        helpers[-1].start()
                os.environ.update(self._place(self.rank))
                guard = threading.Thread(target=_guard, args=(helpers, done), daemon=True)
                guard.start()
                try:
                    yield
                finally:
                    finish.send(None)
                    guard.join()
            except RuntimeError:  # what a broken connection raises
                for process in helpers:
                    process.join(1)
                    if process.exitcode:
                        raise UserError(_LOST.format(process.exitcode)) from None
                raise
            finally:
                for process in helpers:  # what they still do is of no use to anyone
                    process.kill()
                    process.join()
                if torch.distributed.is_initialized():
                    torch.distributed.destroy_process_group()
                torch.set_num_threads(threads)
                os.environ.clear()
                os.environ.update(before)

    def _address(self, temporary: str) -> dict[str, str]:
        env = os.environ
        if self._starts_others and self.trial.nodes == 1:
            loopback = "lo0" if sys.platform == "darwin" else "lo"
            return {_MEETING: f"{temporary}/meeting", "GLOO_SOCKET_IFNAME": loopback}
        if "MASTER_ADDR" in env or _MEETING in env:
            return {}
        from lightning.pytorch.plugins.environments import SLURMEnvironment

        first = SLURMEnvironment.resolve_root_node_address(env["SLURM_JOB_NODELIST"])
        return {
            "MASTER_ADDR": first,
            "MASTER_PORT": str(15_000 + int(env["SLURM_JOB_ID"]) % 10_000),
        }

    def _place(self, own: int) -> dict[str, str]:
        node, local = divmod(own, self.trial.devices)
        place = {"RANK": own, "ROADZOO_RANK": own, "LOCAL_RANK": local, "NODE_RANK": node}
        return {key: str(value) for key, value in (place | {"WORLD_SIZE": self.size}).items()}


def connect(device: torch.device, size: int) -> None:
    """Lightning takes over the process group, and later Trainers find it ready."""
    if not torch.distributed.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        meeting = f"file://{os.environ[_MEETING]}" if _MEETING in os.environ else "env://"
        backend = "nccl" if device.type == "cuda" else "gloo"
        torch.distributed.init_process_group(backend, meeting, world_size=size, rank=rank())


def _help(helper: Callable[[Trial], None], trial: Trial) -> None:
    """Work for as long as the process lives that started this one."""
    first = multiprocessing.parent_process()
    assert first

    def follow(wait_s: float | None = None) -> None:
        if wait([first.sentinel], wait_s):
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
    try:
        helper(trial)
    except RuntimeError:  # the connection may break a moment before that process is gone
        follow(2)
        raise


def _guard(helpers: list[Any], done: Any) -> None:
    """Without this, the others would wait half an hour for a process that has died."""
    alive = {process.sentinel: process for process in helpers}
    while alive and done not in (ready := wait([done, *alive])):
        for process in map(alive.pop, ready):
            process.join()
            if process.exitcode and not done.poll(2):
                print("roadzoo:", _LOST.format(process.exitcode), file=sys.stderr)
                os.kill(os.getpid(), signal.SIGTERM)
                return
