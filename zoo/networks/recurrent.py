"""A plain recurrent network or an LSTM. It starts afresh on each window."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import nn

from zoo.networks.scratch import Scratch, Steps


class Recurrent(Scratch):
    cell: Literal["rnn", "lstm"]
    bidirectional: bool
    width: PositiveInt
    layers: PositiveInt
    steps: PositiveInt

    @property
    def title(self) -> str:
        return f"bi{self.cell}" if self.bidirectional else self.cell

    def body(self, shape: tuple[int, ...]) -> nn.Module:
        steps = Steps(shape, self.steps)
        cells = (nn.LSTM if self.cell == "lstm" else nn.RNN)(
            steps.size, self.width, self.layers, batch_first=True, bidirectional=self.bidirectional
        )
        return nn.Sequential(nn.BatchNorm1d(shape[0]), steps, _LastState(cells))


class _LastState(nn.Module):
    """Each direction's state after it has read the whole window."""

    def __init__(self, cells: nn.RNNBase) -> None:
        super().__init__()
        self.cells = cells

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        states, width = self.cells(steps)[0], self.cells.hidden_size
        return torch.cat([states[:, -1, :width], states[:, 0, width:]], dim=1)


COMPONENT = Recurrent
