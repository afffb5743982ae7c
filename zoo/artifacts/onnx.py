"""A whole model as one ONNX file, checked under ONNX Runtime against what `predict` gives."""

import io
import json
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import torch
from onnx import helper
from onnxscript import optimizer

from datamodules import derived
from datamodules.errors import UserError
from datamodules.recordings import Recording
from datamodules.sensors import named
from datamodules.windows import Windows
from zoo.artifacts.graph import NEXT_STATE, STATE, Graph, NotExportable
from zoo.artifacts.probes import made_up_windows
from zoo.encoders import spread
from zoo.encoders.codes import SignalCodes
from zoo.estimators import Estimator, Part
from zoo.estimators.corrected import Corrected
from zoo.estimators.encoded import Encoded
from zoo.estimators.finetune import Finetune
from zoo.estimators.neural import Neural
from zoo.estimators.stacked import Stacked
from zoo.inference.model import Model
from zoo.runtime.process import quiet_loggers
from zoo.runtime.writing import replacing
from zoo.tasks.driving import DrivingTask
from zoo.version import __version__

TOLERANCE = 1e-4  # of a value above 1, this share of it
_AT_ONCE, _MOST_WINDOWS = 32, 1024


@dataclass(frozen=True)
class Export:
    outputs: list[str]
    checked: int  # windows
    error: float  # the largest difference between ONNX Runtime and what was exported
    left_out: list[str]
    changes: np.ndarray | None  # of each window's `score`, through what is left out


def export(
    model: Model, path: Path, recordings: Sequence[Recording] | None, network_only: bool
) -> Export:
    """Without `recordings`, the check uses made-up windows. A file that fails it is not kept."""
    neural = next((part for part in model.estimator.walk() if isinstance(part, Neural)), None)
    if network_only and neural is None:
        raise UserError(f"This model has no network. It is: {model.estimator.describe()[:300]}")
    part = neural if neural and network_only else model.estimator
    try:
        return _export(model, part, path, recordings)
    except NotExportable as error:
        advice = " --network-only exports its first network alone, which gives other scores."
        offered = neural is not None and neural is not part
        raise UserError(f"{error} No file was written.{advice if offered else ''}") from None


def _export(
    model: Model, part: Estimator, path: Path, recordings: Sequence[Recording] | None
) -> Export:
    given, windows = _made_up(model) if recordings is None else _cut(model, recordings)
    whole = _expected(model, model.estimator, windows)
    classes = whole["probabilities"].shape[1] if whole["probabilities"].ndim == 2 else 0
    graph = Graph(model, part, classes)
    expected = whole if part is model.estimator else _expected(model, part, windows)
    with replacing(path) as partial:
        _write(graph, model, torch.from_numpy(given[[0, 0]]), partial)
        found = _run(partial, given)
        gaps = [
            np.abs(found[name] - expected[name]) / np.maximum(1, np.abs(expected[name]))
            for name in found.keys() & expected.keys()
        ]
        if not (error := float(np.max([gap.max() for gap in gaps]))) <= TOLERANCE:
            raise NotExportable(
                f"ONNX Runtime's scores differ by up to {error:.2g}. If the model has trees from "
                "before roadzoo 0.3.0, train it again."
            )
    left_out, changes = _left_out(model.estimator, part), None
    if left_out and part.gives_scores:
        changes = found["score"] - whole["score"]
    return Export(
        [*found, *[NEXT_STATE] * bool(graph.state_size)], len(given), error, left_out, changes
    )


def _expected(model: Model, part: Estimator, windows: Windows) -> dict[str, np.ndarray]:
    """By the code that `predict` runs."""
    if not part.gives_scores:
        return {"features": part.embed(windows)}
    scores = part.predict(windows)
    return {"probabilities": scores} | model.task.answers(scores, windows)


