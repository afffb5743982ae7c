"""The page of `predict --report` for trips: a timeline of each, and the minutes in each mode."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from datamodules.recordings import Recording
from zoo.reports.predictions import Gathered, Predicted, PredictionPage
from zoo.tasks.trips import Trips

# Vulnerable modes are warm or green, and the others cool.
_LOOKS = {
    "still": ("still", "#b9c0c9"),
    "walk": ("walk", "#e69f00"),
    "run": ("run", "#c8431f"),
    "bike": ("bike", "#009e73"),
    "vehicle": ("vehicle", "#0b62a4"),
    "vru": ("on foot or by bicycle", "#e69f00"),
    "non_vru": ("in a vehicle, or still", "#0b62a4"),
}
_OTHER_COLOURS = ("#0b62a4", "#56b4e9", "#7b4fa3", "#cc79a7", "#3b3f46", "#8c6d31", "#b5bd22")
_SURE = 0.6  # a stretch with a lower score is drawn hatched


class Mode(NamedTuple):
    name: str
    words: str
    colour: str


class Bar(NamedTuple):
    """A stretch on a timeline. `left` and `width` are percentages."""

    mode: Mode
    left: float
    width: float
    sure: bool
    text: str


@dataclass(frozen=True)
class Trip:
    name: str
    start: str
    end: str
    day: str
    bars: list[Bar]
    seconds: Mapping[str, float]  # by mode


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    if seconds < 597:
        return f"{seconds / 60:.1f} min"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


class DiaryPage(PredictionPage):
    template = "diary.html"

    @property
    def task(self) -> Trips:
        assert isinstance(self.model.task, Trips)
        return self.model.task

    @property
    def modes(self) -> dict[str, Mode]:
        """The usual ones in order of speed, then any others."""
        names, others = self.task.names, itertools.cycle(_OTHER_COLOURS)
        ordered = [*(n for n in _LOOKS if n in names), *(n for n in names if n not in _LOOKS)]
        return {name: Mode(name, *(_LOOKS.get(name) or (name, next(others)))) for name in ordered}

    def see(self, predicted: Predicted) -> Trip:
        recording, events, modes = predicted.recording, predicted.events, self.modes
        assert events is not None
        span_s, bars = float(recording.time_s[-1]), []
        columns = events[["start_s", "end_s", "prediction", "score"]]
        for start_s, end_s, name, score in columns.itertuples(index=False):
            when = f"{_moment(recording, start_s + 0.001)} to {_moment(recording, end_s - 0.001)}"
            text = f"{modes[name].words}, {when} ({duration(end_s - start_s)})"
            place = 100 * start_s / span_s, 100 * (end_s - start_s) / span_s
            bars.append(Bar(modes[name], *place, score >= _SURE, text))
        seconds = (events["end_s"] - events["start_s"]).groupby(events["prediction"]).sum()
        day = recording.clock_time(0)[:10] if recording.dated else ""
        ends = _moment(recording, 0), _moment(recording, max(0, span_s - 0.001))
        return Trip(recording.name, *ends, day, bars, dict(seconds))

    def values(self, gathered: Gathered) -> Mapping[str, Any]:
        trips: list[Trip] = gathered.kept
        totals = {name: math.fsum(t.seconds.get(name, 0) for t in trips) for name in self.modes}

        def vulnerable_s(seconds: Mapping[str, float]) -> float:
            return math.fsum(s for name, s in seconds.items() if self.task.is_vulnerable(name))

        shown = {"trips": trips, "modes": list(self.modes.values()), "totals": totals}
        return shown | {"vulnerable_s": vulnerable_s, "duration": duration}


def _moment(recording: Recording, time_s: float) -> str:
    """The time of day or, in a log without a clock, the time since its start."""
    if not recording.has_clock:
        minutes, seconds = divmod(round(time_s), 60)
        return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
    moment = pd.Timestamp(recording.clock_time(time_s))
    return moment.strftime("%H:%M:%S") + (" UTC" if recording.zone_s == 0 else "")
