"""`roadzoo train`: Hydra's command line over `zoo.runs.run`."""

import hashlib
import os
import sys
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from zoo import UserError, config
from zoo.cli import complain
from zoo.config.groups import choices, conf_dir
from zoo.config.quoting import for_hydra
from zoo.config.search_path import SearchPath
from zoo.runs.launchers import launch
from zoo.runs.launchers.trials import TrialJob, launch_trials

_OUR_LAUNCHERS = ("BasicLauncher", "roadzoo_launcher.Collector")
_GROUPS = (
    "task",
    "model",
    "data",
    "experiment",
    "encoder",
    "classifier",
    "stack",
    "trainer",
    "logger",
    "callbacks",
)
_HELP = """\
usage: roadzoo train [-m] [KEY=VALUE ...]

Train a model, score it on held-out groups, and write a run folder.
With -m, KEY=A,B runs a trial for each value. For Hydra's other flags, see --hydra-help.

Choices (GROUP=NAME):

{groups}

Settings (KEY=VALUE):

{settings}"""


def main(arguments: list[str]) -> int:
    arguments = list(map(for_hydra, arguments))
    try:
        search, rest = SearchPath.split(arguments, conf_dir())
    except HydraException as error:
        raise config.explain(error) from None
    words = [argument for argument in rest if not argument.startswith("-")]
    flags = {*rest} - {*words, "-m", "--multirun"}
    if not flags:
        config.check_keys(search.arguments + words)
    elif flags <= {"-h", "--help"}:  # Hydra's takes a second, and lists inner groups too
        groups = "\n".join(f"{group}: {', '.join(choices(group))}" for group in _GROUPS)
        print(
            _HELP.format(groups=groups, settings=config.as_yaml(search.arguments + words)), end=""
        )
        return 0
    elif not flags & {"-sc", "--shell-completion"}:  # a word without = is the value of a flag
        config.check_keys(search.arguments + [word for word in words if "=" in word])
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach us instead of Hydra's printer
    trials: list[TrialJob] = []
    failures: list[str] = []
    launcher: dict[str, Any] = {}

    def collect(composed: DictConfig) -> None:
        state = HydraConfig.get()
        launcher.update(cast(dict[str, Any], OmegaConf.to_container(state.launcher, resolve=True)))
        if not launcher["_target_"].endswith(_OUR_LAUNCHERS):  # another plugin has sent us here
            _trial(composed, arguments)()
            return
        try:
            trials.append(_trial(composed, arguments))
        except UserError as error:
            swept = state.mode == RunMode.MULTIRUN
            failures.append(f"{_title(arguments)}: {error}" if swept else str(error))

    # Hydra wants all overrides side by side.
    first = next((number for number, word in enumerate(rest) if "=" in word and word in words), 0)
    line = ["roadzoo train", *rest[:first], *search.overrides, *rest[first:]]
    try:
        # argparse checks that each help is a string, and one of Hydra 1.3's is a lazy object.
        with patch("sys.argv", line), patch("argparse.ArgumentParser._check_help"):
            hydra.main(search.main, search.name, version_base="1.3")(collect)()
    except (HydraException, OmegaConfBaseException) as error:
        raise config.explain(error) from None
    if len(trials) == 1 and not trials[0].sweep and "kind" not in launcher:
        trials[0]()
    elif trials:
        failures += _sweep(list({trial.folder: trial for trial in trials}.values()), launcher)
    for failure in failures:
        complain(failure)
    return int(bool(failures))


def _sweep(trials: list[TrialJob], launcher: dict[str, Any]) -> list[str]:
    from zoo.runs.finished import is_finished

    # A finished trial is only checked against its data and shown, which needs no job.
    finished = [trial for trial in trials if is_finished(trial.folder)]
    parent = trials[0].folder.parent if trials[0].sweep else trials[0].folder
    failures = launch(finished, {}, parent)
    failures += launch_trials([t for t in trials if t not in finished], launcher, parent)
    done = sum(is_finished(trial.folder) for trial in trials)
    advice = f" Compare them: roadzoo report {parent}" * (done > 1)
    print(f"{done} of {len(trials)} trials are finished.{advice}", file=sys.stderr)
    return failures


def _trial(composed: DictConfig, arguments: list[str]) -> TrialJob:
    state = HydraConfig.get()
    names = config.names_of(state.runtime.choices, state.overrides.task)
    settings = config.resolve_run(composed)

    from zoo.runs.run_folder import choose_folder

    folder = choose_folder(settings, names, in_sweep=state.mode == RunMode.MULTIRUN)
    if state.mode != RunMode.MULTIRUN:
        return TrialJob(settings, names, folder, title=str(folder))
    settings["cache"]["dir"] = settings["cache"]["dir"] or str(folder.parent / ".cache")
    swept = repr(
        sorted(argument for argument in arguments if not argument.startswith(("hydra", "-")))
    )
    sweep = f"{Path(folder.parent).resolve().name}-{hashlib.sha256(swept.encode()).hexdigest()[:8]}"
    return TrialJob(settings, names, folder, sweep, _title(arguments))


def _title(arguments: list[str]) -> str:
    """What tells this trial from the sweep's others."""
    swept = [override for override in HydraConfig.get().overrides.task if override not in arguments]
    return " ".join(swept) or "The trial"
