"""A trained model's scores on labelled data that it was not trained on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from datamodules.errors import UserError
from datamodules.recordings import Notes, Recording
from datamodules.splits import group_key
from zoo.inference.pipeline import Pipeline
from zoo.tasks.scoring import Score, score, with_missed

TRAINED_ON = "recordings or tables that the model was trained on"


def evaluate(
    model: Pipeline, lots: Iterable[Sequence[Recording]], notes: Notes
) -> dict[str, Score]:
    frames, spellings = [], dict[tuple[str, ...], str]()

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
        frames.append(with_missed(model.tabulate(windows), model.task.missed(windows, labelled)))
    if not (frames := [frame for frame in frames if frame["target"].notna().any()]):
        raise UserError("Nothing here has a label to score against. See docs/data.md.")
    predictions = pd.concat(frames, ignore_index=True)
    if (
        not (scores := score(model.task, predictions))
        or next(iter(model.task.headings)) not in scores
    ):
        raise UserError("The task's score is not defined on this data: it has only one outcome.")
    return scores
