"""What the tasks share that raise alarms in a vehicle's log."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat

from datamodules import sensors
from datamodules.errors import UserError
from datamodules.recordings import Dataset, Event, Notes, Recording
from datamodules.samplers import Sampler
from datamodules.samplers.timed import SignalSampler
from datamodules.sensors import SENSORS_COLUMN
from datamodules.signals import LATERAL, LONGITUDINAL
from datamodules.splits import Split
from datamodules.windows import Windows, concatenated
from zoo.tasks import Prepared
from zoo.tasks.alarms import (
    ENOUGH_ALARMS,
    WATCHED,
    AlarmCurve,
    alarm_starts,
    hours_of,
    rate_interval,
)
from zoo.tasks.driving_data import (
    CASE,
    EVENT,
    ORDINARY,
    RECORDED,
    SMOOTHED,
    Cutter,
    split_ordinary,
)
from zoo.tasks.grouped import GroupedTask
from zoo.tasks.scoring import Score, point_scores

AS_BAD = "ordinary_per_hour"  # a column: how often ordinary driving scored as high
UNKNOWN_RATE = (
    "The rate of false alarms is unknown, since the model has met no ordinary driving. "
    "`roadzoo calibrate` measures it on your own logs."
)
_PEAK_S = 2.5  # the rule on acceleration takes the peak of so long, or of a stride


class DrivingTask(GroupedTask):
    """`alarm_curves` and the task's own calibration are all that it learns."""

    takes_ordinary: ClassVar[bool] = True
    alarm_column: ClassVar[str]  # of its predictions: 1 for an alarm
    usual_per_hour: ClassVar[float]  # the most false alarms, unless `alarms_per_hour` is set

    alarms_per_hour: PositiveFloat | None = None
    copies: NonNegativeFloat | None = None  # None: 1 with ordinary driving, else 0
    negatives: NonNegativeFloat = 0
    alarm_curves: tuple[AlarmCurve, ...] = ()

    @property
    def raises_alarms(self) -> bool:
        """False for a model from before its task gave any."""
        return True

    @property
    @abstractmethod
    def usual_threshold(self) -> float:
        """The score from which macro F1 was best on validation data."""

    @abstractmethod
    def timed_events(self, recording: Recording) -> list[Event] | None:
        """Those that should raise an alarm. None: the recording is not scored."""

    @abstractmethod
    def in_time(self, event: Event, time_s: np.ndarray) -> np.ndarray:
        """At which of these times an alarm finds the event."""

    @abstractmethod
    def alarm_gap_s(self, stride_s: float) -> float:
        """Alarms that are no further apart count as one."""

    @abstractmethod
    def describe_score(self) -> str: ...

    def describe(self) -> str:
        return f"{self.describe_score()} {self.describe_alarms()}"

    def prepare(self, dataset: Dataset, split: Split, sampler: Sampler, notes: Notes) -> Prepared:
        assert isinstance(sampler, SignalSampler)
        ordinary = dataset.ordinary
        if self.alarms_per_hour and not (ordinary or self.alarm_curves):
            raise UserError(
                "task.alarms_per_hour needs ordinary driving: add data.ordinary=FOLDER."
            )
        if ordinary or sampler.sensor_sets is not None:
            sampler = sampler.meeting(
                [*dataset.recordings, *(ordinary.recordings if ordinary else ())]
            )
        data = super().prepare(dataset, split, sampler, notes)
        task, sampler, groups = data.task, data.sampler, data.groups
        assert isinstance(task, DrivingTask)
        assert isinstance(sampler, SignalSampler)
        assert groups
        cutter, random = Cutter(sampler, task._label_with_events), np.random.default_rng(split.seed)
        train, test = (
            [recording for recording in dataset.recordings if recording.name in names]
            for names in ({*part.index["recording"]} for part in (data.train, data.test))
        )
        calm, added, further = [r for r in test if task.timed_events(r) == []], [], []
        if ordinary or sampler.sensor_sets:
            copies = float(bool(ordinary)) if task.copies is None else task.copies
            if copies and groups.validation:  # else validation shares these recordings
                added.append(cutter.copies(train, round(copies * len(data.train)), random))
            further += [*cutter.in_each_set(test, RECORDED), *cutter.in_each_set(test, SMOOTHED)]
        if ordinary:
            folds = len(self.folds(dataset, split))
            logs = replace(ordinary, recordings=task.ordinary(ordinary.recordings))
            sampler(logs.recordings, notes, groups.train).usable(
                notes, "windows of ordinary driving left out"
            )
            parts = split_ordinary(logs, split, groups, folds, learn=task.negatives > 0)
            if parts.train:
                added.append(
                    cutter.copies(
                        parts.train,
                        round(task.negatives * len(data.train)),
                        random,
                        task.further_rules,
                    )
                )
            if not any(map(len, held_out := [*cutter.in_each_set(parts.held_out, ORDINARY)])):
                raise UserError(
                    "data.ordinary gives no window outside the test fold: one needs "
                    f"{sampler.needs()}."
                )
            seen = sampler.having_seen([*parts.train, *parts.held_out])
            data = replace(data, sampler=seen, held_out=concatenated(held_out))
            calm += parts.test
        further += cutter.in_each_set(calm, ORDINARY)
        data = replace(data, further=concatenated(further) if any(map(len, further)) else None)
        return _with_training_windows(data, added) if added else data

    def ordinary(self, recordings: Sequence[Recording]) -> list[Recording]:
        """As recordings in which nothing happened. One without a group is its own."""
        known = [replace(r, events=r.events or (), group=r.group or r.name) for r in recordings]
        for recording in known:
            if self.timed_events(recording) != []:
                raise UserError(
                    f"Recording {recording.name} has a labelled event, so it is no ordinary "
                    "driving. Leave it out."
                )
        return known

    def _label_with_events(self, windows: Windows, recordings: Sequence[Recording]) -> Windows:
        """As `label`, with the event that an alarm in each window would find."""
        windows = self.label(windows, recordings)
        time_s, found = windows.index["time_s"].to_numpy(), np.full(len(windows), np.nan)
        rows_of = windows.index.groupby("recording").indices
        for recording in recordings:
            rows = rows_of.get(recording.name, np.empty(0, int))
            for event in self.timed_events(recording) or ():
                found[rows[self.in_time(event, time_s[rows])]] = event.start_s
        return replace(windows, index=windows.index.assign(**{EVENT: found}))

    def tabulate_further(self, windows: Windows, scores: np.ndarray) -> pd.DataFrame:
        columns = {
            SENSORS_COLUMN: windows.index.get(SENSORS_COLUMN, ""),
            WATCHED: windows.stride / windows.signals.rate_hz,
        }
        return self.tabulate(windows, scores).assign(**columns)

    def measured(
        self,
        predict: Callable[[Windows], np.ndarray],
        data: Prepared,
        of_folds: pd.DataFrame | None = None,
    ) -> Self:
        """A threshold rests on a few alarms, so the folds stand in for groups that were learned."""
        if data.held_out is None:
            return self
        parts = [self.tabulate_further(data.held_out, predict(data.held_out))]
        if of_folds is not None:
            learned = ~of_folds["group"].isin(parts[0]["group"].unique())
            same_sets = of_folds[SENSORS_COLUMN].isin(parts[0][SENSORS_COLUMN].unique())
            parts.append(of_folds[learned & same_sets & (of_folds[CASE] == ORDINARY)])
        return self.measure(pd.concat(parts, ignore_index=True))

    def measure(self, predictions: pd.DataFrame) -> Self:
        """A curve for each set of sensors here. Those of other sets stay."""
        curves = {curve.sensors: curve for curve in self.alarm_curves}
        for name, rows in predictions.groupby(SENSORS_COLUMN, sort=False):
            curves[name] = AlarmCurve.measure(name, rows, self.alarm_gap_s(rows[WATCHED].iloc[0]))
        return self.model_copy(update={"alarm_curves": tuple(curves.values())})

    def at_rate(self, alarms_per_hour: float) -> Self:
        if not isinstance(alarms_per_hour, int | float) or not 0 < alarms_per_hour < np.inf:
            raise UserError("The number of alarms an hour must be above 0.")
        if not self.alarm_curves:
            raise UserError(f"No threshold can be chosen by alarms an hour. {UNKNOWN_RATE}")
        return self.model_copy(update={"alarms_per_hour": float(alarms_per_hour)})

    def curve(self, name: str) -> AlarmCurve:
        """That of this set of sensors or, failing that, of the set most like it."""
        wanted = {*name.split(", ")}

        def likeness(curve: AlarmCurve) -> tuple[int, int]:
            measured = {*curve.sensors.split(", ")}
            return len(measured & wanted), -len(measured)

        return max(self.alarm_curves, key=likeness) if name else self.alarm_curves[0]

    def threshold(self, name: str = "") -> float:
        """The score from which a window of this set of sensors raises an alarm."""
        if not self.alarm_curves:
            return self.usual_threshold
        curve = self.curve(name)
        threshold = curve.threshold(self._rate(curve))
        # Very smooth driving would allow a threshold at which any rougher sensor raises alarms.
        return threshold if self.alarms_per_hour else max(threshold, self.usual_threshold)

    def _rate(self, curve: AlarmCurve) -> float:
        """Unless one is asked for, no lower than the hours can show: the model would go blind."""
        return self.alarms_per_hour or max(self.usual_per_hour, ENOUGH_ALARMS / curve.hours)

    def alarms(
        self, score: np.ndarray, windows: Windows
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """1 for each window with an alarm; and `AS_BAD`, if the model has curves."""
        if not self.alarm_curves:
            return (score >= self.usual_threshold).astype(int), {}
        names = np.asarray(windows.index.get(SENSORS_COLUMN, np.full(len(score), "")), object)
        alarmed, as_bad = np.zeros(len(score), int), np.zeros(len(score))
        for name in set(names):
            rows = names == name
            alarmed[rows] = score[rows] >= self.threshold(name)
            as_bad[rows] = self.curve(name).per_hour(score[rows])
        return alarmed, {AS_BAD: as_bad}

    def on_threshold(self, notes: Notes) -> list[str]:
        if not self.alarm_curves:
            return [UNKNOWN_RATE]
        return [text for name in sensors.counted(notes) or [""] for text in self.cost(name)]

    def cost(self, name: str = "") -> list[str]:
        """Sentences on what the threshold for a set of sensors costs, and how sure that is."""
        curve, threshold = self.curve(name), self.threshold(name)
        rate = self.alarms_per_hour or self.usual_per_hour
        said = [
            f"The threshold, {threshold:.3f}, is set for at most {self._rate(curve):.3g} false "
            f"alarms an hour, on {curve.hours:,.1f} hours of ordinary driving"
            f"{f' read from {curve.sensors}' if curve.sensors else ''}."
        ]
        if name and name != curve.sensors:
            said.append(f"With {name}, the rate was not measured, and may differ.")
        if rate * curve.hours < ENOUGH_ALARMS:
            said.append(
                f"Those hours are too few to be sure of {rate:g} an hour, which takes "
                f"{ENOUGH_ALARMS / rate:,.0f}. Give `roadzoo calibrate` more logs."
            )
        return said

    def describe_alarms(self) -> str:
        start = f"The {self.alarm_column} is 1 if the score reaches a threshold."
        if not self.alarm_curves:
            return (
                f"{start} That is {self.usual_threshold:.3f}, for the best macro F1. {UNKNOWN_RATE}"
            )
        return " ".join([start, *self.cost()])

    def alarm_scores(self, ordinary: pd.DataFrame) -> dict[str, Score]:
        """Of the predictions for recordings without events, as `tabulate_further` gives them."""
        if ordinary.empty or self.alarm_column not in ordinary:
            return {}
        gap_s = self.alarm_gap_s(ordinary[WATCHED].iloc[0])
        starts = alarm_starts(ordinary, ordinary[self.alarm_column].to_numpy() == 1, gap_s)
        groups = ordinary.assign(starts=starts).groupby("group")[["starts", WATCHED]].sum()
        rate = rate_interval(groups["starts"].to_numpy(), groups[WATCHED].to_numpy() / 3600)
        return {"alarms_per_hour": Score(*rate), "ordinary_hours": Score(hours_of(ordinary))}

    def further_scores(self, predictions: pd.DataFrame) -> dict[str, dict[str, Score]]:
        found, main = {}, next(iter(self.headings))
        for name, rows in predictions.groupby(SENSORS_COLUMN, sort=False):
            cases = {case: rows[rows[CASE] == case] for case in (RECORDED, SMOOTHED, ORDINARY)}
            labelled = cases[RECORDED].dropna(subset="target")
            values = {
                main: point_scores(self, labelled).get(main, np.nan) if len(labelled) else np.nan
            }
            for key, case in (("events_found", RECORDED), ("smoothed_found", SMOOTHED)):
                values[key] = (
                    cases[case].groupby(["recording", EVENT])[self.alarm_column].max().mean()
                )
            scores = {key: Score(float(value)) for key, value in values.items() if pd.notna(value)}
            found[name] = scores | self.alarm_scores(cases[ORDINARY])
        return dict(sorted(found.items(), key=lambda item: -item[0].count(",")))

    def further_rules(self, windows: Windows) -> dict[str, np.ndarray]:
        found = {}
        names = [channel.name for channel in windows.signals.channels]
        if axes := [names.index(name) for name in (LONGITUDINAL, LATERAL) if name in names]:
            size = np.linalg.norm(np.nan_to_num(windows.values[:, axes]), axis=1)
            ticks = max(windows.stride, round(_PEAK_S * windows.signals.rate_hz))
            lags = range(min(ticks, windows.length))
            found["acceleration"] = np.max([size[windows.ends - lag] for lag in lags], axis=0)
        if (inverse_ttc := windows.latest("lead_inverse_ttc")) is not None:
            found["range / closing speed"] = np.nan_to_num(inverse_ttc)
        return found

    def alarm_runs(
        self, predictions: pd.DataFrame, stride_s: float, before_s: float
    ) -> pd.DataFrame:
        """A row for each alarm, which begins `before_s` earlier than its first window ends."""
        alarms = predictions[predictions[self.alarm_column] == 1]
        starts = alarm_starts(alarms, np.ones(len(alarms), bool), self.alarm_gap_s(stride_s))
        runs = alarms.groupby(starts.cumsum())
        first_s = runs["time_s"].first()
        columns = {
            "recording": runs["recording"].first(),
            "start_s": (first_s - before_s).clip(lower=0).round(6),
            "end_s": runs["time_s"].last(),
            "peak_score": runs["score"].max(),
            "alarm_s": first_s,
        }
        if AS_BAD in alarms:
            columns[AS_BAD] = runs[AS_BAD].min()
        return pd.DataFrame(columns).reset_index(drop=True)


def plain_label(label: str) -> str:
    return re.sub(r"[\s-]+", "_", label.casefold())


def _with_training_windows(data: Prepared, added: Sequence[Windows]) -> Prepared:
    """The three parts must go on sharing one array of signals."""
    train = concatenated([data.train, *added])
    train = replace(train, index=train.index[data.train.index.columns])
    validation, test = (
        replace(part, values=train.values, firsts=train.firsts)
        for part in (data.validation, data.test)
    )
    return replace(
        data,
        train=train.take(train.index["target"].notna().to_numpy()),
        validation=validation,
        test=test,
    )
