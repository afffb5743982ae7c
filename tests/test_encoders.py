from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from datamodules.recordings import Event
from zoo.encoders.bands import Bands
from zoo.encoders.codes import CODES, category_codes
from zoo.encoders.scaling import Scaler
from zoo.encoders.statistics import window_statistics
from zoo.tasks import build_task

from fakes import recording, sampler


@pytest.fixture(scope="module")
def windows():
    crash = (Event("collision", 4, 4, 4),)
    recordings = [
        recording(range(5), "1", crash, x=[0, 1, 2, 3, 4], gear=list("aabbc")),
        recording(range(4), "2", crash, x=[4, 2, 0, 2], gear=list("abab")),
        recording(range(4), "3", (), x=[1, 1, 3, 3], gear=list("ccca")),
    ]
    task = build_task({"kind": "collision_time", "horizon_s": 5, "target": "urgency"})
    labelled = task.label(sampler().fit(recordings)(recordings, Counter()), recordings)
    return labelled.take(~np.isnan(labelled.target))


def encoder(windows, height=12, width=3, **off):
    settings = Bands(
        height=height, width=width, orientation_free=True, **dict.fromkeys(CODES, True) | off
    )
    built = settings.build(windows.signals, windows.length)
    built.fit(windows)
    return built


def test_the_three_codes_worked_out_by_hand(windows):
    coded = [(1, "one_hot", 1), (1, "collision_share", -1), (1, "collision_frequency", -1)]
    one_hot, share, frequency = category_codes(windows, coded)  # each: unseen, a, b, c
    assert one_hot.tolist() == [0, 0, 1, 0]
    # Both collided with b as their last value; the c after the first collision does not count.
    assert share == pytest.approx(np.array([1, 1, 3, 1]) / (3 + 4))
    # Their windows are aab, abb, aba and bab.
    assert frequency == pytest.approx(np.array([1, 7, 7, 1]) / (12 + 4))


@pytest.mark.parametrize(("code", "left"), list(zip(CODES, (3, 5, 5), strict=True)))
def test_each_code_can_be_switched_off(windows, code, left):
    assert len(encoder(windows).names) == 6
    assert len(encoder(windows, **{code: False}).names) == left


def test_the_planes_of_a_band(windows):
    bands = encoder(windows)
    batch = torch.tensor([[[0.0, 1, 4], [0, 0, 0]]])
    level = bands.scale(batch)[0, 0]
    planes = 3 * bands(batch)[0, :, :2].sinh()
    torch.testing.assert_close(planes[:, 0], planes[:, 1])
    torch.testing.assert_close(planes[0, 0], level)
    torch.testing.assert_close(planes[1, 0], level - level[1])
    torch.testing.assert_close(planes[2, 0] * bands.step[0], level.diff(prepend=level[:1]))


@given(
    arrays(np.float32, (4, 3), elements=st.floats(width=32)),
    arrays(np.float32, (4, 3), elements=st.sampled_from([np.nan, -1, 0, 1, 2])),
    st.integers(1, 20),
    st.integers(1, 8),
)
def test_any_window_gives_a_finite_image_of_its_own(windows, numbers, gears, height, width):
    bands, batch = encoder(windows, height, width), torch.tensor(np.stack([numbers, gears], 1))
    images = bands(batch)
    assert images.shape == (4, 3, max(height, 6), width)
    assert images.isfinite().all()
    torch.testing.assert_close(images[2:3], bands(batch[2:3]))


def test_the_scale_bears_a_wild_a_constant_and_a_missing_column():
    values = torch.tensor([[1.0, 5, np.nan], [-1, 5, np.nan]]).repeat(2000, 1)
    values[0, 0] = 1e30
    scaler = Scaler(3)
    scaler.fit(values)
    assert scaler(values[2:4]).tolist() == [[1, 0, 0], [-1, 0, 0]]


def test_statistics_agree_with_numpy():
    x = np.random.default_rng(0).normal(size=50)
    expected = [x[-1], x.mean(), x[-1] - x.mean(), x[-1] - x[-20:].min(), x[-1] - x[-20:].max()]
    expected += [*(x[-1] - x[[-2, -3, -6, -11, -21]]), x[-10:].std(), x[-30:].std(), x.std()]
    np.testing.assert_allclose(window_statistics(torch.tensor(x)[None, None])[0], expected)
