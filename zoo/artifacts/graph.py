"""A whole model as one torch module, which is the form that ONNX export needs.

Networks and encoders are torch already. The other parts predict with NumPy or LightGBM, so their
last steps are stated here again. Each export compares the two forms.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin
from torch import Tensor, nn

from datamodules.derived import FORMULAS
from datamodules.errors import UserError
from zoo.classifiers import FeatureModel, svm
from zoo.classifiers.boosting import Boosting
from zoo.classifiers.forest import Forest
from zoo.classifiers.linear import Linear
from zoo.classifiers.ridge import Ridge
from zoo.classifiers.trees import Trees
from zoo.encoders import Encoder
from zoo.estimators import Estimator, Part
from zoo.estimators.corrected import Corrected
from zoo.estimators.encoded import Encoded
from zoo.estimators.finetune import Finetune
from zoo.estimators.neural import Neural
from zoo.estimators.stacked import SUREST, Stacked
from zoo.estimators.tabular import Tabular
from zoo.inference.model import Model
from zoo.networks.blocks import folded

Step = Callable[[Tensor], Tensor]
STATE, NEXT_STATE = "state", "next_state"


class NotExportable(UserError):
    pass


class Graph(nn.Module):
    """Windows of the measured channels (n, channels, length) to named float32 outputs.

    With a stack over time, the windows are consecutive. The `state` (state_size,) is then a 1,
    followed by the bases' scores of the windows before them; or zeros, if there were none.
    """

    def __init__(self, model: Model, estimator: Estimator, classes: int) -> None:
        super().__init__()
        estimator = estimator.inner if isinstance(estimator, Finetune) else estimator
        self.task, self.estimator, self.classes = model.task, estimator, classes
        self.measured, self.channels = model.sampler.measured, model.sampler.fitted.channels
        self.inner = nn.ModuleList()  # so that torch knows the weights that the steps use
        bases = estimator.bases if isinstance(estimator, Stacked) else [estimator]
        self.bases = [self._scores(b) if b.gives_scores else self._features(b) for b in bases]
        forest = estimator.forest if isinstance(estimator, Stacked) else None
        self.forest = _forest(forest, classes) if forest else None
        past = estimator.past_windows * len(bases) * max(1, classes)
        self.state_size = 1 + past if past else 0
        self.eval()

    def forward(self, windows: Tensor, state: Tensor | None = None) -> dict[str, Tensor]:
        windows = self._with_derived(windows)
        each = torch.stack([base(windows).float() for base in self.bases], dim=1)
        if not self.estimator.gives_scores:
            return {"features": each[:, 0]}
        history, carried = each[:, None], {}
        if state is not None:
            past = self.estimator.past_windows
            earlier = state[1:].reshape(past, *each.shape[1:])
            known = torch.cat([torch.where(state[0] > 0, earlier, each[:1]), each])
            count = each.shape[0]
            history = known[torch.arange(count)[:, None] + torch.arange(past + 1)]
            latest = known[torch.arange(past) + count].flatten()
            carried[NEXT_STATE] = torch.cat([torch.ones(1), latest])
        scores = self._combine(history)
        outputs = {"score": self.task.score(scores)}
        outputs |= {"probabilities": scores} if self.classes else {}
        outputs |= self.task.exported(scores, windows) | carried
        return {name: value.float() for name, value in outputs.items()}

    def _with_derived(self, windows: Tensor) -> Tensor:
        if self.measured.channels == self.channels:
            return windows
        given = {c.name: _Traced(windows[:, n]) for n, c in enumerate(self.measured.channels)}
        columns: list[Any] = [
            _Traced(windows[:, 0] * torch.nan)
            if c.absent
            else FORMULAS[c.name].compute(*(given[name] for name in FORMULAS[c.name].sources))
            if c.derived
            else given[c.name]
            for c in self.channels
        ]
        return torch.stack([column.tensor for column in columns], dim=1)

    def _combine(self, history: Tensor) -> Tensor:
        """(n, windows, bases, ...) to (n, ...)."""
        if self.forest:
            return self.forest(history[..., 1:].flatten(1))
        if (
            isinstance(stack := self.estimator, Stacked)
            and stack.settings.geometric
            and self.classes
        ):
            return history.clamp(min=SUREST).log().mean(dim=(1, 2)).softmax(dim=1)
        return history.mean(dim=(1, 2))

    def _scores(self, part: Part) -> Step:
        if isinstance(part, Finetune):
            return self._scores(part.inner)
        if isinstance(part, Corrected):
            scores, features = self._scores(part.base), self._features(part.base)
            self.inner.append(correct := part.correction)
            return lambda windows: correct(scores(windows).float(), features(windows))
        if isinstance(part, Neural):
            return self._held(folded(part.network), part.network.encoder)
        if not isinstance(part, Tabular):
            raise NotExportable(f"A model of kind {part.name} has no ONNX form.")
        features, classify = self._features(part), _classifier(part.classifier)
        return lambda windows: classify(features(windows))

    def _features(self, part: Part) -> Step:
        if isinstance(part, Tabular | Corrected):
            sources = list(map(self._features, part.children))
            return lambda windows: torch.cat([source(windows) for source in sources], dim=1)
        if isinstance(part, Neural):
            return self._held(folded(part.network), part.network.encoder).embed
        if not isinstance(part, Encoded):
            raise NotExportable(f"The features of {part.name} have no ONNX form.")
        encoder, kept = self._held(part.encoder, part.encoder), part.kept or slice(None)
        return lambda windows: encoder(windows)[:, kept]

    def _held(self, module: nn.Module, encoder: Encoder) -> Any:
        if not encoder.in_torch:
            raise UserError("This model's encoder works outside torch. Train with another encoder.")
        self.inner.append(module)
        return module


def _classifier(model: FeatureModel) -> Step:
    if isinstance(model, Boosting):
        total = _sum_of_leaves(model.as_trees())
        if model.classes == 2:
            return lambda features: _both(total(features).sigmoid())
        return lambda x: total(x).softmax(dim=1) if model.classes else total(x)[:, 0]
    if isinstance(model, Forest):
        return _forest(model.trees, model.classes)
    if isinstance(model, Ridge):
        return model.scores
    if isinstance(model, Linear):
        weights, offset = torch.tensor(model.weights[:-1, None]), torch.tensor(model.weights[-1:])
        return lambda features: _both((features.double() @ weights + offset).sigmoid())
    if isinstance(model, svm.Svm):
        return _support_vectors(model)
    raise NotExportable(f"The classifier {model.settings.kind} has no ONNX form.")


def _both(probability: Tensor) -> Tensor:
    return torch.cat([1 - probability, probability], dim=1)


def _forest(trees: Trees, classes: int) -> Step:
    total, count = _sum_of_leaves(trees), len(trees.roots)
    if not classes:
        return lambda features: total(features)[:, 0] / count
    places = torch.tensor(np.eye(classes)[trees.labels] / count)
    return lambda features: total(features) @ places


def _sum_of_leaves(trees: Trees) -> Step:
    """(n, features) to (n, outputs) in float64. All trees are walked a level at a time."""
    feature, threshold, _, children = map(torch.tensor, trees.nodes)
    roots, values = torch.tensor(trees.roots).long(), torch.tensor(trees.values)
    depth, level, splits = 0, trees.roots, len(trees.feature)
    while len(level := level[level < splits]):
        depth, level = depth + 1, trees.children[level].ravel()

    def total(features: Tensor) -> Tensor:
        node = roots.expand(features.shape[0], -1)
        for _ in range(depth):
            right = features.gather(1, feature[node]) > threshold[node]
            node = children[2 * node + right.long()]
        return values[node - splits].double().sum(dim=1)

    return total


def _support_vectors(model: svm.Svm) -> Step:
    machine = model.machine
    centre, spread, weights, offsets = map(
        torch.tensor, (machine.centre, machine.spread, machine.weights, machine.offsets)
    )
    vectors = torch.tensor(machine.vectors.T.copy())
    energies = vectors.double().square().sum(dim=0)
    scale = torch.tensor(-machine.grid_point[1] / len(vectors))

    def scores(features: Tensor) -> Tensor:
        rows = ((features.double() - centre) / spread).clamp(-svm.CLIP, svm.CLIP)
        squares = (rows * rows).sum(dim=1, keepdim=True) - 2 * rows @ vectors.double() + energies
        outputs = (scale * squares).exp() @ weights + offsets
        if not model.classes:
            return outputs[:, 0]
        chances = 1 / (1 + (-outputs).exp())  # ONNX Runtime's sigmoid is coarse near 0
        chances = _both(chances) if model.classes == 2 else chances + 1e-12
        return chances / chances.sum(dim=1, keepdim=True)

    return scores


class _Traced(NDArrayOperatorsMixin):
    """A tensor on which NumPy's functions call torch's, so a formula is written only once."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> _Traced:
        return self.__array_function__(ufunc, (), inputs, {})

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> _Traced:
        tensors = [x.tensor if isinstance(x, _Traced) else torch.tensor(float(x)) for x in inputs]
        name = function.__name__
        return _Traced((_NOT_IN_ONNX.get(name) or getattr(torch, name))(*tensors, **options))


_NOT_IN_ONNX: dict[str, Callable[..., Tensor]] = {
    "fmax": lambda a, b: torch.where((a > b) | b.isnan(), a, b),
    "fmin": lambda a, b: torch.where((a < b) | b.isnan(), a, b),
    "hypot": lambda a, b: (a.double() * a.double() + b.double() * b.double()).sqrt().float(),
}
