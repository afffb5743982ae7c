"""A recording's signals in the model's channels and units, checked before they are cut."""

import functools
from collections.abc import Collection
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from datamodules import sensors
from datamodules.errors import UserError
from datamodules.health import ranges
from datamodules.health.faults import Faults
from datamodules.health.profile import Profile
from datamodules.health.readings import Readings
from datamodules.health.scale import require_sound
from datamodules.recordings import Categories, Notes, Recording
from datamodules.samplers import Sampler
from datamodules.sensors import Sensors
from datamodules.signals import (
    TIME,
    convert,
)
from datamodules.windows import Channel, InputSpec

_SWITCH = {"0": "off", "1": "on", "false": "off", "true": "on", "no": "off", "yes": "on"}


class CheckedSignals(Sampler):
    """The settings of a sampler of signals, and all that it does before resampling."""

    detects: ClassVar[bool] = False  # whether it gives a window only where something happens
    of_the_data = Sampler.of_the_data | {"max_gap_s", "resample"}
    max_gap_s: PositiveFloat
    resample: Literal["hold", "average", "interpolate"]
    rate_hz: PositiveFloat | None  # None: the format's own
    min_rate_hz: PositiveFloat | None
    gravity: bool | None  # None: if every training recording has it
    channels: tuple[str, ...] | None  # None: all that the training recordings have
    any_phone: bool = False
    # Those that are wanted beside the files' own, and after fitting all of them, the largest first.
    # None: every recording must have every channel.
    sensor_sets: tuple[Sensors, ...] | None = None

    @property
    def _read_names(self) -> Sensors:
        return tuple(channel.name for channel in self.measured.channels)

    @property
    def faults(self) -> Faults:
        return rules(self.measured, self.profile)[0]

    def readings(self, recording: Recording, notes: Notes) -> Readings:
        """The measured channels in the model's units."""
        channels, where = self.measured.channels, f"Recording {recording.name}"
        self.sensors_of(recording.name, recording.signals)
        raw = np.empty((len(recording.time_s), len(channels)), np.float32, order="F")
        for column, channel in zip(raw.T, channels, strict=True):
            values = recording.signals.get(channel.name)
            if values is None:
                column[:] = np.nan
            elif isinstance(values, Categories):
                column[:] = _positions(values, channel, where, notes)
            elif channel.categories and not np.isnan(values).all():
                raise UserError(
                    f"{channel.name} is a category: add +data.units.{channel.name}=category, with "
                    f"the values {', '.join(channel.categories)[:200]}."
                )
            else:
                unit = recording.units.get(channel.name, channel.unit)
                column[:] = convert(values, channel.name, unit, channel.unit, where)
        bounds = rules(self.measured, self.profile)[1]
        possible = ranges.without_impossible(raw, channels, bounds, notes)
        assumed = {name: recording.units.get(name, "s") for name in recording.assumed}
        return Readings(recording.name, self.measured, recording.time_s, possible, raw, assumed)

    def sensors_of(self, name: str, present: Collection[str]) -> Sensors:
        """The set that a recording with these channels is read from; empty if there are no sets."""
        if self.sensor_sets:
            return sensors.choose(self.sensor_sets, name, present)
        if missing := [c.name for c in self.measured.channels if c.name not in present]:
            raise UserError(
                f"Recording {name} lacks {', '.join(missing)}, which the model needs. Add the "
                f"columns, name them as in +data.columns.{missing[0]}=HEADER, or use a model that "
                "was trained without them."
            )
        return ()

    def count_sensors(self, read: Sensors, present: Collection[str], notes: Notes) -> None:
        if read:
            sensors.count(read, self._read_names, present, notes)

    def _unread(self, read: Sensors) -> Sensors:
        return tuple(name for name in self._read_names if name not in read) if read else ()

    def require_sound(self, readings: Readings, read: Sensors = ()) -> None:
        """For a whole recording: as `require_in_range`, and refuse a sensor that never works."""
        faults = rules(self.measured, self.profile, self._unread(read))[0]
        if problem := faults.dead_sensor(readings.raw):
            raise UserError(
                f"Recording {readings.name} has a dead sensor: {problem} from start to end. Use a "
                "model that does not read it."
            )
        self.require_in_range(readings)

    def require_in_range(self, readings: Readings) -> None:
        """Refuse a recording that is too slow, or far from the training data."""
        for name, (column, rate_hz) in readings.samples.items() if self.min_rate_hz else ():
            if len(column) > 1 and self.min_rate_hz and rate_hz < self.min_rate_hz:
                message = (
                    f"Recording {readings.name} is too slow: it has {name} at {rate_hz:.3g} Hz, "
                    f"and the model needs at least {self.min_rate_hz:g} Hz."
                )
                if rate_hz < 1 and TIME in readings.assumed:
                    message += " If its times are not in seconds, set data.units.time."
                raise UserError(message)
        require_sound(readings, self.profile)


@functools.lru_cache(maxsize=32)  # a stream asks for them at every push
def rules(
    signals: InputSpec, profile: Profile | None, unread: Sensors = ()
) -> tuple[Faults, np.ndarray]:
    return Faults(signals.channels, profile, unread), ranges.limits(signals.channels, profile)


def _positions(values: Categories, channel: Channel, where: str, notes: Notes) -> np.ndarray:
    if channel.categories is None:
        raise UserError(f"{where} has text in {channel.name}, not numbers.")
    if {*channel.categories} <= {*_SWITCH.values()}:
        names = tuple(_SWITCH.get(name.removesuffix(".0"), name) for name in values.names)
        values = Categories(values.codes, names)
    positions = values.positions(channel.categories)
    if unseen := int((positions < 0).sum()):
        if len(present := values.present()) > 1 and not (positions >= 0).any():
            raise UserError(
                f"{where} has {', '.join(present)[:100]} in {channel.name}, and the model knows "
                f"only {', '.join(channel.categories)[:100]}. Write it that way."
            )
        notes[f"values of {channel.name} not seen in training"] += unseen
    return positions
