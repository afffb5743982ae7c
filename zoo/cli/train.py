"""`roadzoo train`: Hydra's command line over `zoo.run`."""

import os
import sys

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from zoo import UserError, config
from zoo.cli import complain


def main(arguments: list[str]) -> int:
    # Hydra's own flags bring in other config folders, or print instead of training.
    if all(flag in ("-m", "--multirun") for flag in arguments if flag.startswith("-")):
        config.check_keys([argument for argument in arguments if not argument.startswith("-")])
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach us instead of Hydra's printer
    failures = []

    def trial(composed: DictConfig) -> None:
        try:
            _run(composed)
        except (UserError, OSError) as error:  # the other trials of a sweep go on
            complain(error)
            failures.append(error)

    before, sys.argv = sys.argv, ["roadzoo train", *arguments]
    try:
        hydra.main(str(config.conf_dir()), "config", version_base="1.3")(trial)()
    except (HydraException, OmegaConfBaseException) as error:
        raise config.explain(error) from None
    finally:
        sys.argv = before
    return int(bool(failures))


def _run(composed: DictConfig) -> None:
    state = HydraConfig.get()
    names = {group: state.runtime.choices[group] for group in ("task", "model", "data")}
    config.check_model(names["task"], names["model"])
    if experiment := state.runtime.choices["experiment"]:
        swapped = any(override.startswith("model=") for override in state.overrides.task)
        names["model"] = f"{experiment}-{names['model']}" if swapped else experiment
    config.check_pair(names["task"], names["data"])
    settings = config.resolve(composed)

    from zoo.process import prepare_process
    from zoo.run import run
    from zoo.run_folder import choose_folder

    prepare_process()
    run(settings, names, choose_folder(settings, names, in_sweep=state.mode == RunMode.MULTIRUN))
