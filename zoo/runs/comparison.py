"""Finished runs side by side: folds pooled, seeds averaged, and differences paired."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from datamodules.errors import UserError
from zoo.config.overrides import spell
from zoo.reports.summary import Summary
from zoo.runs.stored import Run
from zoo.tasks.scoring import Score, intervals, resample


@dataclass
class Entry:
    """One recipe: for each seed, the runs that cover its folds."""

    seeds: dict[int, list[Run]]
    name: str = ""

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.seeds.values() for run in runs]

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0].settings

    @property
    def folds(self) -> list[int]:
        return _folds(next(iter(self.seeds.values())))

    @cached_property
    def by_seed(self) -> dict[int, pd.DataFrame]:
        """The predictions of all folds."""
        return {
            seed: pd.concat([run.predictions() for run in runs], ignore_index=True)
            for seed, runs in self.seeds.items()
        }

    @property
    def predictions(self) -> pd.DataFrame:
        """Of the first seed."""
        return next(iter(self.by_seed.values()))

    @cached_property
    def _resampled_seeds(self) -> list[tuple[pd.Series, pd.DataFrame]]:
        return [resample(self.runs[0].task, frame) for frame in self.by_seed.values()]

    @cached_property
    def resampled(self) -> tuple[pd.Series, pd.DataFrame]:
        """The mean over the seeds. All are scored on the same resamples, so pairs stay pairs."""
        wholes, draws = zip(*self._resampled_seeds, strict=True)
        whole = pd.DataFrame(wholes).mean(skipna=False).dropna()
        return whole, pd.concat(draws)[whole.index].groupby(level=0).mean()

    @cached_property
    def scores(self) -> dict[str, Score]:
        return intervals(*self.resampled)

    @property
    def spread(self) -> dict[str, float]:
        """Each score's standard deviation over the seeds; NaN for one seed."""
        wholes = pd.DataFrame([whole for whole, _ in self._resampled_seeds])
        return dict(wholes[list(self.scores)].std())

    @property
    def score(self) -> Score:
        """The task's own."""
        return next(iter(self.scores.values()))

    def minus(self, other: Entry) -> Score:
        (whole, drawn), (other_whole, other_drawn) = self.resampled, other.resampled
        return next(iter(intervals(whole[:1] - other_whole[:1], drawn - other_drawn).values()))

    @property
    def costs(self) -> dict[str, float]:
        """Means over the folds and seeds."""
        rows = [
            {
                "fit_s": fold.fit_s,
                "predict_ms": None
                if fold.predict_s is None
                else 1000 * fold.predict_s / fold.windows,
                "size_mb": run.size_mb,
            }
            for run in self.runs
            for fold in run.folds
        ]
        return dict(pd.DataFrame(rows, dtype=float).mean())


def verdict(difference: Score) -> str:
    if difference.low is None or difference.high is None:
        return "too few groups to tell"
    if difference.low <= 0 <= difference.high or not round(difference.value, 3):
        return "tie"
    return "worse" if difference.high < 0 else "better"


