"""A network as an estimator. Only `fit` imports Lightning."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import safetensors.torch
import torch
from torch import nn

from datamodules.windows import InputSpec, Windows
from zoo.encoders import encoder_settings
from zoo.estimators import Estimator, Extractor, Node, model_section
from zoo.networks import Network, network_settings
from zoo.networks.blocks import folded
from zoo.runtime.context import Context
from zoo.runtime.devices import (
    Choice,
    choose_device,
    explaining_gpu_errors,
    repeatable,
    seeded,
    threads,
)
from zoo.runtime.process import reserve_heap
from zoo.runtime.progress import Progress

if TYPE_CHECKING:
    from zoo.training.settings import TrainingPlan

_WEIGHTS = "weights.safetensors"
_FEW_VALUES = 2**18  # as in a stream: waking other threads would take longer than the work


class Neural(Estimator, Extractor):
    network: Network
    plan: "TrainingPlan"
    length: int
    description: dict[str, Any]  # JSON values from which the network can be built again
    _heap: object = None

    def __init__(self, network: Mapping[str, Any], encoder: Mapping[str, Any]) -> None:
        self.settings = network_settings(network)
        self.encoder = encoder_settings(encoder, self.settings.reads)
        self.history: dict[str, list[float]] = {}
        self.recipe: dict[str, Any] = {}
        self.notes: dict[str, str] = {}  # for the manifest, on how training began

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        from zoo.training.settings import TrainingPlan

        estimator = cls(model_section(config), config["encoder"])
        estimator.plan = TrainingPlan.from_config(config)
        return estimator

    @explaining_gpu_errors()
    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        from zoo.training.loop import train_network

        def validated() -> None:
            self.ready(self.plan.device)
            scores.append(self.predict(validation))

        self._reserve_heap()
        scores: list[np.ndarray] = []
        with seeded(context.seed, self.plan.device), repeatable():
            self.start(train)
            self.history = train_network(
                self.network, self.description, train, validation, self.plan, context, validated
            )
        refit = context.refits(self.plan.training.refit)
        self.recipe = self.plan.public() | {"refit": refit} | self.notes
        self.ready(self.plan.device)
        return scores[0]

    def start(self, train: Windows) -> None:
        """Build the network, load its pretrained weights, and fit its scales."""
        self._build(train.signals, train.length, train.classes)
        self._start(train)
        self.network.fixed_settings = self.encoder.section()
        self.description = self._params() | {
            "signals": train.signals.plain(),
            "classes": train.classes,  # of the data: an autoencoder has none of its own
            "training": self.plan.training.plain(),
            "class_weights": self.network.objective.weights.tolist(),
            "notes": self.notes,
        }

    @classmethod
    def described(cls, description: Mapping[str, Any], module: nn.Module | None) -> Self:
        """With the network of a `description`, but not its weights. `module` is a custom one."""
        network = description["network"] | ({"module": module} if module else {})
        estimator = cls(network, description["encoder"])
        estimator.recipe = {"refit": False} | description["notes"]
        with torch.random.fork_rng(devices=[]):
            signals = InputSpec(**description["signals"])
            estimator._build(signals, description["length"], description["classes"])
        estimator.network.objective.weights.copy_(torch.tensor(description["class_weights"]))
        return estimator

    def fit_features(self, train: Windows, validation: Windows, context: Context) -> None:
        self.fit(train, validation, replace(context, final=False))

    def refit_features(self, train: Windows, validation: Windows, context: Context) -> bool:
        if context.use_all_groups:
            self.fit(train, validation, context)  # goes on from the checkpoint of `fit_features`
        return context.use_all_groups

    def predict(self, windows: Windows) -> np.ndarray:
        return self._compute(self._inference, windows).astype(float)

    def features(self, windows: Windows) -> np.ndarray:
        return self._compute(self._inference.embed, windows)

    def embed(self, windows: Windows) -> np.ndarray:
        return self.features(windows)

    def save(self, folder: Path) -> Node:
        state = {key: value.cpu().contiguous() for key, value in self.network.state_dict().items()}
        (folder / _WEIGHTS).write_bytes(safetensors.torch.save(state))
        return Node(kind="neural", params=self._params() | {"training": self.recipe})

    def _params(self) -> dict[str, Any]:
        return {
            "network": self.settings.public(),
            "encoder": self.encoder.section(),
            "length": self.length,
            "classes": self.network.objective.classes,
        }

    @classmethod
    def load(cls, node: Node, folder: Path, signals: InputSpec, device: str) -> Self:
        estimator = cls(node.params["network"], node.params["encoder"])
        estimator.recipe = node.params["training"]
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random state alone
            estimator._build(signals, node.params["length"], node.params["classes"])
        estimator.network.load_state_dict(safetensors.torch.load_file(folder / _WEIGHTS))
        if (choice := choose_device(device)).reason:
            Progress().say(f"Device: {choice}.")
        estimator.ready(choice.device)
        return estimator

    @property
    def name(self) -> str:
        return self.settings.title

    @property
    def gives_scores(self) -> bool:
        return self.settings.supervised

    @property
    def device(self) -> str:
        return str(self._inference.objective.shares.device)

    def training_device(self) -> Choice:
        return self.plan.choice

    def describe(self) -> str:
        again = " It was then trained again, with the validation groups."
        earlier = self.recipe.get("fine_tuned")
        tuned = f" It was fine-tuned from a roadzoo model of {earlier} data." if earlier else ""
        return self.network.describe() + tuned + (again if self.recipe["refit"] else "")

    @property
    def fine_tuned(self) -> bool:
        return "fine_tuned" in self.recipe

    def licences(self) -> list[str]:
        return self.settings.licences()

    def describe_features(self) -> str:
        return f"the learned features of {self.describe()}"

    @torch.inference_mode()
    def _compute(
        self, work: Callable[[torch.Tensor], torch.Tensor], windows: Windows
    ) -> np.ndarray:
        device = self._inference.objective.shares.device
        found, start = np.empty(0, np.float32), 0
        self._reserve_heap()
        few = len(windows) * self._inference.values_per_window < _FEW_VALUES
        with explaining_gpu_errors(), repeatable(), threads(1) if few else nullcontext():
            for batch in windows.batches(self._inference.batch_size(device)):
                part = work(torch.from_numpy(batch).to(device)).cpu().numpy()
                # One output array: a list of small ones would fragment the heap.
                found = found if start else np.empty((len(windows), *part.shape[1:]), np.float32)
                found[start : start + len(part)] = part
                start += len(part)
        return found

    def _reserve_heap(self) -> None:
        if self._heap is None:
            self._heap = reserve_heap()

    def _start(self, train: Windows) -> None:
        self.network.fit(train)

    def _build(self, signals: InputSpec, length: int, classes: int) -> None:
        self.network = self.settings.build(self.encoder.build(signals, length), classes)
        self.length = length

    @explaining_gpu_errors()
    def ready(self, device: torch.device) -> None:
        self.network.cpu().eval()
        self._inference = folded(self.network).to(device)


COMPONENT = Neural
