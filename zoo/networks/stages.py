"""Published networks taken apart into stages of blocks, from the input side."""

import copy
from collections.abc import Callable
from itertools import pairwise
from typing import Any, cast

import torch
from torch import nn

from zoo.networks.weights import imported_timm

Stages = list[list[nn.Module]]

_TRANSFORMER_STAGES = 4
_TRACED_SIDE = 128


def _efficientnet(network: Any) -> Stages:
    stages = [list(stage) for stage in network.blocks]
    stages[0].insert(0, nn.Sequential(network.conv_stem, network.bn1))
    stages[-1].append(nn.Sequential(network.conv_head, network.bn2))
    return stages


def _resnet(network: Any) -> Stages:
    stages = [list(getattr(network, f"layer{n}")) for n in (1, 2, 3, 4)]
    stages[0].insert(0, nn.Sequential(network.conv1, network.bn1, network.act1, network.maxpool))
    return stages


def _shufflenet(network: Any) -> Stages:
    stages = [list(getattr(network, f"stage{n}")) for n in (2, 3, 4)]
    stages[0].insert(0, nn.Sequential(network.conv1, network.maxpool))
    stages[-1].append(network.conv5)
    return stages


def _pooled_chain(network: Any) -> Stages:
    """AlexNet, SqueezeNet and VGG: a stage ends with a pooling. Their dense layers are dropped."""
    stages: list[list[nn.Sequential]] = [[]]
    for layer in network.features:
        if any(True for _ in layer.parameters()) and not isinstance(layer, nn.BatchNorm2d):
            stages[-1].append(nn.Sequential())
        stages[-1][-1].append(layer)
        if isinstance(layer, nn.MaxPool2d):
            stages.append([])
    return [list(stage) for stage in stages if stage]


# Families of plain convolutions, in which each BatchNorm follows the convolution listed before it.
PLAIN_FAMILIES: dict[str, Callable[[Any], Stages]] = {
    "EfficientNet": _efficientnet,
    "ResNet": _resnet,
    "VGG": _pooled_chain,
    "AlexNet": _pooled_chain,
    "SqueezeNet": _pooled_chain,
    "ShuffleNetV2": _shufflenet,
}


def other_blocks(
    network: Any, keep: int | None, size: tuple[int, int]
) -> tuple[list[nn.Module], int]:
    """The kept blocks of any other timm network, ending in feature maps; and its stage count."""
    if type(network) is imported_timm().models.VisionTransformer:
        depth = len(network.blocks) * (keep or _TRANSFORMER_STAGES) // _TRANSFORMER_STAGES
        rows = network.patch_embed.dynamic_feat_size(size)[0]
        ending = _TokensToMaps(network.norm, network.num_prefix_tokens, rows)
        blocks = list(network.blocks[: max(1, depth)])
        return [
            _Tokens(network),
            *blocks[:-1],
            nn.Sequential(blocks[-1], ending),
        ], _TRANSFORMER_STAGES
    count = len(network.feature_info)
    fixed = network.pretrained_cfg.get("fixed_input_size")
    if stages := _traced(network, size if fixed else (_TRACED_SIDE, _TRACED_SIDE)):
        blocks = [block for stage in stages[:keep] for block in stage]
        if getattr(network, "output_fmt", "NCHW") == "NHWC":
            blocks[-1] = nn.Sequential(blocks[-1], _ChannelsFirst())
        return blocks, len(stages)
    return [_Intermediate(network, min(keep or count, count) - 1)], count


@torch.no_grad()
def _traced(network: Any, size: tuple[int, int]) -> Stages | None:
    """Stages, if a forward pass shows the network to be a plain chain of its parts."""
    parts: dict[nn.Module, str] = {}
    for name, child in network.named_children():
        inner = child.named_children() if isinstance(child, nn.Sequential) else [("", child)]
        parts |= {module: f"{name}.{number}".rstrip(".") for number, module in inner}
    calls: list[tuple[nn.Module, tuple[Any, ...], Any]] = []
    hooks = [part.register_forward_hook(lambda *call: calls.append(call)) for part in parts]
    image = torch.zeros(1, 3, *size)
    result = network.eval().forward_features(image)
    for hook in hooks:
        hook.remove()
    flow = [image, *(output for _, _, output in calls)]
    chained = all(len(c[1]) == 1 and c[1][0] is x for c, x in zip(calls, flow, strict=False))
    if not chained or result is not flow[-1] or result.dim() != 4:
        return None
    names = [f"{parts[module]}." for module, _, _ in calls]
    ends = {len(calls)}
    for info in list(network.feature_info)[:-1]:
        prefix = f"{info['module']}."
        ends.add(
            max(n + 1 for n, x in enumerate(names) if x.startswith(prefix) or prefix.startswith(x))
        )
    return [[module for module, _, _ in calls[a:b]] for a, b in pairwise([0, *sorted(ends)])]


class _Tokens(nn.Module):
    """A vision transformer up to its first block. It shares that network's parameters."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        before = ("patch_embed", "pos_drop", "patch_drop", "norm_pre")
        replaced: dict[int, Any] = {id(parameter): parameter for parameter in network.parameters()}
        for name, child in network.named_children():
            replaced[id(child)] = child if name in before else nn.Identity()
        self.network = copy.deepcopy(network, replaced)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        tokens: torch.Tensor = self.network.forward_features(images)
        return tokens


class _TokensToMaps(nn.Module):
    def __init__(self, norm: nn.Module, skipped: int, rows: int) -> None:
        super().__init__()
        self.norm, self.skipped, self.rows = norm, skipped, rows

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        patches: torch.Tensor = self.norm(tokens)[:, self.skipped :]
        return patches.unflatten(1, (self.rows, -1)).movedim(3, 1)


class _ChannelsFirst(nn.Module):
    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps.movedim(3, 1)


class _Intermediate(nn.Module):
    """A network that cannot be taken apart, as one block: timm stops it after a stage."""

    def __init__(self, network: Any, index: int) -> None:
        super().__init__()
        network.prune_intermediate_layers([index], prune_head=True)
        self.network, self.index = network, index

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        (maps,) = self.network.forward_intermediates(
            images, indices=[self.index], stop_early=True, intermediates_only=True
        )
        return cast(torch.Tensor, maps)
