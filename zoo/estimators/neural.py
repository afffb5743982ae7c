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
        self.encoder, self.encoder_kind = encoder_settings(encoder), encoder["kind"]
        self.history: dict[str, list[float]] = {}
        self.recipe: dict[str, Any] = {}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        from zoo.training.settings import Plan

        estimator = cls(model_section(config), config["encoder"])
        estimator.plan = Plan.from_config(config)
        return estimator

    def fit(self, train: Windows, validation: Windows, context: Context) -> None:
        from zoo.training.loop import train_network

        torch.manual_seed(context.seed)
        self.length = train.length
        self.network = self.settings.build(self.encoder, train.signals, self.length)
        self.network.fit(train)
        self.history = train_network(self.network, train, validation, self.plan, context)
        self.recipe = self.plan.public()
        self._ready(self.plan.device)

    @torch.inference_mode()
    def predict(self, windows: Windows) -> np.ndarray:
        device = self._inference.shares.device
        batches = map(torch.from_numpy, windows.batches(self._inference.batch_size(device)))
        with repeatable():
            scores = [self._inference(batch.to(device)).tolist() for batch in batches]
        return np.concatenate(scores)

    def save(self, folder: Path) -> Node:
        state = {key: value.cpu().contiguous() for key, value in self.network.state_dict().items()}
        (folder / _WEIGHTS).write_bytes(safetensors.torch.save(state))
        params = {
            "network": self.settings.public(),
            "encoder": {"kind": self.encoder_kind, self.encoder_kind: self.encoder.plain()},
            "length": self.length,
            "training": self.recipe,
        }
        return Node(kind="neural", params=params)

    @classmethod
    def load(cls, node: Node, folder: Path, signals: Signals, device: str) -> Self:
        estimator = cls(node.params["network"], node.params["encoder"])
        estimator.length, estimator.recipe = node.params["length"], node.params["training"]
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random state alone
            network = estimator.settings.build(estimator.encoder, signals, estimator.length)
        network.load_state_dict(safetensors.torch.load_file(folder / _WEIGHTS))
        estimator.network = network
        estimator._ready(find_device(device))
        return estimator

    @property
    def device(self) -> str:
        return str(self._inference.shares.device)

    def describe(self) -> str:
        return self.network.describe()

    def figures(self, windows: Windows) -> list["Figure"]:
        from zoo.reports.figures import learning_curves

        return [learning_curves(self.history, "epoch"), *self.network.figures(windows)]

    def _ready(self, device: torch.device) -> None:
        self.network.cpu().eval()
        self._inference = folded(self.network).to(device)


COMPONENT = Neural
