"""`roadzoo export`: a whole model as ONNX, raw windows in and scores out."""

import importlib.util
from collections import Counter
from itertools import islice
from pathlib import Path

import zoo
from zoo import UserError
from zoo.cli import MODEL_HELP, parser_for

_MOST_RECORDINGS = 50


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
    parser.add_argument(
        "--network-only",
        action="store_true",
        help="export only the first network, whose scores are not those of the model",
    )
    options = parser.parse_args(arguments)
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise UserError("ONNX is not installed. Install roadzoo's extra, '.[onnx]'.")
    if options.out.is_dir() or (options.out.exists() and options.out.suffix != ".onnx"):
        raise UserError(f"--out {options.out} exists, and is no .onnx file. Choose another name.")

    import numpy as np

    from zoo.artifacts.onnx import export

    model, recordings = zoo.load(options.model, "cpu"), None
    if options.check:
        recordings = list(islice(model.reader.read(options.check, Counter()), _MOST_RECORDINGS))
    options.out.parent.mkdir(parents=True, exist_ok=True)
    done = export(model, options.out, recordings, options.network_only)

    channels = ", ".join(channel.name for channel in model.sampler.measured.channels)
    tried = f"windows of {options.check}" if options.check else "made-up windows"
    peer = "the network" if done.left_out else "predict"
    print(f"Wrote {options.out}. Outputs: {', '.join(done.outputs)}.")
    print(f"Input: windows, float32 (batch, channels, samples), with the channels {channels}.")
    if "next_state" in done.outputs:
        print("The windows must be consecutive. Give each call the last next_state as its state.")
    print(f"On {done.checked:,} {tried}, ONNX Runtime agrees with {peer} within {done.error:.1g}.")
    print(
        "Reading, checking and resampling signals, and cutting windows, are not in the file; its "
        "metadata describes them."
    )
    if done.left_out:
        print(f"Left out: {'; '.join(done.left_out)}.")
    if done.changes is not None:
        sizes = np.abs(done.changes)
        by = f"{sizes.mean():.3f} on average, and by up to {sizes.max():.3f}"
        print(f"So the score differs from the model's by {by}.")
    elif done.left_out:
        print("So the file gives features, and no score.")
    elif held := model.estimator.training_samples():
        print(f"The file holds {'; '.join(held)}.")
    return 0
