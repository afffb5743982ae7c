"""Convolutions that train faster on a CPU when feature maps are only a few pixels wide.

A window's image is far smaller than a photograph, so late blocks see maps such as 3 x 2. There,
oneDNN spends most of a step on the weight gradients of 5 x 5 depthwise kernels, and its 1 x 1
convolutions take up to twice as long as the same matrix product: in bfloat16, and on Intel's
processors, which MKL's products are tuned for, in float32 too. The results here are the same.
"""

import torch
from torch import nn
from torch.nn import functional

_FEW_PIXELS = 9
_INTEL = "Intel" in str(torch.cpu.get_capabilities().get("cpu_name"))


class _SmallMapConv2d(nn.Conv2d):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if self.training and input.device.type == "cpu":
            few = input.shape[2] * input.shape[3] <= _FEW_PIXELS
            if self.groups == 1 and (torch.is_autocast_enabled("cpu") or (few and _INTEL)):
                product = functional.linear(input.movedim(1, 3), self.weight.flatten(1), self.bias)
                return product.movedim(3, 1)
            if self.groups > 1 and few:
                return _pixel_by_pixel(input, self.weight)
        return super().forward(input)


def speed_up(module: nn.Module) -> None:
    """Switch the convolutions that gain. Their parameters and names stay as they are."""
    for norm in module.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.register_forward_hook(_channels_last_gradient)
    for conv in module.modules():
        if type(conv) is not nn.Conv2d or conv.stride != (1, 1) or conv.dilation != (1, 1):
            continue
        side = conv.kernel_size[0]
        centred = conv.kernel_size == (side, side) and conv.padding == (side // 2,) * 2 and side % 2
        depthwise = conv.groups == conv.in_channels == conv.out_channels > 1 and conv.bias is None
        if centred and ((side == 1 and conv.groups == 1) or (side > 3 and depthwise)):
            conv.__class__ = _SmallMapConv2d


def _channels_last_gradient(_module: nn.Module, _inputs: object, output: torch.Tensor) -> None:
    """Pooling hands gradients back in another layout, on which BatchNorm is ten times as slow."""
    if output.requires_grad and output.dim() == 4 and output.device.type == "cpu":
        output.register_hook(lambda grad: grad.contiguous(memory_format=torch.channels_last))


def _pixel_by_pixel(maps: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """A depthwise convolution as a sum over input pixels, each scaled for every output pixel."""
    _, _, height, width = maps.shape
    reach = weight.shape[2] // 2
    rows, columns = torch.cartesian_prod(torch.arange(height), torch.arange(width)).T
    # A border of zeros stands for the pairs of pixels that the kernel does not join.
    kernel = functional.pad(weight[:, 0], (1, 1, 1, 1)).movedim(0, 2).to(maps.dtype)
    down, across = ((x[:, None] - x + reach + 1).clamp(0, 2 * reach + 2) for x in (rows, columns))
    taps = kernel[down, across]  # (input pixel, output pixel, channel)
    pixels = maps.movedim(1, 3).flatten(1, 2).unsqueeze(2).unbind(1)
    output = pixels[0] * taps[0]
    for pixel, tap in zip(pixels[1:], taps[1:], strict=True):
        output = torch.addcmul(output, pixel, tap)
    return output.unflatten(1, (height, width)).movedim(3, 1)
