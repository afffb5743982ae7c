"""Whether an input is like the data that a model was trained on.

`profile` is what a model records of that data. `ranges` finds impossible values, `faults` the
windows with an empty or stuck sensor, `scale` the recordings in another unit, and `rows` does all
that for a table of accidents.
"""

from collections import Counter
from collections.abc import Iterable

from datamodules.recordings import Notes

PROBLEM = "problem"  # the column that says why a sample has no score


def count_problems(problems: Iterable[object], notes: Notes, what: str) -> None:
    for problem, count in Counter(p for p in problems if isinstance(p, str)).items():
        notes[f"{what}, since {problem}"] += count
