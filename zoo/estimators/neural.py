"""A network as an estimator. Only `fit` imports Lightning."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import safetensors.torch
import torch

from datamodules.windows import Signals, Windows
from zoo.devices import find_device, repeatable
from zoo.encoders import encoder_settings
from zoo.estimators import Context, Estimator, Node, model_section
from zoo.networks import Network, network_settings
from zoo.networks.blocks import folded

if TYPE_CHECKING:
    from zoo.reports.figures import Figure
    from zoo.training.settings import Plan

_WEIGHTS = "weights.safetensors"


class Neural(Estimator):
    network: Network
    plan: "Plan"
    length: int

    def __init__(self, network: Mapping[str, Any], encoder: Mapping[str, Any]) -> None:
        self.settings = network_settings(network)
        self.encoder = encoder_settings(encoder, images=True)
        self.history: dict[str, list[float]] = {}
        self.recipe: dict[str, Any] = {}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        from zoo.training.settings import Plan

        estimator = cls(model_section(config), config["encoder"])
        estimator.plan = Plan.from_config(config)
        return estimator

    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        from zoo.training.loop import train_network

        def validated() -> None:
            self._ready(self.plan.device)
            scores.append(self.predict(validation))

        torch.manual_seed(context.seed)
        scores: list[np.ndarray] = []
        self._build(train.signals, train.length, train.classes)
        self.network.fit(train)
        self.history = train_network(self.network, train, validation, self.plan, context, validated)
        self.recipe = self.plan.public()
        self._ready(self.plan.device)
        return scores[0]

    @torch.inference_mode()
    def predict(self, windows: Windows) -> np.ndarray:
        device = self._inference.objective.shares.device
        batches = map(torch.from_numpy, windows.batches(self._inference.batch_size(device)))
        with repeatable():
            scores = [self._inference(batch.to(device)).tolist() for batch in batches]
        return np.concatenate(scores)

    def save(self, folder: Path) -> Node:
        state = {key: value.cpu().contiguous() for key, value in self.network.state_dict().items()}
        (folder / _WEIGHTS).write_bytes(safetensors.torch.save(state))
        params = {
            "network": self.settings.public(),
            "encoder": self.encoder.section(),
            "length": self.length,
            "classes": self.network.objective.classes,
            "training": self.recipe,
        }
        return Node(kind="neural", params=params)

    @classmethod
    def load(cls, node: Node, folder: Path, signals: Signals, device: str) -> Self:
        estimator = cls(node.params["network"], node.params["encoder"])
        estimator.recipe = node.params["training"]
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random state alone
            estimator._build(signals, node.params["length"], node.params["classes"])
        estimator.network.load_state_dict(safetensors.torch.load_file(folder / _WEIGHTS))
        estimator._ready(find_device(device))
        return estimator

    @property
    def device(self) -> str:
        return str(self._inference.objective.shares.device)

    def describe(self) -> str:
        again = " It was then trained again, with the validation groups."
        return self.network.describe() + again * self.recipe["refit"]

    def figures(self, examples: Windows) -> list["Figure"]:
        from zoo.reports.figures import learning_curves

        curves = learning_curves(self.history, "epoch", self.network.objective.name)
        return [curves, *self.network.figures(examples)]

    def _build(self, signals: Signals, length: int, classes: int) -> None:
        self.network = self.settings.build(self.encoder.build(signals, length), classes)
        self.length = length

    def _ready(self, device: torch.device) -> None:
        self.network.cpu().eval()
        self._inference = folded(self.network).to(device)


COMPONENT = Neural
