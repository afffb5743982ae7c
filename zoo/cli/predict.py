"""`roadzoo predict`: a model and recordings in, a CSV file and perhaps a page out."""

import contextlib
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import zoo
from zoo import UserError
from zoo.artifacts import ready
from zoo.cli import MODEL_HELP, complain, data_settings, parser_for

if TYPE_CHECKING:
    from zoo.inference.model import Model

_FORMATS = {"windows": "predict", "events": "events", "submission": "submission"}  # Model's methods


def main(arguments: list[str]) -> int:
    parser = parser_for("predict")
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="a file, folder or zip; or how to read them, as for train: data.columns.acc_x=HEADER",
    )
    parser.add_argument("--out", type=Path, help="the CSV file to write (default: standard output)")
    parser.add_argument(
        "--format",
        choices=_FORMATS,
        default="windows",
        help="a row for each window; or, for crash_detection, each event or contest vehicle",
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="also write one HTML page about the predictions"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    options = parser.parse_intermixed_args(arguments)
    settings, inputs = data_settings(options.inputs)
    if not (inputs := list(dict.fromkeys(inputs))):
        parser.error("name an INPUT")

    import pandas as pd

    from zoo.inference.model import SIMULATED
    from zoo.runtime.progress import Progress
    from zoo.runtime.writing import write_table, write_text

    model = zoo.load(options.model, options.device)
    model = model.reading(**settings)
    outputs = {"--out": options.out, "--report": options.report}
    outputs = {option: path for option, path in outputs.items() if path}
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise UserError("--out and --report name one file. Choose another name.")
    folder = ready.find(options.model) or Path(options.model).expanduser()
    for option, path in outputs.items():
        _protect_inputs(option, path, folder, [Path(name).expanduser() for name in inputs], model)
    gatherer = None
    if options.report:
        from zoo.reports.predictions import Gatherer

        gatherer = Gatherer(model)
    progress, frames, tabulate = Progress(), {}, getattr(model, _FORMATS[options.format])
    refused, refusals, everything = [], [], Counter[str]()
    finished = []
    for path in inputs:
        notes: Counter[str] = Counter()

        def refuse(error: Exception, path: str = path) -> None:
            refused.append(path)
            refusals.append(str(error) if str(Path(path)) in str(error) else f"{path}: {error}")
            complain(refusals[-1])

        observe = gatherer.observer(path) if gatherer else None
        try:
            with progress.bar(f"Predicting {Path(path).name}") as advance:
                frame = tabulate(path, notes=notes, advance=advance, refuse=refuse, observe=observe)
        except (UserError, OSError) as error:
            refuse(error)
        else:
            progress.list_notes(notes, f"{path}: ")
            everything.update(notes)
            finished.append(path)
            if len(frame) or path not in refused:
                frames[path] = frame
    if frames:
        model.reader.require_settings_used(everything)
        predictions = pd.concat(frames.values(), ignore_index=True)
        if "row" in predictions and len(inputs) > 1:  # each input counts its own rows
            predictions["input"] = [path for path, frame in frames.items() for _ in frame.index]
        write_table(predictions, options.out or sys.stdout)
        rows = {"windows": "predictions", "submission": "vehicles"}.get(options.format, "events")
        said = [f"Wrote {len(predictions):,} {rows} to {options.out or 'stdout'}."]
        said += [f"Refused: {len(refused):,}."] if refused else []
        progress.say(" ".join([*said, SIMULATED] if model.simulated else said))
    if gatherer:
        write_text(gatherer.html(finished, everything, refusals), options.report)
        progress.say(f"Wrote {options.report}.")
    return int(bool(refused))


def _protect_inputs(
    option: str, out: Path, folder: Path, inputs: list[Path], model: "Model"
) -> None:
    """Before any work: `out` must be writable, and no file that this command reads."""
    from datamodules.tables.files import is_output

    if out.is_dir():
        raise UserError(f"{option} {out} is a folder. Name a file.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not out.is_file() or (option == "--out" and is_output(out)):
        return
    read = [*folder.rglob("*"), *inputs]
    for path in inputs:
        with contextlib.suppress(UserError):  # reported when its turn comes
            read += {file.path for file in model.reader.files(path)}
    if any(path.exists() and out.samefile(path) for path in read):
        raise UserError(f"{option} {out} is one of the inputs. Choose another name.")
