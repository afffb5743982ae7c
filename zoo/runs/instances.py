"""Lightning's callbacks and loggers, from config sections that name their class as `_target_`."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException
from lightning import Callback

from datamodules.errors import UserError


def instance[T](section: Any, key: str, kind: type[T], **defaults: object) -> T:
    """`defaults` are passed if the class takes them and the section does not set them."""
    if not isinstance(section, Mapping) or "_target_" not in section:
        raise UserError(f"{key} needs its class, as in +{key}._target_=package.Class.")
    try:
        made = hydra.utils.get_object(section["_target_"])
        taken = {k: v for k, v in defaults.items() if k in inspect.signature(made).parameters}
        found = hydra.utils.instantiate({**taken, **section}, _convert_="all")
    except (HydraException, ImportError, TypeError, ValueError) as error:
        reason = " ".join(str(error.__cause__ or error).split())[:300]
        raise UserError(f"{key}: {section['_target_']} cannot be made: {reason}") from None
    if not isinstance(found, kind):
        raise UserError(f"{key}: {section['_target_']} is no Lightning {kind.__name__}.")
    return found


def callbacks(sections: Mapping[str, Any], folder: Path) -> list[Callback]:
    """Those that write files do so in `folder`, unless they are told otherwise."""
    return [
        instance(section, f"callbacks.{name}", Callback, dirpath=str(folder))
        for name, section in sections.items()
        if section is not None
    ]
