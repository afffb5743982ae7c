"""`roadzoo predict`: a model folder and recordings in, a CSV file out."""

import contextlib
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import zoo
from zoo import UserError
from zoo.cli import complain, parser_for

if TYPE_CHECKING:
    from zoo.model import Model


def main(arguments: list[str]) -> int:
    parser = parser_for("predict")
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model folder")
    parser.add_argument(
        "inputs", type=Path, nargs="+", metavar="INPUT", help="a file, folder or zip"
    )
    parser.add_argument("--out", type=Path, help="the CSV file to write (default: standard output)")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    options = parser.parse_intermixed_args(arguments)

    import pandas as pd

    from zoo.artifacts.writing import write_table
    from zoo.process import prepare_process
    from zoo.progress import Progress

    prepare_process()
    model = zoo.load(options.model, options.device)
    if options.out:
        _protect_inputs(options.out, options.model, options.inputs, model)
    progress, frames = Progress(), []
    for path in options.inputs:
        notes: Counter[str] = Counter()
        try:
            with progress.bar(f"Predicting {path.name}") as advance:
                frames.append(model.predict(path, notes=notes, advance=advance))
        except (UserError, OSError) as error:
            complain(error if str(path) in str(error) else f"{path}: {error}")
        else:
            progress.list_notes(notes, f"{path}: ")
    if frames:
        predictions = pd.concat(frames, ignore_index=True)
        write_table(predictions, options.out or sys.stdout)
        caveat = " The model was trained on simulated data." if model.simulated else ""
        progress.say(
            f"Wrote {len(predictions):,} predictions to {options.out or 'stdout'}.{caveat}"
        )
    return int(len(frames) < len(options.inputs))


def _protect_inputs(out: Path, folder: Path, inputs: list[Path], model: "Model") -> None:
    """Before any work: `out` must be writable, and no file that this command reads."""
    if out.is_dir():
        raise UserError(f"--out {out} is a folder. Name a file.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not out.is_file():
        return
    with out.open("rb") as file:
        if file.readline(100).startswith(b"recording,time_s,score,"):
            return
    read = [*folder.rglob("*"), *inputs]
    for path in inputs:
        with contextlib.suppress(UserError):  # reported when its turn comes
            read += {file.path for file in model.reader.files(path)}
    if any(path.exists() and out.samefile(path) for path in read):
        raise UserError(f"--out {out} is one of the inputs. Choose another name.")
