"""`roadzoo ready`: build the ready models from the public data, or check the installed ones."""

import re
import tempfile
from pathlib import Path

from zoo import UserError
from zoo.artifacts import ready
from zoo.cli import parser_for

_OF_THE_MACHINE = re.compile(r"output_dir=|\+*(hydra|cache|logger)\b|trainer(\.devices)?=")
_TOLERANCE = 1e-4


def main(arguments: list[str]) -> int:
    parser = parser_for("ready")
    parser.add_argument("action", choices=["build", "check"])
    parser.add_argument(
        "words",
        nargs="*",
        metavar="NAME",
        help="default: all. For build, also where it runs: output_dir, trainer, hydra/launcher",
    )
    options = parser.parse_args(arguments)
    overrides = [word for word in options.words if "=" in word]
    for word in overrides:
        if options.action == "check" or not _OF_THE_MACHINE.match(word):
            raise UserError(f"{word} cannot be set here. A model's settings are in its recipe.")

    from zoo.runs.ready_models import recipe_names, require_room

    names = [word for word in options.words if "=" not in word]
    for name in (names := names or sorted({*recipe_names(), *ready.names()})):
        if options.action == "check":
            _check(name)
        elif not _build(name, overrides):
            return 1
    require_room([ready.FOLDER / name for name in ready.names()])
    if not names:
        print("There are no ready models.")
    return 0


def _build(name: str, overrides: list[str]) -> bool:
    from zoo import config
    from zoo.cli import train
    from zoo.runs.ready_models import ReadyRecipe, package
    from zoo.runs.run_folder import identity
    from zoo.runtime.cache import digest

    recipe = ReadyRecipe.read(name)
    words = [*recipe.overrides, "split.fold=all", *overrides]
    settings = config.compose([word for word in words if not word.lstrip("+").startswith("hydra")])
    if not (run := settings["output_dir"]):
        # The digest covers roadzoo's code, so a run of earlier code is never taken for this one.
        run = f"{config.DEFAULT_PARENT}/ready/{name}-{digest(identity(settings))[:8]}"
        words.append(f"output_dir={run}")
    if train.main(words):
        return False
    folder = package(name, recipe, Path(run).expanduser())
    print(f"\nWrote {folder}: {ready.size_bytes(folder) / 1e6:.2f} MB.")
    _check(name)
    return True


def _check(name: str) -> None:
    """As a user would: by name, on files, with a page, and as a folder for use offline."""
    import contextlib

    import numpy as np
    import pandas as pd

    import zoo
    from zoo.cli import fetch, predict, simulate
    from zoo.runs.ready_models import ReadyRecipe, probe_scores, require_no_samples

    recipe, advice = ReadyRecipe.read(name), f"Build it again: roadzoo ready build {name}"
    if (
        name not in ready.names()
        or (listing := ready.Listing.read(name)).recipe_sha256 != recipe.sha256
    ):
        raise UserError(f"{name} is not built from its present recipe. {advice}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with contextlib.redirect_stdout(None):
            fetch.main([name, "--out", "offline"])
            if isinstance(recipe.sample, str):
                Path(sample := "sample.csv").write_text(recipe.sample, "utf-8")
            else:
                simulate.main([*recipe.sample, "--out", sample := "sample"])
        for where in (name, "offline"):
            require_no_samples(name, model := zoo.load(where, "cpu"))
            # On another processor, a rounding error may send a few windows down another branch.
            errors = np.abs(np.subtract(probe_scores(model), listing.probe_scores))
            if not np.quantile(errors, 0.75) <= _TOLERANCE:
                raise UserError(
                    f"{name} no longer gives the scores that it was built with. {advice}"
                )
        refused = predict.main([name, sample, "--out", "scores.csv", "--report", "page.html"])
        if refused or pd.read_csv("scores.csv")["score"].isna().all():
            raise UserError(f"{name} does not score the sample of its recipe.")
    print(f"{name} is sound.")
