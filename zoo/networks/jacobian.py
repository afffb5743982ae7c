"""The crash-detection paper's Jacobian score: how much each channel moves a network's output."""

from collections import defaultdict
from collections.abc import Callable

import torch

from datamodules.windows import Windows
from zoo.encoders import spread
from zoo.encoders.codes import SignalCodes
from zoo.networks import Network

_WINDOWS = 96
_NUDGE = 0.1  # of a scaled signal, where autograd cannot follow the encoder

Nudged = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def jacobian_scores(network: Network, windows: Windows) -> dict[str, float]:
    """The mean of |d output / d sample| over outputs, samples and windows, for each channel.

    Samples are in the scale that the network gets, so that units do not matter. The codes of a
    categorical channel add up. The network is on the CPU, in eval mode.
    """
    codes = next(module for module in network.modules() if isinstance(module, SignalCodes))

    def nudged(raw: torch.Tensor, nudge: torch.Tensor) -> torch.Tensor:
        with codes.register_forward_hook(
            lambda _, __, scaled: scaled + nudge[..., -scaled.shape[2] :]
        ):
            outputs: torch.Tensor = network(raw).reshape(len(raw), -1)
        return outputs

    measure = _exactly if network.encoder.smooth else _by_differences
    sample, generator = spread(windows, _WINDOWS), torch.Generator().manual_seed(0)
    sums = sum(
        measure(nudged, torch.from_numpy(raw), len(codes.names), generator).sum(dim=0)
        for raw in sample.batches(network.batch_size(torch.device("cpu")))
    )
    scores: dict[str, float] = defaultdict(float)
    for channel, total in zip(codes.sources, torch.as_tensor(sums).tolist(), strict=True):
        scores[channel] += total / len(sample)
    return dict(scores)


def _exactly(nudged: Nudged, raw: torch.Tensor, signals: int, _: torch.Generator) -> torch.Tensor:
    """(windows, signals)."""
    nudge = torch.zeros(len(raw), signals, raw.shape[2], requires_grad=True)
    outputs = nudged(raw, nudge).sum(dim=0)
    outputs = outputs[:1] if len(outputs) == 2 else outputs  # two classes mirror each other
    slopes = [torch.autograd.grad(output, nudge, retain_graph=True)[0] for output in outputs]
    return torch.stack(slopes).abs().mean(dim=(0, 3))


@torch.no_grad()
def _by_differences(
    nudged: Nudged, raw: torch.Tensor, signals: int, generator: torch.Generator
) -> torch.Tensor:
    """An estimate from one sample of each window, drawn at random."""
    times = torch.randint(raw.shape[2], (len(raw),), generator=generator)
    blank = torch.zeros(len(raw), signals, raw.shape[2])
    before, slopes = nudged(raw, blank), []
    for signal in range(signals):
        nudge = blank.clone()
        nudge[torch.arange(len(raw)), signal, times] = _NUDGE
        slopes.append((nudged(raw, nudge) - before).abs().mean(dim=1) / _NUDGE)
    return torch.stack(slopes, dim=1)
