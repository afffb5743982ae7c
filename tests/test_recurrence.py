import os
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import null_space
from scipy.spatial.transform import Rotation

from zoo.config import compose
from zoo.encoders import encoder_settings
from zoo.encoders.embedding import (
    choose_delay,
    choose_dimension,
    choose_threshold,
    recurrence_plots,
)
from zoo.encoders.measures import MEASURES, recurrence_measures
from zoo.encoders.orientation import OrientationFree

from conftest import prepared
from fakes import recording, sampler

os.environ.setdefault("NUMBA_DISABLE_JIT", "1")  # compiling pyts takes longer than these tests
reference = pytest.importorskip("pyts.image")


@pytest.fixture(scope="module")
def trips():
    return prepared(["task=vru", "data.people=5", "data.minutes=0.2"])[1].train


def encoder(windows, kind, *overrides):
    section = compose([f"encoder={kind}", *(f"encoder.{kind}.{o}" for o in overrides)])["encoder"]
    built = encoder_settings(section, ["images", "features"]).build(windows.signals, windows.length)
    built.fit(windows)
    return built


@given(st.integers(1, 12), st.integers(1, 4), st.sampled_from([0, 9.81, 1000]), st.integers(0, 99))
def test_recurrence_plots_agree_with_pyts(dimension, delay, offset, seed):
    series = (offset + np.random.default_rng(seed).normal(size=(2, 50))).astype(np.float32)
    expected = reference.RecurrencePlot(dimension, delay).transform(series.astype(float))
    assert expected.shape[1] == 50 - (dimension - 1) * delay
    np.testing.assert_allclose(
        recurrence_plots(torch.tensor(series), dimension, delay), expected, atol=1e-5
    )


def test_binary_plots_are_tiled_in_reading_order(trips):
    options = ["planes=false", "samples=100", "dimension=3", "delay=2", "threshold=0.7"]
    built, batch = encoder(trips, "recurrence", *options), torch.tensor(trips[:2])
    series = built.scale(batch)
    expected = reference.RecurrencePlot(3, 2, 0.7).transform(series[1].double().numpy())
    np.testing.assert_array_equal(torch.stack(built.recurrences(series))[:, 1], expected)

    built = encoder(trips, "recurrence", "planes=false", "samples=100", "threshold=0.7")
    tile = built(batch)[1, :, 100:200, 200:]  # the second row's third: the sixth signal
    expected = reference.RecurrencePlot(threshold=0.7).transform(series[1].double().numpy())[5]
    assert all(np.array_equal(plane < 0, expected) for plane in tile)


@pytest.mark.parametrize(
    ("kind", "field", "lowest"),
    [
        ("gramian", reference.GramianAngularField(), -1),
        ("markov", reference.MarkovTransitionField(n_bins=8), 0),
    ],
)
def test_the_other_fields_are_those_of_pyts(trips, kind, field, lowest):
    built, batch = encoder(trips, kind, "samples=100"), torch.tensor(trips[:2])
    expected = field.fit_transform(built.scale(batch)[1].double().numpy())
    found = (built(batch)[1, :, :, 100:] + 1.5) / 3 * (1 - lowest) + lowest
    np.testing.assert_allclose(found, expected[3:], atol=1e-5)


def measures(*rows):
    plot = torch.tensor([[cell == "#" for cell in row] for row in rows])
    return dict(zip(MEASURES, recurrence_measures(plot[None])[0].tolist(), strict=True))


def test_measures_worked_out_by_hand():
    # Above the main diagonal: a line of 3, a line of 2 and a single point.
    # Down the columns: runs of 2 1 1, 3 1, 3, 1 2 and 2 1.
    assert measures("##.#.#", "###.#.", ".###..", "#.##..", ".#..#.", "#....#") == pytest.approx(
        {
            "recurrence_rate": 18 / 36,
            "determinism": 5 / 6,
            "mean_diagonal": 2.5,
            "longest_diagonal": 3,
            "entropy": np.log(2),
            "laminarity": 10 / 18,
            "trapping_time": 2.5,
            "longest_vertical": 3,
        }
    )
    assert list(measures("#..", ".#.", "..#").values()) == pytest.approx([1 / 3, *[0] * 7])
    assert list(measures("###", "###", "###").values()) == pytest.approx(
        [1, 2 / 3, 2, 2, 0, 1, 3, 3]
    )
    assert set(measures("..", "..").values()) == {0}


