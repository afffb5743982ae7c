"""Making the profile of training recordings."""

from collections.abc import Iterable, Sequence

import numpy as np

from datamodules.health.faults import constant, empty
from datamodules.health.profile import ChannelProfile, Profile, outer_range
from datamodules.health.readings import Readings
from datamodules.windows import Channel

Spans = tuple[np.ndarray, np.ndarray, np.ndarray]  # resampled values; windows' starts and stops


def record(
    channels: Sequence[Channel], recordings: Iterable[tuple[Readings, Iterable[Spans]]]
) -> Profile:
    windows, gone, still = 0, np.zeros(len(channels)), np.zeros(len(channels))
    low, high = np.full((2, len(channels)), np.nan)
    swings: dict[str, list[np.ndarray]] = {channel.name: [] for channel in channels}
    rates_hz, smoothness = [0.0], []
    for readings, stretches in recordings:
        for spans in stretches:
            windows += len(spans[1])
            gone += empty(*spans).sum(axis=0)
            still += constant(*spans).sum(axis=0)
        low = np.fmin(low, np.fmin.reduce(readings.values))
        high = np.fmax(high, np.fmax.reduce(readings.values))
        for name, pair in readings.swings.items():
            swings[name].append(pair)
        rates_hz += [rate_hz for _, rate_hz in readings.samples.values()]
        smoothness += [] if readings.smoothness is None else [readings.smoothness]
    found = {}
    for number, channel in enumerate(channels):
        quiet, lively = np.array(swings[channel.name] or [np.zeros(2)]).T
        measures = {
            "empty": gone[number] / max(windows, 1),
            "constant": still[number] / max(windows, 1),
            "quiet_swing": quiet.min(),
            "lively_swing": lively.min(),
            "usual_swing": np.median(lively),
        }
        found[channel.name] = ChannelProfile(
            **{key: _short(value) for key, value in measures.items()},
            **outer_range(low[number], high[number]),
        )
    return Profile(
        channels=found,
        fastest_hz=_short(max(rates_hz)),
        smoothness=_short(min(smoothness, default=0)),
    )


def _short(value: float) -> float:
    return float(f"{value:.3g}")
