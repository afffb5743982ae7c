"""The recurrence measures of each signal, as features."""

from typing import Literal

import torch
from pydantic import PositiveFloat

from datamodules.windows import InputSpec, Windows
from zoo.encoders import Encoder, EncoderSettings, feature_names, spread
from zoo.encoders.codes import SignalCodes
from zoo.encoders.embedding import FIT_WINDOWS, Embedding, Recurrences
from zoo.encoders.measures import MEASURES, recurrence_measures


class Rqa(EncoderSettings, Embedding):
    gives = "features"

    orientation_free: bool
    threshold: PositiveFloat | Literal["auto"]

    def build(self, signals: InputSpec, length: int) -> Encoder:
        return RqaFeatures(self, signals, length)


class RqaFeatures(Encoder):
    smooth = False

    def __init__(self, settings: Rqa, signals: InputSpec, length: int) -> None:
        super().__init__()
        self.codes = SignalCodes(signals, ["one_hot"], settings.orientation_free)
        self.recurrences = Recurrences(settings, len(self.codes.names), length)
        self.names = feature_names(self.codes.names, MEASURES)

    def fit(self, train: Windows) -> None:
        self.codes.fit(train)
        sample = spread(train, FIT_WINDOWS)
        self.recurrences.fit(self.codes(torch.from_numpy(sample[:])), sample)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        plots = self.recurrences(self.codes(windows))
        return torch.cat([recurrence_measures(plot) for plot in plots], dim=1)


COMPONENT = Rqa
