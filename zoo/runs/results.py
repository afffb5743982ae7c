"""After a fit: the model folder, the test fold's scores, and the report."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.recordings import Notes
from datamodules.sources import Source
from datamodules.windows import Windows
from zoo.artifacts.folder import load_model, save_model
from zoo.artifacts.manifest import CARD
from zoo.estimators import Estimator, Rival
from zoo.inference.model import Model
from zoo.reports import pages
from zoo.reports.figures import Evidence, Figure
from zoo.reports.parts import part_figures
from zoo.reports.summary import FoldResult, Summary
from zoo.reports.tasks import task_figures
from zoo.runs import run_folder
from zoo.runs.baselines import baselines
from zoo.runs.out_of_fold import OutOfFold
from zoo.runs.trial import Trial
from zoo.runtime.context import Context
from zoo.runtime.writing import replacing, write_table, write_text
from zoo.tasks import Prepared, Task
from zoo.tasks.scoring import score, with_missed

Predictions = Mapping[str, pd.DataFrame]  # "model", then each baseline
STARTING = "starting model"


@dataclass(frozen=True)
class Fitted:
    """A trial whose estimator is fitted."""

    trial: Trial
    source: Source
    data: Prepared
    notes: Notes
    estimator: Estimator
    task: Task  # calibrated on the validation groups
    device: str
    fit_s: float

    def save(self, task: Task, folder: Path, of_folds: pd.DataFrame | None = None) -> Model:
        """Returns the model as read back: that one is scored, not the object in memory."""
        source, sampler = self.source, self.data.sampler
        task = task.measured(self.estimator.predict, self.data, of_folds)
        save_model(Model(source.reader(), sampler, task, self.estimator, source.simulated), folder)
        return load_model(folder, self.estimator.device)

    def summarise(
        self,
        model: Model,
        predictions: Predictions,
        further: Predictions,
        predict_s: float,
        folds: Sequence[FoldResult] = (),
    ) -> Summary:
        data, names = self.data, self.trial.names
        scores = {
            name: score(model.task, with_missed(frame, data.missed))
            for name, frame in predictions.items()
        }
        costs = self.fit_s, predict_s, self.device
        sets = model.task.further_scores(further["model"]) if further else {}
        return Summary.of(names, model, data, scores, self.notes, *costs, folds).with_sets(
            sets, model.task
        )

    def report(
        self,
        model: Model,
        summary: Summary,
        predictions: Predictions,
        further: Predictions,
        predict: Callable[[Windows], np.ndarray],
        shown: Windows,
    ) -> list[Figure]:
        """`predict` scores `data.test`. The figures of the estimator's parts draw on `shown`."""
        data, task, folder = self.data, model.task, self.trial.folder
        write_table(predictions["model"], folder / run_folder.PREDICTIONS)
        if data.missed is not None:
            write_table(data.missed, folder / run_folder.MISSED)
        labelled = {summary.label(k): with_missed(v, data.missed) for k, v in predictions.items()}
        figures, examples = [], shown.take(np.empty(0, int))
        if task.can_score(shown):
            others = {summary.label(name): frame for name, frame in further.items()}
            figures = task_figures(task, Evidence(labelled, data, predict, others))
            examples = task.examples(shown)
        figures += part_figures(self.estimator, shown, examples)
        write_text(pages.report(summary, model, figures), folder / run_folder.REPORT)
        return figures


def write_results(fitted: Fitted, context: Context) -> tuple[Summary, list[Figure]]:
    """Of a run with one test fold."""
    data, folder = fitted.data, fitted.trial.folder
    others = baselines(data, replace(context, folder=context.folder / "baselines"))

    with context.progress.bar("Scoring"), replacing(folder / run_folder.MODEL) as partial:
        model = fitted.save(fitted.task, partial)
        started = time.perf_counter()
        whole, *of_parts = model.estimator.predict_parts(data.test)
        predictions = {"model": model.task.tabulate(data.test, whole)}
        predict_s = time.perf_counter() - started
        if start := fitted.estimator.starting_model:
            predictions[STARTING] = start.task.tabulate(
                data.test, start.estimator.predict(data.test)
            )
        parts = zip(fitted.estimator.parts().items(), of_parts, strict=True)
        rivals = {name: Rival(validation, test) for (name, validation), test in parts} | others
        for name, rival in rivals.items():
            calibrated = data.task.calibrate(rival.validation, data.train, data.validation)
            predictions[name] = calibrated.tabulate(data.test, rival.test)
        further = _further(model, data, others["boosting"])
        summary = fitted.summarise(model, predictions, further, predict_s)
        write_text(pages.card(summary, model), partial / CARD)

    with context.progress.bar("Writing the report"):
        if fitted.trial.is_fold:
            scores = pd.DataFrame(whole, columns=list(data.train.outputs))
            OutOfFold(predictions, scores, data.missed, further).save(folder)
        figures = fitted.report(
            model, summary, predictions, further, model.estimator.predict, data.test
        )
    return summary, figures


def _further(model: Model, data: Prepared, boosting: Rival) -> Predictions:
    """Of the baselines' rows, only `score` is their own: they have no threshold here."""
    if (windows := data.further) is None or boosting.further is None:
        return {}
    own = model.task.tabulate_further(windows, model.estimator.predict(windows))
    boosted = boosting.further[:, -1] if windows.classes else boosting.further
    scores = {"boosting": boosted, **model.task.further_rules(windows)}
    return {"model": own} | {name: own.assign(score=score) for name, score in scores.items()}
