"""`split.fold=all`: an ordinary run for each fold, inside the folder of the final fit."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

from datamodules.errors import UserError
from zoo.library.preparation import Preparation
from zoo.library.recipes import estimator_for
from zoo.runs import run_folder
from zoo.runs.finished import is_finished
from zoo.runs.trial import Trial


@dataclass(frozen=True)
class CrossValidation:
    trial: Trial
    groups: dict[int, list[str]]  # of each fold
    fingerprint: str  # of the data

    @classmethod
    def plan(cls, trial: Trial) -> Self:
        """Reads the data to find its folds. Refuses a folder with other settings or data."""
        preparation = Preparation(trial.config)
        run_folder.check_settings(trial.folder, trial.config)
        estimator_for(trial.config)  # so that a wrong setting is named once, before any reading
        _, dataset, _ = preparation.load()
        groups = preparation.task.folds(dataset, preparation.split)
        if len(groups) < 2:
            raise UserError(
                f"split.fold=all needs two folds or more, and the fold table gives the data's "
                f"groups {len(groups)}. Correct it, or set split.folds=5 to deal new folds."
            )
        planned = cls(trial, groups, dataset.fingerprint())
        run_folder.check_data(trial.folder, planned.data_sha256)
        for fold in planned.unfinished():
            run_folder.check_settings(fold.folder, fold.config)
        run_folder.write_record(trial.folder, trial.config, planned.data_sha256)
        return planned

    @property
    def data_sha256(self) -> str:
        """Of the data, and of how it is dealt into folds."""
        return hashlib.sha256(f"{self.fingerprint}{self.groups}".encode()).hexdigest()

    def folds(self) -> dict[int, Trial]:
        trial = self.trial
        return {
            fold: replace(
                trial,
                config=trial.config
                | {"split": trial.config["split"] | {"fold": fold, "pooled": True}},
                folder=trial.folder / run_folder.FOLDS / f"fold{fold}",
                sweep=trial.sweep or trial.folder.resolve().name,
                title=f"{trial.title}, fold {fold}",
            )
            for fold in self.groups
        }

    def unfinished(self) -> list[Trial]:
        """The folds that must still run. A finished whole needs its folds no longer."""
        if is_finished(self.trial.folder):
            return []
        return [fold for fold in self.folds().values() if not is_finished(fold.folder)]
