from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_squared_error, r2_score, roc_auc_score

from datamodules.recordings import Event
from zoo.networks.objective import Objective
from zoo.reports.tasks.collision_time import warning_curve
from zoo.tasks import build_task
from zoo.tasks.calibration import Curve
from zoo.tasks.scoring import score

from fakes import recording, sampler

NAN = np.nan
TWICE = recording(range(9), "a", (Event("crash", 6, 8, 7), Event("crash", 2, 3, 3)))
CALM = recording(range(11), "b", ())


def task(target="urgency"):
    return build_task({"kind": "collision_time", "horizon_s": 2, "target": target})


def label(fitted, one):
    return fitted.label(sampler(1).fit([one])([one], Counter()), [one]).index


def test_urgency_looks_to_the_next_collision_and_ends_at_the_last():
    index = label(task(), TWICE)
    np.testing.assert_array_equal(index["target"], [0, 0, 0.5, 0, 0, 0, 0.5, NAN, NAN])
    np.testing.assert_array_equal(index["before_event"], [1, 1, 0, 1, 1, 1, 0, NAN, NAN])
    assert (label(task(), CALM)["target"] == 0).all()
    assert label(task(), recording(range(3)))["target"].isna().all()


def test_the_paper_s_target_needs_vehicles_that_do_not_collide():
    fitted = task("elapsed").fit([TWICE, CALM])
    np.testing.assert_allclose(label(fitted, TWICE)["target"][:7], [0.3] * 3 + [0.7] * 4)
    assert (label(fitted, CALM)["target"] == 0).all()
    assert task("elapsed").fit([TWICE]).target == "urgency"


def predictions(groups):
    random = np.random.default_rng(0)
    target = random.uniform(-1, 1, 600).clip(0)
    columns = {"target": target, "score": (target + random.normal(0, 0.3, 600)).round(1)}
    before = random.integers(2, size=600).astype(float)
    return pd.DataFrame(columns | {"group": np.arange(600) % groups, "before_event": before})


def test_metrics_agree_with_scikit_learn():
    frame = predictions(6)
    early = frame[frame["before_event"] == 1]
    scores = score(task(), frame)
    assert {name: s.value for name, s in scores.items()} == pytest.approx(
        {
            "r2": r2_score(frame["target"], frame["score"]),
            "mse": mean_squared_error(frame["target"], frame["score"]),
            "r2_before_event": r2_score(early["target"], early["score"]),
            "auc_before_event": roc_auc_score(early["target"] > 0, early["score"]),
        }
    )
    assert all(s.low < s.value < s.high for s in scores.values())


def test_intervals_count_groups_not_windows():
    once, tenfold = (score(task(), pd.concat([predictions(6)] * n))["r2"] for n in (1, 10))
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))
    assert score(task(), predictions(4))["r2"].low is None


@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=200), st.booleans()
)
def test_a_curve_is_monotone_and_stays_among_its_values(points, increasing):
    scores, values = np.array(points).T
    fitted = Curve.fit(scores, values, increasing)(np.linspace(-1, 2, 50))
    assert (np.diff(fitted) * (1 if increasing else -1) >= -1e-9).all()
    assert values.min() - 1e-9 <= fitted.min() <= fitted.max() <= values.max() + 1e-9


def test_a_curve_recovers_a_probability():
    random = np.random.default_rng(0)
    scores = random.uniform(size=50_000)
    curve = Curve.fit(scores, (random.uniform(size=50_000) < scores**2).astype(float), True)
    assert curve(np.array([0.2, 0.5, 0.8])) == pytest.approx([0.04, 0.25, 0.64], abs=0.04)


def test_warning_time_counts_a_missed_collision_as_zero():
    frame = pd.DataFrame(
        {
            "recording": list("aaaabbbb"),
            "time_s": [0, 7, 8, 9] * 2,
            "true_time_to_collision_s": [10, 3, 2, 1] * 2,
            "score": [0.2, 0.1, 0.9, 0.9, 0.2, 0.1, 0.1, 0.1],
        }
    )
    false_alarms, warning_s = warning_curve(frame, horizon_s=5)
    assert (false_alarms.tolist(), warning_s.tolist()) == ([0], [1])


def test_the_best_outputs_for_levels_of_urgency_give_the_mean_urgency():
    objective, target = Objective(0, [1.0], True, levels=5), torch.tensor([0, 0, 0.3, 0.9])
    raw = torch.zeros(1, 1, 5, requires_grad=True)
    optimizer = torch.optim.SGD([raw], lr=20)
    for _ in range(200):
        optimizer.zero_grad()
        objective.loss(raw.expand(4, 1, 5), target).backward()
        optimizer.step()
    assert raw.sigmoid().flatten().tolist() == pytest.approx([0.5, 0.375, 0.25, 0.25, 0.125], 1e-3)
    assert objective(raw).item() == pytest.approx(target.mean().item(), 1e-3)
