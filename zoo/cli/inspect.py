"""`roadzoo inspect`: what some files hold, and the command that trains on them."""

import shlex
from pathlib import Path

from zoo import UserError
from zoo.cli import data_settings, parser_for

_IMAGES = (".png", ".svg", ".pdf")


def main(arguments: list[str]) -> int:
    parser = parser_for("inspect")
    parser.add_argument("path", metavar="PATH", help="a file, a folder or a zip")
    parser.add_argument(
        "settings", nargs="*", metavar="data.KEY=VALUE", help="as for train; data=NAME too"
    )
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw a recording, as .png, .svg or .pdf"
    )
    parser.add_argument(
        "--save", type=Path, metavar="FILE", help="write the settings as YAML, for data.preset=FILE"
    )
    options = parser.parse_intermixed_args(arguments)
    if options.plot and options.plot.suffix.lower() not in _IMAGES:
        raise UserError(f"--plot takes a file that ends in {', '.join(_IMAGES)}.")
    if options.save and (options.save.suffix not in (".yaml", ".yml") or options.save.exists()):
        raise UserError("--save takes the name of a new file that ends in .yaml.")
    given, others = data_settings(options.settings)
    if others:
        parser.error(f"{others[0]} is no data setting, and inspect takes one PATH")

    from zoo.config import quoted
    from zoo.reports import inspection as report
    from zoo.reports.examination import examine
    from zoo.reports.summary import show_table

    found = examine(Path(options.path).expanduser(), given)
    title = "\n".join([f"format: {found.reader.kind}", *report.overview(found), ""])
    notes = "\n".join(report.notes(found))
    show_table(title, report.channels(found), notes or "Nothing was repaired or left out.", [])
    for problem in found.problems[:5]:
        print(problem)
    if more := len(found.problems[5:]):
        print(f"And {more:,} more recordings that a model would refuse.")
    if options.plot:
        from zoo.reports.figures import save

        save(report.plot(found), options.plot)
        print(f"Drew {options.plot}.")
    overrides = found.overrides
    if options.save:
        options.save.write_text(found.preset(), "utf-8")
        print(f"Wrote {options.save}.")
        overrides = [f"data.preset={quoted(str(options.save))}"]
    groups = len({recording.group for recording in found.recordings} - {None})
    labelled = found.is_table or (groups and any(r.events is not None for r in found.recordings))
    tasks = found.tasks() if labelled else []
    if not tasks:
        words = ["roadzoo", "predict", "MODEL", options.path, *overrides]
        if not found.is_table:  # so that a model of another format reads it too
            words.insert(4, f"data={found.reader.kind}")
        print(f"To predict: {shlex.join(words)}")
        if labelled:
            print("No task can learn from these labels: `roadzoo list task` says what each needs.")
        else:
            needed = found.reader.labels_from
            print(f"Training needs labels and groups: {needed} (see docs/data.md).")
        return 0
    words = [f"data={found.reader.kind}", f"data.path={quoted(options.path)}", *overrides]
    words += [f"split.folds={groups}"] * (3 <= groups < 5)
    for task in tasks:
        print(f"To train: {shlex.join(['roadzoo', 'train', f'task={task}', *words])}")
    if 0 < groups < 3:
        print(
            "Training needs at least three people or vehicles, to test on some that it never saw."
        )
    return 0
