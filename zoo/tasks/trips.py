"""What the tasks share that tell from a phone how its owner travels, and keep a diary of it."""

from abc import abstractmethod
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat

from datamodules.recognition import Fit
from datamodules.recordings import Recording
from zoo.tasks import Prepared, diary
from zoo.tasks.classification import Classification, labels_of

STILL = "still"
_FLOOR = 0.04  # added to each probability, so that a few sure windows cannot make a change
_STOPS = 0.1  # how much of the probability of `still` also speaks for a stop during a ride
_FORGOTTEN_S = 120.0  # the cost of a change falls to a third over a gap of this length


def probability_column(name: str) -> str:
    return f"{name}_probability"


class Trips(Classification):
    label_column = "mode"

    vulnerable: tuple[str, ...]
    change_cost: NonNegativeFloat = 25.0

    @property
    @abstractmethod
    def known_labels(self) -> Collection[str]: ...

    def is_vulnerable(self, name: str) -> bool:
        """Of a class."""
        return name in self.vulnerable

    def suits(self, recordings: Sequence[Recording]) -> Fit:
        phone = any("acc_x" in recording.signals for recording in recordings)
        return Fit.SURE if phone and labels_of(recordings) & {*self.known_labels} else Fit.NO

    def remarks(self, data: Prepared) -> list[str]:
        raw_axes = (
            "With sampler.gravity=false nothing shows which way is up, so the model reads the "
            "phone's own axes, and its answers depend on how the phone is held."
        )
        return super().remarks(data) + ([] if data.sampler.fitted.gravity else [raw_axes])

    def probability_columns(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """That of a vulnerable mode, then that of each class."""
        vulnerable = scores[:, list(map(self.is_vulnerable, self.names))].sum(axis=1)
        each = dict(zip(map(probability_column, self.names), scores.T, strict=True))
        return {"vru_probability": vulnerable} | each

    def probabilities(self, predictions: pd.DataFrame) -> np.ndarray:
        """(windows, classes), from the columns of `answers`."""
        return predictions[list(map(probability_column, self.names))].to_numpy(float)

    def events_of(
        self,
        recordings: Sequence[Recording],
        predictions: pd.DataFrame,
        stride_s: float,
        context_s: float,
    ) -> pd.DataFrame:
        """The diary. Each recording is decoded as a whole, so later windows count too."""
        scored = predictions[predictions["score"].notna()]
        rows_of, tables = scored.groupby("recording").indices, []
        for recording in (each for each in recordings if each.name in rows_of):
            windows = scored.iloc[rows_of[recording.name]]
            time_s, probabilities = windows["time_s"].to_numpy(), self.probabilities(windows)
            path, lag_s = self._decoded(time_s, probabilities, stride_s), (context_s - stride_s) / 2
            tables.append(
                diary.stretches(recording, time_s, path, probabilities, self.names, stride_s, lag_s)
            )
        return pd.concat(tables or [pd.DataFrame(columns=diary.COLUMNS)], ignore_index=True)

    def _decoded(
        self, time_s: np.ndarray, probabilities: np.ndarray, stride_s: float
    ) -> np.ndarray:
        if STILL in self.names:  # waiting at a red light looks still, and belongs to the ride
            still = np.array(self.names) == STILL
            probabilities = probabilities + _STOPS * probabilities[:, still] * ~still
        gaps_s = np.diff(time_s, prepend=time_s[0] - stride_s) - stride_s
        costs = self.change_cost * np.exp(-gaps_s / _FORGOTTEN_S)
        return diary.likeliest_path(stride_s * np.log(probabilities + _FLOOR), costs)
