"""What the samplers share that put signals on a regular clock, and never span a gap."""

import functools
import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from datamodules import derived, resampling, sensors, variations
from datamodules.errors import Refuse, UserError, stop
from datamodules.health import profiling, ranges
from datamodules.health.faults import Faults
from datamodules.health.profile import Profile
from datamodules.health.scale import Readings, lacks_gravity, require_sound
from datamodules.recordings import CATEGORY, MAX_CATEGORIES, Categories, Notes, Recording
from datamodules.resampling import Clock, Resampled, Stretch
from datamodules.samplers import Sampler
from datamodules.sensors import SENSORS_COLUMN, Sensors
from datamodules.signals import (
    CONTROLS,
    KNOWN,
    LATERAL,
    LONGITUDINAL,
    SENSORS,
    TIME,
    convert,
    model_unit,
)
from datamodules.units import G
from datamodules.windows import PROBLEM, Channel, InputSpec, Windows, count_problems

MAX_CHANNELS = 128
_MOST_UPSAMPLING, _ALWAYS_ALLOWED_HZ = 10, 100
_SWITCH = {"0": "off", "1": "on", "false": "off", "true": "on", "no": "off", "yes": "on"}
# A recording is fast enough if it nears either the model's rate or the slowest seen in training.
_SHARE_OF_MODEL_RATE, _SHARE_OF_SLOWEST = 0.4, 0.75
_METHODS = {
    method.__name__: method
    for method in (resampling.hold, resampling.average, resampling.interpolate)
}


class Cut(NamedTuple):
    """The windows of one stretch."""

    values: np.ndarray  # (ticks, channels) float32
    ends: np.ndarray  # (windows,) positions in `values`
    firsts: np.ndarray  # those ends that no window comes before
    columns: dict[str, np.ndarray]  # `time_s`, and what else the sampler knows of each window
    problems: np.ndarray | None = None  # for each window, why it gets no score or None


