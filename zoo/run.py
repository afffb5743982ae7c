"""The one path from a config to a run folder: read, split, fit, save, score, report."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from datamodules.recordings import Notes
from datamodules.samplers import build_sampler
from datamodules.settings import Settings
from datamodules.sources import Source, build_source
from datamodules.splits import Split
from zoo import run_folder
from zoo.artifacts.folder import load_model, save_model
from zoo.artifacts.writing import replacing, write_json, write_table, write_text
from zoo.config import Config
from zoo.estimators import Context, Estimator, build_estimator
from zoo.model import Model
from zoo.prepare import Prepared
from zoo.progress import Progress
from zoo.reports import pages
from zoo.reports.summary import Summary
from zoo.scoring import baselines, score, with_missed
from zoo.tasks import Evidence, build_task
from zoo.tracking import Tracking


class _Seed(Settings):
    seed: int = Field(ge=0, lt=2**31)


def run(config: Config, names: Mapping[str, str], folder: Path) -> Summary:
    """Train, or resume, or just show a finished run. `names` are the task, model and data."""
    source, task = build_source(config["data"]), build_task(config["task"])
    split = Split.check(config["split"], "split")
    sampler = build_sampler(config["sampler"])
    tracking = Tracking.check(config["logger"], "logger")
    seed = _Seed.check({"seed": config["seed"]}, "").seed
    run_folder.check_settings(folder, config)
    estimator = build_estimator(config)

    progress, notes = Progress(), Counter[str]()
    with progress.bar("Reading"):
        source = source.settled(notes)
        dataset = source.load(notes)
        data = task.prepare(dataset, split, sampler, notes)
    del dataset

    with run_folder.claim(folder, config, data.split_fingerprint):
        if (folder / run_folder.METRICS).is_file():
            progress.say("This run is already finished.")
            summary = Summary.read(folder / run_folder.METRICS)
        else:
            progress.list_notes(notes)
            with tracking.open(folder, config) as logger:
                context = Context(folder / run_folder.CHECKPOINTS, seed, progress, logger)
                summary = _finish(source, data, estimator, context, names, notes, folder)
                logger.log_metrics(summary.flat())
            write_json(summary.plain(), folder / run_folder.METRICS)
    summary.show(folder)
    return summary


def _finish(
    source: Source,
    data: Prepared,
    estimator: Estimator,
    context: Context,
    names: Mapping[str, str],
    notes: Notes,
    folder: Path,
) -> Summary:
    started = time.perf_counter()
    unseen = estimator.fit(
        *data.sampler.for_training(data.train, data.validation, context.seed), context
    )
    fit_s = time.perf_counter() - started
    others = baselines(data, replace(context, folder=context.folder / "baselines", logger=None))

    with context.progress.bar("Scoring"), replacing(folder / run_folder.MODEL) as partial:
        task = data.task.calibrate(unseen, data.train, data.validation)
        save_model(Model(source.reader(), data.sampler, task, estimator, source.simulated), partial)
        # The score is that of the folder which will be shared, not of the object in memory.
        model = load_model(partial, estimator.device)
        started = time.perf_counter()
        predictions = {"model": model.task.tabulate(data.test, model.estimator.predict(data.test))}
        predict_s = time.perf_counter() - started
        for name, rival in (estimator.parts(data.test) | others).items():
            own = data.task.calibrate(rival.validation, data.train, data.validation)
            predictions[name] = own.tabulate(data.test, rival.test)
        predicted = predictions["model"]
        predictions = {name: with_missed(own, data.missed) for name, own in predictions.items()}
        summary = Summary.of(
            names,
            model,
            data,
            scores={name: score(task, frame) for name, frame in predictions.items()},
            notes=notes,
            fit_s=fit_s,
            predict_s=predict_s,
        )
        write_text(pages.card(summary, model), partial / "README.md")

    with context.progress.bar("Writing the report"):
        write_table(predicted, folder / run_folder.PREDICTIONS)
        if data.missed is not None:
            write_table(data.missed, folder / run_folder.MISSED)
        labelled = {summary.label(name): frame for name, frame in predictions.items()}
        figures = task.figures(Evidence(labelled, data, model.estimator.predict))
        figures += estimator.figures(data.test, task.examples(data.test))
        write_text(pages.report(summary, model, figures), folder / run_folder.REPORT)
    return summary
