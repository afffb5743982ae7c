"""The early blocks of a published network, partly frozen, under new heads."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Protocol, cast

import torch
from pydantic import Field, PositiveInt
from torch import nn

from datamodules.windows import Windows
from zoo.encoders import Encoder, MapEncoder, spread_sample
from zoo.encoders.scaling import Scaler
from zoo.encoders.statistics import STATISTICS, window_statistics
from zoo.networks import Features, Network, NetworkSettings
from zoo.networks.blocks import Blocks, FrozenBlocks, frozen_count
from zoo.networks.heads import HeadSettings
from zoo.networks.objective import Objective
from zoo.networks.small_maps import speed_up


class Kept(Protocol):
    """The kept part of a published network."""

    blocks: list[nn.Module]  # from the input side
    shape: torch.Size  # of the last block's feature maps, for one window
    largest_map: int  # the values in the largest tensor, for one window
    plain: bool  # whether each BatchNorm follows the convolution that is listed before it

    def load(self, weights: str) -> None: ...


class Transfer(NetworkSettings):
    """What the settings of all pretrained networks share."""

    published: ClassVar[str]  # the value of `weights` that takes the publisher's
    origin: ClassVar[str]  # what those weights are called in a sentence

    name: str
    weights: str
    stages: PositiveInt | None
    freeze: float = Field(ge=0, le=1)
    head: HeadSettings

    @abstractmethod
    def kept(self, encoder: MapEncoder) -> Kept: ...

    @abstractmethod
    def weights_file(self) -> Path:
        """Downloads the published weights, if they are wanted and not yet here."""

    @property
    def title(self) -> str:
        return self.name.partition(".")[0]

    def build(self, encoder: Encoder, classes: int) -> Network:
        assert isinstance(encoder, MapEncoder)
        return TransferNetwork(self, encoder, classes)

    def public(self) -> dict[str, Any]:
        named = self.weights in (self.published, "none")
        return self.plain() | ({} if named else {"weights": "file"})


class TransferNetwork(Network):
    fixed: _Fixed
    trained: _Trained

    def __init__(self, settings: Transfer, encoder: MapEncoder, classes: int) -> None:
        super().__init__()
        self.settings = settings
        self._pretrained = backbone = settings.kept(encoder)
        self.values_per_window, head = backbone.largest_map, settings.head
        levels = head.levels if head.sigmoid and not classes else 0
        outputs = classes or levels or 1
        pool, size = head.pool(backbone.shape, (len(encoder.cells), len(encoder.cells[0])))
        heads, shares = [head.for_maps(size, outputs)], [1 - head.statistics_share]
        scaler = None
        if head.statistics_share:
            count = len(encoder.names) * len(STATISTICS)
            scaler = Scaler(count)
            heads.append(head.for_statistics(count, outputs))
            shares.append(head.statistics_share)
        count = frozen_count(backbone.blocks, settings.freeze)
        frozen, tuned = FrozenBlocks(*backbone.blocks[:count]), Blocks(*backbone.blocks[count:])
        frozen.foldable = tuned.foldable = backbone.plain
        speed_up(tuned.train())
        # With nothing to tune, pooling belongs to the fixed part, and far less has to be cached.
        early, late = (nn.Identity(), pool) if len(tuned) else (pool, nn.Identity())
        self.fixed, self.trained = (
            _Fixed(encoder, frozen, early, scaler),
            _Trained(tuned, late, heads),
        )
        self.objective = Objective(classes, shares, head.sigmoid, levels)

    @torch.no_grad()
    def fit(self, train: Windows) -> None:
        self._pretrained.load(self.settings.weights)
        self.fixed.fit(train)
        self.objective.start(self.last_layers(), train)

    def last_layers(self) -> list[nn.Linear]:
        return [cast(nn.Linear, cast(nn.Sequential, head)[-1]) for head in self.trained.heads]

    @property
    def encoder(self) -> MapEncoder:
        return self.fixed.encoder

    def embed(self, windows: torch.Tensor) -> torch.Tensor:
        pairs = zip(self.trained.heads, self.trained.inputs(*self.fixed(windows)), strict=True)
        return torch.cat([cast(nn.Sequential, head)[:-1](x) for head, x in pairs], dim=1)

    def backbone_parameters(self) -> list[nn.Parameter]:
        return list(self.trained.blocks.parameters())

    def reduce_precision(self, reduced: bool) -> None:
        self.fixed.blocks.reduced = self.trained.blocks.reduced = reduced

    def describe(self) -> str:
        frozen, tuned = self.fixed.blocks, self.trained.blocks
        sizes = [sum(p.numel() for p in part.parameters()) for part in (frozen, self.trained)]
        starts = {self.settings.published: self.settings.origin, "none": "random"}
        start = starts.get(self.settings.weights, "given")
        return (
            f"{self.settings.name} from {start} weights, on {self.encoder.describe()}: "
            f"{len(frozen)} of {len(frozen) + len(tuned)} kept blocks frozen "
            f"({sizes[0]:,} parameters); {sizes[1]:,} parameters trained, with the heads."
        )


class _Fixed(nn.Module):
    """Windows to the frozen blocks' feature maps, and to scaled statistics if a head wants them."""

    def __init__(
        self, encoder: MapEncoder, blocks: FrozenBlocks, pool: nn.Module, scaler: Scaler | None
    ) -> None:
        super().__init__()
        self.encoder, self.blocks, self.pool, self.scaler = encoder, blocks, pool, scaler

    def fit(self, train: Windows) -> None:
        self.encoder.fit(train)
        if self.scaler:
            self.scaler.fit(window_statistics(self.encoder.scale(spread_sample(train))))

    def forward(self, windows: torch.Tensor) -> Features:
        scaled = self.encoder.scale(windows)
        maps = self.pool(self.blocks(self.encoder.draw(scaled)))
        return (maps, self.scaler(window_statistics(scaled)).asinh()) if self.scaler else (maps,)


class _Trained(nn.Module):
    def __init__(self, blocks: Blocks, pool: nn.Module, heads: list[nn.Sequential]) -> None:
        super().__init__()
        self.blocks, self.pool, self.heads = blocks, pool, nn.ModuleList(heads)

    def inputs(self, maps: torch.Tensor, *statistics: torch.Tensor) -> Features:
        """What each head reads."""
        return self.pool(self.blocks(maps)), *statistics

    def forward(self, *features: torch.Tensor) -> torch.Tensor:
        pairs = zip(self.heads, self.inputs(*features), strict=True)
        return torch.stack([head(x) for head, x in pairs], dim=1)
