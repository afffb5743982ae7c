"""`roadzoo tune`: search for settings on validation data, then train and score the best."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo import UserError
from zoo.cli import complain, parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("tune")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train")
    parser.add_argument("--space", type=Path, metavar="YAML", help="default: one for the model")
    parser.add_argument(
        "--trials", type=int, default=20, help="in all, earlier ones counted (%(default)s)"
    )
    parser.add_argument(
        "--workers", type=int, default=1, help="processes or SLURM jobs (%(default)s)"
    )
    parser.add_argument("--config-dir", metavar="DIR", help="your own config files, as for train")
    options = parser.parse_intermixed_args(arguments)
    if options.config_dir:
        options.overrides.insert(0, f"--config-dir={options.config_dir}")
    if min(options.trials, options.workers) < 1:
        parser.error("--trials and --workers take a number from 1")

    from zoo import config

    settings, names = config.compose_named(options.overrides)
    if settings["split"]["fold"] == "all":
        raise UserError(
            "A search with split.fold=all would choose settings on groups that are tested later. "
            "Search on one fold."
        )
    launcher = config.launcher_of(options.overrides)
    fixed = [word for word in options.overrides if not re.match(r"\+*hydra(?!\.searchpath=)", word)]

    import pandas as pd

    from zoo.runs import run_folder
    from zoo.runs.launchers import launch
    from zoo.runs.tuning import BEST, Search, check_space
    from zoo.runtime.writing import write_table, write_text

    folder = run_folder.choose_folder(settings, {"": "tune", **names}, in_sweep=False)
    search = Search(
        folder, fixed, check_space(_space(options.space, settings, fixed), fixed), options.trials
    )
    if (first := search.trial([], folder)).devices * first.nodes > 1:
        raise UserError("A trial of a search uses one device. Use more --workers instead.")
    search.begin(run_folder.identity(settings))
    if options.workers > 1 and launcher.get("kind") != "slurm":
        launcher = {"kind": "local", "n_jobs": options.workers}
    workers = [replace(search, title=f"Worker {n + 1}") for n in range(options.workers)]
    failures = launch(workers, launcher, folder)
    if not failures:
        write_table(pd.DataFrame(search.table()), folder / "trials.csv")
        best = search.best()
        overrides = search.overrides_of(best)
        final = search.trial(overrides, folder / BEST)
        run_folder.set_aside_if_other(final.folder, final.config)
        failures = launch([final], launcher if launcher.get("kind") == "slurm" else {}, folder)
        words = [word for word in fixed if not word.startswith("output_dir=")]
        command = shlex.join(["roadzoo", "train", *words, *overrides])
        write_text(f"{command}\n", folder / "best.txt")
        print(f"\nThe best is trial {best.number}, with {best.value:.4f} on validation data.")
        print(f"Its model is {final.folder / run_folder.MODEL}. To train it again:\n{command}")
    for failure in dict.fromkeys(failure.partition(": ")[2] for failure in failures):
        complain(failure)
    return int(bool(failures))


def _space(path: Path | None, settings: dict[str, Any], fixed: list[str]) -> dict[str, Any]:
    """A built-in space leaves out what the command fixes."""
    import yaml
    from omegaconf import OmegaConf

    from zoo.config.groups import choices, conf_dir

    if path is None:
        model = settings["model"]
        kinds = [model.get("kind"), "scratch" if "dropout" in model else model["estimator"]]
        if not (kind := next((kind for kind in kinds if kind in choices("search")), None)):
            raise UserError("This model has no built-in search space. Give one with --space.")
        given = {override.partition("=")[0].lstrip("+") for override in fixed}
        space = _space(conf_dir() / "search" / f"{kind}.yaml", settings, fixed)
        return {key: value for key, value in space.items() if key not in given}
    try:
        found = OmegaConf.to_container(OmegaConf.load(path))
    except (yaml.YAMLError, UnicodeError) as error:
        raise UserError(f"{path} is not YAML: {' '.join(str(error).split())[:200]}") from None
    if not isinstance(found, dict) or not all(isinstance(v, dict | list) for v in found.values()):
        raise UserError(f"{path} needs lines such as: model.freeze: {{low: 0.2, high: 0.9}}")
    return {str(k): {"choices": v} if isinstance(v, list) else v for k, v in found.items()}
