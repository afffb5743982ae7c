"""Where the config lives, how it is composed, and what it offers. Imports nothing heavy."""

import copy
import difflib
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from datamodules.errors import UserError
from zoo.config.groups import check_model, check_pair, choices, conf_dir
from zoo.config.quoting import for_hydra, with_typed_keys
from zoo.config.quoting import quoted as quoted
from zoo.config.search_path import SearchPath
from zoo.runtime.process import is_command

Config = dict[str, Any]

DEFAULT_PARENT = "outputs"
# Keys may be added here with `+`; whoever reads the section checks them.
_OPEN_SECTIONS = ("trainer", "data.columns", "data.units", "callbacks", "logger")
_PLAIN_SECTIONS = ["output_dir", "seed", "split", "cache", "features"]  # that have no group
_OF_A_MODEL = ("model", "encoder", "training", "classifier", "features")

OmegaConf.register_new_resolver("roadzoo.sweep_dir", lambda d: d or DEFAULT_PARENT, replace=True)
OmegaConf.register_new_resolver(
    "roadzoo.if_linked",  # whether tables of vehicles or persons join the accidents
    lambda then, otherwise, _root_: then if OmegaConf.select(_root_, "data.key") else otherwise,
    replace=True,
)
OmegaConf.register_new_resolver("roadzoo.not", lambda value: not value, replace=True)
OmegaConf.register_new_resolver(
    "roadzoo.input_side",  # of the images that a network was published for
    lambda name: 227 if name.startswith(("alexnet", "squeezenet")) else 224,
    replace=True,
)


def recipe(task: str, model: str) -> Config:
    """The sections that describe a model on a task, without its stack."""
    if model not in (known := choices("model").keys() - {"best", "timm", "finetune"}):
        raise UserError(f"There is no model {model}. Choose from: {', '.join(sorted(known))}.")
    check_model(task, model)
    composed = _compose([f"task={task}", f"model={model}"])
    return {key: resolve(composed[key]) for key in _OF_A_MODEL if key in composed}


def with_recipes(config: Mapping[str, Any]) -> Config:
    """`config`, and under `recipes` that of each other model which it names, directly or not."""
    recipes: Config = {}
    waiting = [*(config.get("stack") or {}).get("others", ()), *config["features"]["others"]]
    for name in waiting:
        if name not in recipes:
            recipes[name] = recipe(config["task"]["kind"], name)
            waiting += recipes[name]["features"]["others"]
    return {**config, "recipes": recipes}


def names_of(chosen: Mapping[str, Any], overrides: Sequence[str]) -> dict[str, str]:
    """The task, model and data among Hydra's choices, if they go together."""
    names = {group: chosen.get(group, "") for group in ("task", "model", "data")}
    if not all(names.values()):
        raise UserError("The config's defaults list must choose a task, a model and data.")
    check_pair(names["task"], names["data"])
    check_model(names["task"], names["model"])
    if experiment := chosen.get("experiment"):
        swapped = any(override.startswith("model=") for override in overrides)
        names["model"] = f"{experiment}-{names['model']}" if swapped else experiment
    return names


def compose_named(overrides: Sequence[str]) -> tuple[Config, dict[str, str]]:
    check_keys(overrides)
    composed = _compose(overrides, with_hydra=True)
    with open_dict(composed):
        names = names_of(composed.pop("hydra").runtime.choices, overrides)
    return resolve_run(composed), names


def launcher_of(overrides: Sequence[str]) -> Config:
    return resolve(_compose(overrides, with_hydra=True).hydra.launcher)


def expand(arguments: Sequence[str]) -> list[list[str]]:
    """The overrides of each trial of a sweep, as far as they choose a model."""
    check_keys(arguments)
    parsed = OverridesParser.create().parse_overrides(list(map(for_hydra, arguments)))
    options = []
    for override in parsed:
        swept = override.is_sweep_override()
        values = (
            list(override.sweep_string_iterator())
            if swept
            else [override.get_value_element_as_str()]
        )
        key = override.key_or_group
        matters = key in (
            "task",
            "model",
            "experiment",
            "stack",
            "model.name",
            "model.weights",
        ) or key.endswith("others")
        options.append(
            [f"{override.get_key_element()}={value}" for value in values[: None if matters else 1]]
        )
    return [list(words) for words in itertools.product(*options)]


def compose(overrides: Sequence[str]) -> Config:
    """The config that `roadzoo train` would use for these overrides."""
    check_keys(overrides)
    return resolve_run(_compose(overrides))


