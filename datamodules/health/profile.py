"""What a model records of its training data. It holds statistics, and no sample."""

import math

import numpy as np
from pydantic import Field

from datamodules.settings import Settings


class ChannelProfile(Settings):
    """One channel, in the model's unit. A swing is its range within about a second."""

    empty: float = 0  # the share of samples without it
    unseen: float = 0  # the share of its values that were too rare to be a category
    constant: float = 0  # the share of windows in which it did not change
    low: float = 0
    high: float = 0
    quiet_swing: float = 0  # the least, over recordings, of the 20th percentile
    lively_swing: float = 0  # the least, over recordings, of the 90th percentile
    usual_swing: float = 0  # the median, over recordings, of the 90th percentile

    def joined(self, earlier: ChannelProfile) -> ChannelProfile:
        if self.empty == 1:
            return earlier
        widest = dict.fromkeys(("empty", "unseen", "constant", "high", "usual_swing"), max)
        pairs = ((key, (value, getattr(earlier, key))) for key, value in self)
        return ChannelProfile(**{key: widest.get(key, min)(both) for key, both in pairs})


class Profile(Settings):
    channels: dict[str, ChannelProfile] = Field(default_factory=dict)
    fastest_hz: float = 0
    smoothness: float = 0  # the least, over recordings, of their channels' best autocorrelation

    def joined(self, earlier: Profile | None) -> Profile:
        """For a model that has also learned from the data of `earlier`: both are sound."""
        if earlier is None:
            return self
        channels = {
            name: channel.joined(earlier.channels[name]) if name in earlier.channels else channel
            for name, channel in self.channels.items()
        }
        return Profile(
            channels=channels,
            fastest_hz=max(self.fastest_hz, earlier.fastest_hz),
            smoothness=min(self.smoothness, earlier.smoothness),
        )

    def __hash__(self) -> int:
        return hash((len(self.channels), self.fastest_hz, self.smoothness))


def outer_range(low: float, high: float) -> dict[str, float]:
    """Rounded outwards to two digits, so that neither end is a sample's own value."""
    if not math.isfinite(high - low) or not (largest := max(abs(low), abs(high))):
        return {"low": 0, "high": 0}
    digits = 1 - math.floor(math.log10(largest))
    step = 10.0**-digits
    ends = np.floor(low / step) * step, np.ceil(high / step) * step
    return {"low": round(float(ends[0]), digits), "high": round(float(ends[1]), digits)}
