"""A sweep over nine learning rates, beside nine separate runs."""

import argparse
import tempfile

import numpy as np

from benchmarks.common import command

_RATES = [f"{rate:.2g}" for rate in np.geomspace(0.0005, 0.008, 9)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train")
    parser.add_argument(
        "--cold", type=int, default=9, help="extrapolate from so many separate runs"
    )
    options = parser.parse_intermixed_args()
    own = [override for override in options.overrides if not override.startswith("hydra")]
    with tempfile.TemporaryDirectory() as folder:
        rates = [_RATES[n] for n in np.linspace(0, 8, options.cold).astype(int)]
        cold_s = len(_RATES) * np.mean(
            [
                command(
                    "train", *own, f"training.learning_rate={r}", f"output_dir={folder}/{r}"
                ).seconds
                for r in rates
            ]
        )
        swept = f"training.learning_rate={','.join(_RATES)}"
        sweep = command("train", "-m", *options.overrides, swept, f"output_dir={folder}/sweep")
    print(f"nine runs: {cold_s:.0f} s; the sweep: {sweep}: {cold_s / sweep.seconds:.1f}x")


if __name__ == "__main__":
    main()
