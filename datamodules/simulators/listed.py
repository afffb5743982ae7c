"""What the simulators share that write the `recordings` layout."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from datamodules.readers.recordings import Recordings
from datamodules.recordings import Dataset, Event, Notes
from datamodules.sources import Reader, Simulator


class Log(NamedTuple):
    path: str
    group: str
    table: pd.DataFrame
    label: str | None = None
    events: tuple[Event, ...] = ()


class ListedSimulator(Simulator):
    @abstractmethod
    def logs(self) -> Iterator[Log]: ...

    def reader(self) -> Reader:
        return Recordings(kind="recordings")

    def load(self, notes: Notes) -> Dataset:
        return Dataset(
            [
                replace(read, name=log.path, group=log.group, label=log.label, events=log.events)
                for log in self.logs()
                for read in self.reader().read_table(log.table, notes)
            ]
        )

    def write(self, folder: Path) -> None:
        index, events = [], []
        for log in self.logs():
            (folder / log.path).parent.mkdir(exist_ok=True)
            log.table.to_csv(folder / log.path, index=False)
            index.append({"path": log.path, "group": log.group, "label": log.label})
            events += [(log.path, event.start_s, event.end_s, event.label) for event in log.events]
        listed = pd.DataFrame(index).dropna(axis="columns", how="all")
        listed.to_csv(folder / "recordings.csv", index=False)
        if "label" not in listed:
            timed = pd.DataFrame(events, columns=["path", "start_s", "end_s", "label"])
            timed.to_csv(folder / "events.csv", index=False)
