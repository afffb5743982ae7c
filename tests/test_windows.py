from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import UserError

from fakes import recording, sampler

clocks = st.lists(st.sampled_from([1, 1, 1, 1, 1, 1, 0.5, 2, 3, 1e9]), max_size=60).map(
    lambda steps: np.cumsum([0, *steps])
)
sizes = st.integers(1, 5)


def cut(time_s, window_s, stride_s):
    """Windows of row numbers."""
    recordings = [recording(time_s, x=np.arange(len(time_s)))]
    windows = sampler(window_s, stride_s).fit(recordings)(recordings, Counter())
    rows = windows[:][:, 0].astype(int) if len(windows) else []
    return dict(zip(windows.index["time_s"], map(list, rows), strict=True))


def test_windows_by_hand():
    assert cut([0, 1, 2, 4, 5, 20, 21, 22], 3, 2) == {2: [0, 1, 2], 4: [2, 2, 3], 22: [5, 6, 7]}


@given(clocks, sizes, sizes)
def test_a_window_holds_the_latest_rows_and_spans_no_gap(time_s, window_s, stride_s):
    for end_s, rows in cut(time_s, window_s, stride_s).items():
        ticks = end_s - np.arange(window_s)[::-1]
        assert rows == [np.flatnonzero(time_s <= tick)[-1] for tick in ticks]
        assert (np.diff(time_s[rows[0] : rows[-1] + 1]) <= 2).all()


@given(clocks, sizes, sizes, st.integers(1, 60))
def test_cutting_the_end_changes_no_earlier_window(time_s, window_s, stride_s, keep):
    whole, last_s = cut(time_s, window_s, stride_s), time_s[:keep][-1]
    assert cut(time_s[:keep], window_s, stride_s) == {t: w for t, w in whole.items() if t <= last_s}


def test_subsets_share_one_array_however_much_windows_overlap():
    recordings = [recording(range(1000))]
    windows = sampler(100, 1).fit(recordings)(recordings, Counter())
    assert (len(windows), windows.values.shape) == (901, (1000, 1))
    assert windows.take(np.arange(5)).values is windows.values


def test_categories_come_from_training_recordings():
    fitted = sampler().fit([recording(range(3), gear=["b", "a", "b"])])
    notes = Counter()
    windows = fitted([recording(range(3), gear=["b", "new", ""])], notes)
    np.testing.assert_array_equal(windows[:], [[[1, -1, np.nan]]])
    assert notes["values of gear not seen in training"] == 1


def test_a_missing_channel_is_named():
    with pytest.raises(UserError, match="lacks x"):
        sampler().fit([recording(range(3))])([recording(range(3), y=[1, 2, 3])], Counter())
