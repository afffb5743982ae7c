"""Choosing a new model's channels and rate from its training recordings."""

from collections.abc import Sequence

import numpy as np

from datamodules import derived
from datamodules.errors import UserError
from datamodules.recordings import CATEGORY, MAX_CATEGORIES, Categories, Recording
from datamodules.samplers.checked import CheckedSignals
from datamodules.signals import (
    LATERAL,
    SENSORS,
    convert,
    model_unit,
)
from datamodules.units import G
from datamodules.windows import Channel, InputSpec

MAX_CHANNELS = 128
# A recording is fast enough if it nears either the model's rate or the slowest seen in training.
_SHARE_OF_MODEL_RATE, SHARE_OF_SLOWEST = 0.4, 0.75
_MOST_UPSAMPLING, _ALWAYS_ALLOWED_HZ = 10, 100


def _has_gravity(recording: Recording) -> bool:
    where, unit = f"Recording {recording.name}", model_unit("acc_x", [])
    axes = [
        convert(np.asarray(recording.signals[axis]), axis, recording.units[axis], unit, where)
        for axis in SENSORS["acc"]
    ]
    sizes = np.linalg.norm(axes, axis=0)
    return bool(2 * (sizes > G * 0.8).sum() > (sizes >= 0).sum())


def _channel(name: str, recordings: Sequence[Recording]) -> Channel:
    stated = [recording.units[name] for recording in recordings if name in recording.units]
    if CATEGORY not in stated:
        return Channel(name=name, unit=model_unit(name, stated))
    seen: set[str] = set()
    for recording in recordings:
        if isinstance(values := recording.signals.get(name), Categories):
            seen.update(values.present())
    if len(seen) > MAX_CATEGORIES:
        raise UserError(
            f"{name} has {len(seen)} different values; the limit for categories is "
            f"{MAX_CATEGORIES}. Check that column, or name it in sampler.exclude."
        )
    return Channel(name=name, unit=CATEGORY, categories=tuple(sorted(seen)))


def with_channels[S: CheckedSignals](sampler: S, recordings: Sequence[Recording]) -> S:
    """The sampler with the channels, the rate and the least rate that these recordings give."""
    first = recordings[0]
    present = [name for name in first.units if any(name in r.signals for r in recordings)]
    numeric = [name for name in present if first.units[name] != CATEGORY]
    flexible = sampler.sensor_sets is not None
    # A bend's acceleration would only repeat the speed and the yaw rate.
    estimable = derived.estimable({*numeric} - {*sampler.exclude}) if flexible else []
    estimated = [name for name in estimable if name not in (LATERAL, *present)]
    present, numeric = present + estimated, numeric + estimated
    computed = derived.derivable(numeric)
    if unknown := {*(sampler.channels or ()), *sampler.exclude} - {
        *first.units,
        *present,
        *computed,
    }:
        raise UserError(
            f"The data has no channel {', '.join(sorted(unknown))}. sampler.channels and "
            f"sampler.exclude may name: {', '.join([*first.units, *computed])[:300]}."
        )
    computed_by_default = derived.derivable({*numeric} - {*sampler.exclude})
    chosen = dict.fromkeys(sampler.channels or [*present, *computed_by_default])
    names = [name for name in chosen if name not in sampler.exclude]
    if not names:
        raise UserError("No channel is left. Check the files' headers and sampler.exclude.")
    if len(names) > MAX_CHANNELS:
        raise UserError(
            f"The data has {len(names)} channels; the limit is {MAX_CHANNELS}. Choose some, "
            f"as in 'sampler.channels=[{','.join(names[:2])}]'."
        )
    for recording in () if flexible else recordings:
        if missing := [name for name in names if name not in (*recording.signals, *computed)]:
            excluded = ",".join([*sampler.exclude, *missing])
            raise UserError(
                f"Recording {recording.name} lacks {', '.join(missing)}. Leave it out, or "
                f"train without them: 'sampler.exclude=[{excluded}]'."
            )
    rates_hz = [recording.rate_hz for recording in recordings]
    rate_hz, least_hz = sampler.rate_hz or float(f"{np.median(rates_hz):.2g}"), sampler.min_rate_hz
    if rate_hz > (most_hz := max(_ALWAYS_ALLOWED_HZ, _MOST_UPSAMPLING * max(rates_hz))):
        raise UserError(
            f"sampler.rate_hz={rate_hz:g} adds nothing to data of {max(rates_hz):.3g} Hz or "
            f"less; the limit is {most_hz:.0f}."
        )
    if least_hz and not sampler.any_phone:
        enough_hz = min(_SHARE_OF_MODEL_RATE * rate_hz, SHARE_OF_SLOWEST * min(rates_hz))
        least_hz = max(least_hz, round(enough_hz))
    channels = tuple(
        derived.derived_channel(name) if name in computed else _channel(name, recordings)
        for name in names
    )
    gravity = sampler.gravity
    if gravity is None:
        gravity = {*SENSORS["acc"]} <= {*names} and all(map(_has_gravity, recordings))
    signals = InputSpec(
        channels=channels, rate_hz=rate_hz, gravity=gravity, linear=sampler.any_phone
    )
    return sampler.model_copy(update={"signals": signals, "min_rate_hz": least_hz})
