"""A model's network as one ONNX file, with its encoder inside, checked under ONNX Runtime."""

import io
import json
import warnings
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import nn

from datamodules.errors import UserError
from datamodules.windows import Windows
from zoo.artifacts.probes import made_up_windows
from zoo.encoders.codes import SignalCodes
from zoo.estimators import Part
from zoo.estimators.neural import Neural
from zoo.estimators.stacked import Stacked
from zoo.inference.model import Model
from zoo.networks import Network
from zoo.networks.blocks import folded
from zoo.runtime.process import quiet_loggers
from zoo.runtime.writing import replacing
from zoo.tasks import Task
from zoo.version import __version__

TOLERANCE = 1e-4
_AT_ONCE = 32


@dataclass(frozen=True)
class Export:
    outputs: list[str]
    error: float  # the largest difference between ONNX Runtime and the network
    left_out: list[str]
    changes: np.ndarray | None  # of each window's `score`, through what is left out


class _Graph(nn.Module):
    def __init__(self, network: Network, task: Task, supervised: bool) -> None:
        super().__init__()
        self.network, self.task, self.supervised = network, task, supervised
        classes = ["probabilities"] * bool(network.objective.classes)
        self.outputs = ["score", *classes] if supervised else ["features"]

    def forward(self, windows: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if not self.supervised:
            return (self.network.embed(windows),)
        raw = self.network(windows)
        return (self.task.score(raw), raw)[: len(self.outputs)]


def export(model: Model, path: Path, windows: Windows | None) -> Export:
    """Without `windows`, the check uses made-up ones. A file that fails it is not kept."""
    neural = next((part for part in model.estimator.walk() if isinstance(part, Neural)), None)
    if neural is None:
        raise UserError(
            f"This model has no network to export. It is: {model.estimator.describe()[:300]}"
        )
    if not neural.network.encoder.in_torch:
        raise UserError("This model's encoder works outside torch. Train with another encoder.")
    windows = _made_up(model, neural) if windows is None else windows
    graph = _Graph(folded(neural.network), model.task, neural.gives_scores).eval()
    with replacing(path) as partial:
        _write(graph, model, torch.from_numpy(windows[np.array([0, 0])]), partial)
        session = onnxruntime.InferenceSession(partial, providers=["CPUExecutionProvider"])
        error, scores = 0.0, []
        for batch in (windows[:1], *windows.batches(_AT_ONCE)):
            found = session.run(None, {"windows": batch})
            with torch.no_grad():
                expected = graph(torch.from_numpy(batch))
            gaps = [np.abs(a - b.numpy()).max() for a, b in zip(found, expected, strict=True)]
            error = float(np.max([error, *gaps]))
            scores.append(found[0])
        if not error <= TOLERANCE:
            raise UserError(f"ONNX Runtime's scores differ by {error:.2g}, so no file was written.")
    left_out, changes = _left_out(model.estimator, neural), None
    if left_out and graph.supervised:
        whole = model.task.answers(model.estimator.predict(windows), windows)["score"]
        changes = np.concatenate(scores[1:]) - whole
    return Export(graph.outputs, error, left_out, changes)


@quiet_loggers("torch.onnx", "onnxscript", "onnx_ir")
def _write(graph: _Graph, model: Model, example: torch.Tensor, path: Path) -> None:
    # On a failure, torch prints the whole graph.
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), redirect_stderr(io.StringIO()):
        try:
            program = torch.onnx.export(
                graph,
                (example,),
                input_names=["windows"],
                output_names=graph.outputs,
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            reason = " ".join(str(error.__cause__ or error).split())[:200]
            raise UserError(f"torch cannot export this network: {reason}") from None
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # each holds a stack trace, with local paths
    described = {"sampler": model.sampler.plain(), "task": model.task.plain()}
    program.model.metadata_props["roadzoo"] = json.dumps({"version": __version__, **described})
    program.save(path, external_data=False)


def _left_out(part: Part, kept: Neural) -> list[str]:
    if part is kept:
        return []
    if not any(own is kept for own in part.walk()):
        return [f"the part {part.name}"]
    own = f"the classifier {part.name}"
    if isinstance(part, Stacked):
        count = part.settings.windows
        own = f"the {part.name} over {f'{count} windows' if count > 1 else 'its parts'}"
    return [*(name for child in part.children for name in _left_out(child, kept)), own]


def _made_up(model: Model, neural: Neural) -> Windows:
    """Windows about as large as those of training."""
    usual: dict[str, tuple[float, float]] = {}
    for codes in neural.network.modules():
        if isinstance(codes, SignalCodes):
            scales = zip(codes.scaler.centre.tolist(), codes.scaler.spread.tolist(), strict=True)
            usual |= dict(zip(codes.names, scales, strict=False))
    return made_up_windows(model.sampler.fitted, neural.length, usual)
