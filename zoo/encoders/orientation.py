"""Motion signals that do not depend on how the phone is held."""

import torch
from torch import nn

from datamodules.motion import SENSORS
from datamodules.windows import Channel, Signals

PARTS = ("vertical", "horizontal", "total")


class OrientationFree(nn.Module):
    """Replaces the x, y and z of acceleration and rotation rate by their `PARTS`.

    Up is the direction of the window's mean acceleration. Signals without gravity pass unchanged,
    and so do all other channels. (n, channels, length) keeps its shape.
    """

    def __init__(self, signals: Signals, enabled: bool = True) -> None:
        super().__init__()
        channels = list(signals.channels)
        place = {channel.name: i for i, channel in enumerate(channels)}
        whole = [sensor for sensor in ("acc", "gyro") if set(SENSORS[sensor]) <= place.keys()]
        sensors = whole if enabled and signals.gravity and "acc" in whole else []
        self.vectors = [[place[name] for name in SENSORS[sensor]] for sensor in sensors]
        for sensor, rows in zip(sensors, self.vectors, strict=True):
            for row, part in zip(rows, PARTS, strict=True):
                channels[row] = Channel(name=f"{sensor}_{part}", unit=channels[row].unit)
        self.signals = signals.model_copy(update={"channels": tuple(channels)})

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        if not self.vectors:
            return windows
        rows = list(windows.unbind(1))
        up = torch.stack([rows[i].mean(dim=1, keepdim=True) for i in self.vectors[0]], dim=1)
        up = nn.functional.normalize(up, dim=1)
        for places in self.vectors:
            vector = torch.stack([rows[i] for i in places], dim=1)
            vertical = (vector * up).sum(dim=1)
            horizontal = (vector - vertical[:, None] * up).square().sum(dim=1).sqrt()
            parts = vertical, horizontal, vector.square().sum(dim=1).sqrt()
            for place, part in zip(places, parts, strict=True):
                rows[place] = part
        return torch.stack(rows, dim=1)
