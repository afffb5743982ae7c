"""A table's row as features: its numbers, its categories, and how deadly its kind and place are."""

from typing import Any, cast

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat
from torch import nn

from datamodules.readers.accident_settings import LEAST_ACCIDENTS, PLACE
from datamodules.samplers.rows import KM_PER_DEGREE
from datamodules.windows import COUNT, InputSpec, Windows
from zoo.encoders import Encoder, EncoderSettings, spread_sample
from zoo.encoders.scaling import Scaler

_FOLDS = 5


class Columns(EncoderSettings):
    gives = "features"

    one_hot: NonNegativeInt
    bins: int = Field(ge=0, le=256)
    rates: bool
    cells_km: tuple[PositiveFloat, ...]
    smoothing: PositiveFloat

    def build(self, signals: InputSpec, length: int) -> Encoder:
        return RowFeatures(self, signals)


class RowFeatures(Encoder):
    """Rows (n, channels, 1) to (n, features). A key is a category, or a cell of a grid."""

    smooth = False
    edges: torch.Tensor

    def __init__(self, settings: Columns, signals: InputSpec) -> None:
        super().__init__()
        self.settings, channels = settings, signals.channels
        names, self.counts_labels = [channel.name for channel in channels], settings.rates
        self.counted: dict[str, list[int]] = {}  # the channels of each column of a linked table
        for i in (i for i, channel in enumerate(channels) if channel.unit == COUNT):
            self.counted.setdefault(channels[i].column, []).append(i)
        self.numeric = [
            i for i, c in enumerate(channels) if c.categories is None and c.unit != COUNT
        ]
        self.named = {i: c.categories for i, c in enumerate(channels) if c.categories is not None}
        self.place = [names.index(name) for name in PLACE if name in names]
        self.cells_km = settings.cells_km if len(self.place) == len(PLACE) else ()
        self.scaler = Scaler(len(self.numeric))
        self.register_buffer("edges", torch.zeros(len(self.numeric), max(0, settings.bins - 1)))
        keyed = [(i, names[i]) for i in self.named]
        keyed += [(self.place[0], f"{km:g} km cell") for km in self.cells_km]
        self.rates = nn.ModuleList(_Rates() for _ in keyed if settings.rates)
        parts = [f", bin {n + 1}" for n in range(settings.bins)] or [""]
        features = [(i, names[i] + part) for i in self.numeric for part in parts]
        features += [(i, f"{names[i]} missing") for i in self.numeric]
        features += [
            (i, f"{names[i]}: {c}")
            for i, categories in self.named.items()
            for c in categories[: settings.one_hot]
        ]
        features += [
            (i, f"{names[i]}, {measure}")
            for counts in self.counted.values()
            for measure in ("count", "share")
            for i in counts
        ]
        features += [
            (i, f"{key}: {m}")
            for i, key in keyed
            if settings.rates
            for m in ("fatal rate", "share")
        ]
        self.names = [name for _, name in features]
        self.channels = [i for i, _ in features]  # that each feature comes from

    def fit(self, train: Windows) -> None:
        numbers = spread_sample(train)[:, self.numeric, 0]
        if self.numeric:
            self.scaler.fit(numbers)
            steps = torch.linspace(0, 1, self.edges.shape[1] + 2)[1:-1]
            self.edges.copy_(numbers.nanquantile(steps, dim=0).T.nan_to_num())
        target, groups = torch.tensor(train.target), torch.tensor(train.index["group"].to_numpy())
        for rates, keys in zip(
            self.rates, self._keys(torch.from_numpy(train[:])[..., 0]), strict=False
        ):
            cast(_Rates, rates).fit(keys, target, groups, self.settings.smoothing)

    def hide_own_labels(self, train: Windows, features: np.ndarray) -> None:
        """Each training row gets the rates of the other folds, as an unseen row would."""
        groups = torch.tensor(train.index["group"].to_numpy())
        folds = torch.randint(
            _FOLDS, (int(groups.max()) + 1,), generator=torch.Generator().manual_seed(0)
        )
        target, fold = torch.tensor(train.target), folds[groups % len(folds)]
        first, rates = len(self.names) - 2 * len(self.rates), _Rates()
        every = self._keys(torch.from_numpy(train[:])[..., 0])[: len(self.rates)]
        for column, keys in zip(range(first, len(self.names), 2), every, strict=True):
            for held in (fold == number for number in range(_FOLDS)):
                rates.fit(keys[~held], target[~held], groups[~held], self.settings.smoothing)
                features[held.numpy(), column : column + 2] = rates(keys[held]).numpy()

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        rows = windows[..., 0]
        numbers = rows[:, self.numeric]
        if self.settings.bins:
            bins = (numbers[..., None] > self.edges).sum(dim=2).where(~numbers.isnan(), -1)
            parts = [
                (bins[..., None] == torch.arange(self.settings.bins, device=rows.device)).flatten(1)
            ]
        else:
            parts = [self.scaler(numbers).asinh()]
        parts.append(numbers.isnan())
        for channel, categories in self.named.items():
            hot = torch.arange(min(len(categories), self.settings.one_hot), device=rows.device)
            parts.append(rows[:, channel, None] == hot)
        for channels in self.counted.values():
            counts = rows[:, channels].nan_to_num()
            parts += [counts.asinh(), counts / counts.sum(dim=1, keepdim=True).clamp(min=1)]
        parts += [rates(keys) for rates, keys in zip(self.rates, self._keys(rows), strict=False)]
        return torch.cat([part.float() for part in parts], dim=1)

    def _keys(self, rows: torch.Tensor) -> list[torch.Tensor]:
        """Each (n,) int64, and -1 where it is missing or unseen."""
        keys = [rows[:, channel].nan_to_num(-1).long() for channel in self.named]
        if self.cells_km and self.rates:
            latitude, longitude = rows[:, self.place].double().T
            north_km = (latitude + 90) * KM_PER_DEGREE
            east_km = (longitude + 180) * KM_PER_DEGREE
            for km in self.cells_km:
                # Cells of one row share a width, so they stay square far from the equator.
                row = (north_km / km).floor()
                width = km / ((row + 0.5) * km / KM_PER_DEGREE - 90).deg2rad().cos().clamp(min=0.01)
                keys.append((row * 2**26 + (east_km / width).floor()).nan_to_num(-1).long())
        return keys


