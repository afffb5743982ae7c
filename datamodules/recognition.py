"""How readers and tasks answer when `roadzoo inspect` asks whether something is theirs."""

from collections.abc import Mapping
from enum import IntEnum
from types import MappingProxyType
from typing import Any, NamedTuple


class Fit(IntEnum):
    """How well a reader fits some files, or a task some recordings. The best fit is taken."""

    NO = 0
    FALLBACK = 1  # if nothing else fits
    POSSIBLE = 2
    LIKELY = 3
    SURE = 4


class Guess(NamedTuple):
    """A reader's answer, with the settings that it needs beyond its defaults."""

    fit: Fit = Fit.NO
    settings: Mapping[str, Any] = MappingProxyType({})
