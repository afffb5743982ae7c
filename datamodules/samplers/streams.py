"""Rows as they arrive, cut by the code that cuts files. Only the last few seconds are kept."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from datamodules.health.readings import Readings
from datamodules.recordings import DAY_S, Notes, Recording
from datamodules.resampling import FILTER_TICKS, TOLERANCE_S, Clock, Stretch
from datamodules.samplers.timed import Cut, SignalSampler
from datamodules.sensors import Sensors

LATE, RESTARTS = "late rows skipped", "restarts after the clock went back"
_FAR_BEHIND_S, _RESTART_ROWS = 10.0, 20  # so many such rows in a row: the clock was set back
_CHECKED_S = 120.0  # units and scale are checked on at most this much at a time


@dataclass
class _RunningClock(Clock):
    """Gives each tick once, with `margin` ticks before it. A stretch keeps its first start."""

    margin: int
    current: Stretch | None = None
    done: int = 0  # how many ticks of the stretch being given had been given before

    def stretches(self, sensors: Sequence[np.ndarray]) -> Iterator[Stretch]:
        for found in self._all(sensors):
            last, self.done = self.current, 0
            if last and found.end_s <= last.end_s:
                continue
            if last and found.start_s <= last.end_s:
                self.done, count = last.ticks.stop, self.count(last.start_s, found.end_s)
                ticks = range(max(0, self.done - self.margin), count)
                found = replace(last, end_s=found.end_s, ticks=ticks, between_s=found.between_s)
            self.current = found
            if found.ticks.stop > max(self.least, self.done):
                yield found


class RowStream:
    """One recording. Pushed in any pieces, it gives the windows of the whole."""

    def __init__(self, sampler: SignalSampler, name: str, notes: Notes) -> None:
        self.sampler, self.name, self.notes = sampler, name, notes
        self._first_end, self._stride = sampler.first_end, sampler.stride
        self._origin_s: float | None = None  # the first row, on the sender's clock
        self._seen: set[str] = set()
        self._read: Sensors = ()
        self._rows, self._follows = 0, False
        self._restart()

    def push(self, piece: Recording) -> Iterator[tuple[Cut, bool]]:
        """The new windows in lots, each with whether it follows on from the last without a gap.

        The windows of a lot all have a problem, or none has.
        """
        if piece.restarted:
            self.notes[RESTARTS] += 1
            self._restart()
        if not self._append(piece) or self._time_s[-1] < self._due_s:
            return
        try:
            self._check()
            for stretch, values in self.sampler.resampled(self._time_s, self._values, self._clock):
                read = self._sensors()
                cut = self.sampler.cut(stretch, self.sampler.completed(values, read))
                done = self._clock.done
                # A cut may pad its values at their start, so ticks are counted from their end.
                new = stretch.ticks.stop - (len(cut.values) - cut.ends) >= (
                    done if done > self._first_end else 0
                )
                if new.any():
                    columns = {name: column[new] for name, column in cut.columns.items()}
                    cut = cut._replace(ends=cut.ends[new], columns=columns)
                    self._follows &= done > self._first_end
                    for lot in _runs(self.sampler.judged(cut, values, read)):
                        follows, self._follows = self._follows, lot.problems is None
                        yield lot, follows
        finally:
            self._forget()

    def outline(self) -> Recording:
        """The recording so far, with its clock, its first and last time, and no signal."""
        return replace(self._first, time_s=np.append(0, self._time_s[-1]), signals={})

    def _sensors(self) -> Sensors:
        """The largest set among the channels that have come so far."""
        if (read := self.sampler.sensors_of(self.name, self._seen)) != self._read:
            self.sampler.count_sensors(read, self._seen, self.notes)
            self._read = read
        return read

    def _restart(self) -> None:
        sampler, rate_hz = self.sampler, self.sampler.fitted.rate_hz
        margin = sampler.reach + FILTER_TICKS + math.ceil(sampler.max_gap_s * rate_hz) + 1
        self._clock = _RunningClock(rate_hz, sampler.max_gap_s, (), self._first_end, margin)
        self._memory_s = max(margin, self._first_end + 1) / rate_hz + 2 * sampler.max_gap_s
        self._time_s = np.empty(0)
        self._values = np.empty((0, len(sampler.measured.channels)), np.float32)
        self._due_s, self._behind = -np.inf, 0
        self._unchecked: list[Readings] = []
        self._checked_s, self._check_after_s = 0.0, self._first_end / rate_hz

    def _append(self, piece: Recording) -> bool:
        if self._origin_s is None:
            self._origin_s, self._first = piece.start_s, piece
        last_s = self._time_s[-1] if len(self._time_s) else -np.inf
        offset_s = piece.start_s - self._origin_s
        if np.isnan(offset_s):  # rows without times follow on
            offset_s, self._rows = self._rows / piece.rate_hz, self._rows + len(piece.time_s)
        elif piece.daily and len(self._time_s):
            offset_s += DAY_S * round((last_s - offset_s) / DAY_S)
        time_s = (piece.time_s + offset_s).round(9)
        late = int(time_s.searchsorted(last_s + TOLERANCE_S))
        far = time_s[-1] < last_s - max(_FAR_BEHIND_S, self.sampler.max_gap_s)
        self._behind = self._behind + len(time_s) if far else 0
        if self._behind >= _RESTART_ROWS:
            self.notes[RESTARTS] += 1
            self._origin_s = min(self._origin_s, piece.start_s)
            self._restart()
            return self._append(piece)
        self.notes[LATE] += late
        # A piece may lack a channel that the others have.
        self._seen.update(piece.signals)
        lacking = [c.name for c in self.sampler.measured.channels if c.name not in piece.signals]
        if lacking:
            blank = dict.fromkeys(lacking, np.full(len(time_s), np.nan, np.float32))
            piece = replace(piece, signals={**piece.signals, **blank})
        self._time_s = np.concatenate([self._time_s, time_s[late:]])
        readings = self.sampler.readings(piece, self.notes)
        self._values = np.concatenate([self._values, readings.values[late:]])
        if late < len(time_s):
            self._unchecked.append(replace(readings, time_s=time_s)[late:])
        self._clock.interleaved = piece.interleaved
        if piece.pauses_s:
            self._clock.pauses_s = [*self._clock.pauses_s, *(p + offset_s for p in piece.pauses_s)]
        return late < len(time_s)

    def _check(self) -> None:
        """What a file is checked for: on the first window, then on twice as much each time.

        From `_CHECKED_S` on, it starts afresh each time. A failed check repeats at every window.
        """
        pieces = self._unchecked
        span_s = pieces[-1].time_s[-1] - pieces[0].time_s[0] + TOLERANCE_S
        if span_s < self._check_after_s:
            return
        time_s, values, raw = (
            np.concatenate([getattr(piece, name) for piece in pieces])
            for name in ("time_s", "values", "raw")
        )
        whole = replace(pieces[-1], time_s=time_s, values=values, raw=raw, whole=False)
        self._unchecked, self._check_after_s = [whole[time_s >= time_s[-1] - _CHECKED_S]], 0
        self._sensors()
        self.sampler.require_in_range(whole)
        if self.sampler.detects and (problem := self.sampler.faults.dead_sensor(values)):
            # A detector gives no window that could say so.
            unwatched = f"seconds unwatched, since {problem}"
            self.notes[unwatched] += max(1, round(span_s - self._checked_s))
        self._checked_s = span_s
        self._check_after_s = min(2 * span_s, _CHECKED_S)
        if span_s >= _CHECKED_S:
            self._unchecked, self._checked_s = [], 0

    def _forget(self) -> None:
        last_s, rate_hz = self._time_s[-1], self._clock.rate_hz
        if current := self._clock.current:
            passed = max(0, current.ticks.stop - self._first_end)
            end = self._first_end + -(-passed // self._stride) * self._stride
            # After a gap, a new stretch could give a window sooner.
            due_s = min(current.start_s + end / rate_hz, current.end_s + self._first_end / rate_hz)
            self._due_s = due_s - 2 * TOLERANCE_S
        if old := int(self._time_s.searchsorted(last_s - self._memory_s)):
            kept = self._values[old:].copy()
            if self.sampler.resample == "interpolate":  # which holds a category however long
                for number, channel in enumerate(self.sampler.measured.channels):
                    if channel.categories:
                        column = self._values[: old + 1, number]
                        kept[0, number] = np.append([np.nan], column[~np.isnan(column)])[-1]
            self._time_s, self._values = self._time_s[old:], kept
            self._clock.pauses_s = [p for p in self._clock.pauses_s if p >= self._time_s[0]]


def _runs(cut: Cut) -> Iterator[Cut]:
    """Consecutive windows with a problem, and those without, as cuts of their own."""
    if cut.problems is None:
        yield cut
        return
    bad = cut.problems.astype(bool)
    for rows in np.split(np.arange(len(bad)), 1 + np.flatnonzero(np.diff(bad))):
        columns = {name: column[rows] for name, column in cut.columns.items()}
        problems = cut.problems[rows] if bad[rows[0]] else None
        yield cut._replace(ends=cut.ends[rows], columns=columns, problems=problems)
