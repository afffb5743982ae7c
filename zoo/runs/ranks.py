"""The processes of a run on several devices. All of them fit; only the first scores and writes."""

import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
import torch.distributed
import torch.multiprocessing
from lightning.pytorch.plugins.environments import SLURMEnvironment

from datamodules.errors import UserError
from zoo.runs.trial import Trial
from zoo.runtime.process import environment, prepare_process, quiet_loggers
from zoo.training.distributed import STORE

_LOOPBACK = {"linux": "lo", "darwin": "lo0"}  # on Windows, Gloo chooses for itself

Work = Callable[[Trial, int], object]  # takes the rank


@dataclass(frozen=True)
class Ranks:
    """The ranks that this command stands for: a node's, or one if torchrun or srun started all."""

    trial: Trial
    first: int
    count: int

    @classmethod
    def of(cls, trial: Trial) -> Self:
        env, size = os.environ, trial.devices * trial.nodes
        tasks = int(env.get("SLURM_STEP_NUM_TASKS", 1))
        if trial.nodes == 1 and _is_interactive():
            tasks = 1
        if "LOCAL_RANK" in env and "RANK" in env:
            started, rank = int(env.get("WORLD_SIZE", 1)), int(env["RANK"])
        elif tasks not in (1, trial.nodes):
            started, rank = tasks, int(env["SLURM_PROCID"])
        elif trial.nodes == 1:
            return cls(trial, 0, size)
        elif tasks > 1 or {"NODE_RANK", "MASTER_ADDR", "MASTER_PORT"} <= env.keys():
            node = int(env["SLURM_PROCID" if tasks > 1 else "NODE_RANK"])
            return cls(trial, node * trial.devices, trial.devices)
        else:
            raise UserError(
                "trainer.num_nodes needs hydra/launcher=slurm, srun or torchrun; or "
                "NODE_RANK, MASTER_ADDR and MASTER_PORT set on each node."
            )
        if started != size:
            raise UserError(
                f"{started} processes were started, but trainer.devices and trainer.num_nodes "
                f"make {size}."
            )
        return cls(trial, rank, 1)

    @property
    def size(self) -> int:
        """Of the whole run."""
        return self.trial.devices * self.trial.nodes

    def run(self, work: Work) -> None:
        """One rank works in this process. For several, torch starts and watches a process each."""
        if self.size == 1:
            work(self.trial, 0)
        elif self.count == 1:
            with environment(self._variables(self.first) | _address()):
                work(self.trial, self.first)
        else:
            with tempfile.TemporaryDirectory() as folder:
                self._supervise(work, Path(folder))

    def _supervise(self, work: Work, folder: Path) -> None:
        torch_api: Any = torch.multiprocessing
        shared = _address() if self.trial.nodes > 1 else _local_address(folder)
        problem = folder / "problem.txt"
        arguments = self, work, shared, problem
        group = torch_api.start_processes(_start, arguments, self.count, join=False)
        try:
            with quiet_loggers("torch.multiprocessing.spawn"):
                while not group.join():  # if one fails, this ends the others
                    pass
        except (torch_api.ProcessExitedException, torch_api.ProcessRaisedException) as error:
            if problem.exists():
                raise UserError(problem.read_text("utf-8")) from None
            if isinstance(error, torch_api.ProcessRaisedException):
                raise
            raise UserError(
                f"A device's process ended with {error.exit_code}. The same command goes on from "
                "the last epoch."
            ) from None
        finally:
            for process in group.processes:  # after Ctrl-C, or when SLURM requeues the job
                process.kill()
                process.join()

    def _variables(self, rank: int) -> dict[str, str]:
        """Where Lightning and torch look for a process's place."""
        node, local = divmod(rank, self.trial.devices)
        place = {"RANK": rank, "LOCAL_RANK": local, "NODE_RANK": node, "WORLD_SIZE": self.size}
        return {name: str(value) for name, value in place.items()}


def _start(index: int, ranks: Ranks, work: Work, shared: Mapping[str, str], problem: Path) -> None:
    # torch sends SIGINT when the parent dies. It must end this process even while it waits in C.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if (parent := multiprocessing.parent_process()) and not parent.is_alive():
        return
    prepare_process()
    os.environ.update(shared, **ranks._variables(ranks.first + index))
    try:
        work(ranks.trial, ranks.first + index)
    except (UserError, OSError) as error:
        with contextlib.suppress(FileExistsError), problem.open("x", encoding="utf-8") as file:
            file.write(str(error))
        sys.exit(1)


@contextlib.contextmanager
def fitting(trial: Trial) -> Iterator[None]:
    """Around a fit: a node's ranks share its threads, and all leave the process group together."""
    threads = torch.get_num_threads()
    if shares_threads := trial.devices > 1 and multiprocessing.parent_process():
        torch.set_num_threads(max(1, threads // trial.devices))
    yield
    # Not after an error: NCCL would wait for ranks that never come.
    if trial.devices * trial.nodes > 1 and torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
    if shares_threads:
        torch.set_num_threads(threads)


def _is_interactive() -> bool:
    """A shell from `srun --pty` is alone, whatever it reserves. Lightning goes by these names."""
    return "SLURM_PTY_PORT" in os.environ or SLURMEnvironment.job_name() in ("bash", "interactive")


def _local_address(folder: Path) -> dict[str, str]:
    loopback = {"GLOO_SOCKET_IFNAME": _LOOPBACK[sys.platform]} if sys.platform in _LOOPBACK else {}
    return {STORE: str(folder / "store"), **loopback}


def _address() -> dict[str, str]:
    """Of the first node, unless the user or torchrun has set it."""
    if "MASTER_ADDR" in os.environ:
        return {}
    return {
        "MASTER_ADDR": SLURMEnvironment.resolve_root_node_address(os.environ["SLURM_JOB_NODELIST"]),
        "MASTER_PORT": str(15_000 + int(os.environ["SLURM_JOB_ID"]) % 10_000),
    }
