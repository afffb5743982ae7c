"""The images that a network is given, and the channels that it responds to."""

import matplotlib.figure
import numpy as np
import torch

from datamodules.windows import Windows
from zoo.encoders import ImageEncoder
from zoo.encoders.codes import SignalCodes
from zoo.networks import Network
from zoo.networks.jacobian import jacobian_scores
from zoo.reports.figures import Figure, plain_text, ranking

_ACROSS = 3


def jacobian(network: Network, test: Windows) -> list[Figure]:
    if test.length == 1:  # a table's row: the task shows permutation importance instead
        return []
    if not any(isinstance(module, SignalCodes) for module in network.modules()):
        return []  # an encoder from another package
    estimated = "" if network.encoder.smooth else ", estimated by finite differences"
    caption = (
        "How much the network's output moves with one scaled sample of each channel, on a sample "
        f"of windows{estimated}. It shows what the network responds to, not what causes an event."
    )
    scores = jacobian_scores(network, test)
    return [ranking("Jacobian score of each channel", caption, scores, "mean absolute derivative")]


def images(encoder: ImageEncoder, examples: Windows) -> Figure:
    """A panel for each example. Bands are named beside it, and tiles in the caption."""
    with torch.no_grad():
        drawn = encoder(torch.from_numpy(examples[:])).permute(0, 2, 3, 1).numpy()
    bands = len(encoder.cells[0]) == 1 < len(encoder.cells)
    height, width = encoder.size
    rows, columns = (1, len(drawn)) if bands else (-(-len(drawn) // _ACROSS), _ACROSS)
    inches = 1 + 0.19 * len(encoder.cells) if bands else rows * (0.4 + 3.3 * height / width)
    drawing = matplotlib.figure.Figure(figsize=(10, inches), layout="constrained")
    for number, (image, title) in enumerate(zip(drawn, examples.index["caption"], strict=True)):
        axes = drawing.add_subplot(rows, columns, number + 1, xticks=[], yticks=[])
        extent = (0, 1, len(encoder.cells), 0)
        colours = np.clip(0.5 + image / 4, 0, 1)
        axes.imshow(colours, aspect="auto", interpolation="nearest", extent=extent)
        axes.set_title(plain_text(title), fontsize=10)
        if bands and not number:
            names = [plain_text(cell) for (cell,) in encoder.cells]
            axes.set_yticks(np.arange(len(names)) + 0.5, names, fontsize=8)
    tiles = "" if bands else f" In reading order: {'; '.join(np.concatenate(encoder.cells))}."
    caption = f"A few labelled windows. {encoder.legend}{tiles}"
    return Figure("What the network sees", caption, drawing, wide=True)