def test_a_noisy_sine_s_delay_is_a_quarter_of_its_period():
    random = np.random.default_rng(0)
    angle = 2 * np.pi * np.arange(120) / 24 + random.uniform(0, 7, (400, 1))
    assert choose_delay(torch.tensor(np.sin(angle) + random.normal(0, 0.3, angle.shape)), 15) == 6


def test_the_henon_map_unfolds_in_two_dimensions():
    x = [0.1, 0.1]
    for _ in range(4098):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    assert choose_dimension(torch.tensor(x[100:]).view(10, 400), delay=1, largest=6) == 2


def test_the_threshold_is_one_that_tells_the_classes_apart():
    recordings = [recording(range(22), str(group)) for group in range(6)]
    windows = sampler().fit(recordings)(recordings, Counter())
    windows.index["target"] = np.arange(120) % 2
    # The classes differ only in the order of distances between 0.25 and 0.45.
    plots = torch.linspace(0, 1, 400).view(20, 20).repeat(120, 1, 1)
    plots[::2, 5:9] = plots[::2, 5:9].flatten(1)[:, torch.arange(80) * 37 % 80].view(60, 4, 20)
    assert 0.25 < choose_threshold(plots, windows) < 0.45


def test_chosen_settings_are_saved_with_the_encoder(trips):
    fitted, batch = encoder(trips, "rqa"), torch.tensor(trips[:5])
    fresh = encoder_settings(compose(["encoder=rqa"])["encoder"], ["features"]).build(
        trips.signals, 100
    )
    fresh.load_state_dict(fitted.state_dict())
    assert (fitted.recurrences.lags > 1).any()
    assert fitted(batch).shape == (5, 6 * len(MEASURES))
    assert torch.equal(fresh(batch), fitted(batch))


def test_parts_of_a_vector_by_hand(trips):
    window = torch.tensor([[[3.0, -3], [0, 0], [4, 12], [0, 1], [0, 0], [-2, 0]]])
    expected = [[4, 12], [3, 3], [5, 153**0.5], [-2, 0], [0, 1], [2, 1]]
    torch.testing.assert_close(OrientationFree(trips.signals)(window)[0], torch.tensor(expected))


@given(st.integers(0, 999))
def test_turning_the_phone_changes_no_part(trips, seed):
    turn = torch.tensor(Rotation.random(random_state=seed).as_matrix(), dtype=torch.float32)
    batch, parts = torch.tensor(trips[::20]), OrientationFree(trips.signals)
    turned = torch.block_diag(turn, turn) @ batch
    torch.testing.assert_close(parts(turned), parts(batch), atol=2e-5, rtol=1e-5)


@given(st.integers(0, 999))
def test_principal_swings_agree_with_numpy_however_the_phone_is_held(trips, seed):
    window = trips[np.array([seed % len(trips)])][0].astype(float)
    turn = Rotation.random(random_state=seed).as_matrix()
    turned = torch.tensor(np.kron(np.eye(2), turn) @ window, dtype=torch.float32)
    parts = OrientationFree(trips.signals, "principal")
    found = dict(zip([c.name for c in parts.signals.channels], parts(turned[None])[0], strict=True))
    assert list(found)[6:] == ["acc_horizontal", "acc_total", "gyro_horizontal"]
    level = null_space(window[:3].mean(axis=1)[None]).T
    for sensor, vector in (("acc", window[:3]), ("gyro", window[3:])):
        _, sizes, swings = np.linalg.svd(level @ (vector.T - vector.mean(axis=1)).T)
        for part, size, swing in zip(("major", "minor"), sizes, swings, strict=False):
            own = found[f"{sensor}_{part}"].numpy()
            fade = 1 + 1e-3 * (sizes**2).sum() / np.ptp(sizes**2)
            np.testing.assert_allclose(own * np.sign(own @ swing), size * swing / fade, atol=2e-4)


def test_a_swing_without_a_main_axis_fades_out(trips):
    turn = torch.arange(100) * torch.pi / 10
    circle = torch.stack([turn.cos(), turn.sin(), 9.8 + 0 * turn, *[0 * turn] * 3])
    found = OrientationFree(trips.signals, "principal")(torch.stack([circle, 0 * circle]))
    assert found[:, [1, 2, 4, 5]].abs().max() < 1e-3
