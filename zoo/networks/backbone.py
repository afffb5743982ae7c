"""A window drawn as an image, read by the early stages of an ImageNet network."""

from typing import TYPE_CHECKING, Any

import torch
from pydantic import Field, PositiveInt, field_validator
from torch import nn

from datamodules.windows import Signals, Windows
from zoo.encoders import EncoderSettings, ImageEncoder, spread_sample
from zoo.encoders.scaling import Scaler
from zoo.encoders.statistics import STATISTICS_PER_SIGNAL, window_statistics
from zoo.networks import Features, Network, NetworkSettings
from zoo.networks.blocks import Blocks, FrozenBlocks, frozen_count
from zoo.networks.heads import Head
from zoo.networks.pretrained import Pretrained, check_name
from zoo.networks.small_maps import speed_up

if TYPE_CHECKING:
    from zoo.reports.figures import Figure


class Backbone(NetworkSettings):
    name: str
    weights: str
    stages: PositiveInt | None
    freeze: float = Field(ge=0, le=1)
    head: Head

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        check_name(name)
        return name

    def build(self, encoder: EncoderSettings, signals: Signals, length: int) -> Network:
        return BackboneNetwork(self, encoder.build(signals, length))

    def public(self) -> dict[str, Any]:
        return self.plain() | ({} if self.weights in ("imagenet", "none") else {"weights": "file"})


class BackboneNetwork(Network):
    fixed: "_Fixed"
    trained: "_Trained"

    def __init__(self, settings: Backbone, encoder: ImageEncoder) -> None:
        super().__init__()
        self.settings = settings
        self._pretrained = Pretrained(settings.name, settings.stages)
        blocks, head = self._pretrained.blocks, settings.head
        (_, channels, rows, _), self.values_per_window = _probe(blocks, encoder.size)
        heads, shares = [head.for_maps(channels, rows)], [1 - head.statistics_share]
        scaler = None
        if head.statistics_share:
            count = len(encoder.names) * STATISTICS_PER_SIGNAL
            scaler = Scaler(count)
            heads.append(head.for_statistics(count))
            shares.append(head.statistics_share)
        frozen = frozen_count(blocks, settings.freeze)
        self.fixed = _Fixed(encoder, FrozenBlocks(*blocks[:frozen]), scaler)
        self.trained = _Trained(Blocks(*blocks[frozen:]).train(), heads, head.sigmoid)
        speed_up(self.trained.blocks)
        self.register_buffer("shares", torch.tensor(shares), persistent=False)

    @torch.no_grad()
    def fit(self, train: Windows) -> None:
        self._pretrained.load(self.settings.weights)
        self.fixed.fit(train)
        # Start from the constant predictor.
        mean = torch.tensor(train.target.mean())
        for head in self.trained.heads:
            last = [layer for layer in head.modules() if isinstance(layer, nn.Linear)][-1]
            last.weight.mul_(0.1)
            last.bias.fill_(mean.logit(eps=1e-4) if self.trained.sigmoid else mean)

    def backbone_parameters(self) -> list[nn.Parameter]:
        return list(self.trained.blocks.parameters())

    def reduce_precision(self, reduced: bool) -> None:
        self.fixed.blocks.reduced = self.trained.blocks.reduced = reduced

    def figures(self, windows: Windows) -> list["Figure"]:
        from zoo.reports.network import images

        return [images(self.fixed.encoder, windows)]

    def describe(self) -> str:
        frozen, tuned = self.fixed.blocks, self.trained.blocks
        sizes = [sum(p.numel() for p in part.parameters()) for part in (frozen, self.trained)]
        start = {"imagenet": "ImageNet", "none": "random"}.get(self.settings.weights, "given")
        height, width = self.fixed.encoder.size
        return (
            f"{self.settings.name} from {start} weights, on a {height} x {width} image: "
            f"{len(frozen)} of {len(frozen) + len(tuned)} kept blocks frozen "
            f"({sizes[0]:,} parameters); {sizes[1]:,} parameters trained, with the heads."
        )


class _Fixed(nn.Module):
    """Windows to the frozen blocks' feature maps, and to scaled statistics if a head wants them."""

    def __init__(self, encoder: ImageEncoder, blocks: FrozenBlocks, scaler: Scaler | None) -> None:
        super().__init__()
        self.encoder, self.blocks, self.scaler = encoder, blocks, scaler

    def fit(self, train: Windows) -> None:
        self.encoder.fit(train)
        if self.scaler:
            self.scaler.fit(window_statistics(self.encoder.scale(spread_sample(train))))

    def forward(self, windows: torch.Tensor) -> Features:
        scaled = self.encoder.scale(windows)
        maps = self.blocks(self.encoder.draw(scaled))
        return (maps, self.scaler(window_statistics(scaled)).asinh()) if self.scaler else (maps,)


class _Trained(nn.Module):
    """Each head learns the target by itself. Trained as one sum, they overfit together."""

    def __init__(self, blocks: Blocks, heads: list[nn.Sequential], sigmoid: bool) -> None:
        super().__init__()
        self.blocks, self.heads, self.sigmoid = blocks, nn.ModuleList(heads), sigmoid

    def forward(self, maps: torch.Tensor, *statistics: torch.Tensor) -> torch.Tensor:
        inputs = (self.blocks(maps).float(), *statistics)
        scores = torch.cat([head(x) for head, x in zip(self.heads, inputs, strict=True)], dim=1)
        return scores.sigmoid() if self.sigmoid else scores


@torch.no_grad()
def _probe(blocks: list[nn.Module], size: tuple[int, int]) -> tuple[torch.Size, int]:
    """For one image: the shape of the output, and the size of the largest feature map."""
    chain, sizes = nn.Sequential(*blocks).eval(), []
    hooks = [
        module.register_forward_hook(lambda _, __, output: sizes.append(output.numel()))
        for module in chain.modules()
        if isinstance(module, nn.Conv2d)
    ]
    shape = chain(torch.zeros(1, 3, *size)).shape
    for hook in hooks:
        hook.remove()
    return shape, max(sizes)


COMPONENT = Backbone