def section(name: str, overrides: Sequence[str]) -> Config:
    """One section of the config, whether or not the others have all their values."""
    return resolve(_compose(overrides)[name])


def as_yaml(overrides: Sequence[str]) -> str:
    """The settings as they are written, whether or not all have a value."""
    return OmegaConf.to_yaml(_compose(overrides))


def resolve(config: DictConfig) -> Config:
    """Plain values, all present."""
    try:
        values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        return cast(Config, with_typed_keys(values))
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} needs a value: add {error.full_key}=...") from None
    except OmegaConfBaseException as error:
        raise explain(error) from None


def resolve_run(config: DictConfig) -> Config:
    """`resolve`, for a whole config. A section that a user's own file misspells is refused."""
    sections = [path.name for path in conf_dir().iterdir() if path.is_dir()] + _PLAIN_SECTIONS
    for key in map(str, config):
        close = difflib.get_close_matches(key, sections, n=1, cutoff=0.8)
        if close and key not in sections and f"${{{key}" not in OmegaConf.to_yaml(config):
            raise UserError(f"There is no setting {key}. Did you mean {close[0]}?")
    return resolve(config)


def check_keys(arguments: Sequence[str]) -> None:
    """Refuse a key that the config lacks. Hydra would accept it behind `+` and never use it."""
    with _hydra_for(arguments) as (search, overrides):
        loader = GlobalHydra.instance().config_loader()
        chosen, keys = [], []
        for override in OverridesParser.create(loader).parse_overrides(overrides):
            key = override.key_or_group
            if "." not in key and loader.get_group_options(
                key, config_name=search.name, overrides=search.overrides
            ):
                chosen.append(_first_value(override))
            elif key.startswith("hydra."):  # Hydra and the launcher check what is further in
                keys.append(".".join(key.split(".")[:2]))
            else:
                section = key.rpartition(".")[0]
                section = "callbacks" if key.startswith("callbacks.") else section
                added = section in _OPEN_SECTIONS and (override.is_add() or override.is_force_add())
                keys.append(section if added else key)
    if not keys:
        return
    # A sweep's first trial stands for all; Hydra refuses a plain key that a later trial lacks.
    composed = _compose(search.arguments + chosen, with_hydra=True)
    known = list(_dotted_keys(cast(Config, OmegaConf.to_container(composed))))
    for key in keys:
        if key not in known:
            advice = _other_data(key, composed.hydra.runtime.choices) or _advice(key, known)
            raise UserError(f"There is no setting {key}. {advice}")


def _first_value(override: Override) -> str:
    if not override.is_sweep_override():
        return str(override.input_line)
    return f"{override.get_key_element()}={next(override.sweep_string_iterator(), 'null')}"


def _other_data(key: str, chosen: Mapping[str, Any]) -> str | None:
    """Advice for a setting of files, such as `data.path`, while the data is still simulated."""
    section, name, *_ = *key.split("."), ""
    if section != "data" or chosen.get("data") != "simulated":
        return None
    task = f"task={chosen.get('task')}"
    able = [
        f"data={source}"
        for source in choices(f"protocol/{chosen.get('task')}")
        if source != "simulated" and name in _compose([task, f"data={source}"]).data.keys()  # noqa: SIM118
    ]
    return f"The data is simulated unless you add {' or '.join(able)}." if able else None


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
    if (section := key.rpartition(".")[0]) in _OPEN_SECTIONS and section in known:
        return f"To add it, write +{key}=..."
    return "`roadzoo train --help` lists the settings."


def _compose(arguments: Sequence[str], with_hydra: bool = False) -> DictConfig:
    """A command asks for the same many times. A user's program may edit the files meanwhile."""
    with _hydra_for(arguments) as (search, overrides):
        built_in = search.main == str(conf_dir()) and not search.others
        if built_in and is_command():
            return copy.deepcopy(_remembered(search.name, tuple(overrides), with_hydra))
        return hydra.compose(search.name, search.overrides + overrides, with_hydra)


@functools.lru_cache(maxsize=256)
def _remembered(name: str, overrides: tuple[str, ...], with_hydra: bool) -> DictConfig:
    return hydra.compose(name, list(overrides), with_hydra)


@contextmanager
def _hydra_for(arguments: Sequence[str]) -> Iterator[tuple[SearchPath, list[str]]]:
    """Hydra on the folders that the arguments name. Also yields the other overrides."""
    try:
        search, overrides = SearchPath.split(arguments, conf_dir())
        with search.opened():
            yield search, overrides
    except (HydraException, OmegaConfBaseException) as error:
        raise explain(error) from None
