"""`roadzoo fetch`: pretrained weights beforehand, for machines without internet."""

import shutil
from pathlib import Path

from zoo.cli import parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("fetch")
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="as for train; KEY=A,B too"
    )
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="ignored, so that a sweep can be pasted"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="also copy them here, for model.weights=FOLDER"
    )
    options = parser.parse_intermixed_args(arguments)

    from zoo import config
    from zoo.estimators import with_model

    names: dict[str, None] = {}
    for overrides in config.expand(options.overrides):
        settings = config.with_recipes(config.compose(overrides))
        for own in (settings, *(with_model(settings, name) for name in settings["recipes"])):
            if own["model"].get("weights") == "imagenet":
                names[own["model"]["name"]] = None
    if not names:
        print("These models need no pretrained weights.")
        return 0

    from zoo.networks.weights import check_name, find_weights
    from zoo.runtime.writing import replacing

    for name in names:
        check_name(name)
        path = find_weights(name, "imagenet")
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)
            with replacing(copy := options.out / f"{name}{path.suffix}") as partial:
                shutil.copyfile(path, partial)
            path = copy
        print(path)
    return 0
