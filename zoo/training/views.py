"""Fixed variations of each training window, so that each can be cached like the window itself."""

import torch

from datamodules.windows import Windows
from zoo.training.phones import OtherPhones
from zoo.training.settings import Augment


class Views:
    """Raw windows by position, on the device. Position `v * len(windows) + i` is view `v` of `i`.

    View 0 is the window. The others scale each sensor about its mean, and slow the window's end
    down, as another phone and person might. Odd views are mirrored,
    and any view may lack some channels.
    """

    def __init__(
        self, windows: Windows, augment: Augment | None, seed: int, device: torch.device
    ) -> None:
        augment = augment or Augment(views=0, gain=0, slow_down=0, drop=0, mirror=())
        self.count, self.views = len(windows), 1 + augment.views
        self.identity = (*windows.identity, *([augment, seed] if augment.views else []))
        self.every = torch.from_numpy(windows.values).to(device).unfold(0, windows.length, 1)
        self.starts = torch.from_numpy(windows.ends - (windows.length - 1)).to(device)
        channels = windows.signals.channels
        units = sorted({channel.unit for channel in channels})
        self.sensor = torch.tensor([units.index(channel.unit) for channel in channels]).to(device)
        self.numeric = torch.tensor([[c.categories is None] for c in channels]).to(device)
        signs = [[-1.0 if channel.name in augment.mirror else 1.0] for channel in channels]
        self.signs = torch.tensor(signs).to(device).where(self.numeric, 1)
        self.slows = augment.slow_down > 0
        random, varied = torch.Generator().manual_seed(seed), self.count * augment.views
        self.gains = (
            (augment.gain * torch.randn(varied, len(units), generator=random)).exp().to(device)
        )
        self.speeds = (1 - augment.slow_down * torch.rand(varied, 1, generator=random)).to(device)
        self.dropped = (torch.rand(varied, len(channels), 1, generator=random) < augment.drop).to(
            device
        )
        self.phones = None
        if augment.in_hand or augment.other_sensor or augment.without_gravity:
            shape = windows.signals, windows.length
            self.phones = OtherPhones(*shape, augment, varied, random, device)

    def __len__(self) -> int:
        return self.count * self.views

    def __getitem__(self, rows: torch.Tensor) -> torch.Tensor:
        windows = self.every[self.starts[rows % self.count]]
        if self.views == 1:
            return windows
        variation, last = (rows - self.count).clamp(min=0), windows.shape[2] - 1
        before = slowed = windows
        if self.slows:
            at = (last - self.speeds[variation] * torch.arange(last, -1, -1, device=rows.device))[
                :, None
            ]
            before = windows.gather(2, at.floor().long().expand_as(windows))
            after = windows.gather(2, at.ceil().long().expand_as(windows))
            slowed = before.lerp(after, at.frac())
        mean = slowed.nanmean(dim=2, keepdim=True)
        shaken = mean + (slowed - mean) * self.gains[variation][:, self.sensor, None]
        if self.phones:
            shaken = self.phones(shaken, variation)
        signs = self.signs.where((rows // self.count % 2 == 1)[:, None, None], 1)
        varied = torch.where(self.numeric, shaken * signs, before).masked_fill(
            self.dropped[variation], torch.nan
        )
        return torch.where((rows < self.count)[:, None, None], windows, varied)
