"""Signals that follow from others, for any reader."""

from collections import Counter

import numpy as np
import pytest

from datamodules.recordings import Recording

import fakes

NAN = np.nan


def drive(units=None, **signals):
    rows = len(next(iter(signals.values())))
    signals = {name: np.array(values, "f4") for name, values in signals.items()}
    stated = dict.fromkeys(signals, "as recorded") | (units or {})
    return Recording("drive", np.arange(rows) / 10, signals, stated, 10.0, "car")


def latest(recording, **settings):
    sampler = fakes.sampler(0.1, 0.1, **settings).fit([recording])
    windows = sampler([recording], Counter())
    return {c.name: windows.latest(c.name).tolist() for c in windows.signals.channels}


FOLLOWING = drive(
    {"speed": "km/h", "lead_range": "ft"},
    speed=[36, 36],
    lead_range=[20 / 0.3048, NAN],
    lead_range_rate=[-4, NAN],
    longitudinal_acceleration=[-3, 0],
    lateral_acceleration=[4, 1],
)


def test_derived_signals_worked_out_by_hand():
    expected = {
        "lead_speed": [6, NAN],
        "lead_nearness": [1 / 25, 0],
        "lead_inverse_ttc": [0.2, 0],
        "lead_inverse_headway": [0.5, 0],
        "lead_needed_braking": [0.4, 0],
        "horizontal_acceleration": [5, 1],
    }
    found = latest(FOLLOWING)
    assert list(found) == [*FOLLOWING.signals, *expected]
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, nan_ok=True), name


def test_a_derived_channel_can_stand_alone_and_goes_with_an_excluded_source():
    alone = latest(FOLLOWING, channels=("speed", "lead_inverse_ttc"))
    assert alone == {"speed": [10, 10], "lead_inverse_ttc": pytest.approx([0.2, 0])}
    assert not [n for n in latest(FOLLOWING, exclude=("lead_range",)) if "inverse" in n]
