"""Parked vehicles, pushed by hand at the impact paper's twelve places.

A vehicle is a planar body on springs and dampers, which can move sideways and lengthways and turn.
A push is a half sine of force, aimed and placed with some error. The phone lies off the centre, a
little askew and tilted, and is noisy. A corner pushed from behind moves the body as the corner
behind it does when pushed inwards, so only the turn tells the two apart.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import signal
from scipy.spatial.transform import Rotation

from datamodules.recordings import Event
from datamodules.segments import SEGMENTS
from datamodules.signals import SENSORS
from datamodules.simulators.listed import ListedSimulator, Log
from datamodules.units import G

_RATE_HZ = 100
_EVERY_S, _LEAD_IN_S = 2.0, 2.0
_AIM_DEG, _PLACE_SHARE, _ASKEW_DEG = 7.0, 0.08, 4.0  # standard deviations


class Pushes(ListedSimulator):
    vehicles: int = Field(ge=1, le=10_000)
    pushes: int = Field(ge=1, le=10_000)  # at each place of each vehicle

    def logs(self) -> Iterator[Log]:
        for number in range(1, self.vehicles + 1):
            random = np.random.default_rng([self.seed, number])
            labels = random.permutation(list(SEGMENTS) * self.pushes).tolist()
            starts_s = _LEAD_IN_S + _EVERY_S * np.arange(len(labels))
            starts_s = (starts_s + random.uniform(0, 0.5, len(labels))).round(3)
            events = tuple(
                Event(label, round(at - 0.1, 3), round(at + 0.6, 3), round(at - 0.1, 3))
                for label, at in zip(labels, starts_s.tolist(), strict=True)
            )
            table = _vehicle(labels, starts_s, random)
            yield Log(f"vehicles/v{number}.csv", f"v{number}", table, None, events)


def _vehicle(labels: list[str], starts_s: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    """x points right, y forward and z up."""
    time_s = np.arange(round((starts_s[-1] + _EVERY_S) * _RATE_HZ)) / _RATE_HZ
    half_m = np.array([0.9, 2.2]) * random.lognormal(0, 0.1, 2)
    inertia_m2 = np.square(half_m).sum() / 3
    load = np.zeros((3, len(time_s)))  # force over mass, and torque over inertia
    for label, start_s in zip(labels, starts_s, strict=True):
        segment = SEGMENTS[label]
        place = half_m * (segment.place + random.normal(0, _PLACE_SHARE, 2))
        aim = np.arctan2(*segment.direction[::-1]) + np.radians(random.normal(0, _AIM_DEG))
        force = random.uniform(5, 10) * np.array([np.cos(aim), np.sin(aim)])
        torque = (place[0] * force[1] - place[1] * force[0]) / inertia_m2
        near = slice(int(start_s * _RATE_HZ), int(start_s * _RATE_HZ) + _RATE_HZ // 2)
        pulse = np.sin(np.pi * ((time_s[near] - start_s) / random.uniform(0.04, 0.1)).clip(0, 1))
        load[:, near] += np.outer([*force, torque], pulse)

    natural = 2 * np.pi * np.array([2.2, 2.7, 2.5]) * random.lognormal(0, 0.2, 3)
    acceleration, speed = np.empty((2, 3, len(time_s)))
    for axis, (omega, damping) in enumerate(
        zip(natural, random.uniform(0.15, 0.3, 3), strict=True)
    ):
        spring = [1, 2 * damping * omega, omega**2]
        for out, gain in ((acceleration, [1, 0, 0]), (speed, [1, 0])):
            out[axis] = signal.lfilter(*signal.bilinear(gain, spring, _RATE_HZ), load[axis])

    right_m, ahead_m = random.normal(0, [0.15, 0.3])
    turning = acceleration[2]
    acc = [
        acceleration[0] - turning * ahead_m,
        acceleration[1] + turning * right_m,
        G + 0 * turning,
    ]
    gyro = [0 * turning, 0 * turning, speed[2]]
    held = Rotation.from_rotvec(random.normal(0, _ASKEW_DEG, 3), degrees=True).as_matrix()
    noise = np.repeat([random.uniform(0.16, 0.22), random.uniform(0.015, 0.03)], 3)[:, None]
    motion = np.concatenate([held @ acc, held @ gyro]) + random.normal(0, noise, (6, len(time_s)))
    columns = dict(zip([*SENSORS["acc"], *SENSORS["gyro"]], motion.round(3), strict=True))
    return pd.DataFrame({"time_s": time_s, **columns})


COMPONENT = Pushes