def compare(runs: Sequence[Run]) -> list[Entry]:
    """The recipes, best first. Refuses runs whose scores do not measure the same thing."""
    _require_same_data(runs)
    recipes: dict[str, dict[int, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        key = json.dumps([run.summary.model, run.settings], sort_keys=True)
        recipes[key][run.seed].append(run)
    entries = [
        Entry({seed: _each_fold_once(seeds[seed]) for seed in sorted(seeds)})
        for seeds in recipes.values()
    ]
    _name(entries)
    _require_same_tests(entries)
    return sorted(entries, key=lambda entry: -entry.score.value)


def sweeps(entries: Sequence[Entry]) -> dict[str, list[list[Entry]]]:
    """For each numeric setting, the sets of recipes that differ in nothing else, in its order."""
    found: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        for key, value in entry.settings.items():
            if type(value) in (int, float):
                rest = [entry.runs[0].summary.model, entry.settings | {key: None}]
                found[key][json.dumps(rest, sort_keys=True)].append(entry)
    curves = {
        key: [
            sorted(line, key=lambda e: e.settings[key]) for line in lines.values() if len(line) > 1
        ]
        for key, lines in found.items()
    }
    return {key: lines for key, lines in curves.items() if lines}


def _each_fold_once(runs: Sequence[Run]) -> list[Run]:
    """Of one recipe and seed. A run of all folds stands for any single one."""
    chosen: list[Run] = []
    for run in sorted(runs, key=lambda run: (-len(run.folds), run.folds[0].fold)):
        if not set(_folds([run])) & set(_folds(chosen)):
            chosen.append(run)
    return chosen


def _folds(runs: Sequence[Run]) -> list[int]:
    return [fold.fold for run in runs for fold in run.folds]


def _require_same_data(runs: Sequence[Run]) -> None:
    hashed = [run for run in runs if run.summary.data_sha256] or runs
    first_of_fold: dict[int, tuple[Run, str]] = {}
    first_of_group: dict[str, tuple[Run, int]] = {}
    for run in runs:
        if run.summary.task != runs[0].summary.task:
            _refuse(runs[0].folder, run.folder, "their tasks differ")
        if run.summary.data_sha256 not in (None, hashed[0].summary.data_sha256):
            _refuse(hashed[0].folder, run.folder, "their data differs")
        for fold in run.folds:
            twin, split_sha256 = first_of_fold.setdefault(fold.fold, (run, fold.split_sha256))
            if fold.split_sha256 != split_sha256:
                what = "splits" if run.summary.data_sha256 else "data or splits"
                _refuse(twin.folder, run.folder, f"their {what} differ")
            for group in fold.groups:
                twin, number = first_of_group.setdefault(group, (run, fold.fold))
                if number != fold.fold:
                    _refuse(twin.folder, run.folder, "their splits differ")


def _require_same_tests(entries: Sequence[Entry]) -> None:
    """Every seed of every recipe must have been tested on the same windows."""
    first, task = entries[0], entries[0].runs[0].task
    if "row" in first.predictions and not first.predictions["row"].is_unique:
        _refuse(first.runs[0].folder, first.runs[-1].folder, "their splits differ")

    def name(entry: Entry, seed: int) -> str:
        return f"{entry.name} seed={seed}" if len(entry.seeds) > 1 else entry.name

    expected = task.truth(first.predictions)
    for entry in entries:
        for seed, runs in entry.seeds.items():
            names = name(first, next(iter(first.seeds))), name(entry, seed)
            if _folds(runs) != first.folds:
                folds = (", ".join(map(str, listed)) for listed in (first.folds, _folds(runs)))
                _refuse(*names, f"their splits differ, with folds {' against '.join(folds)}")
            if not expected.equals(task.truth(entry.by_seed[seed])):
                _refuse(*names, "their data was cut or labelled differently")


def _refuse(one: object, other: object, reason: str) -> None:
    raise UserError(f"{one} and {other} cannot be ranked together: {reason}. Report them apart.")


def _name(entries: Sequence[Entry]) -> None:
    """The model, and the settings that tell its recipes apart: not those that most share."""
    by_model = defaultdict(list)
    for entry in entries:
        by_model[entry.runs[0].summary.model].append(entry)
    for model, rivals in by_model.items():
        keys = dict.fromkeys(key for entry in rivals for key in entry.settings)
        differing = [key for key in keys if len({repr(e.settings.get(key)) for e in rivals}) > 1]
        # What only some have follows from the choice of a group, whose kind says it all.
        common = [key for key in differing if all(key in entry.settings for entry in rivals)]
        kinds = [key for key in differing if key.endswith(".kind")]
        chosen = tuple(key.removesuffix("kind") for key in kinds)
        brief = kinds + [key for key in common if not key.startswith(chosen)]
        for shown in (brief, differing):
            for entry in rivals:
                words = [
                    f"{key.removesuffix('.kind')}={spell(entry.settings[key])}"
                    for key in shown
                    if key in entry.settings and not _is_usual(key, entry, rivals)
                ]
                entry.name = " ".join([model, *words])
            if len({entry.name for entry in rivals}) == len(rivals):
                break
    if len({entry.runs[0].summary.caveat for entry in entries}) > 1:
        for entry in entries:
            entry.name += entry.runs[0].summary.caveat


def heading(entries: Sequence[Entry]) -> Summary:
    """A summary whose title holds for all. A caveat that only some have is in their names."""
    caveats = {entry.runs[0].summary.caveat for entry in entries}
    return entries[0].runs[0].summary.model_copy(update={"caveat": ""} if len(caveats) > 1 else {})


def _is_usual(key: str, entry: Entry, entries: Sequence[Entry]) -> bool:
    return (
        sum(other.settings.get(key) == entry.settings[key] for other in entries) > len(entries) / 2
    )
