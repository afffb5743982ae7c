"""Typed settings, and the lookup from a `kind` to the file that implements it."""

import importlib
import pkgutil
from collections.abc import Mapping
from typing import Any, Self

import pydantic

from datamodules.errors import UserError


class Settings(pydantic.BaseModel):
    """One section of the config or of a manifest: types and ranges here, values in `conf/`."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def check(cls, values: Mapping[str, Any], section: str) -> Self:
        """Validate `values`, naming each wrong key as the user would type it."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            problems = [_describe(problem, section) for problem in error.errors()]
            raise UserError("\n".join(problems)) from None

    def plain(self) -> dict[str, Any]:
        """The settings as JSON values."""
        return self.model_dump(mode="json")


class Component(Settings):
    """Settings whose `kind` is the name of the module that holds their class as `COMPONENT`."""

    kind: str


def find_component(kind: object, section: str, *packages: str) -> Any:
    """The `COMPONENT` of the module called `kind`. Only `packages` are ever imported from."""
    modules = {
        module.name: f"{package}.{module.name}"
        for package in packages
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
    }
    name = modules.get(str(kind))
    found = getattr(importlib.import_module(name), "COMPONENT", None) if name else None
    if found is None:
        raise UserError(f"This release of roadzoo has no {section} of kind {kind!r}.")
    return found


def build_component(values: Mapping[str, Any], section: str, *packages: str) -> Any:
    """Validate `values` with the class that their `kind` names."""
    return find_component(values.get("kind"), section, *packages).check(values, section)


def _describe(problem: Mapping[str, Any], section: str) -> str:
    key = ".".join([section, *map(str, problem["loc"])]).lstrip(".")
    if problem["type"] == "extra_forbidden":
        return f"There is no setting {key}."
    if problem["type"] == "missing":
        return f"{key} needs a value."
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}"
    return f"{key}={problem['input']!r}: {problem['msg']}."
