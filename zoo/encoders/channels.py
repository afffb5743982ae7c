"""Each channel as one scaled signal, for a network that expects the data's own shape."""

import torch

from datamodules.windows import InputSpec, Windows
from zoo.encoders import Encoder, EncoderSettings, spread_sample
from zoo.encoders.scaling import Scaler


class Channels(EncoderSettings):
    gives = "signals"

    def build(self, signals: InputSpec, length: int) -> Encoder:
        return ScaledChannels(signals, length)


class ScaledChannels(Encoder):
    """Raw windows (n, channels, length) to the same shape. A category counts as its position."""

    def __init__(self, signals: InputSpec, length: int) -> None:
        super().__init__()
        self.names, self.length = [channel.name for channel in signals.channels], length
        self.scaler = Scaler(len(self.names))

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.names), self.length

    def fit(self, train: Windows) -> None:
        self.scaler.fit(spread_sample(train).mT.flatten(0, 1))

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        scaled: torch.Tensor = self.scaler(windows.mT).mT
        return scaled.contiguous()


COMPONENT = Channels
