"""Three codes for each categorical signal, and scaling for the numbers."""

from collections.abc import Collection

import numpy as np
import torch
from torch import nn

from datamodules.errors import UserError
from datamodules.windows import InputSpec, Windows
from zoo.encoders import spread_sample
from zoo.encoders.orientation import Orientation, OrientationFree
from zoo.encoders.scaling import Scaler

CODES = ("one_hot", "collision_share", "collision_frequency")


class SignalCodes(nn.Module):
    """Raw windows (n, channels, length) to scaled signals (n, len(names), length).

    - `one_hot`: a signal for each category, or just one where there are two.
    - `collision_share`: the share of training recordings that collided with this as last value.
    - `collision_frequency`: this category's share of the samples in those recordings' windows.

    The last two add one to every count, and count unseen and missing values as a category of their
    own. A channel with a single category says nothing and gets no signal.
    """

    numeric: torch.Tensor
    categorical: torch.Tensor
    table: torch.Tensor

    def __init__(
        self, signals: InputSpec, codes: Collection[str], orientation_free: Orientation
    ) -> None:
        super().__init__()
        self.orientation = OrientationFree(signals, orientation_free)
        channels = self.orientation.signals.channels
        numeric = [i for i, channel in enumerate(channels) if channel.categories is None]
        self.names = [channels[i].name for i in numeric]
        self.sources = list(self.names)  # the channel that each signal comes from
        self._coded: list[tuple[int, str, int]] = []  # channel, code, and the category that is hot
        for i, channel in enumerate(channels):
            categories = channel.categories or ()
            for code in [code for code in CODES if code in codes and len(categories) > 1]:
                hot = range(len(categories) == 2, len(categories)) if code == "one_hot" else [-1]
                self._coded += [(i, code, k) for k in hot]
                self.names += [f"{channel.name}: {categories[k] if k >= 0 else code}" for k in hot]
        self.sources += [channels[i].name for i, _, _ in self._coded]
        if not self.names:
            raise UserError("No signal is left: switch a category code on, or add a channel.")
        columns = 1 + max(len(channel.categories or ()) for channel in channels)
        categorical = [channel for channel, _, _ in self._coded]
        self.register_buffer("numeric", torch.tensor(numeric, dtype=torch.long), False)
        self.register_buffer("categorical", torch.tensor(categorical, dtype=torch.long), False)
        self.register_buffer("table", torch.zeros(len(self._coded), columns))  # column 0: unseen
        self.scaler = Scaler(len(numeric))

    def fit(self, train: Windows, min_max: bool = False) -> None:
        numbers = self.orientation(spread_sample(train))[:, self.numeric]
        self.scaler.fit(numbers.mT.flatten(0, 1), min_max)
        for row, values in zip(self.table, category_codes(train, self._coded), strict=True):
            # Spread over [0, 2], about the range of a scaled number.
            row[: len(values)] = torch.from_numpy(
                2 * (values - values.min()) / (np.ptp(values) or 1)
            )

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        numbers = self.scaler(self.orientation(windows)[:, self.numeric].mT).mT
        columns = windows[:, self.categorical].nan_to_num(-1).long() + 1
        codes = self.table.expand(windows.shape[0], -1, -1).gather(2, columns)
        return torch.cat([numbers, codes], dim=1)


def category_codes(train: Windows, coded: list[tuple[int, str, int]]) -> list[np.ndarray]:
    """For each coded signal, its value for an unseen category and then for each known one."""
    if not coded:
        return []
    by_recording = train.index.assign(target=train.target).groupby("recording")
    collided = by_recording["target"].transform("max").to_numpy() > 0
    last_rows = train.ends[by_recording["time_s"].idxmax().to_numpy()]
    last_rows = np.intersect1d(last_rows, train.ends[collided])
    # How many windows of collided recordings hold each row, without cutting any window out.
    ends, size = train.ends[collided] + 1, len(train.values) + 1
    cover = np.cumsum(np.bincount(ends - train.length, None, size) - np.bincount(ends, None, size))

    tables = []
    for channel, code, hot in coded:
        columns = 1 + len(train.signals.channels[channel].categories or ())
        column = np.nan_to_num(train.values[:, channel], nan=-1).astype(int) + 1
        if code == "one_hot":
            tables.append(np.eye(columns)[hot + 1])
        elif code == "collision_share":
            counts = np.bincount(column[last_rows], minlength=columns)
            tables.append((counts + 1) / (by_recording.ngroups + columns))
        else:
            covered = np.bincount(column, cover[:-1], minlength=columns)
            tables.append((covered + 1) / (covered.sum() + columns))
    return tables
