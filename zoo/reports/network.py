"""The images that a network is given."""

import matplotlib.figure
import numpy as np
import torch

from datamodules.windows import Windows
from zoo.encoders import ImageEncoder
from zoo.reports.figures import Figure

_PANELS = 5


def images(encoder: ImageEncoder, windows: Windows) -> Figure:
    """Windows of one recording, chosen by target alone, as it nears its highest target."""
    index = windows.index
    last = len(index) - 1 - int(windows.target[::-1].argmax())
    own = np.flatnonzero((index["recording"] == index["recording"].iloc[last]).to_numpy())
    own = own[own <= last]
    rising = own[windows.target[own] > 0]
    picks = np.unique([own[0], *rising[np.linspace(0, len(rising) - 1, _PANELS - 1).astype(int)]])
    with torch.no_grad():
        drawn = encoder(torch.from_numpy(windows[picks])).permute(0, 2, 3, 1).numpy()

    count = len(encoder.names)
    drawing = matplotlib.figure.Figure(figsize=(10, 1 + 0.19 * count), layout="constrained")
    panels = drawing.subplots(1, len(picks), sharey=True, squeeze=False)[0]
    for axes, image, row in zip(panels, drawn, picks, strict=True):
        colours = np.clip(0.5 + image / 3, 0, 1)
        axes.imshow(colours, aspect="auto", interpolation="nearest", extent=(0, 1, count, 0))
        title = f"{index['time_s'].iloc[row]:g} s, target {windows.target[row]:.2f}"
        axes.set_title(title, fontsize=10)
        axes.set_xticks([])
        axes.tick_params(left=axes is panels[0])
    panels[0].set_yticks(np.arange(count) + 0.5, encoder.names, fontsize=8, parse_math=False)
    caption = f"Recording {index['recording'].iloc[last]} of the test fold. {encoder.legend}"
    return Figure("What the network sees", caption, drawing, wide=True)
