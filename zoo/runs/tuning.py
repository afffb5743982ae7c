"""A search over settings by Optuna. It sees validation scores, and never the test fold."""

import contextlib
import hashlib
import math
import shutil
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import filelock
import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.storages.journal import JournalStorage
from optuna.trial import TrialState
from pydantic import model_validator

from datamodules.errors import UserError
from datamodules.settings import Settings
from zoo import config
from zoo.config.overrides import spell
from zoo.runs.journal import Journal
from zoo.runs.launchers.trials import TrialJob
from zoo.runtime.progress import Progress

JOURNAL, BEST = "journal.log", "best"
# These decide what is scored, or on what, so scores under two values cannot be compared.
_NOT_TUNED = (
    "task",
    "data",
    "split",
    "seed",
    "output_dir",
    "logger",
    "cache",
    "hydra",
    "experiment",
)
_OVERRIDES, _DATA, _PROBLEM = "overrides", "data", "problem"


class Range(Settings):
    """One entry of a search space."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: tuple[Any, ...] | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        ranged = self.low is not None and self.high is not None and self.low < self.high
        if ranged == bool(self.choices) or (self.log and not (self.low and self.low > 0)):
            raise ValueError("needs either choices, or a low below a high (above 0 with log).")
        return self

    def draw(self, trial: optuna.Trial, key: str) -> str:
        if self.choices:
            return str(trial.suggest_categorical(key, self.spelt))
        assert self.low is not None
        assert self.high is not None
        if isinstance(self.low, int) and isinstance(self.high, int):
            return str(trial.suggest_int(key, self.low, self.high, log=self.log))
        return f"{trial.suggest_float(key, self.low, self.high, log=self.log):.4g}"

    @property
    def spelt(self) -> list[str]:
        """The choices, or the ends, as an override writes them."""
        return [spell(value) for value in self.choices or (self.low, self.high)]


def check_space(values: Mapping[str, Any], overrides: list[str]) -> dict[str, Range]:
    space = {str(key): Range.check(value, str(key)) for key, value in values.items()}
    for key, choices in space.items():
        if key.partition(".")[0] in _NOT_TUNED:
            raise UserError(f"{key} cannot be tuned: it is not a part of the model.")
        for value in choices.spelt:
            config.check_keys([*overrides, f"{key}={value}"])
    if not space:
        raise UserError("The search space has no setting that is not fixed already.")
    return space


@dataclass(frozen=True)
class Search:
    """As a job, it is one worker: it takes trials until the journal holds enough."""

    folder: Path
    overrides: list[str]
    space: dict[str, Range]
    trials: int
    title: str = "A worker"
    nodes: int = 1
    devices: int = 1

    def open(self) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        storage = JournalStorage(Journal(self.folder / JOURNAL))
        with self._turn():
            return optuna.create_study(
                storage=storage,
                study_name="search",
                direction="maximize",
                pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=1),
                load_if_exists=True,
            )

    def begin(self, identity: Mapping[str, Any]) -> None:
        """Refuse a journal of another search. `identity` is the config without the space."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if copy := Journal(self.folder / JOURNAL).repair():
            Progress().say(
                f"{self.folder / JOURNAL} is damaged. The search goes on from its last sound line, "
                f"and {copy.name} keeps what it held."
            )
        study = self.open()
        identity = {**identity, "space": {k: v.plain() for k, v in self.space.items()}}
        if study.user_attrs.setdefault("identity", identity) != identity:
            raise UserError(
                f"{self.folder} holds a search with other settings. Choose another output_dir."
            )
        study.set_user_attr("identity", identity)

    def trial(self, overrides: list[str], folder: Path) -> TrialJob:
        settings, names = config.compose_named([*self.overrides, *overrides])
        settings["cache"]["dir"] = settings["cache"]["dir"] or str(self.folder / ".cache")
        return TrialJob(settings, names, folder, title=" ".join(overrides))

    def __call__(self) -> None:
        from zoo.runtime.process import prepare_process

        prepare_process()
        study, progress = self.open(), Progress()
        while taken := self._take(study):
            trial, overrides, lock = taken
            folder = self.folder / "trials" / str(trial.number)
            shutil.rmtree(folder, ignore_errors=True)  # of a trial that a damaged journal forgot
            with contextlib.ExitStack() as stack:
                stack.callback(lock.release)
                stack.callback(shutil.rmtree, folder, ignore_errors=True)
                outcome = self._run(study, trial, self.trial(overrides, folder))
            progress.say(
                f"Trial {trial.number}, {' '.join(overrides) or 'the defaults'}: {outcome}"
            )

    def best(self) -> optuna.trial.FrozenTrial:
        trials = self.open().trials
        if not (scored := [trial for trial in trials if trial.state == TrialState.COMPLETE]):
            problem = next((t.user_attrs[_PROBLEM] for t in trials if _PROBLEM in t.user_attrs), "")
            raise UserError(f"No trial was completed. {problem}")
        return max(scored, key=lambda trial: trial.value or 0)

    def table(self) -> list[dict[str, Any]]:
        return [
            {
                "trial": trial.number,
                "state": trial.state.name.lower(),
                "validation_score": trial.value if trial.state == TrialState.COMPLETE else None,
                "overrides": " ".join(trial.user_attrs.get(_OVERRIDES, [])),
            }
            for trial in self.open().trials
            if not _is_lost(trial)
        ]

    @staticmethod
    def overrides_of(trial: optuna.trial.FrozenTrial) -> list[str]:
        return list(trial.user_attrs[_OVERRIDES])

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with filelock.FileLock(self.folder / ".turn.lock"):
            yield

    def _lock(self, number: int) -> filelock.BaseFileLock:
        return filelock.FileLock(self.folder / "trials" / f"{number}.lock", blocking=False)

    def _take(
        self, study: optuna.Study
    ) -> tuple[optuna.Trial, list[str], filelock.BaseFileLock] | None:
        """A worker holds its trial's lock: a running trial with a free lock has lost its own."""
        with self._turn():
            again = None
            for old in study.get_trials(states=[TrialState.RUNNING]):
                with contextlib.suppress(filelock.Timeout), self._lock(old.number):
                    study.tell(old.number, state=TrialState.FAIL)
                    again = old
                    break
            counted = [trial for trial in study.trials if not _is_lost(trial)]
            if len(counted) >= self.trials:
                return None
            # Settings that have ended two workers, as by lack of memory, get no third try.
            lost = [t.params for t in study.trials if _is_lost(t)]
            if again and again.params and lost.count(again.params) < 2:
                study.enqueue_trial(again.params)
            with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):  # Optuna 4
                study.sampler = optuna.samplers.TPESampler(
                    seed=len(study.trials), n_startup_trials=6, constant_liar=True
                )
            trial = study.ask()
            (lock := self._lock(trial.number)).acquire()
            # The defaults are tried first, so a search never ends worse than it began.
            defaults = not any(earlier.user_attrs.get(_OVERRIDES) == [] for earlier in counted)
            overrides = (
                []
                if defaults
                else [f"{k}={dimension.draw(trial, k)}" for k, dimension in self.space.items()]
            )
            trial.set_user_attr(_OVERRIDES, overrides)
            return trial, overrides, lock

    def _run(self, study: optuna.Study, trial: optuna.Trial, planned: TrialJob) -> str:
        from zoo.runs.run import PreparedTrial
        from zoo.tasks.scoring import validation_score

        def report(step: int, loss: float) -> None:
            trial.report(-loss, step)
            if trial.should_prune() and trial.user_attrs[_OVERRIDES]:
                raise optuna.TrialPruned

        started = time.perf_counter()
        try:
            job = PreparedTrial(planned, Progress(quiet=True))
            self._require_same(study, job.data)
            value = validation_score(
                job.data, job.fit(replace(job.context, report=report, final=False))
            )
            if not math.isfinite(value):
                raise UserError("Its validation score is not defined.")
        except optuna.TrialPruned:
            study.tell(trial, state=TrialState.PRUNED)
            return "pruned"
        except _OtherData as error:
            raise UserError(str(error)) from None
        except (UserError, RuntimeError) as error:  # as a rate that diverges, or a GPU too small
            if not trial.user_attrs[_OVERRIDES]:
                raise
            trial.set_user_attr(_PROBLEM, str(error)[:300])
            study.tell(trial, state=TrialState.FAIL)
            return f"failed. {str(error)[:300]}"
        study.tell(trial, value)
        heading = next(iter(job.data.task.headings.values()))
        return f"validation {heading} {value:.4f}, in {time.perf_counter() - started:.0f} s"

    def _require_same(self, study: optuna.Study, data: Any) -> None:
        truth = data.task.truth(data.validation.index).to_csv(index=False)
        hashes = [data.split_fingerprint, hashlib.sha256(truth.encode()).hexdigest()]
        with self._turn():
            if _DATA not in study.user_attrs:
                study.set_user_attr(_DATA, hashes)
        known = study.user_attrs[_DATA]
        if hashes[0] != known[0]:
            raise _OtherData(
                f"{self.folder} holds a search on other data. Choose another output_dir."
            )
        if hashes[1] != known[1]:
            raise UserError("It changes which samples are scored, so it cannot be compared.")


def _is_lost(trial: optuna.trial.FrozenTrial) -> bool:
    """Its worker was killed. A trial that fails by itself records its problem."""
    return trial.state == TrialState.FAIL and _PROBLEM not in trial.user_attrs


class _OtherData(Exception):
    pass
