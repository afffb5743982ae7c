"""The process group of a network that trains on several devices."""

import os

import torch
import torch.distributed

STORE = "ROADZOO_STORE"  # a file: on one machine, the processes need no open port to meet


def connect(device: torch.device) -> None:
    """Lightning takes over the process group, and later Trainers find it ready."""
    if torch.distributed.is_initialized():
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    nccl = device.type == "cuda" and torch.distributed.is_nccl_available()  # Windows has none
    size, file = int(os.environ["WORLD_SIZE"]), os.environ.get(STORE)
    torch.distributed.init_process_group(
        "nccl" if nccl else "gloo",
        store=torch.distributed.FileStore(file, size) if file else None,
        world_size=size,
        rank=int(os.environ["RANK"]),
    )
