"""`roadzoo fetch`: pretrained weights or a ready model, for machines without internet."""

import shutil
from pathlib import Path

import zoo
from zoo import UserError
from zoo.artifacts import ready
from zoo.cli import parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("fetch")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="NAME | KEY=VALUE",
        help="a ready model; or settings as for train, KEY=A,B too",
    )
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="ignored, so that a sweep can be pasted"
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FOLDER",
        help="write the ready model here; or copy the weights here, for model.weights=FOLDER",
    )
    options = parser.parse_intermixed_args(arguments)
    if any("=" not in word and not word.startswith("~") for word in options.overrides):
        _ready_models(options.overrides, options.out)
        return 0

    from zoo import config
    from zoo.estimators import model_section, with_model
    from zoo.networks import network_settings
    from zoo.networks.transfer import Transfer
    from zoo.runtime.writing import replacing

    networks: dict[str, Transfer] = {}
    for overrides in config.expand(options.overrides):
        settings = config.with_recipes(config.compose(overrides))
        for member in (settings, *(with_model(settings, name) for name in settings["recipes"])):
            network = (
                network_settings(model_section(member)) if "weights" in member["model"] else None
            )
            if isinstance(network, Transfer) and network.weights == network.published:
                networks[network.name] = network
    if not networks:
        print("These models need no pretrained weights.")
    for name, network in networks.items():
        path = network.weights_file()
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)
            with replacing(copy := options.out / f"{name}{path.suffix}") as partial:
                shutil.copyfile(path, partial)
            path = copy
        print(path)
    return 0


def _ready_models(names: list[str], out: Path | None) -> None:
    if unknown := [name for name in names if name not in ready.names()]:
        raise UserError(f"There is no ready model {unknown[0]}. See: roadzoo list ready")
    if out is None:
        for name in names:
            zoo.load(ready.FOLDER / name, "cpu")
            print(f"{name} needs no further download.")
        return
    if len(names) > 1:
        raise UserError("--out is the folder of one model. Fetch one at a time.")
    if out.exists() and (out.is_file() or any(out.iterdir()) or out.samefile(".")):
        raise UserError(f"{out} is not a new folder. Choose another with --out.")

    from zoo.artifacts.folder import copy_for_offline

    copy_for_offline(ready.FOLDER / names[0], out.resolve())
    print(f"Wrote {out}. To use it: roadzoo predict {out} INPUT")
