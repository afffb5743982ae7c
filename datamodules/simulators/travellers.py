"""People who walk, run, cycle, drive and take the bus, each with a phone held some way.

A trip is a rhythm (steps or pedalling) plus vibration, slow manoeuvres and fidgeting, which fade
at stops. People differ in cadence, vigour, how the phone lies, its rate and its noise.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import signal
from scipy.spatial.transform import Rotation

from datamodules.signals import SENSORS
from datamodules.simulators.listed import ListedSimulator, Log
from datamodules.units import G


class _Mode(NamedTuple):
    cadence_hz: float
    bounce_m_s2: float
    swing_rad_s: float
    vibration_m_s2: float
    vibration_hz: float
    manoeuvre_m_s2: float


_MODES = {
    "walk": _Mode(1.8, 2.5, 0.9, 0.4, 12, 0.2),
    "run": _Mode(2.7, 9.0, 2.2, 1.2, 15, 0.3),
    "bike": _Mode(2.2, 0.5, 0.25, 1.0, 14, 0.4),
    "car": _Mode(1.3, 0.15, 0.02, 0.5, 13, 0.9),
    "bus": _Mode(1.1, 0.3, 0.05, 0.7, 9, 0.6),
}
_STILL = {"still": _Mode(0.3, 0.01, 0.003, 0.01, 9, 0.01)}


class Travellers(ListedSimulator):
    people: int = Field(ge=1, le=10_000)
    minutes: float = Field(ge=0.1, le=1440)  # of each trip; each person makes one in each mode
    label: Literal["mode", "cadence"] = "mode"  # cadence: steps or sways a second
    still: bool = False  # whether each person also rests

    def logs(self) -> Iterator[Log]:
        for number in range(1, self.people + 1):
            random = np.random.default_rng([self.seed, number])
            rate_hz, noise = random.choice([50, 100]), random.uniform(0.01, 0.05)
            time_s = np.arange(round(self.minutes * 60 * rate_hz)) / rate_hz
            for name, mode in [*sorted(_MODES.items()), *(_STILL.items() if self.still else ())]:
                style = _Mode(*np.array(mode) * random.lognormal(0, [0.15, *[0.6] * 3, 0.2, 0.3]))
                motion = (
                    _trip(style, time_s, random)
                    + random.normal(0, noise, (6, len(time_s))) * _NOISE
                )
                columns = dict(
                    zip([*SENSORS["acc"], *SENSORS["gyro"]], motion.round(3), strict=True)
                )
                trip = pd.DataFrame({"time_s": time_s, **columns})
                label = name if self.label == "mode" else f"{style.cadence_hz:.2f}"
                yield Log(f"trips/p{number}_{name}.csv", f"p{number}", trip, label)


_NOISE = np.array([1, 1, 1, 0.1, 0.1, 0.1])[:, None]


def _trip(mode: _Mode, time_s: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(6, samples): acceleration with gravity, and rotation rate, in the phone's axes."""
    rate_hz = 1 / time_s[1]

    def noise(low_hz: float, high_hz: float, axes: int = 3) -> np.ndarray:
        band = [low_hz, min(high_hz, 0.48 * rate_hz)]
        white = random.normal(size=(axes, len(time_s) + round(20 * rate_hz)))
        shaped = signal.sosfilt(signal.butter(2, band, "bandpass", fs=rate_hz, output="sos"), white)
        return np.asarray(shaped / shaped.std())[:, -len(time_s) :]

    pace, moving, fidget = noise(0.005, 0.06)
    moving, fidget = np.clip(3 + 2 * moving, 0.03, 1), np.clip(fidget - 1.2, 0.02, 1)
    phase = 2 * np.pi * np.cumsum(mode.cadence_hz * (1 + 0.05 * pace)) / rate_hz
    step = np.sin(phase) + 0.4 * np.sin(2 * phase + random.uniform(0, 6))
    stride = np.sin(phase / 2)  # one leg's turn
    # Forward, left, up.
    acc = mode.bounce_m_s2 * np.array([0.5 * np.cos(phase), 0.3 * stride, step])
    gyro = mode.swing_rad_s * np.array([0.3 * step, stride, 0.4 * np.cos(phase / 2)])
    shake = mode.vibration_m_s2 * noise(0.6 * mode.vibration_hz, 1.4 * mode.vibration_hz, 6)
    turns = mode.manoeuvre_m_s2 * noise(0.02, 0.3)
    acc += shake[:3] * [[0.5], [0.5], [1]] + turns * [[1], [1], [0]]
    gyro += 0.06 * shake[3:] + 0.1 * turns[1] * np.array([[0], [0], [1]])
    acc = moving * acc + fidget * noise(0.5, 4) + [[0], [0], [G]]
    gyro = moving * gyro + 0.6 * fidget * noise(0.3, 3)
    held = Rotation.from_quat(random.normal(size=4)).as_matrix()
    return np.concatenate([held @ acc, held @ gyro])


COMPONENT = Travellers
