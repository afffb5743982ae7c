"""Which device to use, and how exactly to compute on it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from datamodules.errors import UserError


def find_device(name: str) -> torch.device:
    """`auto`, `cpu`, `gpu`, `cuda` or `cuda:N`."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    match = re.fullmatch(r"auto|gpu|cuda(?::(\d+))?", name)
    if not match:
        raise UserError(f"There is no device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    if (index := int(match[1] or 0)) >= torch.cuda.device_count():
        raise UserError(f"PyTorch finds no GPU {index} on this machine. Choose cpu or auto.")
    return torch.device("cuda", index)


def gains_from_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(torch.cpu._is_avx512_bf16_supported())


@contextmanager
def repeatable() -> Iterator[None]:
    """On a GPU, float32 means float32, not TF32, and the same input gives the same bits."""
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield
