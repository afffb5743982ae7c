"""Motion signals that do not depend on how the phone is held."""

from typing import Literal

import torch
from torch import nn

from datamodules.signals import SENSORS
from datamodules.windows import Channel, InputSpec

type Orientation = bool | Literal["principal"]

PARTS = ("vertical", "horizontal", "total")
_PRINCIPAL_PARTS = ("vertical", "major", "minor")
_SIZES = (("acc", "horizontal"), ("acc", "total"), ("gyro", "horizontal"))
_NO_DIRECTION = 1e-3  # a share of the energy; motion that is more even than this has no main axis


class OrientationFree(nn.Module):
    """Replaces the x, y and z of acceleration and rotation rate by their `PARTS`.

    Up is the direction of the window's mean acceleration. Signals without gravity pass unchanged,
    and so do all other channels. With `principal`, the parts are vertical, along the main
    horizontal axis of motion and across it, and some magnitudes follow as more channels. The signs
    of those two axes are arbitrary, so they suit only an encoder that ignores signs.
    """

    rows: torch.Tensor
    order: torch.Tensor

    def __init__(self, signals: InputSpec, mode: Orientation = True) -> None:
        super().__init__()
        channels = list(signals.channels)
        place = {channel.name: i for i, channel in enumerate(channels)}
        whole = [sensor for sensor in ("acc", "gyro") if set(SENSORS[sensor]) <= place.keys()]
        sensors = whole if mode and signals.gravity and "acc" in whole else []
        self.principal = mode == "principal"
        parts = (*PARTS, *_PRINCIPAL_PARTS[1:]) if self.principal else PARTS
        made = [(sensor, part) for sensor in sensors for part in parts]
        order, count = list(range(len(channels))), len(channels)

        def channel(sensor: str, part: str) -> tuple[Channel, int]:
            unit = signals.channels[place[SENSORS[sensor][0]]].unit
            return Channel(name=f"{sensor}_{part}", unit=unit), count + made.index((sensor, part))

        for sensor in sensors:
            axis_parts = _PRINCIPAL_PARTS if self.principal else PARTS
            for name, part in zip(SENSORS[sensor], axis_parts, strict=True):
                channels[place[name]], order[place[name]] = channel(sensor, part)
        for added, source in (channel(*size) for size in _SIZES if self.principal and size in made):
            channels.append(added)
            order.append(source)
        rows = [place[name] for sensor in sensors for name in SENSORS[sensor]]
        self.register_buffer("rows", torch.tensor(rows, dtype=torch.long), persistent=False)
        self.register_buffer("order", torch.tensor(order), persistent=False)
        self.signals = signals.model_copy(update={"channels": tuple(channels)})

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        if not len(self.rows):
            return windows
        vectors = windows.index_select(1, self.rows).unflatten(1, (-1, 3))  # n, sensor, axis, time
        up = nn.functional.normalize(vectors[:, :1].mean(dim=3, keepdim=True), dim=2)
        vertical = (vectors * up).sum(dim=2, keepdim=True)
        parts = [vertical, _size(vectors - vertical * up), _size(vectors)]
        if self.principal:
            parts.append(_swings(vectors - vectors.mean(dim=3, keepdim=True), up))
        made = torch.cat(parts, dim=2).flatten(1, 2)
        return torch.cat([windows, made], dim=1).index_select(1, self.order)


def _size(vectors: torch.Tensor) -> torch.Tensor:
    return vectors.square().sum(dim=2, keepdim=True).sqrt()


def _swings(centred: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    """(n, sensors, 3, length) to (n, sensors, 2, length), along the horizontal principal axes.

    In closed form, since ONNX has no eigenvectors.
    """
    level = torch.eye(3, device=up.device) - up * up.mT
    flat = level @ centred
    spread = flat @ flat.mT
    half = flat.square().sum(dim=(2, 3), keepdim=True) / 2  # the mean of the two eigenvalues
    uneven = spread - half * level
    excess = (uneven.square().sum(dim=(2, 3), keepdim=True) / 2).sqrt()
    # Each row of this lies along the major axis. The longest is the most exact.
    rows = uneven + excess * level
    longest = rows.square().sum(dim=3, keepdim=True).argmax(dim=2, keepdim=True)
    major = nn.functional.normalize(rows.gather(2, longest.expand(-1, -1, 1, 3)), dim=3, eps=1e-18)
    axes = torch.cat([major, torch.linalg.cross(up.mT.expand_as(major), major)], dim=2)
    # Without a clear main axis the output fades to 0, so that rounding cannot choose one.
    return axes @ flat * (excess / (excess + _NO_DIRECTION * half + 1e-30))
