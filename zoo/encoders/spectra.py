"""Spectra and rhythm of a phone's acceleration, as features that ignore how the phone is held.

They need no gyroscope. Without gravity, those that need to know which way is up are 0.
"""

import math
from itertools import pairwise

import torch
from torch.nn import functional

from datamodules.errors import UserError
from datamodules.signals import SENSORS
from datamodules.windows import InputSpec
from zoo.encoders import Encoder, EncoderSettings, feature_names

_BANDS_HZ = (0.1, 0.4, 0.7, 1.1, 1.4, 1.7, 2.1, 2.6, 3.3, 4.3, 5.6, 7.3, 9.5, 13, 18, 26, 36, 50)
_LAGS_S = (0.1, 0.25, 0.42, 0.6, 0.85, 1.2, 1.6)
_FRAME_S, _FRAMES_A_SECOND = 0.25, 4
_GRAVITY_FROM, _GRAVITY_SURE = 4.0, 6.0  # m/s², for the size of a window's mean
_NOISE = 0.005  # m/s²: less than this is not told apart, since it depends on the sensor
_PARTS = ("all axes", "vertical", "total")


class Spectra(EncoderSettings):
    gives = "features"

    def build(self, signals: InputSpec, length: int) -> Encoder:
        return MotionSpectra(signals, length)


