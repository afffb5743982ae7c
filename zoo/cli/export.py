"""`roadzoo export`: a model's network as ONNX, raw windows in and scores out."""

import importlib.util
from collections import Counter
from itertools import islice
from pathlib import Path

import zoo
from zoo import UserError
from zoo.cli import MODEL_HELP, parser_for

_MOST_RECORDINGS, _MOST_WINDOWS = 50, 512


def main(arguments: list[str]) -> int:
    parser = parser_for("export")
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the .onnx file to write"
    )
    parser.add_argument(
        "--check",
        type=Path,
        metavar="INPUT",
        help="check on these recordings, not on made-up windows",
    )
    options = parser.parse_args(arguments)
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise UserError("ONNX is not installed. Install roadzoo's extra, '.[onnx]'.")
    if options.out.is_dir() or (options.out.exists() and options.out.suffix != ".onnx"):
        raise UserError(f"--out {options.out} exists, and is no .onnx file. Choose another name.")

    import numpy as np

    from zoo.artifacts.onnx import export
    from zoo.encoders import spread

    model, windows = zoo.load(options.model, "cpu"), None
    if options.check:
        recordings = list(islice(model.reader.read(options.check, Counter()), _MOST_RECORDINGS))
        if not len(windows := spread(model.sampler(recordings, Counter()), _MOST_WINDOWS)):
            raise UserError(f"{options.check} gives no window: one needs {model.sampler.needs()}.")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    done = export(model, options.out, windows)

    channels = ", ".join(channel.name for channel in model.sampler.fitted.channels)
    tried = "made-up windows" if windows is None else f"{len(windows)} windows of {options.check}"
    print(f"Wrote {options.out}. Outputs: {', '.join(done.outputs)}.")
    print(f"Input: windows, float32 (batch, channels, samples), with the channels {channels}.")
    print(f"On {tried}, ONNX Runtime agrees with the network within {done.error:.1g}.")
    print(
        "Reading, resampling and cutting windows are not in the file; its metadata describes them."
    )
    if done.left_out:
        print(f"Also left out: {'; '.join(done.left_out)}.")
    if done.changes is not None:
        sizes = np.abs(done.changes)
        by = f"{sizes.mean():.3f} on average, and by up to {sizes.max():.3f}"
        print(f"So the score differs from the model's by {by}.")
    elif done.left_out:
        print("So the file gives features, and no score.")
    if "score" in done.outputs:
        print("The columns that the task derives, `prediction` among them, are not in the file.")
    return 0