class _Rates(nn.Module):
    """Keys (n,) to (n, 2): the smoothed excess of the fatal rate, and the share of accidents."""

    keys: torch.Tensor
    values: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(1, dtype=torch.long))
        self.register_buffer("values", torch.zeros(1, 2))
        self.register_load_state_dict_pre_hook(_take_sizes)

    def fit(
        self, keys: torch.Tensor, target: torch.Tensor, accidents: torch.Tensor, smoothing: float
    ) -> None:
        """The rows of an accident count once for each key. Made-up rows have negative numbers."""
        found, member = keys.unique(return_inverse=True)
        pairs, pair, rows = (accidents * len(found) + member).unique(
            return_inverse=True, return_counts=True
        )
        member, outcome = pairs % len(found), pair.bincount(target.double()) / rows
        counts = member.bincount()
        excess = member.bincount(outcome - outcome.mean()) / (counts + smoothing)
        # A key of fewer real accidents is not kept, so that no single one shows in the model.
        kept = (member.bincount((pairs >= 0).double()) >= LEAST_ACCIDENTS) & (found >= 0)
        values = torch.stack([excess, counts / len(pairs)], dim=1)[kept].float()
        # The last key lies beyond all others, so that every search ends on one.
        self.keys = torch.cat([found[kept], torch.tensor([2**62])])
        self.values = torch.cat([values, torch.zeros(1, 2)])

    def forward(self, keys: torch.Tensor) -> torch.Tensor:
        at = torch.searchsorted(self.keys, keys.contiguous())
        return self.values[at] * (self.keys[at] == keys)[:, None]


def _take_sizes(module: nn.Module, state: dict[str, torch.Tensor], prefix: str, *_: Any) -> None:
    module.keys, module.values = (torch.empty_like(state[prefix + n]) for n in ("keys", "values"))


COMPONENT = Columns
