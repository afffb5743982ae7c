"""Windows that a user has cut already, as one array."""

import numpy as np
import pandas as pd

from datamodules.errors import UserError
from datamodules.health import ranges
from datamodules.health.faults import Faults
from datamodules.recordings import Notes
from datamodules.samplers import Sampler
from datamodules.samplers.timed import SignalSampler
from datamodules.windows import PROBLEM, Windows


def as_windows(array: object) -> np.ndarray:
    """(windows, channels, samples) float32. Two dimensions are windows of one channel."""
    try:
        with np.errstate(over="ignore"):
            values = np.asarray(array, np.float32)
    except TypeError, ValueError:
        raise UserError("The windows must be numbers, and all of one shape.") from None
    values = values[:, None] if values.ndim == 2 else values
    if values.ndim != 3 or not values.size:
        raise UserError(f"The windows must be (windows, channels, samples), not {values.shape}.")
    if np.isinf(values).any():
        raise UserError("The windows hold an infinite value. Write NaN for a missing one.")
    return values


def cut_already(array: object, sampler: Sampler, notes: Notes) -> Windows:
    """Each is a recording of its own, in the model's channels, units and rate."""
    if not isinstance(sampler, SignalSampler):
        raise UserError("This model reads a table with named columns, not an array.")
    windows, channels = as_windows(array), sampler.fitted.channels
    if windows.shape[1:] != (len(channels), sampler.length):
        raise UserError(
            f"The model takes (windows, {len(channels)}, {sampler.length}), not {windows.shape}. "
            f"Its channels are {', '.join(channel.name for channel in channels)[:200]}."
        )
    raw = windows.transpose(0, 2, 1).reshape(-1, len(channels)).copy(order="C")
    seen = sampler.profile.channels if sampler.profile else {}
    for channel, column in zip(channels, raw.T, strict=True):
        if channel.name in seen and ranges.is_far(column, seen[channel.name]):
            notes[f"channels far outside their range in training, such as {channel.name}"] += 1
            break
    values = ranges.without_impossible(raw, channels, ranges.limits(channels, None), notes)
    numbers, stops = np.arange(len(windows)), sampler.length * np.arange(1, len(windows) + 1)
    end_s = (sampler.length - 1) / sampler.fitted.rate_hz
    index = pd.DataFrame({"recording": numbers, "time_s": end_s, "group": numbers})
    read = [number for number, channel in enumerate(channels) if not channel.derived]
    faults = Faults([channels[number] for number in read], sampler.profile)
    if read and (problems := faults(values[:, read], stops - sampler.length, stops)) is not None:
        index[PROBLEM] = problems
    ends = stops - 1
    return Windows(values, ends, ends, sampler.length, sampler.length, sampler.fitted, index)
