"""The settings of a table of accidents, and the names that its columns get."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field, PositiveFloat, field_validator

from datamodules.errors import UserError
from datamodules.readers.linked import Layout
from datamodules.sources import Reader
from datamodules.tables import dates as calendar
from datamodules.tables.headers import column_name, plain
from datamodules.windows import PART

OUTCOME, DATE, INJURY, PLACE = "outcome", "date", "injury", ("latitude", "longitude")
ACCIDENT = "accident number"  # of each row, where some rows are one accident
DEATHS, ROUTE, KM = "number of deaths", "name of the road", "km of the road"
CARRIED = "carried "  # starts the name of a column that goes into the predictions as it is
ROLES = (OUTCOME, DATE, "time", *PLACE, "type", "road", INJURY, "people", "vehicles")
POINT, GRID = "point", ("easting", "northing")  # roles only if they are named
# A rarer category teaches nothing, and would name single accidents in the model.
LEAST_ACCIDENTS = 3


class AccidentSettings(Reader):
    """The settings are those of `conf/data/accidents.yaml`."""

    over_time = False
    optional_roles: ClassVar[tuple[str, ...]] = ()  # that a table may lack, though they are named
    columns: dict[str, str | None]  # for each role, its header if that is another
    fatal: tuple[str, ...]
    survived: tuple[str, ...] = ()
    inputs: tuple[str, ...] | None
    categories: tuple[str, ...]
    date_order: calendar.DateOrder | None
    hhmm: bool | None
    date_parts: tuple[str, ...] = ()
    crs: str | None = None
    id: str | None = None
    carry: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    tables: dict[str, Layout] = Field(default_factory=dict)
    route: tuple[str, ...] = ()
    km: str | None = None
    site_km: PositiveFloat | None = None
    unknown: tuple[str, ...] = ()
    aliases: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    names: dict[str, str] = Field(default_factory=dict)
    codes: dict[str, dict[str, str]] = Field(default_factory=dict)

    @field_validator("columns")
    @classmethod
    def _roles(cls, columns: dict[str, str | None]) -> dict[str, str | None]:
        if unknown := sorted(columns.keys() - {*ROLES, POINT, *GRID}):
            raise ValueError(f"{unknown[0]} is no role. Name other columns in data.inputs.")
        return columns

    @field_validator("inputs", "categories")
    @classmethod
    def _as_column_names(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and tuple(map(column_name, names))

    @field_validator("key", "carry", "route", mode="before")
    @classmethod
    def _as_list(cls, headers: object) -> object:
        return [headers] if isinstance(headers, str) else headers

    @field_validator("date_parts")
    @classmethod
    def _three(cls, parts: tuple[str, ...]) -> tuple[str, ...]:
        if len(parts) not in (0, 3):
            raise ValueError("takes the headers of the year, the month and the day.")
        return parts

    def name_of(self, header: str) -> str:
        """What a column is called once it is read: by its role, if it has one."""
        roles = (role for role in self._roles_read if plain(self.header_of(role)) == plain(header))
        return next(roles, column_name(header))

    def header_of(self, name: str) -> str:
        return self.columns.get(name) or name

    def readable(self, name: str) -> str:
        """A column's name for people."""
        given = {self.name_of(header): text for header, text in self.names.items()}
        name, _, part = name.partition(PART)
        return f"{part} {given.get(name) or self.header_of(name).replace('_', ' ')}".strip()

    @property
    def _roles_read(self) -> list[str]:
        return [*ROLES, *(role for role in (POINT, *GRID) if self.columns.get(role))]

    def with_settings(self, changes: Mapping[str, Any]) -> Reader:
        if fixed := changes.keys() & {"path", "inputs", "categories", "tables", "codes"}:
            raise UserError(f"There is no setting data.{min(fixed)} for a trained model.")
        columns = self.columns | changes.get("columns", {})
        forgotten: dict[str, Any] = {"survived": []} if "fatal" in changes else {}
        return self.check({**self.plain(), **forgotten, **changes, "columns": columns}, "data")


def is_input(name: str) -> bool:
    """Whether a model may read this signal of a table."""
    return name not in (OUTCOME, DATE, ACCIDENT, DEATHS, ROUTE, KM) and not name.startswith(CARRIED)
