"""A sweep over nine learning rates, beside nine separate runs."""

import tempfile
from collections.abc import Iterator

import numpy as np

from benchmarks.common import Options, Timing, command, machine, versus
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS

_RATES = [f"{rate:.2g}" for rate in np.geomspace(0.0005, 0.008, 9)]


def measure(options: Options) -> Iterator[Table]:
    sweeps = {
        "`task=vru` on the phones": (PROTOCOLS["vru"].overrides(), []),
        "`efficientnet_b4`, simulated, side by side": (
            ["model=efficientnet_b4"],
            ["hydra/launcher=local"],
        ),
    }
    rows = []
    for name, (overrides, launcher) in sweeps.items():
        with tempfile.TemporaryDirectory() as folder:
            alone = [
                command(
                    "train", *overrides, f"training.learning_rate={r}", f"output_dir={folder}/{r}"
                )
                for r in _RATES[:: 1 if options.full else 8]
            ]
            swept = f"training.learning_rate={','.join(_RATES)}", f"output_dir={folder}/sweep"
            sweep = command("train", "-m", *overrides, *launcher, *swept)
        peer = f"nine runs{'' if options.full else ', extrapolated from two'}"
        theirs = Timing([len(_RATES) * cost.seconds for cost in alone])
        rows.append(versus(f"nine learning rates, {name}", Timing([sweep.seconds]), peer, theirs))
    yield Table("speed", rows, machine())
