"""The one path from a config to a run folder: read, split, fit, save, score, report."""

import functools
import importlib
import time
from dataclasses import replace

import numpy as np
from pydantic import Field

from datamodules.errors import UserError
from datamodules.recordings import Notes
from datamodules.settings import Settings
from datamodules.sources import Source
from zoo.artifacts.folder import load_model, save_model
from zoo.artifacts.manifest import CARD
from zoo.estimators import Rival
from zoo.estimators.neural import Neural
from zoo.inference.model import Model
from zoo.library.datamodule import DataModule
from zoo.library.module import Module
from zoo.library.preparation import Preparation
from zoo.library.recipes import estimator_for
from zoo.reports import pages
from zoo.reports.figures import Evidence, Figure
from zoo.reports.parts import part_figures
from zoo.reports.summary import Summary
from zoo.reports.tasks import task_figures
from zoo.runs import finished, instances, run_folder
from zoo.runs.baselines import baselines
from zoo.runs.ranks import Ranks, fitting
from zoo.runs.tracking import tracking
from zoo.runs.trial import Trial
from zoo.runtime.context import Context
from zoo.runtime.devices import choose_device
from zoo.runtime.progress import Progress
from zoo.runtime.writing import replacing, write_table, write_text
from zoo.tasks import Prepared
from zoo.tasks.scoring import score, with_missed


class _Seed(Settings):
    seed: int = Field(ge=0, lt=2**31)


class PreparedTrial:
    """A trial with its settings checked and its data read."""

    source: Source
    data: Prepared
    notes: Notes

    def __init__(self, trial: Trial, progress: Progress) -> None:
        plan, config = Preparation(trial.config), trial.config
        seed = _Seed.check({"seed": config["seed"]}, "").seed
        run_folder.check_settings(trial.folder, config)
        self.trial, self.estimator = trial, estimator_for(config)
        self.context = Context(
            trial.folder / run_folder.CHECKPOINTS,
            seed,
            progress,
            cache=plan.cache,
            callbacks=functools.partial(instances.callbacks, config["callbacks"]),
            lightning_classes=(Module, DataModule),
        )
        networks = any(isinstance(part, Neural) for part in self.estimator.walk())
        if self.context.callbacks(trial.folder) and not networks:
            raise UserError("callbacks have no effect, since this model trains no network.")
        # Before any long work: the baseline's library must load, and the device must run.
        importlib.import_module("zoo.classifiers.boosting")
        self.device = "" if finished.is_finished(trial.folder) else self._prove_device()
        plan.sampler = self.estimator.adapt(plan.sampler)
        with progress.bar("Reading"):
            self.source, self.data, self.notes = plan.read()

    def _prove_device(self) -> str:
        if not (choice := self.estimator.training_device()):
            if self.trial.config["trainer"]["accelerator"] in ("gpu", "cuda"):
                choose_device("cuda")
            return "cpu"
        count = self.trial.devices * self.trial.nodes
        return f"{count} processes, the first on {choice}" if count > 1 else str(choice)

    def fit(self, context: Context) -> np.ndarray:
        """Returns the validation scores."""
        parts = self.data.sampler.for_training(self.data.train, self.data.validation, context.seed)
        return self.estimator.fit(*parts, context)


def run(trial: Trial) -> Summary | None:
    """Train, or resume, or just show a finished run. Of several nodes, the first returns it."""
    tracking(trial.config["logger"])
    ranks = Ranks.of(trial)
    if not finished.is_finished(trial.folder):
        ranks.run(_work)
    elif not ranks.first:
        _work(trial, 0)  # only checks the settings and the data
    if ranks.first:
        return None
    summary = Summary.read(trial.folder / run_folder.METRICS)
    summary.show([trial.folder / name for name in run_folder.RESULTS])
    return summary


def _work(trial: Trial, rank: int) -> None:
    folder, progress = trial.folder, Progress(quiet=rank > 0)
    job = PreparedTrial(trial, progress)
    if rank:
        run_folder.check_data(folder, job.data.split_fingerprint)
        if job.estimator.training_device():  # only networks share their work
            with fitting(trial):
                job.fit(job.context)
        return
    with run_folder.claim(folder, trial.config, job.data.split_fingerprint):
        finished.reopen_if_damaged(folder, progress)
        if (folder / run_folder.METRICS).is_file():
            progress.say("This run is already finished.")
            return
        progress.list_notes(job.notes)
        if job.device != "cpu":
            progress.say(f"Device: {job.device}.")
        with tracking(trial.config["logger"]).open(trial, progress) as tracker:
            started = time.perf_counter()
            with fitting(trial):
                unseen = job.fit(replace(job.context, logger=tracker.logger))
            summary, figures = _finish(job, unseen, time.perf_counter() - started)
            tracker.record(summary, figures, job.estimator.training_samples())
        finished.finish(folder, summary)


def _finish(job: PreparedTrial, unseen: np.ndarray, fit_s: float) -> tuple[Summary, list[Figure]]:
    data, estimator, context, folder = job.data, job.estimator, job.context, job.trial.folder
    others = baselines(data, replace(context, folder=context.folder / "baselines"))

    with context.progress.bar("Scoring"), replacing(folder / run_folder.MODEL) as partial:
        task = data.task.calibrate(unseen, data.train, data.validation)
        save_model(
            Model(job.source.reader(), data.sampler, task, estimator, job.source.simulated), partial
        )
        # The score is that of the folder which will be shared, not of the object in memory.
        model = load_model(partial, estimator.device)
        started = time.perf_counter()
        whole, *of_parts = model.estimator.predict_parts(data.test)
        predicted = model.task.tabulate(data.test, whole)
        predict_s, predictions = time.perf_counter() - started, {"model": predicted}
        parts = zip(estimator.parts().items(), of_parts, strict=True)
        rivals = {name: Rival(validation, test) for (name, validation), test in parts} | others
        for name, rival in rivals.items():
            own = data.task.calibrate(rival.validation, data.train, data.validation)
            predictions[name] = own.tabulate(data.test, rival.test)
        predictions = {name: with_missed(own, data.missed) for name, own in predictions.items()}
        scores = {name: score(task, frame) for name, frame in predictions.items()}
        summary = Summary.of(
            job.trial.names, model, data, scores, job.notes, fit_s, predict_s, job.device
        )
        write_text(pages.card(summary, model), partial / CARD)

    with context.progress.bar("Writing the report"):
        write_table(predicted, folder / run_folder.PREDICTIONS)
        if data.missed is not None:
            write_table(data.missed, folder / run_folder.MISSED)
        labelled = {summary.label(name): frame for name, frame in predictions.items()}
        figures = task_figures(task, Evidence(labelled, data, model.estimator.predict))
        figures += part_figures(estimator, data.test, task.examples(data.test))
        write_text(pages.report(summary, model, figures), folder / run_folder.REPORT)
    return summary, figures
