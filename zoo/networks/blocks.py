"""A backbone as a chain of blocks that can be cut, frozen and sped up."""

import copy
import itertools
from typing import Self

import numpy as np
import torch
from torch import nn

from zoo.networks.pooling import HalvingPool


class Blocks(nn.Sequential):
    """Blocks, run channels-last, in bfloat16 while `reduced` is set."""

    reduced = False
    foldable = False  # whether each BatchNorm follows the convolution that is listed before it

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if input.dim() == 4:  # else a transformer's tokens
            input = input.contiguous(memory_format=torch.channels_last)
        if not self.reduced:
            input = input.float()
        with torch.autocast(input.device.type, torch.bfloat16, self.reduced, cache_enabled=False):
            output: torch.Tensor = super().forward(input)
        return output


class FrozenBlocks(Blocks):
    """Always in eval mode: in train mode, BatchNorm moves even when no parameter may."""

    def __init__(self, *blocks: nn.Module) -> None:
        super().__init__(*blocks)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)


def frozen_count(blocks: list[nn.Module], share: float) -> int:
    """How many blocks, from the input side, come nearest to `share` of the parameters."""
    sizes = np.cumsum([0, *(sum(p.numel() for p in block.parameters()) for block in blocks)])
    return int(np.abs(sizes - share * sizes[-1]).argmin())


def folded[M: nn.Module](module: M) -> M:
    """A copy for inference, with each BatchNorm folded into the convolution before it."""
    module = copy.deepcopy(module).eval().requires_grad_(False)
    chains = [chain for chain in module.modules() if isinstance(chain, Blocks) and chain.foldable]
    for parent in [part for chain in chains for part in chain.modules()]:
        pairs = itertools.pairwise(list(parent.named_children()))
        for (conv_name, conv), (norm_name, norm) in pairs:
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                # timm keeps the activation inside its norm layer.
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))
        if type(parent) is nn.Sequential:
            _pool_first(parent)
    for pool in filter(HalvingPool.fits, module.modules()):
        pool.__class__ = HalvingPool
    return channels_last(module)


def _pool_first(chain: nn.Sequential) -> None:
    """A ReLU gives the same after a max pooling as before it, and has fewer pixels to do."""
    for at in range(len(chain) - 1):
        if isinstance(chain[at], nn.ReLU) and isinstance(chain[at + 1], nn.MaxPool2d):
            chain[at], chain[at + 1] = chain[at + 1], chain[at]


def channels_last[M: nn.Module](module: M) -> M:
    for conv in module.modules():
        if isinstance(conv, nn.Conv2d):
            conv.weight.data = conv.weight.data.contiguous(memory_format=torch.channels_last)
    return module
