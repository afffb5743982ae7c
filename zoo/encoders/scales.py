"""Statistics of each signal over several spans of the window, which get shorter towards its end."""

from functools import partial
from itertools import pairwise

import torch

from datamodules.windows import InputSpec
from zoo.encoders import Encoder, EncoderSettings, scaling
from zoo.encoders.codes import SignalCodes
from zoo.encoders.statistics import SignalFeatures, average, deviation

# In percent of the window, counted back from its end.
_SEGMENTS = list(pairwise((0, 5, 12, 25, 40, 65, 100)))
_TAILS, _TIMED_TAILS = (10, 25, 50, 100), (50, 100)

MEASURES = ["last", "median", "last less median"]
MEASURES += [
    f"{name}, {near} to {far}% back"
    for near, far in _SEGMENTS
    for name in ("mean", "minimum", "maximum", "roughness")
]
MEASURES += [
    f"{name}, last {tail}%"
    for tail in _TAILS
    for name in ("minimum", "maximum", "range", "deviation", "fall", "rise", "change")
]
MEASURES += [
    f"time of the {name}, last {tail}%"
    for tail in _TIMED_TAILS
    for name in ("minimum", "maximum", "largest step")
]


def scale_statistics(scaled: torch.Tensor, exact: bool = False) -> torch.Tensor:
    """(n, signals, length) to (n, signals * len(MEASURES)). Segments are about the median."""
    scaled, length = scaled.contiguous(), scaled.shape[2]

    def span(near: int, far: int) -> slice:
        end = length - near * length // 100
        return slice(min(end - 1, length - far * length // 100), end)

    last, median = scaled[..., -1], scaling.median(scaled)[..., 0]
    steps = scaled.diff(dim=2, prepend=scaled[..., :1])
    sizes = steps.abs()
    columns = [last, median, last - median]
    for part in (span(near, far) for near, far in _SEGMENTS):
        segment = scaled[..., part]
        levels = average(segment, exact), segment.amin(2), segment.amax(2)
        columns += [*(level - median for level in levels), average(sizes[..., part], exact)]
    for part in (span(0, tail) for tail in _TAILS):
        segment, step = scaled[..., part], steps[..., part]
        low, high = segment.amin(2), segment.amax(2)
        columns += [low, high, high - low, deviation(segment, exact), step.amin(2), step.amax(2)]
        columns.append(last - segment[..., 0])
    for part in (span(0, tail) for tail in _TIMED_TAILS):
        segment = scaled[..., part]
        columns += [
            at.float() for at in (segment.argmin(2), segment.argmax(2), sizes[..., part].argmax(2))
        ]
    return torch.stack(columns, dim=2).flatten(1)


class Scales(EncoderSettings):
    gives = "features"

    orientation_free: bool
    exact: bool = False

    def build(self, signals: InputSpec, length: int) -> Encoder:
        codes = SignalCodes(signals, ["one_hot"], self.orientation_free)
        return SignalFeatures(
            codes, partial(scale_statistics, exact=self.exact), MEASURES, self.exact
        )


COMPONENT = Scales
