"""Groups dealt into training, validation and test, so that none is in two."""

import datetime
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, field_validator

from datamodules.errors import UserError
from datamodules.recordings import Notes, Recording
from datamodules.settings import Settings
from datamodules.tables.files import InputFile, natural_order
from datamodules.tables.parsing import read_named

ALL = "all"  # as `split.fold`: test on every fold, then fit on everything
_FOLDS, _FEWEST_GROUPS = 5, 3


def group_key(name: str) -> tuple[str, ...]:
    """Equal for spellings of one name: `V1`, `v1`, `v_01` and `v 1`."""
    words = re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=\D)[\W_]+(?=\D)", "", name.casefold()))
    return tuple(word.lstrip("0") or "0" for word in words) or (name,)


def with_one_spelling(recordings: Sequence[Recording], notes: Notes) -> list[Recording]:
    """Each group under the first of its spellings."""
    first: dict[tuple[str, ...], str] = {}
    written = dict.fromkeys(str(recording.group) for recording in recordings)
    names = {name: first.setdefault(group_key(name), name) for name in written}
    notes["other spellings of a group's name merged"] += len(names) - len(first)
    return [replace(each, group=names[str(each.group)]) for each in recordings]


@dataclass(frozen=True)
class Groups:
    train: list[str]
    validation: list[str]
    test: list[str]


