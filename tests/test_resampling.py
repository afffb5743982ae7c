import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.resampling import Clock, average, interpolate, true_rate_hz

steps = st.lists(st.sampled_from([0.008, 0.01, 0.013, 0.02, 0.02, 0.02, 0.4, 1e6]), max_size=80)


def stretches(time_s, *columns, pauses_s=(), least=0):
    values = np.stack(columns, axis=1).astype(np.float32)
    found = interpolate(time_s, values, [False] * len(columns), Clock(100, 0.25, pauses_s, least))
    return [(stretch.clock_s, resampled) for stretch, resampled in found]


@pytest.mark.parametrize("rate_hz", [125, 200, 422, 1000])
@pytest.mark.parametrize(
    ("tone_hz", "low", "high"), [(5, 0.98, 1.02), (20, 0.9, 1.02), (60, 0, 0.08)]
)
def test_a_fast_sensor_keeps_its_slow_tones_and_folds_no_fast_one_down(rate_hz, tone_hz, low, high):
    time_s = np.arange(5 * rate_hz) / rate_hz
    ((_, values),) = stretches(time_s, 9.8 + np.sin(2 * np.pi * tone_hz * time_s), least=99)
    assert low <= values[50:450].std() * np.sqrt(2) <= high
    assert values[50:450].mean() == pytest.approx(9.8, abs=0.01)


@pytest.mark.parametrize("rate_hz", [50, 100.4, 422])
def test_nothing_after_the_next_sample_is_used(rate_hz):
    time_s = np.arange(1000) / rate_hz
    values = np.random.default_rng(0).normal(size=1000)
    ((_, whole),), ((_, part),) = stretches(time_s, values), stretches(time_s[:700], values[:700])
    np.testing.assert_array_equal(part, whole[: len(part)])


@given(steps, steps, st.floats(0, 0.5))
def test_ticks_lie_where_both_sensors_run_and_follow_each_one_s_clock(first, second, pause_s):
    clocks = np.cumsum([0, *first]).round(6), np.cumsum([0.003, *second]).round(6)
    time_s = np.union1d(*clocks)
    columns = [np.where(np.isin(time_s, own), np.sin(time_s), np.nan) for own in clocks]
    for clock_s, values in stretches(time_s, *columns, pauses_s=[pause_s]):
        assert (clock_s <= pause_s + 1e-5).all() or (clock_s > pause_s).all()
        for own, found in zip(clocks, values.T, strict=True):
            around = own[np.searchsorted(own, clock_s[0] + 1e-5) - 1 :]
            around = around[: np.searchsorted(around, clock_s[-1] - 1e-5) + 1]
            assert around[-1] >= clock_s[-1] - 1e-5
            assert (np.diff(around) <= 0.25).all()
            np.testing.assert_allclose(found, np.sin(clock_s), atol=0.07)


def test_the_true_rate_bears_bursts_and_a_long_gap():
    bursts = (np.arange(100)[:, None] / 10 + np.arange(5) / 1e4).ravel()
    assert true_rate_hz(np.append(bursts, 1e6)) == pytest.approx(50, rel=0.02)


def test_averaging_serves_fast_slow_and_missing_channels():
    time_s = np.arange(13) / 4
    slow = np.where(time_s == 0.25, 7, np.nan)
    values = np.stack([np.arange(13), slow, np.arange(13)], axis=1).astype(np.float32)
    ((stretch, found),) = average(time_s, values, [False, False, True], Clock(1, 2, (), 0))
    assert stretch.clock_s.tolist() == [0, 1, 2, 3]
    np.testing.assert_array_equal(
        found.T, [[0, 2.5, 6.5, 10.5], [np.nan, 7, 7, np.nan], [0, 4, 8, 12]]
    )
