"""Max pooling for inference. On a CPU, torch's also finds where each maximum was, which is slow."""

import torch
from torch import nn


class HalvingPool(nn.MaxPool2d):
    """The same values as the ordinary poolings that `fits` accepts."""

    @staticmethod
    def fits(pool: nn.Module) -> bool:
        return (
            type(pool) is nn.MaxPool2d
            and (pool.kernel_size, pool.padding) in ((2, 0), (3, 1))
            and (pool.stride, pool.dilation, pool.ceil_mode) == (2, 1, False)
        )

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        odd = input.shape[2] % 2 or input.shape[3] % 2
        if odd or input.is_cuda or input.requires_grad or torch.compiler.is_exporting():
            return super().forward(input)
        maps = input.movedim(1, 3)
        for axis in (1, 2):
            first, second = maps.unflatten(axis, (-1, 2)).unbind(axis + 1)
            maps = torch.maximum(first, second)
            if self.kernel_size == 3:
                inner = maps.shape[axis] - 1
                maps.narrow(axis, 1, inner).clamp_min_(second.narrow(axis, 0, inner))
        return maps.movedim(3, 1)
