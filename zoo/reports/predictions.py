"""The page of `roadzoo predict --report`. A task's module in `tasks/` may set its own `PAGE`."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Notes, Recording
from datamodules.samplers.timed import SignalSampler
from zoo.inference.model import Model
from zoo.reports.lookup import defined_for
from zoo.reports.pages import render

_MOST_ROWS = 500  # of a table on the page


@dataclass(frozen=True)
class Predicted:
    """One recording, or one table of records, just after it was predicted."""

    model: Model
    input: str  # as the user wrote it
    recording: Recording  # as it was read, in the file's units
    predictions: pd.DataFrame  # its rows of `Model.predict`

    @cached_property
    def events(self) -> pd.DataFrame | None:
        """None: the task lists no events."""
        try:
            return self.model.events_of([self.recording], self.predictions)
        except UserError:
            return None

    def signals(self) -> pd.DataFrame:
        """`time_s` and the model's channels, in its units. Only for a model on signals."""
        sampler = self.model.sampler
        assert isinstance(sampler, SignalSampler)
        readings = sampler.readings(self.recording, Counter())
        columns = zip(readings.signals.channels, readings.values.T, strict=True)
        return pd.DataFrame({"time_s": readings.time_s} | {c.name: v for c, v in columns})

    @property
    def started(self) -> pd.Timestamp | None:
        """When `time_s` was 0, if the log has dates; in UTC if it states an offset."""
        return pd.Timestamp(self.recording.start_s, unit="s") if self.recording.dated else None


@dataclass
class Gathered:
    """What the command found in all its inputs. It holds no signals."""

    kept: list[Any] = field(default_factory=list)  # what `see` returned, for each recording
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)
    events: pd.DataFrame | None = None  # None: the task lists none
    notes: Notes = field(default_factory=Counter)
    refusals: list[str] = field(default_factory=list)  # each names its input or recording


class PredictionPage:
    """The general page. A task's page overrides `see`, `values` and `template`.

    Its template extends `predictions.html`, whose block `findings` it replaces. It must also cope
    with nothing but refusals.
    """

    template: ClassVar[str] = "predictions.html"

    def __init__(self, model: Model) -> None:
        self.model = model

    def see(self, predicted: Predicted) -> Any:
        """What the page needs of one recording. Keep little: there may be thousands."""
        frame, recording, started = predicted.predictions, predicted.recording, predicted.started
        row: dict[str, object] = {"name": recording.name}
        if self.model.sampler.over_time:
            row["start"] = started.strftime("%Y-%m-%d %H:%M:%S") if started else None
            row["minutes"] = round(recording.time_s[-1] / 60, 1)
        row |= {self.model.task.unit: len(frame), "without a score": frame["score"].isna().sum()}
        if self.model.task.named_columns:
            row["commonest prediction"] = next(iter(frame["prediction"].mode()), None)
        else:
            row |= {"mean score": frame["score"].mean(), "highest score": frame["score"].max()}
        return row if predicted.events is None else row | {"events": len(predicted.events)}

    def values(self, gathered: Gathered) -> Mapping[str, Any]:
        """For the template, which also gets `model` and `gathered`. It may draw `figures`."""
        tables = {"What was read": pd.DataFrame(gathered.kept), "Events": gathered.events}
        return {"tables": {k: _shown(v) for k, v in tables.items() if v is not None and len(v)}}


class Gatherer:
    """Shows each recording to the task's page as it is predicted, and then writes the page."""

    def __init__(self, model: Model) -> None:
        self.page: PredictionPage = (defined_for(model.task, "PAGE") or PredictionPage)(model)
        self._seen: dict[str, list[tuple[Any, pd.DataFrame, pd.DataFrame | None]]] = {}

    def observer(self, source: str) -> Callable[[Recording, pd.DataFrame], None]:
        """The `observe` of `Model.predict`, for one input."""
        seen = self._seen.setdefault(source, [])

        def observe(recording: Recording, predictions: pd.DataFrame) -> None:
            predicted = Predicted(self.page.model, source, recording, predictions)
            seen.append((self.page.see(predicted), predictions, predicted.events))

        return observe

    def html(self, sources: Iterable[str], notes: Notes, refusals: Sequence[str]) -> str:
        """Of these inputs: one that failed part of the way is left out, as from the CSV file."""
        gathered = Gathered(notes=+notes, refusals=list(refusals))
        if seen := [one for source in sources for one in self._seen[source]]:
            kept, predictions, events = zip(*seen, strict=True)
            gathered.kept = list(kept)
            gathered.predictions = pd.concat(predictions, ignore_index=True)
            gathered.events = None if events[0] is None else pd.concat(events, ignore_index=True)
        values = {"model": self.page.model, "gathered": gathered, **self.page.values(gathered)}
        return render(self.page.template, **values)


def _shown(table: pd.DataFrame) -> tuple[list[list[str]], int]:
    """The headings and the first rows as text, and how many rows are left off."""

    def text(value: object) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, float):
            return np.format_float_positional(value, 3 if abs(value) < 1 else 1, trim="-")
        return str(value)

    table = table.dropna(axis="columns", how="all")
    rows = [list(map(text, row)) for row in table[:_MOST_ROWS].itertuples(index=False)]
    return [list(table.columns), *rows], len(table) - len(rows)
