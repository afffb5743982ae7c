"""A trained model's scores on labelled data that it was not trained on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from datamodules.errors import Refuse, UserError
from datamodules.recordings import Notes, Recording
from datamodules.sensors import SENSORS_COLUMN
from datamodules.splits import group_key
from zoo.inference.pipeline import Pipeline
from zoo.tasks.alarms import WATCHED
from zoo.tasks.driving import DrivingTask
from zoo.tasks.scoring import Score, score, with_missed

TRAINED_ON = "recordings or tables that the model was trained on"


def evaluate(
    model: Pipeline, lots: Iterable[Sequence[Recording]], notes: Notes
) -> dict[str, Score]:
    frames, calm, spellings = [], [], dict[tuple[str, ...], str]()

    def group_of(recording: Recording) -> str:
        """Without groups, the bootstrap draws recordings."""
        name = recording.group
        return spellings.setdefault(group_key(name), name) if name else recording.name

    for lot in lots:
        recordings = [replace(each, group=group_of(each)) for each in lot]
        notes[TRAINED_ON] += model.sampler.count_trained_on(recordings)
        windows = model.task.label(model.sampler(recordings, notes), recordings)
        windows = windows.usable(notes, f"{model.task.unit} left out")
        labelled = [each for each in recordings if each.events is not None]
        known = windows.index["target"].notna()
        if model.task.scores_unlabelled:
            known = windows.index["recording"].isin([each.name for each in labelled])
        notes[f"{model.task.unit} without a label left out"] += int((~known).sum())
        windows = windows.take(known.to_numpy())
        if isinstance(model.task, DrivingTask):
            calm += [each.name for each in labelled if model.task.timed_events(each) == []]
        frames.append(with_missed(model.tabulate(windows), model.task.missed(windows, labelled)))
    if not (frames := [frame for frame in frames if frame["target"].notna().any()]):
        raise UserError(
            "Nothing here has a label to score against. See docs/data.md. "
            "Logs in which nothing happened need the label calm, or --ordinary."
        )
    predictions = pd.concat(frames, ignore_index=True)
    if calm and isinstance(model.task, DrivingTask):
        ordinary = predictions[predictions["recording"].isin(calm)]
        alarms = model.task.alarm_scores(ordinary.assign(**{WATCHED: model.stride_s}))
        return (
            alarms if len(ordinary) == len(predictions) else score(model.task, predictions) | alarms
        )
    if next(iter(model.task.headings)) not in (scores := score(model.task, predictions)):
        raise UserError("The task's score is not defined on this data: it has only one outcome.")
    return scores


def driving_task(model: Pipeline) -> DrivingTask:
    if not (isinstance(model.task, DrivingTask) and model.task.raises_alarms):
        raise UserError("This model raises no alarms. New ones of the two tasks on driving do.")
    return model.task


def calibrated(
    model: Pipeline, lots: Iterable[Sequence[Recording]], notes: Notes, refuse: Refuse
) -> DrivingTask:
    """The model's task, with the curves of alarms on these logs, in which nothing happened."""
    task, frames, seen = driving_task(model), [], set[str]()
    for lot in lots:
        recordings = []
        for recording in task.ordinary(lot):
            if (mark := model.sampler.mark(recording)) in seen:
                notes["second copies of a recording left out"] += 1
            else:
                seen.add(mark)
                recordings.append(recording)
        notes[TRAINED_ON] += model.sampler.count_trained_on(recordings)
        windows = task.label(model.sampler(recordings, notes, refuse=refuse), recordings)
        if len(windows := windows.usable(notes, "windows left out")):
            frame = task.tabulate_further(windows, model.estimator.predict(windows))
            frames.append(frame[["recording", "time_s", "score", SENSORS_COLUMN, WATCHED]])
    if not frames:
        raise UserError(f"The input gives no window: one needs {model.sampler.needs()}.")
    return task.measure(pd.concat(frames, ignore_index=True))
