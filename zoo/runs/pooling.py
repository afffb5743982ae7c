"""After the final fit of `split.fold=all`: its model folder, and the folds' pooled scores."""

from collections.abc import Mapping
from dataclasses import replace

from datamodules.errors import UserError
from datamodules.windows import Windows
from zoo.artifacts.folder import load_model
from zoo.artifacts.manifest import CARD
from zoo.library.preparation import Preparation
from zoo.reports import pages
from zoo.reports.figures import Figure
from zoo.reports.summary import FoldResult, Summary
from zoo.runs import run_folder
from zoo.runs.folds import CrossValidation
from zoo.runs.out_of_fold import OutOfFold
from zoo.runs.results import Fitted
from zoo.runs.trial import Trial
from zoo.runtime.progress import Progress
from zoo.runtime.writing import replacing, write_text


def write_pooled_results(
    fitted: Fitted, plan: CrossValidation, progress: Progress
) -> tuple[Summary, list[Figure]]:
    data, trials = fitted.data, plan.folds()
    results = [_result(trial, plan.groups[fold], fitted) for fold, trial in trials.items()]
    each = {fold: OutOfFold.read(trial.folder) for fold, trial in trials.items()}
    pooled = OutOfFold.pool(list(each.values()))
    predictions = pooled.predictions
    # Every group was tested, in one fold or another.
    tested = replace(data, test=data.train.join(data.validation), missed=pooled.missed)

    with progress.bar("Scoring"), replacing(fitted.trial.folder / run_folder.MODEL) as partial:
        scores = pooled.scores_for(data.train)
        task = fitted.task
        if not fitted.estimator.keeps_calibration:
            task = task.calibrate_out_of_fold(scores, predictions["model"], data)
        model = fitted.save(task, partial, pooled.further.get("model"))
        predict_s = sum(result.predict_s or 0 for result in results)
        summary = replace(fitted, data=tested).summarise(
            model, predictions, pooled.further, predict_s, results
        )
        remarks = [*summary.remarks, *_unseen_classes(each, data.train)]
        summary = summary.model_copy(update={"remarks": remarks})
        write_text(pages.card(summary, model), partial / CARD)

    with progress.bar("Writing the report"):
        # Figures that try a model on test windows need one that has not learned from them.
        first = next(iter(trials.values()))
        predict = load_model(
            first.folder / run_folder.MODEL, model.estimator.device
        ).estimator.predict
        fitted = replace(
            fitted, data=replace(tested, test=Preparation(first.config).read()[1].test)
        )
        return summary, fitted.report(
            model, summary, predictions, pooled.further, predict, data.validation
        )


def _result(trial: Trial, groups: list[str], fitted: Fitted) -> FoldResult:
    summary = Summary.read(trial.folder / run_folder.METRICS)
    if (summary.data_sha256, summary.split["test"].groups) != (fitted.data.fingerprint, groups):
        raise UserError(
            f"{trial.folder} holds a run on other data: the files or the fold table have changed. "
            "Choose another output_dir."
        )
    return summary.as_fold(fitted.data.task, run_folder.recorded_data(trial.folder))


def _unseen_classes(folds: Mapping[int, OutOfFold], train: Windows) -> list[str]:
    return [
        f"Only fold {number} has {', '.join(unseen)}. Its model could not give that answer, so "
        "each such case counts as an error. The final model can."
        for number, fold in folds.items()
        if (unseen := [name for name in train.outputs if name not in fold.scores])
    ]
