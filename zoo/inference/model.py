"""A trained model: recordings in, predictions out."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from datamodules.errors import Refuse, ResultWarning, UserError, stop
from datamodules.readers.apps import ROLES
from datamodules.readers.plain import plain_reader
from datamodules.recordings import Notes, Recording
from datamodules.samplers.arrays import cut_already
from datamodules.signals import AXES, TIME
from datamodules.sources import with_preset
from datamodules.windows import Windows
from zoo.inference.pipeline import Pipeline
from zoo.inference.stream import Stream

if TYPE_CHECKING:
    from zoo.tasks.scoring import Score
from zoo.inference.predictor import SERIOUS, Input, Observe, Predictor, chunks

SIMULATED = "The model was trained on simulated data."


class TooShort(UserError):
    pass


class Model(Predictor):
    """A trained model, as `zoo.load` gives it.

    Attributes:
        reader: reads the input files.
        sampler: converts and checks the signals, and cuts windows. `sampler.signals` lists the
            channels, their units and the rate.
        task: turns scores into answers, with the classes or the calibration.
        estimator: gives the scores.
        simulated: whether the training data was.
    """

    def predict(
        self,
        source: Input,
        *,
        notes: Notes | None = None,
        advance: Callable[[int], None] = lambda _: None,
        refuse: Refuse = stop,
        observe: Observe | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """A row for each window. One without usable data has no score, and names its `problem`.

        Args:
            source: a file, a folder, a zip, a DataFrame with a file's columns, or an array of
                (windows, channels, samples) in the model's units and rate.
            notes: a `collections.Counter` that receives what was repaired or left out. Without
                one, a `ResultWarning` tells of missing scores and impossible values.
            advance: called with the number of windows as they are done.
            refuse: called with the `UserError` of each recording that cannot be used; the others
                are still predicted. By default the error is raised.
            observe: called with each `Recording` that has predictions, and with those, while its
                signals are in memory. A long table is then read whole.
            settings: such as `columns` and `units`, for reading this input; and
                `alarms_per_hour`, which chooses the threshold of a model on driving.
        """
        frames = self._each(
            lambda _, frame: frame, source, notes, advance, refuse, observe, settings
        )
        if not frames:
            return self.no_predictions()
        predictions = pd.concat(frames, ignore_index=True).drop(columns="group", errors="ignore")
        # The truth is left out where it is unknown. An answer stays, even if it is always empty.
        empty = predictions.columns[predictions.isna().all()]
        return predictions.drop(columns=empty.difference(self.task.often_empty))

    def embed(self, source: Input, *, notes: Notes | None = None, **settings: Any) -> np.ndarray:
        """(windows, features): what the model's last step reads, for each row of `predict`.

        A window without usable data gives NaN. The arguments are those of `predict`.
        """
        parts = []
        with self._reading(notes, settings) as (model, counted):
            for _, windows in model._windows(source, counted, stop):
                if len(usable := windows.usable(Counter(), "")):
                    features = self.estimator.embed(usable)
                    parts.append(np.full((len(windows), features.shape[1]), np.nan, np.float32))
                    parts[-1][np.isin(windows.ends, usable.ends)] = features
        if not parts:
            raise UserError(f"The input gives no window: one needs {self.sampler.needs()}.")
        return np.concatenate(parts)

    def windows_of(self, array: object) -> Windows:
        """An array of (windows, channels, samples), checked against the training data."""
        with self._reading(None, {}) as (_, notes):
            return cut_already(array, self.sampler, notes)

    def events(
        self,
        source: Input,
        *,
        notes: Notes | None = None,
        advance: Callable[[int], None] = lambda _: None,
        refuse: Refuse = stop,
        observe: Observe | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """A row for each alarm, or each stretch of one mode. Takes what `predict` does."""
        nothing = self.events_of([], self.no_predictions())
        found = self._each(self.events_of, source, notes, advance, refuse, observe, settings)
        return pd.concat(found or [nothing], ignore_index=True)

    def submission(
        self,
        source: Input,
        *,
        notes: Notes | None = None,
        advance: Callable[[int], None] = lambda _: None,
        refuse: Refuse = stop,
        observe: Observe | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """The events as the label file of the model's format, if its reader can write one."""
        if (write := getattr(self.reader, "submission", None)) is None:
            raise UserError(f"This model reads data={self.reader.kind}, which has no submission.")
        with self._reading(notes, settings) as (model, counted):
            found = (
                (recordings, None if frame is None else self.task.events(frame, self.stride_s))
                for recordings, frame in model._predict(source, counted, advance, refuse, observe)
            )
            return write(found, self.stride_s)

    def contributions(self, source: Input, **options: Any) -> pd.DataFrame:
        """For `lethality`: `predict`, and each column's part of the logit of each score."""
        from zoo.inference.accidents.reasons import with_contributions

        return pd.concat(self._of_tables(with_contributions, [source], options))

    def effects(self, *sources: Input, **options: Any) -> pd.DataFrame:
        """For `lethality`: each factor's raw and adjusted fatal rates among all these accidents."""
        from zoo.inference.accidents import effects, records

        parts = self._of_tables(records.records, sources, options)
        return effects.effects(self, records.pooled(parts))

    def hot_spots(self, *sources: Input, **options: Any) -> pd.DataFrame:
        """For `lethality`: sections of road or cells of a map, the deadliest first."""
        from zoo.inference.accidents import hot_spots, records

        parts = self._of_tables(records.records, sources, options)
        return hot_spots.hot_spots(
            self.reading(site_km=options["site_km"]) if "site_km" in options else self,
            records.pooled(parts),
        )

    def _of_tables(
        self,
        make: Callable[[Pipeline, Recording, pd.DataFrame], pd.DataFrame],
        sources: Iterable[Input],
        options: dict[str, Any],
    ) -> list[pd.DataFrame]:
        """What `make` gives for each table of accidents, with its predictions."""
        from zoo.inference.accidents.factors import reader_of

        reader_of(self)
        made, also = [], options.pop("observe", None)

        def observe(table: Recording, predictions: pd.DataFrame) -> None:
            made.append(make(self, table, predictions))
            if also:
                also(table, predictions)

        for source in sources:
            self.predict(source, observe=observe, **options)
        return made

    def stream(self, **settings: Any) -> Stream:
        """Gives the same answers as samples arrive. `settings` are those of `predict`."""
        stream = Stream(self.reading(**settings))
        if self.simulated:
            warnings.warn(SIMULATED, ResultWarning, stacklevel=2)
        return stream

    def evaluate(
        self, source: Input, *, notes: Notes | None = None, ordinary: bool = False, **settings: Any
    ) -> dict[str, "Score"]:
        """The task's scores on labelled data, with intervals. Takes what `predict` does.

        With `ordinary`, the logs need no labels: nothing happened in them.
        """
        from zoo.inference.evaluation import driving_task, evaluate

        with self._reading(notes, settings) as (model, counted):
            lots = chunks(model._read(source, counted, stop))
            return evaluate(
                model, map(driving_task(model).ordinary, lots) if ordinary else lots, counted
            )

    def calibrate(
        self,
        *sources: Input,
        alarms_per_hour: float | None = None,
        notes: Notes | None = None,
        refuse: Refuse = stop,
        **settings: Any,
    ) -> "Model":
        """This model, with its false alarms measured on logs in which nothing happened.

        The arguments are those of `predict`. `roadzoo calibrate` also saves the result.
        """
        from zoo.inference.evaluation import calibrated

        with self._reading(notes, settings) as (model, counted):
            logs = (log for source in sources for log in model._read(source, counted, refuse))
            model = replace(self, task=calibrated(model, chunks(logs), counted, refuse))
        return model.reading(alarms_per_hour=alarms_per_hour)

    def reading(self, alarms_per_hour: float | None = None, **settings: Any) -> "Model":
        """This model with other settings for its reader. `kind="recordings"` reads plain tables.

        With `alarms_per_hour`, it has the threshold that raised so many on ordinary driving.
        """
        task = self.task if alarms_per_hour is None else self.task.at_rate(alarms_per_hour)
        settings = with_preset(
            settings, "recordings" if self.reader.over_time else self.reader.kind
        )
        reader, kind = self.reader, settings.pop("kind", self.reader.kind)
        channels = self.sampler.measured.channels
        if kind != reader.kind:
            if kind != "recordings" or not self.sampler.over_time:
                raise UserError(f"This model reads data={reader.kind}, not data={kind}.")
            reader = plain_reader(self.sampler.measured, self.sampler.has_sensor_sets)
        names = [channel.name for channel in channels]
        for name in settings.get("columns", ()) if self.sampler.over_time else ():
            if name not in (TIME, *AXES, *ROLES, *names):
                raise UserError(
                    f"data.columns.{name} has no effect: the model reads {', '.join(names)[:300]}."
                )
        return replace(self, reader=reader.with_settings(settings), task=task)

    @contextmanager
    def _reading(
        self, notes: Notes | None, settings: dict[str, Any]
    ) -> Iterator[tuple["Model", Notes]]:
        """The model with these settings, and its notes. Afterwards, says what must be known."""
        model, counted = self.reading(**settings), Counter[str]()
        try:
            yield model, counted
        finally:
            if notes is not None:
                notes.update(counted)
        if settings:
            model.reader.require_settings_used(counted)
        told = [f"{what}: {n:,}" for what, n in (+counted).items() if SERIOUS.search(what)]
        if settings.get("alarms_per_hour"):
            told += filter(SERIOUS.search, model.task.on_threshold(counted))
        for text in [*([SIMULATED] if self.simulated else []), *(told if notes is None else [])]:
            warnings.warn(text, ResultWarning, stacklevel=4)

    def _each(
        self,
        tabulate: Callable[[Sequence[Recording], pd.DataFrame], pd.DataFrame],
        source: Input,
        notes: Notes | None,
        advance: Callable[[int], None],
        refuse: Refuse,
        observe: Observe | None,
        settings: dict[str, Any],
    ) -> list[pd.DataFrame]:
        """What `tabulate` makes of some recordings at a time and their predictions, if anything."""
        refusals: list[UserError] = []

        def record(error: UserError) -> None:
            refuse(error)
            refusals.append(error)

        with self._reading(notes, settings) as (model, counted):
            found = model._predict(source, counted, advance, record, observe)
            tables = [tabulate(some, frame) for some, frame in found if frame is not None]
        if not tables and not refusals:
            raise TooShort(f"No recording is long enough: a window needs {self.sampler.needs()}.")
        return [table for table in tables if len(table)]
