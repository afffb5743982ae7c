"""How a phone's owner travels: still, on foot, running, by bicycle or in a vehicle."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from datamodules.errors import UserError
from datamodules.recognition import Fit
from datamodules.recordings import Recording
from datamodules.windows import Windows
from zoo.tasks.classification import labels_of
from zoo.tasks.trips import STILL, Trips


class Modes(Trips):
    labels: dict[str, tuple[str, ...]]  # each mode, and the other labels that mean it

    @model_validator(mode="after")
    def _one_mode_for_each_label(self) -> Self:
        counts = Counter(label for mode in self.labels for label in self._labels_of(mode))
        if twice := sorted(label for label, count in counts.items() if count > 1):
            raise ValueError(f"labels lists {twice[0]} under two modes.")
        if unknown := sorted({*self.vulnerable} - {*self.labels}):
            raise ValueError(f"vulnerable lists {unknown[0]}, which is no mode.")
        return self

    @property
    def known_labels(self) -> Collection[str]:
        return {label for mode in self.labels for label in self._labels_of(mode)}

    def suits(self, recordings: Sequence[Recording]) -> Fit:
        """Without rest among the labels, `vru` is the likelier wish."""
        rests = labels_of(recordings) & self._labels_of(STILL)
        return min(super().suits(recordings), Fit.SURE if rests else Fit.LIKELY)

    def class_of(self, label: str) -> str:
        for mode in self.labels:
            if label in self._labels_of(mode):
                return mode
        raise UserError(
            f"The label {label!r} is none of the modes ({', '.join(self.labels)}). Add it to one "
            "of the lists in task.labels, as in 'task.labels.walk=[walking,hike]'."
        )

    def answers(self, scores: np.ndarray, windows: Windows) -> dict[str, np.ndarray]:
        return super().answers(scores, windows) | self.probability_columns(scores)

    def _labels_of(self, mode: str) -> set[str]:
        return {label.casefold() for label in (mode, *self.labels.get(mode, ()))}


COMPONENT = Modes
