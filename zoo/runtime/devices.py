"""Which device to use, and how exactly to compute on it."""

import os
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, NamedTuple

import torch

from datamodules.errors import UserError

CPU = torch.device("cpu")


class Choice(NamedTuple):
    """A device that has been seen to compute."""

    device: torch.device
    reason: str = ""  # why `auto` did not take a GPU that the machine has

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{self.device} ({torch.cuda.get_device_name(self.device)})"
        return f"cpu, since {self.reason}" if self.reason else "cpu"


def choose_device(name: str) -> Choice:
    """`auto`, `cpu`, `gpu`, `cuda` or `cuda:N`. Only `auto` falls back to the CPU."""
    if name == "cpu" or (name == "auto" and not has_gpu()):
        return Choice(CPU)
    if not (match := re.fullmatch(r"auto|gpu|cuda(?::(\d+))?", name)):
        raise UserError(f"There is no device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    if not (problem := gpu_problem(index := int(match[1] or 0))):
        return Choice(torch.device("cuda", index))
    if name == "auto":
        return Choice(CPU, problem)
    raise UserError(f"{problem}. Choose cpu or auto.")


def has_gpu() -> bool:
    """Whether the machine seems to have one, even if PyTorch cannot use it."""
    with warnings.catch_warnings(record=True, action="always") as complaints:
        counted = torch.cuda.is_available() or torch.cuda.device_count()
    driver = shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
    return bool(counted or driver or any("CUDA" in str(warning.message) for warning in complaints))


def gpu_problem(index: int) -> str | None:
    """Why a GPU cannot be used. PyTorch counts cards that its build or the driver cannot run."""
    with warnings.catch_warnings(action="ignore"):
        count = torch.cuda.device_count()
        if 0 < count <= index:
            return f"PyTorch finds no GPU {index}"
        try:
            torch.ones(2, device=torch.device("cuda", index)).sum().item()
        except Exception as error:  # the kind depends on the build and on the driver
            what = f"cannot run on GPU {index}" if count else f"finds no GPU {index}"
            return f"PyTorch {what} ({_first_sentence(error)})"
    return None


@contextmanager
def explaining_gpu_errors() -> Iterator[None]:
    """A GPU that is full or has failed is no fault of the model or the data."""
    try:
        yield
    except RuntimeError as error:
        if not re.match("CUDA|cuDNN", str(error)):
            raise
        cause = _first_sentence(error)
        raise UserError(f"The GPU failed ({cause}). Choose another GPU, or cpu.") from None


def _first_sentence(error: Exception) -> str:
    return re.split(r"\.?\n|\. |\.$", str(error).strip())[0][:200]


def gains_from_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def threads_for_small_steps() -> AbstractContextManager[None]:
    """Half of them: such work gains little from more, and loses much if another program runs.

    The number must not follow the load, since it changes how sums are rounded.
    """
    return threads(max(1, torch.get_num_threads() // 2))


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def seed_torch(seed: int, device: torch.device) -> None:
    """Only the generators that are in use: `torch.manual_seed` seeds those of every device."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed_all(seed)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Afterwards, the caller has its own random state again, and its current GPU."""
    with ExitStack() as stack:
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if device.type == "cuda":
            stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            if (current := torch.cuda.current_device()) != device.index:
                stack.callback(torch.cuda.set_device, current)
        seed_torch(seed, device)
        yield


@contextmanager
def repeatable() -> Iterator[None]:
    """float32 means float32, not TF32 or bfloat16, and the same input gives the same bits."""
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    # From the general to the particular. A precision that is inherited is then never set, and so
    # is still inherited afterwards.
    precisions = [backends, cudnn, backends.cuda.matmul, cudnn.conv, cudnn.rnn]
    precisions += [mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    flags: list[tuple[Any, str, object]] = [
        (owner, "fp32_precision", "ieee") for owner in precisions
    ]
    flags += [(cudnn, "deterministic", True), (cudnn, "benchmark", False)]
    with ExitStack() as stack:
        for owner, name, value in flags:
            if (before := getattr(owner, name)) != value:
                stack.callback(setattr, owner, name, before)
                setattr(owner, name, value)
        yield
