"""A Gramian angular field of each signal."""

from typing import Literal

from datamodules.windows import InputSpec
from zoo.encoders.fields import FieldImage, PytsTiles


class Gramian(PytsTiles):
    method: Literal["summation", "difference"]

    def build(self, signals: InputSpec, length: int) -> FieldImage:
        from pyts.image import GramianAngularField

        return FieldImage(self, signals, length, GramianAngularField(method=self.method), lowest=-1)


COMPONENT = Gramian
