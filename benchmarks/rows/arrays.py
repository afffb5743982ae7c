"""`zoo.Classifier` beside aeon's MiniRocket, both warm, on three sets of the UEA archive."""

from collections.abc import Iterator

import numpy as np
import torch

import zoo
from benchmarks import rivals
from benchmarks.common import Options, Timing, in_turns, machine
from benchmarks.pages import Table
from benchmarks.protocol import real_data


def measure(options: Options) -> Iterator[Table]:
    rows = []
    for path in sorted(real_data("uea").glob("*.npz")):
        with np.load(path) as stored:
            arrays = [stored[name] for name in ("x_train", "y_train", "x_test", "y_test")]

        def accuracy(arrays: list[np.ndarray] = arrays) -> float:
            return float(zoo.Classifier().fit(*arrays[:2]).score(*arrays[2:]))

        (ours,) = in_turns(accuracy)
        seconds, accuracies = rivals.call(
            "series.time_minirocket", *arrays, torch.get_num_threads()
        )
        theirs = Timing(seconds)
        rows.append(
            {
                "fit and predict": path.stem,
                "roadzoo": f"{accuracy():.3f} in {ours}",
                "MiniRocket, mean of five seeds": f"{np.mean(accuracies):.3f} in {theirs}",
                "speed ratio": f"{theirs.seconds / ours.seconds:.1f}",
            }
        )
    yield Table("arrays", rows, f"{machine()}; {rivals.versions('aeon')}", whole=True)
