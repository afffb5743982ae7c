"""`roadzoo predict`: a model and recordings in, a table and perhaps a page out."""

import argparse
import contextlib
import os
import re
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import zoo
from zoo import UserError
from zoo.cli import MODEL_HELP, add_alarm_rate, complain, data_settings, parser_for

if TYPE_CHECKING:
    from datamodules.sources import Share
    from zoo.inference.model import Model
    from zoo.runs.archive import Request

_MOST_FAILURES = 5
_FORMATS = {"windows": "predict", "events": "events", "submission": "submission"}  # Model's methods
_FORMATS |= {"contributions": "contributions", "effects": "effects", "hotspots": "hot_spots"}
_POOLED = ("effects", "hotspots")  # one table of all inputs together


def main(arguments: list[str]) -> int:
    parser = parser_for("predict")
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="a file, folder or zip; or how to read them, as for train: data.columns.acc_x=HEADER",
    )
    parser.add_argument(
        "--out", help="a CSV or .parquet file, or FOLDER/ for parts (default: standard output)"
    )
    parser.add_argument(
        "--format",
        choices=_FORMATS,
        default="windows",
        help="a row for each window; each event or stretch of one mode; or each contest vehicle. "
        "For lethality: each accident with its contributions, each value of a factor, or each "
        "hot spot (as GeoJSON if --out ends in .geojson)",
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="also write one HTML page about the predictions"
    )
    add_alarm_rate(parser)
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument(
        "--workers", type=int, help="processes or, with hydra/launcher=slurm, jobs of an array"
    )
    parser.add_argument(
        "--parts", choices=("parquet", "csv"), help="--out is a folder of such (default: parquet)"
    )
    options = parser.parse_intermixed_args(arguments)
    settings, words = data_settings(options.inputs)
    if options.alarms_per_hour is not None:
        settings["alarms_per_hour"] = options.alarms_per_hour
    options.launcher = [word for word in words if re.match(r"\+*hydra[./]launcher.*=", word)]
    if not (inputs := list(dict.fromkeys(word for word in words if word not in options.launcher))):
        parser.error("name an INPUT")
    if options.workers is not None and options.workers < 1:
        parser.error("--workers takes a number from 1")
    if options.out and (options.out.endswith(("/", os.sep)) or Path(options.out).is_dir()):
        options.parts = options.parts or "parquet"
    if not options.out and (options.parts or options.launcher):
        parser.error("--parts and hydra/launcher need --out")
    options.out = options.out and Path(options.out)
    asked = options.workers or options.parts or options.launcher
    at_once = options.report or options.format in ("submission", *_POOLED)
    if asked and at_once:
        what = "--report" if options.report else f"--format {options.format}"
        parser.error(f"{what} takes no --workers, parts or launcher")

    import pandas as pd

    from zoo.artifacts.folder import locate, without_weights
    from zoo.runs import archive
    from zoo.runtime.progress import Progress
    from zoo.runtime.writing import write_table, write_text

    model = without_weights(folder := locate(options.model)).reading(**settings)
    outputs = {"--out": None if options.parts else options.out, "--report": options.report}
    outputs = {option: path for option, path in outputs.items() if path}
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise UserError("--out and --report name one file. Choose another name.")
    for option, path in outputs.items():
        _protect_inputs(option, path, folder, [Path(name).expanduser() for name in inputs], model)
    if not at_once:
        shares, unlisted = archive.list_inputs(model, inputs)
        if asked or archive.is_large(shares):
            method = _FORMATS[options.format]
            request = archive.Request(folder, options.device, method, settings, len(inputs) > 1)
            return _in_parts(model, request, shares, unlisted, options)
    model = zoo.load(folder, options.device).reading(**settings)
    if options.format in _POOLED:
        from zoo.cli.totals import write_totals

        write_totals(model, _FORMATS[options.format], inputs, options.out, options.report)
        return 0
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
            refusals.append(archive.named(error, path))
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
        _say_written(model, len(predictions), len(refused), everything, options)
    if gatherer:
        write_text(gatherer.html(finished, everything, refusals), options.report)
        progress.say(f"Wrote {options.report}.")
    return int(bool(refused))


def _in_parts(
    model: "Model",
    request: "Request",
    shares: list["Share"],
    unlisted: list[str],
    options: argparse.Namespace,
) -> int:
    """For one table, the parts wait in a hidden folder, from which a repeated command goes on."""
    from zoo.runs import archive
    from zoo.runs.parts import REFUSED, Parts
    from zoo.runtime.progress import Progress
    from zoo.runtime.writing import PARQUET, discard

    launcher, out = {}, options.out
    if options.launcher:
        from zoo.config import launcher_of

        launcher = launcher_of(options.launcher)
    for refusal in unlisted:
        complain(refusal)
    if not shares:
        return 1
    with contextlib.ExitStack() as stack:
        if options.parts:
            parts = Parts(out, f".{options.parts}", kept=True)
        elif out and (out.is_file() or not out.exists()):
            suffix = PARQUET if out.suffix.lower() == PARQUET else ".csv"
            parts = Parts(out.with_name(f".{out.name}.parts"), suffix, kept=False)
        else:
            parts = Parts(Path(stack.enter_context(TemporaryDirectory())), ".csv", kept=False)
        if failures := archive.predict_archive(request, shares, parts, launcher, options.workers):
            reasons = {failure.partition(": ")[2]: failure for failure in reversed(failures)}
            for failure in list(reasons.values())[-_MOST_FAILURES:]:
                complain(failure)
            raise UserError(f"Jobs that failed: {len(failures):,}. Repeat the command to go on.")
        receipts = list(parts.receipts().values())
        refusals = [*unlisted, *(refusal for own in receipts for refusal in own.refusals)]
        notes, written = archive.notes_of(receipts), any(own.columns for own in receipts)
        Progress().list_notes(notes)
        if parts.kept:
            parts.finish(refusals)
        rows = sum(own.rows for own in receipts)
        if rows or (written and not refusals):
            model.reader.require_settings_used(notes)
            if not parts.kept:
                parts.join(out or sys.stdout)
            _say_written(model, rows, len(refusals), notes, options)
        if not parts.kept:
            discard(parts.path)
    if not written and not refusals:
        raise UserError(f"No recording is long enough: a window needs {model.sampler.needs()}.")
    if refusals and parts.kept:
        Progress().say(f"{out / REFUSED} lists what was refused.")
    return int(bool(refusals))


def _say_written(
    model: "Model", count: int, refused: int, notes: Counter[str], options: argparse.Namespace
) -> None:
    from zoo.inference.model import SIMULATED
    from zoo.runtime.progress import Progress

    rows = {"events": "events", "submission": "vehicles"}.get(options.format, "predictions")
    said = [f"Wrote {count:,} {rows} to {options.out or 'stdout'}."]
    said += [f"Refused: {refused:,}."] if refused else []
    said += model.task.on_threshold(notes)
    Progress().say(" ".join([*said, SIMULATED] if model.simulated else said))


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
