"""Short drives logged at 10 Hz, some with a crash or a near-crash at a random time.

An event is a reaction time, then hard braking, a swerve or both; a crash ends in an impact.
Ordinary stops, bends and bumps overlap with the milder events. Vehicles differ in style and pedal.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import signal

from datamodules.readers.recordings import Recordings
from datamodules.recordings import Event
from datamodules.simulators.listed import ListedSimulator, Log
from datamodules.sources import Reader

_RATE_HZ = 10
_DRIVES = 4
_CHANCES = {"crash": 0.3, "near_crash": 0.45, "": 0.25}
_CHANNELS = (
    "pedal", "speed", "yaw_rate", "lateral_acceleration", "longitudinal_acceleration", "brake",
)  # fmt: skip


class Drives(ListedSimulator):
    vehicles: int = Field(ge=1, le=100_000)
    minutes: float = Field(ge=0.5, le=1440)  # of each drive

    def reader(self) -> Reader:
        return Recordings(kind="recordings", columns=dict.fromkeys(_CHANNELS))

    def logs(self) -> Iterator[Log]:
        time_s = np.arange(round(self.minutes * 60 * _RATE_HZ)) / _RATE_HZ
        for vehicle in range(1, self.vehicles + 1):
            random = np.random.default_rng([self.seed, vehicle])
            vigour, pedal_scale = random.lognormal(0, [0.2, 0.5])
            for drive in range(1, _DRIVES + 1):
                label = random.choice(list(_CHANCES), p=list(_CHANCES.values()))
                table, events = _drive(time_s, str(label), vigour, random)
                table["pedal"] *= pedal_scale
                yield Log(
                    f"drives/v{vehicle}_{drive}.csv", f"v{vehicle}", table.round(3), None, events
                )


def _drive(
    time_s: np.ndarray, label: str, vigour: float, random: np.random.Generator
) -> tuple[pd.DataFrame, tuple[Event, ...]]:
    def pulse(start_s: float, length_s: float) -> np.ndarray:
        return np.sin(np.pi * ((time_s - start_s) / length_s).clip(0, 1))

    def sometimes(
        every_s: float, length_s: tuple[float, float], size: tuple[float, float]
    ) -> np.ndarray:
        starts_s = random.uniform(0, time_s[-1], random.poisson(time_s[-1] / every_s))
        pulses = (random.uniform(*size) * pulse(at, random.uniform(*length_s)) for at in starts_s)
        return sum(pulses, np.zeros(len(time_s)))

    def noise(memory: float) -> np.ndarray:
        white = random.normal(size=len(time_s))
        return np.asarray(signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], white))

    braking = vigour * sometimes(25, (2, 6), (1, 3.8))
    turning = vigour * sometimes(25, (2, 7), (-3, 3)) + 0.15 * noise(0.9)
    jolt, events = sometimes(30, (0.2, 0.4), (-2.5, 2.5)), []
    if label:
        start_s = round(random.uniform(12, time_s[-1] - 6), 1)
        act_s, length_s = start_s + random.uniform(0.3, 1.2), random.uniform(1.2, 3.2)
        swerves = random.uniform() < 0.4
        braking += random.uniform(0 if swerves else 3, 8) * pulse(act_s, length_s)
        swerve = pulse(act_s, length_s / 2) - pulse(act_s + length_s / 2, length_s / 2)
        turning += swerves * random.choice([-1, 1]) * random.uniform(2, 5) * swerve
        if label == "crash":
            jolt -= random.lognormal(2.3, 0.6) * pulse(act_s + 0.7 * length_s, 0.25)
        events.append(Event(label, start_s, round(act_s + length_s, 1), start_s))

    cruise, wander = random.uniform(10, 28), 0.3 * noise(0.97)
    speed, pushing, now = np.empty(len(time_s)), np.empty(len(time_s)), cruise
    for step, slowing in enumerate(braking):
        pushing[step] = -slowing if slowing > 0.05 else min(2, (cruise - now) / 4) + wander[step]
        speed[step] = now = max(0, now + (pushing[step] + jolt[step]) / _RATE_HZ)
    turning *= np.minimum(1, speed / 6)
    columns = [
        np.where(braking > 0.05, 0, 12 * pushing + speed / 2).clip(min=0),
        speed,
        np.degrees(turning / np.maximum(speed, 3)) + 0.4 * noise(0),
        turning + 0.15 * noise(0),
        pushing * (speed > 0) + jolt + 0.15 * noise(0),
        (braking > 0.3).astype(int),
    ]
    return pd.DataFrame({"time_s": time_s, **dict(zip(_CHANNELS, columns, strict=True))}), tuple(
        events
    )


COMPONENT = Drives
