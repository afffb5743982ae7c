"""Typed settings, and the lookup from a `kind` to the class that implements it."""

import functools
import importlib
import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import pydantic

from datamodules.errors import UserError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_GROUP = "roadzoo."  # entry points: `roadzoo.readers` adds to `datamodules.readers`, and so on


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
    """Settings whose `kind` names their class: a module's `COMPONENT`, or an entry point."""

    kind: str


@functools.cache
def _modules(packages: tuple[str, ...]) -> dict[str, str]:
    return {
        module.name: f"{package}.{module.name}"
        for package in packages
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
    }


def _built_in(module: str | None) -> Any:
    return getattr(importlib.import_module(module), "COMPONENT", None) if module else None


@functools.cache
def plugins(group: str | None = None) -> dict[str, "EntryPoint"]:
    """The kinds that installed packages add to a group such as `encoders`; None: to any."""
    from importlib.metadata import entry_points

    every = entry_points()
    groups = [_GROUP + group] if group else [g for g in every.groups if g.startswith(_GROUP)]
    return {point.name: point for name in groups for point in every.select(group=name)}


def component_kinds(*packages: str) -> list[str]:
    """Every kind in these packages, and those that entry points add. Imports them all."""
    kinds = [kind for kind, module in _modules(packages).items() if _built_in(module)]
    added = [kind for package in packages for kind in plugins(package.rpartition(".")[2])]
    return list(dict.fromkeys(kinds + added))


def find_component(kind: object, section: str, *packages: str) -> Any:
    """The class of this `kind`. Only `packages` and their entry points are ever imported."""
    if found := _built_in(_modules(packages).get(str(kind))):
        return found
    for package in packages:
        if point := plugins(package.rpartition(".")[2]).get(str(kind)):
            try:
                return point.load()
            except (ImportError, AttributeError) as error:
                raise UserError(f"The {section} {kind} cannot be imported: {error}.") from None
    raise UserError(f"There is no {section} of kind {kind!r}, in roadzoo or an installed package.")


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
