"""A user's own torch network. A model folder holds its weights, and never its code."""

import copy
from typing import Any

import torch
from pydantic import ConfigDict, Field
from torch import nn

from datamodules.errors import UserError
from zoo.encoders import Encoder
from zoo.networks import Network, NetworkSettings
from zoo.networks.objective import Objective
from zoo.networks.scratch import ScratchNetwork


class Custom(NetworkSettings):
    """`module` maps (n, channels, samples) to logits (n, classes), or to values (n,) or (n, 1)."""

    model_config = ConfigDict(arbitrary_types_allowed=True)
    reads = ("signals",)

    name: str  # of its class, for people to read
    module: nn.Module | None = Field(default=None, exclude=True)

    @property
    def title(self) -> str:
        return self.name

    def build(self, encoder: Encoder, classes: int) -> Network:
        if self.module is None:
            raise UserError(
                f"This model holds the weights of a network of class {self.name}, but not its "
                "code. Open it in Python, and pass one as network=."
            )
        wanted, example = classes or 1, torch.zeros(2, *encoder.shape)
        shapes = f"(n, {', '.join(map(str, encoder.shape))}) to (n, {wanted})"
        weights = next(self.module.parameters(), example)
        try:
            with torch.no_grad():  # this also gives lazy layers their size
                output = self.module.eval()(example.to(weights.device))
        except RuntimeError as error:
            raise UserError(f"The network must map {shapes}, and failed: {error}") from None
        if not isinstance(output, torch.Tensor) or output.numel() != 2 * wanted:
            found = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output)
            raise UserError(f"The network must map {shapes}; for n = 2 it gave {found}.")
        objective = Objective(classes, [1.0], sigmoid=False)
        return _CustomNetwork(self.name, encoder, _Wrapped(self.module), objective)


class _CustomNetwork(ScratchNetwork):
    def embed(self, windows: torch.Tensor) -> torch.Tensor:
        """What the last linear layer to run was given; without one, the outputs."""
        inputs: list[torch.Tensor] = []

        def keep(_: nn.Module, arguments: Any) -> None:
            inputs.append(arguments[0])

        layers = [layer for layer in self.trained.modules() if isinstance(layer, nn.Linear)]
        hooks = [layer.register_forward_pre_hook(keep) for layer in layers]
        try:
            inputs.insert(0, self.trained(self.encoder(windows)))
        finally:
            for hook in hooks:
                hook.remove()
        return inputs[-1].flatten(1)

    def describe(self) -> str:
        return super().describe().replace(" from random weights", ", a network of the user's")


class _Wrapped(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, scaled: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.module(scaled)
        return output.reshape(len(scaled), 1, -1)


def with_module(node: Any, module: nn.Module) -> Any:
    """A manifest's JSON values, with a copy of `module` wherever they describe such a network."""
    if isinstance(node, dict):
        found = {key: with_module(value, module) for key, value in node.items()}
        return found | {"module": copy.deepcopy(module)} if node.get("kind") == "custom" else found
    return [with_module(item, module) for item in node] if isinstance(node, list) else node


COMPONENT = Custom
