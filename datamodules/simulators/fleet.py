"""A car-following fleet, logged like the contest's vehicles.

Each driver follows a lead car by the intelligent driver model, and acts on what they last saw.
Spells of inattention build up and pass. They lengthen glances away from the road and shorten the
headway, which shows in the steering and the pedals. A collision is the gap reaching zero, so it
takes a lead car that slows at the wrong moment.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from datamodules.readers import iov_contest as contest
from datamodules.recordings import Dataset, Notes
from datamodules.sources import Reader, Simulator

_STEP_S = 0.25
_STEPS_PER_ROW = round(1 / contest.RATE_HZ / _STEP_S)
_START = pd.Timestamp("2021-01-04 08:00:00")
_LOGGED_AFTER_COLLISION_S = 20
_MASS_KG, _WHEEL_M, _GEAR_RATIO = 1000.0, 0.28, 7.0


@dataclass(frozen=True)
class _Drive:
    """Arrays of (vehicles, rows), and for each vehicle when it collided, or infinity."""

    speed_m_s: np.ndarray
    acceleration_m_s2: np.ndarray
    steering_deg: np.ndarray
    collision_s: np.ndarray


class Fleet(Simulator):
    vehicles: int = Field(ge=1, le=100_000)
    minutes: float = Field(ge=2, le=1440)

    def reader(self) -> Reader:
        return contest.IovContest(kind="iov_contest")

    def load(self, notes: Notes) -> Dataset:
        reader = contest.IovContest(kind="iov_contest")
        log, labels = self._tables()
        table = reader.read_series(log)
        return Dataset(list(reader.recordings(table, dict(reader.read_labels(labels)), notes)))

    def write(self, folder: Path) -> None:
        log, labels = self._tables()
        (folder / "train").mkdir()
        for vehicle, rows in log.groupby(contest.VEHICLE):
            rows.to_csv(folder / "train" / f"{vehicle}.csv", index=False)
        labels.to_csv(folder / "train_labels.csv", index=False)

    def _tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Every vehicle's rows, and the labels, as the files hold them."""
        random = np.random.default_rng(self.seed)
        rows = round(self.minutes * 60 * contest.RATE_HZ)
        recklessness = random.uniform(size=self.vehicles)
        drive = _drive(recklessness, rows, random)
        time_s = np.arange(rows) / contest.RATE_HZ
        signals = _signals(drive, time_s > drive.collision_s[:, None], recklessness, random)
        logged = time_s <= drive.collision_s[:, None] + _LOGGED_AFTER_COLLISION_S
        vehicle, row = np.nonzero(logged)
        log = {contest.VEHICLE: vehicle + 1, contest.TIME: _clock(time_s[row])}
        for name, column in contest.COLUMNS.items():
            values = np.broadcast_to(signals[name], logged.shape)[logged]
            spelt = pd.Series(values).map(column.states) if column.states else values.round(2)
            log[column.header] = spelt
        collided = np.isfinite(drive.collision_s)
        labels = {
            contest.VEHICLE: np.arange(self.vehicles) + 1,
            contest.LABEL: collided.astype(int),
            contest.LABEL_TIME: _clock(np.where(collided, np.ceil(drive.collision_s), np.nan)),
        }
        return pd.DataFrame(log), pd.DataFrame(labels)


def _clock(time_s: np.ndarray) -> pd.DatetimeIndex:
    return _START + pd.to_timedelta(time_s, unit="s")


