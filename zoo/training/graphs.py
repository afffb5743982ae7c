"""CUDA graphs. On small images, a GPU otherwise waits for Python to launch each kernel."""

import copy
from typing import cast

import torch
from torch import nn

from zoo.networks import Features


def graphed(module: nn.Module, example: Features) -> nn.Module:
    """`module` in training, forward and backward, for batches shaped like `example`."""
    state, random = copy.deepcopy(module.state_dict()), torch.cuda.get_rng_state(example[0].device)
    inputs = tuple(part.clone() for part in example)
    # The wrapper is what PyTorch patches, so `module` stays as it is for other uses.
    call = torch.cuda.make_graphed_callables(_Wrapper(module), inputs)
    # Capturing ran a few steps, which must leave no trace.
    module.load_state_dict(state)
    torch.cuda.set_rng_state(random, example[0].device)
    return cast(nn.Module, call)


class _Wrapper(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *features: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.module(*features)
        return output
