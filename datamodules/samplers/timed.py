"""What the samplers share that put signals on a regular clock, and never span a gap."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from datamodules import derived, resampling, sensors, variations
from datamodules.errors import Refuse, UserError, stop
from datamodules.health import profiling
from datamodules.health.readings import Readings
from datamodules.health.scale import lacks_gravity
from datamodules.recordings import Notes, Recording
from datamodules.resampling import Clock, Resampled, Stretch
from datamodules.samplers.channels import SHARE_OF_SLOWEST, with_channels
from datamodules.samplers.checked import CheckedSignals, rules
from datamodules.sensors import SENSORS_COLUMN, Sensors
from datamodules.signals import (
    CONTROLS,
    KNOWN,
    LATERAL,
    LONGITUDINAL,
    SENSORS,
)
from datamodules.windows import PROBLEM, Windows, count_problems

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


class SignalSampler(CheckedSignals):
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
            self._without_absent(recordings) if self.signals else with_channels(self, recordings)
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
            slowest_hz = min(variations.SLOWEST_HZ, self.fitted.rate_hz) * SHARE_OF_SLOWEST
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
        faults = rules(self.measured, self.profile, self._unread(read))[0]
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
