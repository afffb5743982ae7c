"""What follows from the task for any network: its outputs, their meaning, and the loss."""

from collections.abc import Sequence

import torch
from torch import nn

from datamodules.windows import Windows


class Objective(nn.Module):
    """Mixes the heads' raw outputs (n, heads, outputs) into scores, and measures their errors.

    A regression has one output and a squared error. Classes have a softmax, and a cross-entropy
    with the windows' class weights.

    With `levels`, a regression from 0 to 1 has an output for each equal part of that range: how
    much of it the target fills, learned by cross-entropy. Their mean is the score. For urgency,
    these are the chances of a collision within several horizons, which teach more than one number.
    """

    shares: torch.Tensor
    weights: torch.Tensor

    def __init__(self, classes: int, shares: list[float], sigmoid: bool, levels: int = 0) -> None:
        super().__init__()
        self.classes, self.sigmoid, self.levels = classes, sigmoid, levels
        self.register_buffer("shares", torch.tensor(shares), persistent=False)
        self.register_buffer("weights", torch.ones(classes), persistent=False)
        self.name = "cross-entropy" if classes else "mean squared error"

    @torch.no_grad()
    def start(self, layers: Sequence[nn.Linear], train: Windows) -> None:
        """Take the class weights, and bring a network's last layers near to the best constant."""
        target = torch.tensor(train.target)
        if self.classes:
            self.weights.copy_(torch.from_numpy(train.class_weights))
            counts = (target.bincount(minlength=self.classes).clamp(min=1) * self.weights).log()
            constant = counts - counts.mean()
        elif self.levels:
            constant = self._filled(target).mean(dim=0).logit(eps=1e-4)
        else:
            constant = target.mean().logit(eps=1e-4) if self.sigmoid else target.mean()
        for last in layers:
            last.weight.mul_(0.1)
            last.bias.copy_(constant)

    def forward(self, raw: torch.Tensor) -> torch.Tensor:
        """(n,) values, or (n, classes) probabilities."""
        if self.classes:
            return (raw.softmax(dim=2) * self.shares[:, None]).sum(dim=1)
        return (self._values(raw) * self.shares).sum(dim=1)

    def loss(self, raw: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """Each head learns the target by itself. Trained as one sum, they overfit together."""
        if self.classes:
            right = target[:, None, None].expand(-1, raw.shape[1], 1)
            errors = -raw.log_softmax(dim=2).gather(2, right)[..., 0] * self.weights[target, None]
        elif self.levels:
            filled = self._filled(target)[:, None]
            errors = (nn.functional.softplus(raw) - raw * filled).mean(dim=2)
        else:
            errors = (self._values(raw) - target[:, None]).square()
        return (errors.mean(dim=0) * self.shares).sum()

    def errors(self, raw: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """(n,) losses of the mixed scores."""
        scores: torch.Tensor = self(raw)
        if self.classes:
            probability = scores.gather(1, target[:, None])[:, 0]
            return -probability.clamp(min=1e-7).log() * self.weights[target]
        return (scores - target).square()

    def _values(self, raw: torch.Tensor) -> torch.Tensor:
        return (raw.sigmoid() if self.sigmoid else raw).mean(dim=2)

    def _filled(self, target: torch.Tensor) -> torch.Tensor:
        """(n,) to (n, levels), whose mean is the target again."""
        below = torch.arange(self.levels, device=target.device)
        return (target[:, None] * self.levels - below).clamp(0, 1)