def _run(path: Path, windows: np.ndarray) -> dict[str, np.ndarray]:
    """One window without a state, then batches that each take the state of the one before."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names, parts = [output.name for output in session.get_outputs()], []
    state: dict[str, np.ndarray] = {}
    for batch in np.split(windows, range(1, len(windows), _AT_ONCE)):
        parts.append(dict(zip(names, session.run(None, {"windows": batch, **state}), strict=True)))
        state = {STATE: parts[-1].pop(NEXT_STATE)} if NEXT_STATE in names else {}
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@quiet_loggers("torch.onnx", "onnxscript", "onnx_ir")
def _write(graph: Graph, model: Model, example: torch.Tensor, path: Path) -> None:
    inputs = {"windows": example}
    inputs |= {STATE: torch.zeros(graph.state_size)} if graph.state_size else {}
    # On a failure, torch prints the whole graph.
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), redirect_stderr(io.StringIO()):
        try:
            program = torch.onnx.export(
                graph,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=list(graph(*inputs.values())),
                dynamic_shapes=({0: torch.export.Dim("batch")}, None)[: len(inputs)],
                optimize=False,  # it would take a small constant, such as 1e-9, for a zero
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            reason = " ".join(str(error.__cause__ or error).split())[:200]
            raise NotExportable(f"torch cannot export this model ({reason}).") from None
    assert program
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # each holds a stack trace, with local paths
    program.model.metadata_props["roadzoo"] = json.dumps(_described(model, example.shape[2]))
    proto = program.model_proto
    if graph.state_size:
        _make_state_optional(proto.graph, graph.state_size)
    try:
        onnxruntime.InferenceSession(content := proto.SerializeToString())
    except Exception as error:  # it has a class for each of its error codes
        raise NotExportable(f"ONNX Runtime cannot run this model ({str(error)[:200]}).") from None
    path.write_bytes(content)


def _described(model: Model, length: int) -> dict[str, Any]:
    windows = model.sampler.measured.plain() | {"samples": length}
    if model.sampler.kind == "windows":
        windows |= {key: getattr(model.sampler, key) for key in ("stride", "first_end")}
    parts = {"sampler": model.sampler.plain(), "task": model.task.plain()}
    if isinstance(task := model.task, DrivingTask) and task.raises_alarms:
        names = map(named, getattr(model.sampler, "sensor_sets", None) or [()])
        parts["thresholds"] = {name: task.threshold(name) for name in names}
    return {"version": __version__, "simulated": model.simulated, "windows": windows, **parts}


def _make_state_optional(graph: onnx.GraphProto, size: int) -> None:
    """A caller who gives no state gets zeros. torch cannot write such an input."""
    given, used = next(value for value in graph.input if value.name == STATE), "state_or_zeros"
    for node in graph.node:
        node.input[:] = [used if name == STATE else name for name in node.input]

    def branch(kind: str, *inputs: str, **attributes: Any) -> onnx.GraphProto:
        output = helper.make_tensor_value_info(f"state_{kind}", onnx.TensorProto.FLOAT, [size])
        node = helper.make_node(kind, inputs, [output.name], **attributes)
        return helper.make_graph([node], kind, [], [output])

    zeros = onnx.numpy_helper.from_array(np.zeros(size, np.float32))
    choice = helper.make_node(
        "If",
        ["has_state"],
        [used],
        then_branch=branch("OptionalGetElement", STATE),
        else_branch=branch("Constant", value=zeros),
    )
    graph.node.insert(0, choice)
    graph.node.insert(0, helper.make_node("OptionalHasElement", [STATE], ["has_state"]))
    given.type.CopyFrom(helper.make_optional_type_proto(given.type))


def _left_out(part: Part, kept: Part) -> list[str]:
    if part is kept:
        return []
    if not any(own is kept for own in part.walk()):
        return [f"the part {part.name}"]
    own = f"the classifier {part.name}"
    if isinstance(part, Finetune):
        return _left_out(part.inner, kept)
    if isinstance(part, Corrected):
        own = "the correction from fine-tuning"
    if isinstance(part, Stacked):
        count = part.settings.windows
        own = f"the {part.name} over {f'{count} windows' if count > 1 else 'its parts'}"
    return [*(name for child in part.children for name in _left_out(child, kept)), own]


def _cut(model: Model, recordings: Sequence[Recording]) -> tuple[np.ndarray, Windows]:
    """Some of their windows, as the file takes them and as the estimator does.

    They are put in a row, as if each followed the one before.
    """
    plain = model.sampler.model_copy(update={"signals": model.sampler.measured})
    given, windows = (
        spread(sampler(recordings, Counter()).usable(Counter(), ""), _MOST_WINDOWS)
        for sampler in (plain, model.sampler)
    )
    if not len(windows):
        raise UserError(f"--check gives no window: one needs {model.sampler.needs()}.")
    length, values = windows.length, np.concatenate(windows[:].mT)
    ends, index = np.arange(length - 1, len(values), length), pd.DataFrame(index=range(len(given)))
    return given[:], Windows(values, ends, ends[:1], length, length, windows.signals, index)


def _made_up(model: Model) -> tuple[np.ndarray, Windows]:
    """As `_cut`, of signals about as large as those of training."""
    usual: dict[str, tuple[float, float]] = {}
    parts = [part for part in model.estimator.walk() if isinstance(part, Neural | Encoded)]
    if not parts:
        raise NotExportable(f"A model of kind {model.estimator.name} has no ONNX form.")
    for module in (part.network if isinstance(part, Neural) else part.encoder for part in parts):
        for codes in (inner for inner in module.modules() if isinstance(inner, SignalCodes)):
            scales = zip(codes.scaler.centre.tolist(), codes.scaler.spread.tolist(), strict=True)
            usual |= dict(zip(codes.names, scales, strict=False))
    measured, fitted = model.sampler.measured, model.sampler.fitted
    given = made_up_windows(measured, parts[0].length, usual)
    if model.sampler.over_time and not measured.gravity:
        # A vehicle's signals often stand still. Trees then split on mere rounding, if there is any.
        each = given.values.reshape(len(given), given.length, -1)
        still = np.random.default_rng(0).random((len(each), 1, each.shape[2])) < 0.3
        each[:] = np.where(still, each[:, :1], each)
    values = derived.complete(given.values, measured, fitted)
    return given[:], replace(given, values=values, signals=fitted)