class SignalSampler(Sampler):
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
    @abstractmethod
    def length(self) -> int:
        """Of a window, in ticks."""

    @property
    def stride(self) -> int:
        """The ticks between windows; 1 if one may end at any."""
        return 1

    @property
    def first_end(self) -> int:
        """The earliest tick of a stretch on which a window can end."""
        return self.length - 1

    @property
    def reach(self) -> int:
        """How many ticks, up to its end, decide a window."""
        return self.length

    @abstractmethod
    def cut(self, stretch: Stretch, values: np.ndarray, training: bool = False) -> Cut:
        """Where the stretch's earlier ticks are left off, only windows within `reach` are right."""

    def for_all(self, recordings: Sequence[Recording], notes: Notes) -> Self:
        if self.signals or self.channels:
            return self
        exclude = list(self.exclude)
        for sensor, word in (("gyro", "gyroscope"), ("rot", "rotation vector")):
            axes = [axis for axis in SENSORS[sensor] if axis not in exclude]
            lacking = sum(not {*axes} <= recording.signals.keys() for recording in recordings)
            if 0 < lacking < len(recordings):
                notes[f"recordings without a {word}, so the model reads none"] += lacking
                exclude += axes
        return self.model_copy(update={"exclude": tuple(exclude)})

    def fit(self, recordings: Sequence[Recording]) -> Self:
        # A model that is fine-tuned brings its signals with it.
        fitted = (
            self._without_absent(recordings) if self.signals else self._with_signals(recordings)
        )
        fitted = fitted.model_copy(
            update={"profile": None, "sensor_sets": fitted._sets(recordings)}
        )

        def spans(readings: Readings, recording: Recording) -> Iterator[profiling.Spans]:
            step = fitted.length if fitted.detects else fitted.stride
            for _, values in fitted.stretches(readings, recording):
                stops = np.arange(fitted.length, len(values) + 1, step)
                yield values, stops - fitted.length, stops

        each = ((fitted.readings(item, Counter()), item) for item in recordings)
        profile = profiling.record(
            fitted.measured.channels, ((r, spans(r, item)) for r, item in each)
        )
        return fitted.model_copy(update={"profile": profile.joined(self.profile)})

    def _without_absent(self, recordings: Sequence[Recording]) -> Self:
        """Marks the channels that no recording has, or that the settings leave out."""
        present = {name for recording in recordings for name in recording.signals}
        read = [channel.name for channel in self.measured.channels]
        if self.sensor_sets and present & {*read}:  # then a set of sensors says what is read
            present |= {*read}
        absent = {*read} - (present & {*(self.channels or read)}) | {*self.exclude}
        if absent >= {*read}:
            raise UserError(
                f"The data has none of the channels that model.source reads: {', '.join(read)}. "
                f"Name their headers, as in +data.columns.{read[0]}=HEADER."
            )
        return self.model_copy(update={"signals": derived.without(self.fitted, absent)})

    def meeting(self, recordings: Sequence[Recording]) -> Self:
        """Before fitting: ready for the set of sensors that each of these has."""
        if self.resample == "interpolate":  # which gives no window while any channel is missing
            return self.model_copy(update={"sensor_sets": None})
        wanted, present = self.sensor_sets or (), {tuple(each.signals) for each in recordings}
        known = {*KNOWN, *CONTROLS, *(name for names in present for name in names)}
        if not self.signals and (unknown := {name for names in wanted for name in names} - known):
            raise UserError(f"sampler.sensor_sets names {min(unknown)}, which the data lacks.")
        return self.model_copy(update={"sensor_sets": (*wanted, *sorted(present))})

    def _sets(self, recordings: Sequence[Recording]) -> tuple[Sensors, ...] | None:
        if self.sensor_sets is None:
            return None
        found = sensors.tested_sets(self.sensor_sets, self._read_names, recordings)
        return None if found in ((), (self._read_names,)) else found

    @property
    def _read_names(self) -> Sensors:
        return tuple(channel.name for channel in self.measured.channels)

    def _with_signals(self, recordings: Sequence[Recording]) -> Self:
        first = recordings[0]
        present = [name for name in first.units if any(name in r.signals for r in recordings)]
        numeric = [name for name in present if first.units[name] != CATEGORY]
        flexible = self.sensor_sets is not None
        # A bend's acceleration would only repeat the speed and the yaw rate.
        estimable = derived.estimable({*numeric} - {*self.exclude}) if flexible else []
        estimated = [name for name in estimable if name not in (LATERAL, *present)]
        present, numeric = present + estimated, numeric + estimated
        computed = derived.derivable(numeric)
        if unknown := {*(self.channels or ()), *self.exclude} - {*first.units, *present, *computed}:
            raise UserError(
                f"The data has no channel {', '.join(sorted(unknown))}. sampler.channels and "
                f"sampler.exclude may name: {', '.join([*first.units, *computed])[:300]}."
            )
        computed_by_default = derived.derivable({*numeric} - {*self.exclude})
        chosen = dict.fromkeys(self.channels or [*present, *computed_by_default])
        names = [name for name in chosen if name not in self.exclude]
        if not names:
            raise UserError("No channel is left. Check the files' headers and sampler.exclude.")
        if len(names) > MAX_CHANNELS:
            raise UserError(
                f"The data has {len(names)} channels; the limit is {MAX_CHANNELS}. Choose some, "
                f"as in 'sampler.channels=[{','.join(names[:2])}]'."
            )
        for recording in () if flexible else recordings:
            if missing := [name for name in names if name not in (*recording.signals, *computed)]:
                excluded = ",".join([*self.exclude, *missing])
                raise UserError(
                    f"Recording {recording.name} lacks {', '.join(missing)}. Leave it out, or "
                    f"train without them: 'sampler.exclude=[{excluded}]'."
                )
        rates_hz = [recording.rate_hz for recording in recordings]
        rate_hz, least_hz = self.rate_hz or float(f"{np.median(rates_hz):.2g}"), self.min_rate_hz
        if rate_hz > (most_hz := max(_ALWAYS_ALLOWED_HZ, _MOST_UPSAMPLING * max(rates_hz))):
            raise UserError(
                f"sampler.rate_hz={rate_hz:g} adds nothing to data of {max(rates_hz):.3g} Hz or "
                f"less; the limit is {most_hz:.0f}."
            )
        if least_hz and not self.any_phone:
            enough_hz = min(_SHARE_OF_MODEL_RATE * rate_hz, _SHARE_OF_SLOWEST * min(rates_hz))
            least_hz = max(least_hz, round(enough_hz))
        channels = tuple(
            derived.derived_channel(name) if name in computed else _channel(name, recordings)
            for name in names
        )
        gravity = self.gravity
        if gravity is None:
            gravity = {*SENSORS["acc"]} <= {*names} and all(map(_has_gravity, recordings))
        signals = InputSpec(
            channels=channels, rate_hz=rate_hz, gravity=gravity, linear=self.any_phone
        )
        return self.model_copy(update={"signals": signals, "min_rate_hz": least_hz})

    def __call__(
        self,
        recordings: Sequence[Recording],
        notes: Notes,
        training: Collection[str] = (),
        refuse: Refuse = stop,
    ) -> Windows:
        def cuts(recording: Recording) -> list[Cut]:
            new = self._cuts(recording, notes, recording.group in training)
            short = f"no answer for {recording.name}, which is too short or full of gaps"
            notes["recordings too short for a window" if training else short] += not new
            return new

        return self._joined(recordings, cuts, refuse)

    def altered(
        self,
        recordings: Sequence[Recording],
        alter: Callable[[np.ndarray], np.ndarray] | None,
        training: bool = False,
    ) -> Windows:
        """Windows of recordings that were checked before. `alter` changes resampled values."""

        def cuts(recording: Recording) -> list[Cut]:
            read = self.sensors_of(recording.name, recording.signals)
            return [
                self.judged(
                    self.cut(
                        stretch, self.completed(alter(values) if alter else values, read), training
                    ),
                    values,
                    read,
                )
                for stretch, values in self.stretches(
                    self.readings(recording, Counter()), recording
                )
            ]

        return self._joined(recordings, cuts, stop)

    def _joined(
        self,
        recordings: Sequence[Recording],
        cuts_of: Callable[[Recording], list[Cut]],
        refuse: Refuse,
    ) -> Windows:
        cuts, counts = [self.no_cut()], []
        for recording in recordings:
            try:
                new = cuts_of(recording)
            except UserError as error:
                refuse(error)
                new = []
            counts.append(sum(len(cut.ends) for cut in new))
            cuts += new
        index = pd.DataFrame(
            {
                "recording": pd.Series([r.name for r in recordings], dtype="str"),
                "group": pd.Series([r.group for r in recordings], dtype="str"),
            }
        )
        index = index.loc[index.index.repeat(counts)].reset_index(drop=True)
        columns = {
            name: np.concatenate([cut.columns[name] for cut in cuts]) for name in cuts[0].columns
        }
        if any(cut.problems is not None for cut in cuts):
            columns[PROBLEM] = np.concatenate(
                [np.full(len(c.ends), None) if c.problems is None else c.problems for c in cuts]
            )
        offsets = np.cumsum([0, *(len(cut.values) for cut in cuts)])
        whole = Cut(
            np.concatenate([cut.values for cut in cuts]),
            np.concatenate([cut.ends + at for cut, at in zip(cuts, offsets, strict=False)]),
            np.concatenate([cut.firsts + at for cut, at in zip(cuts, offsets, strict=False)]),
            columns,
        )
        return self.windows(whole, index.assign(**columns))

    def _cuts(self, recording: Recording, notes: Notes, training: bool) -> list[Cut]:
        readings = self.readings(recording, notes)
        read = self.sensors_of(recording.name, recording.signals)
        self.require_sound(readings, read)
        self.count_sensors(read, recording.signals, notes)
        for name in {*read} & {LONGITUDINAL, LATERAL}:
            slowest_hz = min(variations.SLOWEST_HZ, self.fitted.rate_hz) * _SHARE_OF_SLOWEST
            notes[f"recordings whose {name} is slow, far outside what was tested"] += (
                0 < readings.samples[name][1] < slowest_hz
            )
        if self.fitted.linear and lacks_gravity(readings):
            unstated = ", taken as m/s²" if SENSORS["acc"][0] in readings.assumed else ""
            notes[f"recordings of acceleration without gravity{unstated}"] += 1
        pairs = list(self.stretches(readings, recording))
        if self.resample == "interpolate" and np.isnan(readings.values).any():
            # There are no windows where a sensor is silent, so the time is counted instead.
            clock = self._clock(recording)
            rows_s = sum(span.end_s - span.start_s for span in clock.stretches([recording.time_s]))
            kept_s = sum(stretch.end_s - stretch.start_s for stretch, _ in pairs)
            notes["seconds without windows, since a sensor was silent"] += max(
                0, int(rows_s - kept_s)
            )
        if self.detects:  # it finds nothing where a sensor is stuck
            for stretch, values in pairs:
                stops = np.arange(size := max(1, round(stretch.rate_hz)), len(values) + 1, size)
                problems = self.faults(values, stops - size, stops)
                count_problems(() if problems is None else problems, notes, "seconds unwatched")
        return [
            self.judged(self.cut(stretch, self.completed(values, read), training), values, read)
            for stretch, values in pairs
        ]

    def completed(self, values: np.ndarray, read: Sensors = ()) -> np.ndarray:
        """Resampled values of the measured channels, to those of the model's channels."""
        if self._unread(read):
            values = derived.from_sensors(values, self.measured, read)
        return derived.complete(values, self.measured, self.fitted)

    def judged(self, cut: Cut, values: np.ndarray, read: Sensors = ()) -> Cut:
        """The cut of these resampled values, with its problems. Such a window acts as a gap."""
        stops = cut.ends + 1 - (len(cut.values) - len(values))  # a cut may be padded at its start
        faults = _rules(self.measured, self.profile, self._unread(read))[0]
        problems = faults(values, np.maximum(stops - self.length, 0), stops)
        if read:
            names = np.full(len(stops), sensors.named(read), object)
            cut = cut._replace(columns=cut.columns | {SENSORS_COLUMN: names})
        if problems is None:
            return cut
        after = cut.ends[1:][problems[:-1].astype(bool)]
        return cut._replace(problems=problems, firsts=np.union1d(cut.firsts, after))

    def no_cut(self) -> Cut:
        none = np.empty(0, int)
        values = np.empty((0, len(self.fitted.channels)), np.float32)
        names = {SENSORS_COLUMN: np.empty(0, object)} if self.sensor_sets else {}
        return Cut(values, none, none, {"time_s": np.empty(0), **names})

    def windows(self, cut: Cut, index: pd.DataFrame) -> Windows:
        return Windows(*cut[:3], self.length, self.stride, self.fitted, index)

    @property
    def faults(self) -> Faults:
        return _rules(self.measured, self.profile)[0]

    def stretches(self, readings: Readings, recording: Recording) -> Resampled:
        return self.resampled(readings.time_s, readings.values, self._clock(recording))

    def _clock(self, recording: Recording) -> Clock:
        limits = self.max_gap_s, recording.pauses_s, self.first_end
        return Clock(self.fitted.rate_hz, *limits, interleaved=recording.interleaved)

    def resampled(self, time_s: np.ndarray, values: np.ndarray, clock: Clock) -> Resampled:
        categorical = [channel.categories is not None for channel in self.measured.channels]
        # The latest row of an interleaved log holds only one signal.
        method = "average" if clock.interleaved and self.resample == "hold" else self.resample
        return _METHODS[method](time_s, values, categorical, clock)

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
        bounds = _rules(self.measured, self.profile)[1]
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
        faults = _rules(self.measured, self.profile, self._unread(read))[0]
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

    def ticks(self, setting: str) -> int:
        """A setting in seconds, in ticks."""
        seconds, rate_hz = getattr(self, setting), self.fitted.rate_hz
        count = round(seconds * rate_hz)
        if not math.isclose(count, seconds * rate_hz):
            raise UserError(
                f"sampler.{setting}={seconds:g} must be a multiple of the {1 / rate_hz:g} s "
                "between samples."
            )
        return int(count)

    def _resampling(self) -> str:
        least = f", from {self.min_rate_hz:g} Hz or more" if self.min_rate_hz else ""
        return f"Signals are put on a clock of {self.fitted.rate_hz:g} Hz{least}."


