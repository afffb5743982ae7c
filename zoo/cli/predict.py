"""`roadzoo predict`: a model folder and recordings in, a CSV file out."""

import contextlib
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import zoo
from zoo import UserError
from zoo.cli import complain, data_settings, parser_for

if TYPE_CHECKING:
    from zoo.inference.model import Model

_FORMATS = {"windows": "predict", "events": "events", "submission": "submission"}  # Model's methods


def main(arguments: list[str]) -> int:
    parser = parser_for("predict")
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="a model folder, or hf://OWNER/NAME[@REVISION]"
    )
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
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    options = parser.parse_intermixed_args(arguments)
    settings, inputs = data_settings(options.inputs)
    if not (inputs := list(dict.fromkeys(inputs))):
        parser.error("name an INPUT")

    import pandas as pd

    from zoo.inference.model import SIMULATED
    from zoo.runtime.progress import Progress
    from zoo.runtime.writing import write_table

    model = zoo.load(options.model, options.device)
    model = model.reading(**settings)
    if options.out:
        _protect_inputs(options.out, options.model, list(map(Path, inputs)), model)
    progress, frames, tabulate = Progress(), {}, getattr(model, _FORMATS[options.format])
    refused, everything = [], Counter[str]()
    for path in inputs:
        notes: Counter[str] = Counter()

        def refuse(error: Exception, path: str = path) -> None:
            refused.append(path)
            complain(error if str(Path(path)) in str(error) else f"{path}: {error}")

        try:
            with progress.bar(f"Predicting {Path(path).name}") as advance:
                frame = tabulate(path, notes=notes, advance=advance, refuse=refuse)
        except (UserError, OSError) as error:
            refuse(error)
        else:
            progress.list_notes(notes, f"{path}: ")
            everything.update(notes)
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
    return int(bool(refused))


def _protect_inputs(out: Path, folder: Path, inputs: list[Path], model: "Model") -> None:
    """Before any work: `out` must be writable, and no file that this command reads."""
    from datamodules.tables.files import is_output

    if out.is_dir():
        raise UserError(f"--out {out} is a folder. Name a file.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not out.is_file() or is_output(out):
        return
    read = [*folder.rglob("*"), *inputs]
    for path in inputs:
        with contextlib.suppress(UserError):  # reported when its turn comes
            read += {file.path for file in model.reader.files(path)}
    if any(path.exists() and out.samefile(path) for path in read):
        raise UserError(f"--out {out} is one of the inputs. Choose another name.")
