"""When an export of phyphox or Sensor Logger was recorded, and where it was paused."""

import contextlib
import datetime
import zoneinfo
from dataclasses import dataclass, replace

import numpy as np

from datamodules.errors import UserError
from datamodules.recordings import Recording
from datamodules.tables import dates
from datamodules.tables.files import InputFile
from datamodules.tables.parsing import read_named


@dataclass(frozen=True)
class ExportClock:
    """The default says nothing."""

    zero_s: float | None = None  # when the app's own clock showed 0, from 1970
    zone_s: float = 0
    pauses_s: tuple[float, ...] = ()  # on the app's own clock
    paused_for_s: tuple[float, ...] = ()

    def given_to(self, recording: Recording, first_s: float) -> Recording:
        """`first_s` is the app's time of the recording's first sample."""
        recording = replace(recording, pauses_s=tuple(at_s - first_s for at_s in self.pauses_s))
        if self.zero_s is None:
            return recording
        start_s = self.zero_s + first_s
        return replace(
            recording, start_s=start_s, zone_s=self.zone_s, paused_for_s=self.paused_for_s
        )


def phyphox(log: InputFile | None) -> ExportClock:
    """Its own clock stands still in a pause, so only its table of starts and pauses shows one."""
    if not log:
        return ExportClock()
    optional = {"system time": [], "system time text": list[str]()}
    table = read_named(log, {"event": [], "experiment time": []}, optional)
    own_s = table.numbers(["experiment time"])[0]
    paused = np.array(table.categories("event", str.upper).tolist()) == "PAUSE"
    clock = ExportClock(pauses_s=tuple(sorted(own_s[paused].tolist())))
    if "system time" not in table:
        return clock
    zeros_s = (table.numbers(["system time"], lenient=True)[0] - own_s)[~paused]
    if not len(zeros_s) or np.isnan(zeros_s).any():
        return clock
    zone_s = dates.zone_s(table.first("system time text")) if "system time text" in table else 0
    paused_for_s = tuple(np.diff(zeros_s).tolist())
    return replace(clock, zero_s=float(zeros_s[0]), zone_s=zone_s or 0, paused_for_s=paused_for_s)


def sensor_logger(sensor: InputFile, metadata: InputFile | None) -> ExportClock:
    """Each row has the time in nanoseconds from 1970. Newer versions name the time zone."""
    clock, names = ExportClock(), ["time", "seconds_elapsed"]
    with contextlib.suppress(UserError, ValueError, IndexError, KeyError, OSError, OverflowError):
        lines = InputFile.of(sensor.name, sensor.opening().rpartition(b"\n")[0])
        table = read_named(lines, {name: [] for name in names}, numeric=names)
        time_ns, own_s = table.numbers(names)[:, 0]
        moment = datetime.datetime.fromtimestamp(time_ns / 1e9, datetime.UTC)
        clock = ExportClock(float(time_ns / 1e9 - own_s))
        if metadata:
            zone = read_named(metadata, {"recording timezone": []}).first("recording timezone")
            offset = moment.astimezone(zoneinfo.ZoneInfo(zone)).utcoffset()
            clock = replace(clock, zone_s=offset.total_seconds() if offset else 0)
    return clock
