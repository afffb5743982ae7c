"""The peer: whole B4, half frozen, written as the timm and PyTorch tutorials would."""

import itertools
import time
from collections.abc import Mapping
from typing import Any

import timm
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from zoo.networks.blocks import frozen_count
from zoo.networks.weights import find_weights

_WARM_UP_STEPS = 3


def plain_loop(
    train: TensorDataset,
    validation: TensorDataset,
    config: Mapping[str, Any],
    device: torch.device,
    steps: int | None,
) -> tuple[float, float | None]:
    """Seconds and best validation loss. With `steps`, the time is extrapolated from that many."""
    torch.manual_seed(config["seed"])
    training, weights = config["training"], config["model"]["weights"]
    name = config["model"]["name"]
    source = None if weights == "none" else {"file": str(find_weights(name, weights))}
    model: Any = timm.create_model(name, bool(source), num_classes=1, pretrained_cfg_overlay=source)
    model.to(device)
    blocks = [nn.Sequential(model.conv_stem, model.bn1), *itertools.chain(*model.blocks)]
    blocks.append(nn.Sequential(model.conv_head, model.bn2))
    frozen = nn.ModuleList(blocks[: frozen_count(blocks, config["model"]["freeze"])])
    frozen.requires_grad_(False)
    nn.init.normal_(model.classifier.weight, std=0.0014)  # roadzoo's start: the mean target
    nn.init.constant_(model.classifier.bias, train.tensors[1].mean().item())
    optimizer = torch.optim.AdamW(
        [p for p in model.parameters() if p.requires_grad],
        lr=training["learning_rate"],
        weight_decay=training["weight_decay"],
    )
    on_gpu = device.type == "cuda"
    size = training["batch_size"]
    batches = DataLoader(train, size, shuffle=True, drop_last=True, pin_memory=on_gpu)
    checks = DataLoader(validation, size, pin_memory=on_gpu)

    def errors(images: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu):
            output: torch.Tensor = model(images.to(device, non_blocking=True))
        return (output[:, 0].float() - target.to(device, non_blocking=True)).square()

    def train_for(count: int | None) -> None:
        model.train()
        frozen.eval()
        for batch in itertools.islice(batches, count):
            optimizer.zero_grad()
            errors(*batch).mean().backward()
            optimizer.step()

    @torch.no_grad()
    def validate(count: int | None) -> float:
        model.eval()
        return torch.cat([errors(*b) for b in itertools.islice(checks, count)]).mean().item()

    def now() -> float:
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    epochs = config["trainer"]["max_epochs"]
    if steps is None:
        started, losses = now(), []
        for _ in range(epochs):
            train_for(None)
            losses.append(validate(None))
        return now() - started, min(losses)
    train_for(_WARM_UP_STEPS)
    validate(1)
    started = now()
    train_for(steps)
    trained = now()
    validate(steps)
    phases = ((trained - started, len(batches)), (now() - trained, len(checks)))
    return epochs * sum(seconds * count / min(steps, count) for seconds, count in phases), None
