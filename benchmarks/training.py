"""Training on 100-Car fold 0 beside the plain loop: the same training, and the headline command."""

import argparse
import json
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import TensorDataset

from benchmarks.common import command, machine, real_data
from benchmarks.plain_loop import plain_loop
from datamodules.samplers.windows import WindowSampler
from datamodules.sources import build_source
from datamodules.splits import Split
from datamodules.windows import Windows
from zoo.config import Config, compose
from zoo.estimators import Context
from zoo.estimators.neural import Neural
from zoo.prepare import Prepared
from zoo.process import prepare_process
from zoo.tasks import build_task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="for both sides")
    parser.add_argument("--full", action="store_true", help="do not extrapolate the plain loop")
    parser.add_argument("--every", type=int, default=1, help="train on every Nth window only")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_intermixed_args()
    overrides = ["data=hundred_car", f"data.path={real_data('hundred_car')}", *options.overrides]
    config = compose(["experiment=collision_time_paper", "training.patience=10", *overrides])
    configs = [config | {"seed": seed} for seed in range(options.seeds)]
    data = _prepare(config)
    data = replace(data, train=data.train.take(np.arange(0, len(data.train), options.every)))
    print(f"{machine()}; {len(data.train):,} + {len(data.validation):,} windows", flush=True)

    plain_s = _plain(configs, data, steps=None if options.full else 20)
    prepare_process()  # after the plain loop, whose user would not do this
    print(f"the same training: {plain_s / _tuned(configs, data):.1f}x", flush=True)
    if options.every == 1:
        with tempfile.TemporaryDirectory() as folder:
            cost = command("train", "model=efficientnet_b4", *overrides, f"output_dir={folder}")
            r2 = json.loads(Path(folder, "metrics.json").read_text())["scores"]["model"]["r2"]
        ratio = plain_s / cost.seconds
        print(f"the headline command: {cost.seconds:.1f} s, R² {r2['value']:.3f}: {ratio:.1f}x")


def _prepare(config: Config) -> Prepared:
    notes: Counter[str] = Counter()
    split, sampler = Split(**config["split"]), WindowSampler(**config["sampler"])
    dataset = build_source(config["data"]).load(notes)
    return build_task(config["task"]).prepare(dataset, split, sampler, notes)


def _plain(configs: list[Config], data: Prepared, steps: int | None) -> float:
    estimator = Neural.from_config(configs[0])
    encoder = estimator.encoder.build(data.train.signals, data.train.length)
    encoder.fit(data.train)

    def ready(windows: Windows) -> TensorDataset:
        images = [encoder(torch.from_numpy(batch)).contiguous() for batch in windows.batches(256)]
        return TensorDataset(torch.cat(images), torch.tensor(windows.target, dtype=torch.float32))

    sets = ready(data.train), ready(data.validation)
    plain_loop(*sets, configs[0], estimator.plan.device, steps=1)  # warm-up
    times = []
    for config in configs:
        seconds, loss = plain_loop(*sets, config, estimator.plan.device, steps)
        result = f"validation loss {loss:.4f}" if loss else f"extrapolated from {steps} steps"
        print(f"plain loop, seed {config['seed']}: {seconds:.1f} s, {result}", flush=True)
        times.append(seconds)
    return float(np.median(times))


def _tuned(configs: list[Config], data: Prepared) -> float:
    def fit(config: Config, train: Windows, validation: Windows) -> tuple[float, float]:
        estimator = Neural.from_config(config)
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            estimator.fit(train, validation, Context(Path(folder), config["seed"]))
            return time.perf_counter() - started, min(estimator.history["validation"])

    few = data.train.take(np.arange(256))
    fit(configs[0] | {"trainer": configs[0]["trainer"] | {"max_epochs": 1}}, few, few)  # warm-up
    times = []
    for config in configs:
        seconds, loss = fit(config, data.train, data.validation)
        print(f"roadzoo, seed {config['seed']}: {seconds:.1f} s, validation loss {loss:.4f}")
        times.append(seconds)
    return float(np.median(times))


if __name__ == "__main__":
    main()
