"""Presets: how an app writes its tables. Those in `presets/` are recognised by their headers."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from datamodules.settings import Settings
from datamodules.signals import KNOWN, require_unit, sensor_of
from datamodules.sources import read_preset
from datamodules.tables.headers import plain
from datamodules.units import split_header

type Platform = Literal["android", "ios"]
# Columns that say which recording a row belongs to, whose it is, and what happens in it.
RECORDING, GROUP, LABEL = ROLES = ("recording", "group", "label")

_FOLDER = Path(__file__).with_name("presets")


def _one_or_more(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


# A header, with or without its unit; or several, of which the first that a table has is taken.
type Spellings = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]


class ReadingColumns(Settings):
    """The columns of a table that has a row for each reading."""

    name: Spellings
    value: Spellings
    unit: Spellings = ()


class App(Settings):
    """One preset.

    Args:
        name: for the notes.
        headers: a table is this app's if it has all of them. By default, those of `columns`.
        readings: if the table has a row for each reading. `columns` then names readings.
        columns: the header of the time, of each channel and of each of the `ROLES`.
        units: of the time, a sensor or a channel, where the table states none.
        platform: whose sign the acceleration has.
        shared_times: rows may share a time, and the last of them holds every sensor's latest value.
    """

    name: str = "the preset"
    headers: tuple[Spellings, ...] = ()
    readings: ReadingColumns | None = None
    columns: dict[str, Spellings] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)
    platform: Platform | None = None
    shared_times: bool = False

    @field_validator("units")
    @classmethod
    def _known_units(cls, units: dict[str, str]) -> dict[str, str]:
        for name, unit in units.items():
            require_unit(name, unit, "The preset")
        return units

    @property
    def marks(self) -> Sequence[tuple[str, ...]]:
        """The headers by which it is recognised."""
        if self.headers:
            return self.headers
        if self.readings:
            return self.readings.name, self.readings.value
        return [spellings for name, spellings in self.columns.items() if name not in ROLES]

    def fits(self, headers: Sequence[str]) -> bool:
        return all(among(spellings, headers) for spellings in self.marks)

    def mapping(self, headers: Sequence[str]) -> dict[str, list[str]]:
        """For each of its columns that is there, the headers that hold it, the best first."""
        found = {name: among(spellings, headers) for name, spellings in self.columns.items()}
        return {name: some for name, some in found.items() if some}

    def unit(self, name: str) -> str | None:
        return self.units.get(name) or self.units.get(sensor_of(name))


def among(spellings: Sequence[str], headers: Sequence[str]) -> list[str]:
    """The headers that are one of the spellings, with or without a closing bracket."""
    forms = {header: (plain(header), plain(split_header(header)[0])) for header in headers}
    found = [
        h for key in map(plain, spellings) for n in (0, 1) for h in forms if forms[h][n] == key
    ]
    return list(dict.fromkeys(found))


@functools.cache
def built_in() -> dict[str, App]:
    files = sorted(_FOLDER.glob("*.yaml"))
    return {file.stem: App.check(read_preset(file), file.name) for file in files}


@functools.lru_cache(maxsize=64)
def recognised(headers: tuple[str, ...]) -> App | None:
    """The built-in preset that fits by the most headers. A column `speed` rules out `readings`."""
    if not {*map(plain, KNOWN)}.isdisjoint(map(plain, headers)):
        apps = [app for app in built_in().values() if not app.readings]
    else:
        apps = list(built_in().values())
    return max((a for a in apps if a.fits(headers)), key=lambda a: len(a.marks), default=None)
