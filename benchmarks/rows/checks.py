"""How many real recordings the checks refuse: as they are, and with a fault put in."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.common import Options
from benchmarks.pages import Table
from benchmarks.protocol import real_data
from datamodules import units
from datamodules.errors import UserError
from datamodules.recordings import Recording
from datamodules.samplers import Sampler, build_sampler
from datamodules.signals import LATERAL, LONGITUDINAL, SENSORS, SPEED, TIME
from datamodules.sources import Reader, build_source
from zoo.config import compose

_ACCELERATIONS = (*SENSORS["acc"], LONGITUDINAL, LATERAL)
_FAULTS: dict[str, Mapping[str, float]] = {
    "as they are": {},
    "acceleration in g": dict.fromkeys(_ACCELERATIONS, 1 / units.G),
    "acceleration all 0": dict.fromkeys(_ACCELERATIONS, 0),
    "gyroscope in deg/s": dict.fromkeys(SENSORS["gyro"], 180 / np.pi),
    "gyroscope all 0": dict.fromkeys(SENSORS["gyro"], 0),
    "speed in km/h": {SPEED: 3.6},
    "speed in mph": {SPEED: 1 / units.MPH},
    "times in minutes": {TIME: 1 / 60},
}


def measure(options: Options) -> Iterator[Table]:
    clips, taps = _read("hundred_car", kind="hundred_car"), _read("taps")
    drives = _read("ordinary_driving", columns=dict.fromkeys([SPEED, LONGITUDINAL]))
    trips = [recording for recording in _read("many_phones") if "gyro_x" in recording.signals]
    crash = ["task=crash_detection", "data=hundred_car"]
    two = f"sampler.channels=[{SPEED},{LONGITUDINAL}]"
    sets = {
        "phone trips": (_fit(["task=vru", "sampler.min_rate_hz=15"], _read("phones")), trips),
        "taps": (_fit(["task=impact"], taps[::2]), taps),
        "100-Car clips": (_fit(crash, clips[::2]), clips),
        "ordinary drives": (_fit([*crash, two], clips), drives),
    }
    rows = [
        {"refused": fault} | {name: _refused(*pair, factors) for name, pair in sets.items()}
        for fault, factors in _FAULTS.items()
    ]
    method = (
        "No unit is stated. The record is that of eight people's trips, of half of the taps, and "
        "of 100-Car (half of it for its recording clips)"
    )
    yield Table("checks", rows, method, whole=True)


def _read(name: str, **settings: object) -> list[Recording]:
    reader = build_source({"kind": "recordings"} | settings)
    assert isinstance(reader, Reader)
    return list(reader.read(real_data(name), Counter()))


def _fit(overrides: list[str], recordings: Sequence[Recording]) -> Sampler:
    sampler = build_sampler(compose(overrides)["sampler"]).fit(recordings)
    return sampler.model_copy(update={"min_rate_hz": None})


def _refused(
    sampler: Sampler, recordings: Sequence[Recording], factors: Mapping[str, float]
) -> str:
    if factors and factors.keys().isdisjoint([TIME, *recordings[0].signals]):
        return ""
    errors: list[UserError] = []
    for recording in recordings:
        scaled = {
            n: np.asarray(recording.signals[n]) * by
            for n, by in factors.items()
            if n in recording.signals
        }
        spoilt = replace(
            recording,
            time_s=recording.time_s * factors.get(TIME, 1),
            signals={**recording.signals, **scaled},
            assumed=(TIME, *recording.signals),
        )
        sampler([spoilt], Counter(), refuse=errors.append)
    return f"{len(errors)} of {len(recordings)}"
