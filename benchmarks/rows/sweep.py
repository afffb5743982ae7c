"""A sweep over nine learning rates, beside nine separate runs."""

import tempfile
from collections.abc import Iterator

import numpy as np

from benchmarks.common import Options, Timing, command, machine, versus
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS

_RATES = [f"{rate:.2g}" for rate in np.geomspace(0.0005, 0.008, 9)]
_LAUNCHERS = {"": [], ", side by side": ["hydra/launcher=local"]}


def measure(options: Options) -> Iterator[Table]:
    sweeps = {
        "vru": ("`task=vru` on the phones", PROTOCOLS["vru"].overrides(), list(_LAUNCHERS)),
        "collision_time": (
            "`efficientnet_b4`, simulated",
            ["model=efficientnet_b4"],
            [", side by side"],
        ),
    }
    peer, rows = f"nine runs{'' if options.full else ', extrapolated from two'}", []
    for name, overrides, ways in (sweeps[task] for task in options.tasks if task in sweeps):
        alone = [_train(overrides, rate) for rate in _RATES[:: 1 if options.full else 8]]
        theirs = Timing([len(_RATES) * seconds for seconds in alone])
        for way in ways:
            ours = Timing([_train(["-m", *overrides, *_LAUNCHERS[way]], ",".join(_RATES))])
            rows.append(versus(f"nine learning rates, {name}{way}", ours, peer, theirs))
    if rows:
        yield Table("speed", rows, machine())


def _train(overrides: list[str], rates: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        own = f"training.learning_rate={rates}", f"output_dir={folder}"
        return command("train", *overrides, *own).seconds
