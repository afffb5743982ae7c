"""The one path from a config to a run folder: read, split, fit, save, score, report."""

import importlib
import time
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from datamodules.errors import UserError
from datamodules.recordings import Notes
from datamodules.settings import Settings
from datamodules.sources import Source
from datamodules.windows import Windows
from zoo.estimators.neural import Neural
from zoo.library.datamodule import DataModule
from zoo.library.module import Module
from zoo.library.preparation import Preparation
from zoo.library.recipes import estimator_for
from zoo.reports.summary import Summary
from zoo.runs import finished, instances, run_folder
from zoo.runs.folds import CrossValidation
from zoo.runs.pooling import write_pooled_results
from zoo.runs.ranks import Ranks, fitting
from zoo.runs.results import Fitted, write_results
from zoo.runs.tracking import tracking
from zoo.runs.trial import Trial
from zoo.runtime.context import Context
from zoo.runtime.devices import choose_device
from zoo.runtime.progress import Progress
from zoo.tasks import Prepared


class _Seed(Settings):
    seed: int = Field(ge=0, lt=2**31)


class PreparedTrial:
    """A trial with its settings checked and its data read."""

    source: Source
    data: Prepared
    notes: Notes
    validation: Windows  # after `fit`: the windows whose scores it returned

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
            callbacks=partial(instances.callbacks, config["callbacks"]),
            lightning_classes=(Module, DataModule),
        )
        networks = any(isinstance(part, Neural) for part in self.estimator.walk())
        if self.context.callbacks(trial.folder) and not networks:
            raise UserError("callbacks have no effect, since this model trains no network.")
        # Before any long work: the baseline's library must load, and the device must run.
        importlib.import_module("zoo.classifiers.boosting")
        self.device = "" if finished.is_finished(trial.folder) else self._prove_device()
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
        resample = self.data.sampler.for_training
        train, validation = resample(self.data.train, self.data.validation, context.seed)
        if self.trial.has_folds:
            # The validation samples are learned from too, so they need the same mix of classes.
            validation, train = resample(validation, train, context.seed)
            context = replace(context, use_all_groups=True)
        self.validation = validation
        return self.estimator.fit(train, validation, context)


def run(trial: Trial) -> Summary | None:
    """Train, or resume, or just show a finished run. Of several nodes, the first returns it."""
    tracking(trial.config["logger"])
    ranks, folds = Ranks.of(trial), None
    if trial.has_folds:
        folds = CrossValidation.plan(trial)
        for fold in folds.unfinished():
            run(fold)
    if not finished.is_finished(trial.folder):
        ranks.run(partial(_work, folds=folds))
    elif not ranks.first:
        _work(trial, 0, folds)  # only checks the settings and the data
    if ranks.first:
        return None
    summary = Summary.read(trial.folder / run_folder.METRICS)
    if trial.is_fold:
        Progress().say(f"{trial.folder}: {summary.in_brief()}")
    else:
        summary.show([trial.folder / name for name in run_folder.RESULTS])
    return summary


def _work(trial: Trial, rank: int, folds: CrossValidation | None) -> None:
    folder, progress = trial.folder, Progress(quiet=rank > 0)
    job = PreparedTrial(trial, progress)
    data_sha256 = folds.data_sha256 if folds else job.data.split_fingerprint
    if rank:
        run_folder.check_data(folder, data_sha256)
        if job.estimator.training_device():  # only networks share their work
            with fitting(trial):
                job.fit(job.context)
        return
    with run_folder.claim(folder, trial.config, data_sha256):
        finished.reopen_if_damaged(folder, progress)
        if (folder / run_folder.METRICS).is_file():
            progress.say("This run is already finished.")
            return
        if folds:
            progress.say("The final model, on all the data:")
        if not trial.is_fold:
            progress.list_notes(job.notes)
        if job.device != "cpu":
            progress.say(f"Device: {job.device}.")
        with tracking(trial.config["logger"]).open(trial, progress) as tracker:
            started = time.perf_counter()
            with fitting(trial):
                unseen = job.fit(replace(job.context, logger=tracker.logger))
            fit_s = time.perf_counter() - started
            task = job.estimator.calibrated(job.data.task, unseen, job.data.train, job.validation)
            fitted = Fitted(
                trial, job.source, job.data, job.notes, job.estimator, task, job.device, fit_s
            )
            if folds:
                summary, figures = write_pooled_results(fitted, folds, progress)
            else:
                summary, figures = write_results(fitted, job.context)
            tracker.record(summary, figures, job.estimator.training_samples())
        finished.finish(folder, summary)
