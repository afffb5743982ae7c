"""`roadzoo calibrate`: a model's rate of false alarms, measured on the user's own driving."""

from collections import Counter
from pathlib import Path

import zoo
from zoo import UserError
from zoo.cli import MODEL_HELP, add_alarm_rate, complain, data_settings, parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("calibrate")
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="logs in which nothing happened; then any data.KEY=VALUE, as for predict",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="the new model")
    add_alarm_rate(parser)
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    options = parser.parse_intermixed_args(arguments)
    settings, inputs = data_settings(options.inputs)
    if not inputs:
        parser.error("name an INPUT")
    out = options.out.expanduser()
    if out.exists() and (out.is_file() or any(out.iterdir()) or out.samefile(".")):
        raise UserError(f"{out} is not a new folder. Choose another with --out.")

    from zoo.artifacts.folder import copy_with_task, locate
    from zoo.reports.pages import render
    from zoo.runtime.progress import Progress

    progress, notes, refusals = Progress(), Counter[str](), list[Exception]()

    def refuse(error: Exception) -> None:
        refusals.append(error)
        complain(error)

    folder = locate(options.model)
    model = zoo.load(folder, options.device)
    with progress.bar("Scoring ordinary driving"):
        model = model.calibrate(
            *inputs, alarms_per_hour=options.alarms_per_hour, notes=notes, refuse=refuse, **settings
        )
    progress.list_notes(notes)
    said = model.task.on_threshold(notes)
    copy_with_task(folder, model.task, render("calibrated.md", said=said), out.resolve())
    print(*said, sep="\n")
    if refusals:
        print(f"Refused, and not counted: {len(refusals):,}.")
    print(f"Wrote {out}. To use it: roadzoo predict {out} INPUT --format events")
    return int(bool(refusals))
