"""From the probabilities of a finished recording's windows to stretches of one mode each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from datamodules.recordings import Recording

COLUMNS = ["recording", "start_s", "end_s", "prediction", "score"]
_BRIDGED_S = 3.0  # a shorter time without windows does not end a stretch
_SAME_S = 1e-3


def likeliest_path(evidence: np.ndarray, change_costs: np.ndarray) -> np.ndarray:
    """Viterbi decoding: the class at each step, for the most evidence less the costs of changes.

    Args:
        evidence: (steps, classes) in nats.
        change_costs: (steps,) for entering a step in another class than that of the step before.
    """
    leaders, changed = np.empty(len(evidence), int), np.empty(evidence.shape, bool)
    totals = np.zeros(evidence.shape[1])
    for step, (row, cost) in enumerate(zip(evidence, change_costs, strict=True)):
        leaders[step] = totals.argmax()
        after_change = totals[leaders[step]] - cost
        changed[step] = after_change > totals
        totals = np.maximum(totals, after_change) + row
    path, state = np.empty(len(evidence), int), int(totals.argmax())
    for step in reversed(range(len(evidence))):
        path[step] = state
        state = leaders[step] if changed[step, state] else state
    return path


def stretches(
    recording: Recording,
    time_s: np.ndarray,
    path: np.ndarray,
    probabilities: np.ndarray,
    names: Sequence[str],
    stride_s: float,
    lag_s: float,
) -> pd.DataFrame:
    """A row for each run of one class in `path`. Gaps and pauses end a row too.

    A window stands for the stride that ends at its `time_s`. Its answer is about `lag_s` late,
    since it looks only backwards, so changes are moved back by that much.
    """
    pauses_s = np.array(recording.pauses_s)
    part = pauses_s.searchsorted(time_s - _SAME_S)
    apart = (np.diff(time_s) > stride_s + _BRIDGED_S) | (np.diff(part) > 0)
    limits_s = np.array([0, *pauses_s, recording.time_s[-1]])
    found = []
    for rows in np.split(np.arange(len(path)), 1 + np.flatnonzero(apart)):
        low_s, high_s = limits_s[part[rows[0]] :][:2]
        start_s, end_s = time_s[rows[0]] - stride_s, time_s[rows[-1]]
        # The last window seldom ends with the recording, and the first may be long.
        start_s = low_s if start_s - low_s < _BRIDGED_S else start_s
        end_s = high_s if high_s - end_s < _BRIDGED_S else end_s
        runs = np.split(rows, 1 + np.flatnonzero(np.diff(path[rows])))
        changes_s = [max(start_s, time_s[run[0]] - stride_s - lag_s) for run in runs[1:]]
        edges_s = np.round([start_s, *changes_s, end_s], 3)
        for run, from_s, to_s in zip(runs, edges_s, edges_s[1:], strict=False):
            if to_s > from_s:
                score = probabilities[run, path[run[0]]].mean()
                found.append((recording.name, from_s, to_s, names[path[run[0]]], score))
    table = pd.DataFrame(found, columns=COLUMNS)
    if recording.has_clock:
        table["start_time"] = [recording.clock_time(s + _SAME_S) for s in table["start_s"]]
        table["end_time"] = [recording.clock_time(s - _SAME_S) for s in table["end_s"]]
    return table
