"""Trials as jobs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from datamodules.errors import UserError
from zoo.runs.launchers import launch
from zoo.runs.trial import Trial


class TrialJob(Trial):
    """Imports nothing heavy until it is called, in the process that runs it."""

    def __call__(self) -> None:
        from zoo.runs.run import run
        from zoo.runtime.process import prepare_process

        prepare_process()
        run(self)


def launch_trials(
    trials: Sequence[TrialJob], settings: Mapping[str, Any], folder: Path
) -> list[str]:
    """As `launch`. The folds of all trials go side by side, and then the final fits."""
    if "kind" not in settings or not any(trial.has_folds for trial in trials):
        return launch(trials, settings, folder)

    from zoo.runs.folds import CrossValidation

    first, planned, failures = [], [], []
    for trial in trials:
        if not trial.has_folds:
            first.append(trial)
            continue
        try:
            planned.append(folds := CrossValidation.plan(trial))
        except (UserError, OSError) as error:
            failures.append(f"{trial.title}: {error}")
        else:
            first += [TrialJob(**vars(fold)) for fold in folds.unfinished()]
    failures += launch(first, settings, folder)
    finals = [TrialJob(**vars(folds.trial)) for folds in planned if not folds.unfinished()]
    return failures + launch(finals, settings, folder)