class MotionSpectra(Encoder):
    """Measures three parts of the motion: all axes together, the vertical, and the total's size.

    Turning the phone in the hand changes the first most, and the last least.
    """

    smooth, width = False, 16
    axes: torch.Tensor
    fourier: torch.Tensor
    bands: torch.Tensor
    waves: torch.Tensor

    def __init__(self, signals: InputSpec, length: int) -> None:
        super().__init__()
        names, rate_hz = [channel.name for channel in signals.channels], signals.rate_hz
        if not {*SENSORS["acc"]} <= {*names} or rate_hz < 16 or not rate_hz <= length <= 2000:
            raise UserError(
                "encoder=spectra needs acc_x, acc_y and acc_z at 16 Hz or more, in windows from "
                "1 s to 2,000 samples."
            )
        self.frame = round(_FRAME_S * rate_hz)
        time_s = (torch.arange(length, dtype=torch.float64) + 0.5) / rate_hz
        hz = torch.arange(1, length // 2 + 1, dtype=torch.float64) * rate_hz / length
        # A flat top, so that the latest second counts too.
        edge = torch.minimum(time_s, time_s.flip(0)) * rate_hz / length
        taper = (math.pi * (2.5 * edge).clamp(max=0.5)).sin().square()
        angles = 2 * math.pi * time_s[:, None] * hz
        fourier = torch.cat([angles.cos(), angles.sin()], 1) * taper[:, None]
        bands = [(a, b) for a, b in pairwise(_BANDS_HZ) if ((a <= hz) & (hz < b)).any()]
        lags = [(a, b) for a, b in pairwise(_LAGS_S) if a < length / rate_hz / 2]
        self.lags = [slice(round(a * rate_hz), round(b * rate_hz)) for a, b in lags]
        lag_s = torch.arange(self.lags[-1].stop, dtype=torch.float64) / rate_hz
        # Steps and pedalling are slow, and road noise would hide them.
        slow = 1 / (1 + (hz / 6) ** 4) / (1 + (0.5 / hz) ** 4)
        tables = {
            "fourier": fourier * (2 / length / taper.square().sum()).sqrt(),
            "bands": torch.stack([(a <= hz) & (hz < b) for a, b in bands], 1),
            "waves": (2 * math.pi * hz[:, None] * lag_s).cos() * slow[:, None],
        }
        for name, table in tables.items():
            self.register_buffer(name, table.float(), persistent=False)
        axes = torch.tensor([names.index(axis) for axis in SENSORS["acc"]])
        self.register_buffer("axes", axes, persistent=False)

        in_hz = [f"{a:g} to {b:g} Hz" for a, b in bands]
        in_s = [f"{a:g} to {b:g} s" for a, b in lags]
        self.names = [
            *feature_names(_PARTS, [f"power, {band}" for band in in_hz]),
            *feature_names(["one direction", "sharp peak"], in_hz),
            *feature_names(_PARTS, [f"{m}, lag {s}" for s in in_s for m in ("most", "least")]),
            *feature_names(
                [f"{part}, {what}" for what in ("swing", "jerk") for part in _PARTS],
                ("least", "usual", "mean", "most", "first second", "last second"),
            ),
            *feature_names(_PARTS[1:], ("skew", "kurtosis", "skew of the jerk")),
            *feature_names(["tilt"], ("spread", "usual step", "largest step")),
            "gravity",
        ]

    def fit(self, train: object) -> None:
        """Nothing: the features are logarithms and shares."""

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        acc = windows.index_select(1, self.axes).nan_to_num()
        mean = acc.mean(dim=2, keepdim=True)
        pull = _size(mean)
        gravity = ((pull - _GRAVITY_FROM) / (_GRAVITY_SURE - _GRAVITY_FROM)).clamp(0, 1)
        centred, total = acc - mean, _size(acc)
        vertical = (centred * mean).sum(dim=1, keepdim=True) / pull.clamp(min=1) * gravity
        total = total - total.mean(dim=2, keepdim=True)
        series = torch.cat([centred, vertical, total * gravity], dim=1)  # (n, 5, length)
        cos, sin = (series @ self.fourier).chunk(2, dim=2)
        power = _by_part(cos.square() + sin.square())
        frames = series[..., series.shape[2] % self.frame :].unflatten(2, (-1, self.frame))
        found = [
            *self._spectrum(cos[:, :3], sin[:, :3], power),
            self._rhythm(power),
            *_envelopes(frames),
            _shape(series[:, 3:]),
            _tilt(frames[:, :3].mean(dim=3)),
            gravity,
        ]
        return torch.cat([part.flatten(1) for part in found], dim=1)

    def _spectrum(
        self, cos: torch.Tensor, sin: torch.Tensor, power: torch.Tensor
    ) -> list[torch.Tensor]:
        """For each band: its power, how much of it has one direction, and how much one pitch."""
        in_bands = power @ self.bands
        whole = in_bands[:, 0].square() + _NOISE**4
        pairs = (cos * cos.roll(1, 1) + sin * sin.roll(1, 1)) @ self.bands
        own = (cos.square() + sin.square()) @ self.bands
        # The squared norm of the axes' covariance, which no turn of the phone changes.
        direction = (own.square() + 2 * pairs.square()).sum(dim=1) / whole
        return [_level(in_bands), direction, power[:, 0].square() @ self.bands / whole]

    def _rhythm(self, power: torch.Tensor) -> torch.Tensor:
        """The extremes of the autocorrelation in each range of lags."""
        covariance = power @ self.waves
        shares = covariance / (covariance[..., :1] + _NOISE**2)
        spans = [shares[..., lags] for lags in self.lags]
        return torch.stack([end for span in spans for end in (span.amax(2), span.amin(2))], dim=2)


def _size(vectors: torch.Tensor) -> torch.Tensor:
    return vectors.square().sum(dim=1, keepdim=True).sqrt()


def _level(power: torch.Tensor) -> torch.Tensor:
    return (power + _NOISE**2).log() / 4


def _by_part(energy: torch.Tensor) -> torch.Tensor:
    """(n, 5, ...) to (n, 3, ...): the three axes count together."""
    return torch.cat([energy[:, :3].sum(dim=1, keepdim=True), energy[:, 3:]], dim=1)


def _envelopes(frames: torch.Tensor) -> list[torch.Tensor]:
    """How the strength of the motion is spread over (n, 5, frames, samples)."""
    found = []
    for motion in (frames - frames.mean(dim=3, keepdim=True), frames.diff(dim=3)):
        energy = _by_part(motion.square().mean(dim=3))
        level = _level(energy)
        first, last = level[..., :_FRAMES_A_SECOND], level[..., -_FRAMES_A_SECOND:]
        columns = [level.amin(2), level.mean(2), _level(energy.mean(2)), level.amax(2)]
        found.append(torch.stack([*columns, first.mean(2), last.mean(2)], dim=2))
    return found


def _shape(series: torch.Tensor) -> torch.Tensor:
    """A foot strikes hard and lifts softly; a road has rare jolts."""

    def standard(values: torch.Tensor) -> torch.Tensor:
        return values / (values.square().mean(dim=2, keepdim=True) + _NOISE**2).sqrt()

    level, jerk = standard(series), standard(series.diff(dim=2))
    squares = level.square()
    moments = [squares * level, squares.square(), jerk.square() * jerk]
    means = torch.stack([moment.mean(dim=2) for moment in moments], dim=2)
    return functional.softsign(means / 4)


def _tilt(means: torch.Tensor) -> torch.Tensor:
    """The slow change of (n, 3, frames): the phone turns, or the vehicle brakes."""
    steps = _level(means.diff(dim=2).square().sum(dim=1))
    spread = _level(means.square().sum(dim=1).mean(dim=1))
    return torch.stack([spread, steps.mean(dim=1), steps.amax(dim=1)], dim=1)


COMPONENT = Spectra
