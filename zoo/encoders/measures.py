"""Recurrence quantification: how much of a recurrence plot lies on lines, and how long they are."""

import torch
from torch.nn import functional

MEASURES = (
    "recurrence_rate",
    "determinism",
    "mean_diagonal",
    "longest_diagonal",
    "entropy",
    "laminarity",
    "trapping_time",
    "longest_vertical",
)


def recurrence_measures(plots: torch.Tensor) -> torch.Tensor:
    """Symmetric boolean plots (n, side, side) to (n, len(MEASURES)).

    A line has two points or more. Diagonal measures leave out the main diagonal. Entropy is that of
    the diagonals' lengths, in nats. A measure without any line is 0.
    """
    side = plots.shape[1]
    # Shifting each row left by its number turns the upper diagonals into columns.
    sheared = functional.pad(plots.triu(1).flatten(1), (0, side)).view(-1, side, side + 1)
    diagonal, vertical = _run_counts(sheared.mT), _run_counts(plots)
    chance = diagonal[:, 2:] / diagonal[:, 2:].sum(dim=1, keepdim=True).clamp(min=1)
    entropy = torch.special.entr(chance).sum(dim=1)
    rate = plots.float().mean(dim=(1, 2))
    return torch.stack([rate, *_line_measures(diagonal), entropy, *_line_measures(vertical)], dim=1)


def _run_counts(rows: torch.Tensor) -> torch.Tensor:
    """(n, rows, side) to (n, side + 1): how many runs of true values have each length."""
    count, _, side = rows.shape
    padded = functional.pad(rows, (1, 0)).flatten()
    # Every row starts false, so changes alternate between a run's start and its end.
    changes = torch.nonzero(padded != functional.pad(padded[1:], (0, 1)))[:, 0]
    starts, lengths = changes[::2], changes[1::2] - changes[::2]
    slots = starts // (len(padded) // count) * (side + 1) + lengths
    return torch.bincount(slots, minlength=count * (side + 1)).view(count, -1).float()


def _line_measures(counts: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The share of points that lie on lines, the lines' mean length, and the longest."""
    lengths = torch.arange(counts.shape[1], device=counts.device)
    lines = counts * (lengths >= 2)
    on_lines = (lines * lengths).sum(dim=1)
    share = on_lines / (counts * lengths).sum(dim=1).clamp(min=1)
    longest = ((lines > 0) * lengths).amax(dim=1).float()
    return share, on_lines / lines.sum(dim=1).clamp(min=1), longest
