"""Where the config lives, how it is composed, and what it offers. Imports nothing heavy."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from datamodules.errors import UserError

Config = dict[str, Any]

DEFAULT_PARENT = "outputs"
# Keys may be added here with `+`; whoever reads the section checks them.
_OPEN_SECTIONS = ("hydra", "trainer")

OmegaConf.register_new_resolver("roadzoo.sweep_dir", lambda d: d or DEFAULT_PARENT, replace=True)


def conf_dir() -> Path:
    """`conf/` is inside the package when installed, and beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


def choices(group: str) -> dict[str, str]:
    """Each option of a config group, with the first comment of its file."""
    found = {}
    for path in sorted((conf_dir() / group).glob("*.yaml")):
        comment = re.search(r"^# (?!@package)(.*)", path.read_text("utf-8"), re.MULTILINE)
        found[path.stem] = comment[1] if comment else ""
    return found


def option(group: str, name: str) -> Config:
    """The values in one file of a config group."""
    return cast(Config, OmegaConf.to_container(OmegaConf.load(conf_dir() / group / f"{name}.yaml")))


def compose(overrides: Sequence[str]) -> Config:
    """The config that `roadzoo train` would use for these overrides."""
    check_keys(overrides)
    return resolve(_compose(overrides))


def resolve(config: DictConfig) -> Config:
    """Plain values, all present."""
    try:
        return cast(Config, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} needs a value: add {error.full_key}=...") from None
    except OmegaConfBaseException as error:
        raise explain(error) from None


def check_keys(arguments: Sequence[str]) -> None:
    """Refuse a key that the config lacks. Hydra would accept it behind `+` and never use it."""
    try:
        overrides = OverridesParser.create().parse_overrides(list(arguments))
    except HydraException as error:
        raise explain(error) from None
    groups, keys = [], []
    for override in overrides:
        key = override.key_or_group
        if (conf_dir() / key).is_dir():
            values = override.sweep_string_iterator() if override.is_sweep_override() else None
            groups.append((override, list(values or [override.get_value_element_as_str()])))
        elif re.split(r"[./]", key)[0] not in _OPEN_SECTIONS or (
            key.startswith("trainer.") and not (override.is_add() or override.is_force_add())
        ):
            keys.append(key)
    if not keys:
        return
    # A sweep's first trial stands for all; Hydra refuses a plain key that a later trial lacks.
    chosen = [f"{override.get_key_element()}={values[0]}" for override, values in groups]
    known = list(_dotted_keys(cast(Config, OmegaConf.to_container(_compose(chosen)))))
    for key in keys:
        if key not in known:
            raise UserError(f"There is no setting {key}. {_advice(key, known)}")


def _dotted_keys(config: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in config.items():
        yield f"{prefix}{name}"
        if isinstance(value, Mapping):
            yield from _dotted_keys(value, f"{prefix}{name}.")


def explain(error: Exception) -> UserError:
    """Hydra's message without its search path or its advice to add a `+`."""
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return UserError(f"There is no {group}={name}. Choose from: {', '.join(error.options)}.")
    if match := re.match(r"Could not override '(.*)'\.\nTo append", str(error)):
        return UserError(f"There is no setting {match[1]} with these choices. See train --help.")
    lines = str(error).split("\n\nConfig search path")[0].splitlines()[:4]
    return UserError("\n".join(line for line in lines if not line.startswith("    ")))


def _advice(key: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(key, known, n=1, cutoff=0.8):
        return f"Did you mean {close[0]}?"
    if key.startswith("trainer."):
        return f"To pass an argument to Lightning's Trainer, write +{key}=..."
    return "`roadzoo train --help` lists the settings."


def _compose(overrides: Sequence[str]) -> DictConfig:
    try:
        with hydra.initialize_config_dir(str(conf_dir()), version_base="1.3"):
            return hydra.compose("config", list(overrides))
    except (HydraException, OmegaConfBaseException) as error:
        raise explain(error) from None
