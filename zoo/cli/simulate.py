"""`roadzoo simulate`: the default data as files, to show a format or to try a pipeline."""

from pathlib import Path

from zoo import UserError
from zoo.cli import parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("simulate")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train")
    parser.add_argument("--out", type=Path, default="simulated", help="a new or empty folder")
    options = parser.parse_intermixed_args(arguments)
    if options.out.exists() and (options.out.is_file() or any(options.out.iterdir())):
        raise UserError(f"{options.out} is not an empty folder. Choose another with --out.")

    from datamodules.sources import Simulator, build_source
    from zoo.config import compose

    if ignored := [o for o in options.overrides if not o.startswith(("task=", "data=", "data."))]:
        raise UserError(f"{ignored[0]} does not change the data. Set task or data.KEY (data.seed).")
    source = build_source(compose(options.overrides)["data"])
    if not isinstance(source, Simulator):
        raise UserError(f"data={source.kind} is read from files, and cannot be simulated.")
    options.out.mkdir(parents=True, exist_ok=True)
    source.write(options.out)
    print(f"Wrote {options.out}. Train on it: data={source.reader().kind} data.path={options.out}")
    return 0
