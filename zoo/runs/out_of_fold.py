"""What a fold keeps for pooling: the predictions of its model and baselines, and raw scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from datamodules.windows import Windows
from zoo.runs.run_folder import FURTHER, OUT_OF_FOLD
from zoo.runtime.writing import replacing

_PREDICTOR, _RAW = "predictor:", "raw score:"  # no column of a task has a colon


@dataclass(frozen=True)
class OutOfFold:
    predictions: Mapping[str, pd.DataFrame]  # "model", then each baseline
    scores: pd.DataFrame  # the model's, before calibration; a column for each output
    missed: pd.DataFrame | None
    further: Mapping[str, pd.DataFrame]  # the same of the task's further windows, if it has any

    def save(self, folder: Path) -> None:
        """Parquet keeps names and types as they are, which CSV would not."""
        frames = dict(self.predictions)
        frames["model"] = frames["model"].join(self.scores.add_prefix(_RAW))
        table = _stacked(frames)
        table.attrs["missed"] = None if self.missed is None else self.missed.to_dict("list")
        with replacing(folder / OUT_OF_FOLD) as partial:
            table.to_parquet(partial, index=False)
        if self.further:
            with replacing(folder / FURTHER) as partial:
                _stacked(self.further).to_parquet(partial, index=False)

    @classmethod
    def read(cls, folder: Path) -> Self:
        table = pd.read_parquet(folder / OUT_OF_FOLD)
        missed = table.attrs.pop("missed")
        raw = [name for name in table if name.startswith(_RAW)]
        predictions = _apart(table.drop(columns=raw))
        further = _apart(pd.read_parquet(folder / FURTHER)) if (folder / FURTHER).is_file() else {}
        scores = table.loc[table[_PREDICTOR] == "model", raw]
        scores.columns = [name.removeprefix(_RAW) for name in raw]
        return cls(predictions, scores, None if missed is None else pd.DataFrame(missed), further)

    @classmethod
    def pool(cls, folds: Sequence[Self]) -> Self:
        """A baseline that some fold lacks is left out."""
        predictions = _pooled([fold.predictions for fold in folds])
        further = _pooled([fold.further for fold in folds if fold.further])
        scores = pd.concat([fold.scores for fold in folds], ignore_index=True)
        missed = [fold.missed for fold in folds if fold.missed is not None and len(fold.missed)]
        return cls(
            predictions,
            scores,
            pd.concat(missed, ignore_index=True) if missed else folds[0].missed,
            further,
        )

    def scores_for(self, windows: Windows) -> np.ndarray:
        """As a model of these windows gives them. A class that a fold's model lacked gets 0."""
        scores = self.scores.reindex(columns=list(windows.outputs)).fillna(0).to_numpy(float)
        return np.asarray(scores if windows.classes else scores[:, 0])


def _stacked(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=[_PREDICTOR, None]).reset_index(_PREDICTOR)


def _apart(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        name: rows.drop(columns=_PREDICTOR).reset_index(drop=True)
        for name, rows in table.groupby(_PREDICTOR, sort=False)
    }


def _pooled(folds: Sequence[Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    names = [name for fold in folds[:1] for name in fold if all(name in other for other in folds)]
    return {name: pd.concat([fold[name] for fold in folds], ignore_index=True) for name in names}
