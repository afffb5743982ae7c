"""A Markov transition field of each signal."""

from pydantic import Field

from datamodules.windows import InputSpec
from zoo.encoders.fields import FieldImage, PytsTiles


class Markov(PytsTiles):
    bins: int = Field(ge=2, le=256)

    def build(self, signals: InputSpec, length: int) -> FieldImage:
        from pyts.image import MarkovTransitionField

        return FieldImage(self, signals, length, MarkovTransitionField(n_bins=self.bins), lowest=0)


COMPONENT = Markov
