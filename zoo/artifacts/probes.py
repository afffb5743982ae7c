"""Made-up windows, on which two forms of one model must agree."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from datamodules.windows import InputSpec, Windows

_PROBES = 48


def made_up_windows(
    signals: InputSpec, length: int, usual: Mapping[str, tuple[float, float]]
) -> Windows:
    """Consecutive windows of wandering signals. `usual` gives channels a centre and a spread."""
    random, rows = np.random.default_rng(0), _PROBES * length
    shape = rows, len(signals.channels)
    slow = np.sin(np.arange(rows)[:, None] * random.uniform(0.02, 0.6, shape[1]))
    sizes = np.exp(2 * np.sin(np.arange(rows)[:, None] / length / 4) - 1)
    values = (slow + 0.3 * random.normal(size=shape)) * sizes
    usual = {"acc_z": (9.8 * signals.gravity, 1.0), **usual}
    for column, channel in zip(values.T, signals.channels, strict=True):
        centre, spread = usual.get(channel.name, (0, 1))
        column[:] = centre + spread * column
        if channel.categories is not None:
            column[:] = random.integers(-1, len(channel.categories), rows // 5 + 1).repeat(5)[:rows]
    if not signals.gravity:
        values[random.random(shape) < 0.01] = np.nan
    ends = np.arange(1, _PROBES + 1) * length - 1
    index = pd.DataFrame(index=range(_PROBES))
    return Windows(values.astype("f4"), ends, ends[:1], length, length, signals, index)
