"""A window as another phone would have logged it: in a hand, slowly, or without gravity."""

import math

import torch

from datamodules.signals import SENSORS
from datamodules.windows import InputSpec
from zoo.training.settings import Augment

_CURVES = 512
_ANGLE_RAD = 0.004, 0.25  # from a resting hand to one that puts the phone away
_PACE_HZ = 0.15, 1.2  # above it, a hand's turning fades
_ARM_M = 0.12
_DAMPED_HZ = 3.0, 15.0  # an arm takes up the vibration above this
_SLOWEST_HZ = 18.0
_NOISE_M_S2 = 0.003, 0.04
_GRAVITY_HZ = 0.1, 0.8  # a phone takes what is slower than this for gravity


class OtherPhones:
    """`count` fixed variations, each drawn with no regard to the label.

    A model then cannot tell a label by the rate, noise or sensors that its source happened to have.
    """

    def __init__(
        self,
        signals: InputSpec,
        length: int,
        augment: Augment,
        count: int,
        random: torch.Generator,
        device: torch.device,
    ) -> None:
        names, self.rate_hz = [channel.name for channel in signals.channels], signals.rate_hz
        self.acc, self.gyro = (
            [names.index(axis) for axis in SENSORS[sensor] if axis in names]
            for sensor in ("acc", "gyro")
        )
        self.gyro = self.gyro if len(self.gyro) == 3 else []
        chances = torch.tensor([augment.in_hand, augment.other_sensor, augment.without_gravity])
        self.happens = (torch.rand(count, 3, generator=random) < chances).to(device)
        self.draws = torch.rand(count, 10, generator=random).to(device)
        self.curves = _hand_motion(length, self.rate_hz, random).to(device)
        self.noise = torch.randn(_CURVES, 3, length, generator=random).to(device)
        self.hz = torch.fft.rfftfreq(2 * length, 1 / self.rate_hz).to(device)

    def __call__(self, windows: torch.Tensor, variations: torch.Tensor) -> torch.Tensor:
        """(n, channels, length), and the number of each one's variation."""
        if len(self.acc) < 3:
            return windows
        motion = windows[:, self.acc + self.gyro].unflatten(1, (-1, 3))  # n, sensor, axis, time
        draws = self.draws[variations, :, None, None]
        changes = self._in_hand, self._other_sensor, self._without_gravity
        for change, rows in zip(changes, self.happens[variations].T, strict=True):
            if rows.any():
                motion[rows] = change(motion[rows], draws[rows])
        windows[:, self.acc + self.gyro] = motion.flatten(1, 2)
        return windows

    def _in_hand(self, motion: torch.Tensor, draws: torch.Tensor) -> torch.Tensor:
        """The arm damps vibration, and turns and moves the phone."""
        smooth = self._low_pass(motion, _between(_DAMPED_HZ, draws[:, 0])[..., None])
        motion = motion.lerp(smooth, draws[:, 1, None])
        curves = self.curves[_pick(draws[:, 2])] * _between(_ANGLE_RAD, draws[:, 3])[..., None]
        angle, turning, push = curves.unbind(1)
        across = torch.linalg.cross(angle[:, None], motion, dim=2)
        motion = motion - across + torch.linalg.cross(angle[:, None], across, dim=2) / 2
        return motion + torch.stack([push, turning], dim=1)[:, : motion.shape[1]]

    def _other_sensor(self, motion: torch.Tensor, draws: torch.Tensor) -> torch.Tensor:
        """A slower and noisier one. Some filter before they sample, and some do not."""
        rate_hz = _between((min(_SLOWEST_HZ, self.rate_hz), self.rate_hz), draws[:, 4])[..., None]
        smooth = self._low_pass(motion, rate_hz / 2)
        motion = motion.where(draws[:, 5, None] < 0.5, smooth)
        motion[:, 0] += self.noise[_pick(draws[:, 6])] * _between(_NOISE_M_S2, draws[:, 7])
        ticks, step = torch.arange(motion.shape[3], device=motion.device), self.rate_hz / rate_hz
        place = ticks / step
        before, after = (
            motion.gather(3, at.round().long().clamp(max=len(ticks) - 1).expand_as(motion))
            for at in (place.floor() * step, (place.floor() + 1) * step)
        )
        return before.lerp(after, place.frac())

    def _without_gravity(self, motion: torch.Tensor, draws: torch.Tensor) -> torch.Tensor:
        """Linear acceleration. A phone with a gyroscope also takes out some of its own turning."""
        acc = motion[:, :1]
        slow = self._low_pass(acc, _between(_GRAVITY_HZ, draws[:, 8])[..., None])
        gravity = acc.mean(dim=3, keepdim=True).lerp(slow, draws[:, 9, None].sqrt())
        return torch.cat([acc - gravity, motion[:, 1:]], dim=1)

    def _low_pass(self, series: torch.Tensor, corner_hz: torch.Tensor) -> torch.Tensor:
        spectrum = torch.fft.rfft(torch.cat([series, series.flip(3)], dim=3))
        passed = spectrum * (1 + (self.hz / corner_hz).square().square()).rsqrt()
        return torch.fft.irfft(passed)[..., : series.shape[3]]


def _between(limits: tuple[float, float], share: torch.Tensor) -> torch.Tensor:
    """On a logarithmic scale."""
    return limits[0] * (limits[1] / limits[0]) ** share


def _pick(share: torch.Tensor) -> torch.Tensor:
    return (share.flatten() * _CURVES).long()


def _hand_motion(length: int, rate_hz: float, random: torch.Generator) -> torch.Tensor:
    """(curves, 3, axes, length): a hand's angle, its rate of turn and its acceleration.

    They are for an angle that spreads by 1 rad. Motion comes in bursts, and has no rhythm.
    """
    size = max(2 * length, round(16 * rate_hz))
    hz = torch.fft.rfftfreq(size, 1 / rate_hz)
    pace_hz = _between(_PACE_HZ, torch.rand(_CURVES, 1, 1, generator=random))

    def noise(rows: int, corner_hz: torch.Tensor | float) -> torch.Tensor:
        white = torch.fft.rfft(torch.randn(_CURVES, rows, size, generator=random))
        shape = 1 / (1 + (hz / corner_hz) ** 2) / (1 + (hz / 4) ** 2) / (1 + (hz / 10) ** 4)
        return torch.fft.irfft(white * shape, size)

    bursts = noise(1, 0.3)
    paths = noise(6, pace_hz) * (0.7 * bursts / bursts.std()).exp()
    spectrum = torch.fft.rfft(paths / paths.std(dim=(1, 2), keepdim=True))
    angle, place, derivative = spectrum[:, :3], _ARM_M * spectrum[:, 3:], 2j * math.pi * hz
    curves = torch.stack([angle, angle * derivative, place * derivative.square()], dim=1)
    curves = torch.fft.irfft(curves, size)[..., :length].contiguous()
    curves[:, 0] -= curves[:, 0].mean(dim=2, keepdim=True)
    return curves
