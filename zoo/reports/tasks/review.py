"""The review page: a fleet's events, the most serious first, each with a plot."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from datamodules.samplers.timed import SignalSampler
from datamodules.sensors import named
from datamodules.signals import LATERAL, LONGITUDINAL, RANGE, SPEED
from zoo.reports.figures import COLOURS
from zoo.reports.predictions import Gathered, Predicted, PredictionPage
from zoo.tasks.driving import AS_BAD, DrivingTask

_MOST_EVENTS, _MOST_VEHICLES = 500, 200
_WIDTH, _HEIGHT, _POINTS = 640, 56, 200  # of one strip of a plot
_AROUND = 0.6  # of a window: how much is drawn on each side of an event
_KMH = 3.6


class Strip(NamedTuple):
    """One row of a plot, which spans at least from `low` to `high`."""

    title: str
    lines: dict[str, str]  # each signal's colour
    low: float
    high: float


_STRIPS = (
    Strip("speed, km/h", {SPEED: COLOURS[0]}, 0, 30),
    Strip("acceleration, m/s²", {LATERAL: COLOURS[2], LONGITUDINAL: COLOURS[5]}, -4, 2),
    Strip("range, m", {RANGE: COLOURS[3]}, 0, 20),
)


@dataclass(frozen=True)
class Reviewed:
    """One event, with the few seconds around it."""

    row: Any  # of the table of events
    vehicle: str | None
    clock: str | None
    sensors: str
    signals: pd.DataFrame  # as the model saw them, by `time_s`; the speed in km/h
    scores: pd.Series

    @property
    def speed_kmh(self) -> float:
        """The highest during the event and just before."""
        return float(self._during(SPEED).max())

    @property
    def deceleration_m_s2(self) -> float:
        return float(np.maximum(0, -self._during(LONGITUDINAL).min()))

    def _during(self, name: str) -> pd.Series:
        return self.signals.reindex(columns=[name])[name].loc[
            self.row.start_s - 1 : self.row.end_s + 1
        ]


class ReviewPage(PredictionPage):
    template: ClassVar[str] = "review.html"

    def see(self, predicted: Predicted) -> tuple[dict[str, Any], list[Reviewed]]:
        sampler, recording = self.model.sampler, predicted.recording
        assert isinstance(sampler, SignalSampler)
        steps_s, events = np.diff(recording.time_s), predicted.events
        totals = {
            "vehicle": recording.group or recording.name,
            "logs": 1,
            "read": steps_s[steps_s <= sampler.max_gap_s].sum() / 3600,
            "watched": predicted.predictions["score"].count() * self.model.stride_s / 3600,
            "events": 0 if events is None else len(events),
        }
        if events is None or events.empty:
            return totals, []
        read = sampler.sensors_of(recording.name, recording.signals)
        signals, around_s = _as_seen(sampler, predicted), _AROUND * self.model.context_s
        scores, found = predicted.predictions.set_index("time_s")["score"], []
        for row in events.nlargest(_MOST_EVENTS, "peak_score").itertuples():
            near = slice(row.start_s - around_s, row.end_s + around_s)
            parts = signals.loc[near].copy(), scores.loc[near].copy()
            found.append(
                Reviewed(row, recording.group, _clock(predicted, row.alarm_s), named(read), *parts)
            )
        return totals, found

    def values(self, gathered: Gathered) -> Mapping[str, Any]:
        task, columns = self.model.task, ["vehicle", "logs", "read", "watched", "events"]
        assert isinstance(task, DrivingTask)
        totals = pd.DataFrame([totals for totals, _ in gathered.kept], columns=columns)
        vehicles = totals.groupby("vehicle").sum().astype(float)
        vehicles["rate"] = vehicles["events"] / vehicles["read"]
        vehicles = vehicles.sort_values(["events", "rate"], ascending=False, kind="stable")
        events = [event for _, found in gathered.kept for event in found]
        events = sorted(events, key=lambda event: -event.row.peak_score)[:_MOST_EVENTS]
        return {
            "what": "warning" if task.alarm_column == "warning" else "event",
            "total": vehicles.sum(),
            "vehicles": vehicles[:_MOST_VEHICLES],
            "more_vehicles": max(0, len(vehicles) - _MOST_VEHICLES),
            "costs": task.on_threshold(gathered.notes),
            "events": [(e, _as_bad(task, e), _plot(e, task.threshold(e.sensors))) for e in events],
            "width": _WIDTH,
            "height": _HEIGHT,
        }


def _as_seen(sampler: SignalSampler, predicted: Predicted) -> pd.DataFrame:
    recording, names = predicted.recording, [channel.name for channel in sampler.fitted.channels]
    read = sampler.sensors_of(recording.name, recording.signals)
    signals = pd.concat(
        pd.DataFrame(sampler.completed(values, read), stretch.clock_s, names)
        for stretch, values in sampler.stretches(sampler.readings(recording, Counter()), recording)
    )
    known = signals.filter([name for strip in _STRIPS for name in strip.lines])
    if SPEED in known:
        known[SPEED] *= _KMH
    return known if len(known.columns) else signals.iloc[:, :2]


def _clock(predicted: Predicted, time_s: float) -> str | None:
    recording = predicted.recording
    if predicted.started:
        return f"{predicted.started + pd.Timedelta(seconds=time_s):%Y-%m-%d %H:%M:%S}"
    return (
        f"{pd.Timestamp(recording.start_s + time_s, unit='s'):%H:%M:%S}"
        if recording.daily
        else None
    )


def _as_bad(task: DrivingTask, event: Reviewed) -> str:
    """How often ordinary driving scores as high."""
    if not task.alarm_curves:
        return "not measured"
    curve, per_hour = task.curve(event.sensors), getattr(event.row, AS_BAD)
    if event.row.peak_score > curve.scores[0]:
        return f"never in {curve.hours:,.1f} hours"
    return f"once in {1 / per_hour:,.1f} hours" if per_hour < 1 else f"{per_hour:.1f} times an hour"


def _plot(event: Reviewed, threshold: float) -> dict[str, Any]:
    """What the template draws as SVG: Matplotlib would take minutes for hundreds of events."""
    row, signals = event.row, event.signals.dropna(axis="columns", how="all")
    first_s, last_s = signals.index[0], signals.index[-1]
    signals = signals[:: 1 + len(signals) // (2 * _POINTS)]

    def x(time_s: Any) -> Any:
        return np.round((time_s - first_s) / (last_s - first_s) * _WIDTH)

    def drawn(strip: Strip, table: pd.DataFrame, mark: float) -> dict[str, Any]:
        values = table.filter(strip.lines)
        low = min(strip.low, np.floor(values.min(axis=None)))
        high = max(strip.high, np.ceil(values.max(axis=None)))

        def y(value: Any) -> Any:
            return np.round((high - value) / (high - low) * _HEIGHT, 1)

        paths = [(strip.lines[name], _path(x(table.index), y(values[name]))) for name in values]
        return {"title": strip.title, "low": low, "high": high, "mark": y(mark), "paths": paths}

    strips = [strip for strip in _STRIPS if strip.lines.keys() & {*signals}]
    strips = strips or [Strip(name[:18], {name: COLOURS[0]}, 0, 1) for name in signals]
    score = drawn(Strip("score", {"score": COLOURS[6]}, 0, 1), event.scores.to_frame(), threshold)
    return {
        "strips": [*(drawn(strip, signals, 0) for strip in strips), score],
        "left": max(0, x(row.start_s)),
        "right": x(row.end_s) + 1,
        "times": [(x(time_s), time_s) for time_s in np.linspace(first_s, last_s, 5)],
    }


def _path(xs: Any, ys: Any) -> str:
    """An SVG path, which is broken where a value is missing."""
    known = ~np.isnan(ys := np.asarray(ys, float))
    joined = np.append(False, known[:-1])
    points = zip(np.asarray(xs)[known], ys[known], joined[known], strict=True)
    return "".join(f"{'L' if line else 'M'}{x:g} {y:.3g}" for x, y, line in points)