class Split(Settings):
    """The `split` section of the config. With `fold="all"`, the test part is empty."""

    fold: NonNegativeInt | Literal["all"]
    folds: int | None = Field(ge=2)
    file: str | None
    seed: NonNegativeInt
    validation_share: float = Field(gt=0, lt=1)
    test_from: datetime.date | None = None
    pooled: bool = False  # this fold is scored together with the others, so it may lack a class
    few_groups: bool = False  # for fine-tuning: recordings stand in where groups are too few

    @field_validator("fold", mode="before")
    @classmethod
    def _one_message(cls, fold: Any) -> Any:
        if fold != ALL and not str(fold).isdecimal():
            raise ValueError(f"{fold} is neither a whole number from 0 nor {ALL}.")
        return fold

    def members(
        self, strata: Mapping[str, frozenset[str]], table: Path | None
    ) -> dict[int, list[str]]:
        """The groups of each fold that has any. Takes what a call does."""
        table = self._table(table)
        fold_of = self._read(table, strata) if table else self._deal(strata)
        listed = sorted(fold_of, key=natural_order)
        return {
            fold: [group for group in listed if fold_of[group] == fold]
            for fold in sorted(set(fold_of.values()))
        }

    def __call__(
        self, strata: Mapping[str, frozenset[str]], table: Path | None, notes: Notes
    ) -> Groups:
        """Split the groups, which are the keys of `strata`, whose values are the classes in each.

        `table` is the data's own fold table: it is used unless `file` or `folds` is set.
        """
        folds, table = self.members(strata, table), self._table(table)
        notes["groups that the fold table lacks left out"] += len(strata) - sum(
            map(len, folds.values())
        )
        test = [] if self.fold == "all" else folds.get(self.fold, [])
        others = [group for fold in folds.keys() - {self.fold} for group in folds[fold]]
        rest = {group: strata[group] for group in sorted(others, key=natural_order)}
        if not test and (self.fold != ALL or not folds):
            present = ", ".join(map(str, folds)) or "none"
            raise UserError(
                f"split.fold={self.fold} holds none of the data's groups"
                f"{f' in {table}' if table else ''}. Folds that do: {present}."
            )
        validation: set[str] = set()
        for members in self._shuffled(rest):
            count = max(1, round(len(members) * self.validation_share))
            validation.update(members[: min(count, len(members) - 1)])
        for group in [group for members in self._shuffled(rest) for group in members]:
            # Add a group that brings a class which validation lacks, if training can spare it.
            spared = [rest[other] for other in rest.keys() - validation - {group}]
            covered = frozenset().union(*(rest[chosen] for chosen in validation))
            if not rest[group] <= covered and rest[group] <= frozenset().union(*spared):
                validation.add(group)
        if not validation and not (self.few_groups and rest):
            raise UserError(
                f"Too few groups: {len(rest)} outside the test fold cannot give both training and "
                "validation a group of each kind. Add vehicles or people."
            )
        train = [group for group in rest if group not in validation]
        return Groups(train, [group for group in rest if group in validation], test)

    @property
    def row_folds(self) -> range:
        """The folds into which a table's rows are dealt."""
        if self.file:
            raise UserError("split.file deals groups, and a table has none. Use split.folds.")
        if self.test_from and self.fold:
            raise UserError("split.test_from makes one test set, so it needs split.fold=0.")
        return range(self.folds or _FOLDS)

    def rows(
        self, target: np.ndarray, days: np.ndarray | None, notes: Notes
    ) -> dict[str, np.ndarray]:
        """The rows of each part of a table. `target` is 0, 1 or NaN, and `days` count from 1970."""
        from sklearn.model_selection import StratifiedKFold, train_test_split

        rows, folds = np.flatnonzero(~np.isnan(target)), len(self.row_folds)
        if self.test_from:
            if days is None:
                raise UserError("split.test_from needs data.columns.date.")
            notes["rows without a date left out"] += int(np.isnan(days[rows]).sum())
            first = (self.test_from - datetime.date(1970, 1, 1)).days
            earlier, test = rows[days[rows] < first], rows[days[rows] >= first]
            earlier = earlier[np.argsort(days[earlier], kind="stable")]
            train, validation = np.split(
                earlier, [round(len(earlier) * (1 - self.validation_share))]
            )
        else:
            if self.fold not in (ALL, *range(folds)):
                raise UserError(f"split.fold={self.fold} is not among the {folds} folds, from 0.")
            if (rarer := np.bincount(target[rows].astype(int), minlength=2).min()) < max(10, folds):
                raise UserError(f"The rarer outcome has {rarer} rows, and needs {max(10, folds)}.")
            rest, test = rows, rows[:0]
            if self.fold != "all":
                dealer = StratifiedKFold(folds, shuffle=True, random_state=self.seed)
                dealt = list(dealer.split(rows, target[rows]))
                rest, test = (rows[part] for part in dealt[self.fold])
            count = int(np.clip(round(self.validation_share * len(rest)), 2, len(rest) - 2))
            train, validation = train_test_split(
                rest, test_size=count, stratify=target[rest], random_state=self.seed
            )
        return {"train": np.sort(train), "validation": np.sort(validation), "test": test}

    def _table(self, of_the_data: Path | None) -> Path | None:
        if self.file is not None:
            return Path(self.file).expanduser()
        return of_the_data if self.folds is None else None

    def _deal(self, strata: Mapping[str, frozenset[str]]) -> dict[str, int]:
        folds = self.folds or _FOLDS
        fewest = 2 if self.few_groups else _FEWEST_GROUPS
        if self.pooled or self.fold == ALL or self.few_groups:
            folds = min(folds, max(len(strata), fewest))  # with fewer groups, each is a fold
        if len(strata) < (needed := max(folds, fewest)):
            enough = len(strata) >= _FEWEST_GROUPS
            advice = f", or set split.folds={len(strata)}" if enough else ""
            raise UserError(
                f"Too few groups: the data has {len(strata)}, and {folds} folds with validation "
                f"need {needed}. Add vehicles or people{advice}."
            )
        order = [group for members in self._shuffled(strata) for group in members]
        return {group: position % folds for position, group in enumerate(order)}

    def _shuffled(self, strata: Mapping[str, frozenset[str]]) -> list[list[str]]:
        """The groups with each set of classes, in an order that only `seed` moves."""
        random = np.random.default_rng(self.seed)
        groups = sorted(strata, key=natural_order)
        return [
            random.permutation([group for group in groups if strata[group] == stratum]).tolist()
            for stratum in sorted(set(strata.values()), key=sorted)
        ]

    def _read(self, path: Path, groups: Collection[str]) -> dict[str, int]:
        if not path.is_file():
            raise UserError(f"split.file={path} is no file. It should be a group,fold table.")
        table = read_named(InputFile.at(path), {"group": [], "fold": []})
        numbers = table.numbers(["fold"])[0]
        table.require("fold", (numbers >= 0) & (numbers % 1 == 0), "is not a whole number")
        folds: dict[tuple[str, ...], int] = {}
        for group, fold in zip(table.identifiers("group").tolist(), map(int, numbers), strict=True):
            if folds.setdefault(group_key(group), fold) != fold:
                raise UserError(f"{path} puts group {group} in two folds. Keep one.")
        if self.folds not in (None, count := len(set(folds.values()))):
            raise UserError(f"{path} has {count} folds, not split.folds={self.folds}.")
        return {group: folds[key] for group in groups if (key := group_key(group)) in folds}