def _drive(recklessness: np.ndarray, rows: int, random: np.random.Generator) -> _Drive:
    count = len(recklessness)

    def happens(mean_wait_s: float | np.ndarray) -> np.ndarray:
        return random.uniform(size=count) < _STEP_S / mean_wait_s

    usual_headway_s = 2.2 - 0.8 * recklessness
    usual_wander = random.uniform(0.7, 1.4, count)
    cruise = random.uniform(10, 18, count)
    speed, lead_speed, lead_goal = cruise.copy(), cruise.copy(), cruise.copy()
    gap = 2 + speed * usual_headway_s
    lead_braking = np.full(count, 1.5)
    demand, acceleration, inattention, away_s, bend, drift, steering = np.zeros((7, count))
    in_spell = np.zeros(count, bool)
    collision_s = np.full(count, np.inf)
    log = np.empty((3, count, rows))

    for step in range(rows * _STEPS_PER_ROW):
        if step % _STEPS_PER_ROW == 0:
            log[:, :, step // _STEPS_PER_ROW] = speed, acceleration, steering
        change = happens(np.where(lead_goal > 0, 12, 8))
        goal = cruise * random.uniform(0.4, 1.2, count) * (random.uniform(size=count) > 0.15)
        lead_goal = np.where(change, goal, lead_goal)
        lead_braking = np.where(change, random.uniform(1, 3.5, count), lead_braking)
        lead_speed += np.clip(lead_goal - lead_speed, -lead_braking, 1.5) * _STEP_S

        in_spell ^= happens(np.where(in_spell, 200, 1100 - 800 * recklessness))
        inattention += (in_spell - inattention) * _STEP_S / np.where(in_spell, 50, 15)
        glance = (away_s <= 0) & happens(12 - 9 * inattention)
        length_s = random.uniform(0.6, 1.2, count) * (0.6 + 10 * inattention**2)
        away_s = np.where(glance, length_s, away_s - _STEP_S)
        looking = away_s <= 0

        closing = speed - lead_speed
        headway_s = usual_headway_s * (1 - 0.6 * inattention)
        wanted_gap = 2 + np.maximum(0, speed * headway_s + speed * closing / 4)
        follow = 1 - (speed / (1.25 * cruise)) ** 4 - (wanted_gap / np.maximum(gap, 0.1)) ** 2
        demand = np.where(looking, np.clip(2 * follow, -7, 2), demand)
        demand = np.where(np.isfinite(collision_s), -20, demand)
        acceleration += (demand - acceleration) * _STEP_S / 0.4
        speed = np.maximum(0, speed + acceleration * _STEP_S)
        gap += (lead_speed - speed) * _STEP_S
        collision_s = np.where(gap <= 0, np.minimum(collision_s, step * _STEP_S), collision_s)

        # The car drifts in its lane while nobody looks, and is then steered back.
        bend += -bend * _STEP_S / 20 + random.normal(0, 0.25, count)
        drift += random.normal(0, usual_wander * (0.3 + 2.5 * inattention + ~looking))
        drift *= np.where(looking, 0.85, 1)
        steering = np.where(speed > 0.5, bend + 2 * drift, steering)

    last_row_s = (rows - 1) / contest.RATE_HZ
    return _Drive(log[0], log[1], log[2], np.where(collision_s <= last_row_s, collision_s, np.inf))


def _signals(
    drive: _Drive, wrecked: np.ndarray, recklessness: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray | str]:
    """What a small electric car logs of the drive: each broadcasts to (vehicles, rows)."""
    speed, shape = drive.speed_m_s, drive.speed_m_s.shape
    each = (len(speed), 1)
    force_n = _MASS_KG * drive.acceleration_m_s2 + 120 + 0.4 * speed**2
    force_n = np.where(wrecked | (speed == 0), 0, np.maximum(force_n, -500))
    odometer_km = speed.cumsum(axis=1) / contest.RATE_HZ / 1000
    resting_v = random.uniform(112, 122, each) - 0.1 * odometer_km
    current_a = force_n * speed / resting_v + random.normal(3, 1, shape)
    waiting = (speed == 0) & (np.diff(speed, prepend=np.nan) == 0)
    relay = np.where(wrecked, "open", "closed")
    return {
        "accelerator": np.clip(force_n / 25 + random.normal(0, 1, shape), 0, 100).round(),
        "negative_relay": relay,
        "positive_relay": relay,
        "brake": np.where((drive.acceleration_m_s2 < -0.7) | (speed == 0), "on", "off"),
        "leaving_prompt": "none",
        "seat": np.where(random.uniform(size=shape) < 0.002, "fault", "occupied"),
        "belt": np.where(random.uniform(size=each) < 0.6 * recklessness[:, None] ** 2, "off", "on"),
        "torque": force_n * _WHEEL_M / _GEAR_RATIO,
        "handbrake": np.where(waiting & (random.uniform(size=each) < 0.3), "on", "off"),
        "key": "on",
        "battery_voltage": np.where(wrecked, 12.3, 13.9) + random.normal(0, 0.04, shape),
        "gear": np.where(waiting & (random.uniform(size=each) < 0.5), "neutral", "drive"),
        "current": np.where(wrecked, 0, current_a),
        "voltage": resting_v - 0.03 * current_a,
        "odometer": random.uniform(500, 30_000, each) + odometer_km,
        "speed": speed * 3.6,
        "steering_angle": drive.steering_deg + random.normal(0, 2, each),
    }


COMPONENT = Fleet