@functools.lru_cache(maxsize=32)  # a stream asks for them at every push
def _rules(
    signals: InputSpec, profile: Profile | None, unread: Sensors = ()
) -> tuple[Faults, np.ndarray]:
    return Faults(signals.channels, profile, unread), ranges.limits(signals.channels, profile)


def _has_gravity(recording: Recording) -> bool:
    where, unit = f"Recording {recording.name}", model_unit("acc_x", [])
    axes = [
        convert(np.asarray(recording.signals[axis]), axis, recording.units[axis], unit, where)
        for axis in SENSORS["acc"]
    ]
    sizes = np.linalg.norm(axes, axis=0)
    return bool(2 * (sizes > G * 0.8).sum() > (sizes >= 0).sum())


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


def _channel(name: str, recordings: Sequence[Recording]) -> Channel:
    stated = [recording.units[name] for recording in recordings if name in recording.units]
    if CATEGORY not in stated:
        return Channel(name=name, unit=model_unit(name, stated))
    seen: set[str] = set()
    for recording in recordings:
        if isinstance(values := recording.signals.get(name), Categories):
            seen.update(values.present())
    if len(seen) > MAX_CATEGORIES:
        raise UserError(
            f"{name} has {len(seen)} different values; the limit for categories is "
            f"{MAX_CATEGORIES}. Check that column, or name it in sampler.exclude."
        )
    return Channel(name=name, unit=CATEGORY, categories=tuple(sorted(seen)))
