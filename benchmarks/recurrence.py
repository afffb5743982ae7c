"""Recurrence plots beside pyts, and prediction beside pyts with the whole backbone."""

import argparse
import json
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from pyts.image import RecurrencePlot

import zoo
from benchmarks.common import command, machine
from zoo.encoders.embedding import recurrence_plots
from zoo.process import prepare_process


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(machine())
    series = np.random.default_rng(0).normal(size=(3600, 100))
    for dimension, delay, threshold in ((1, 1, None), (3, 2, None), (10, 4, 4.0), (30, 3, 7.0)):
        _plots(series, dimension, delay, threshold)
    with tempfile.TemporaryDirectory() as temporary:
        run, trips = Path(temporary, "run"), Path(temporary, "trips")
        command("train", "task=vru", "data.people=5", "data.minutes=0.2", f"output_dir={run}")
        command("simulate", "task=vru", "data.people=1", "data.minutes=60", "--out", trips)
        _prediction(run / "model", trips / "trips" / "p1_bike.csv")


def _best(work: Callable[[], object], repeat: int) -> float:
    return min(timeit.repeat(work, number=1, repeat=1 + repeat)[1:])  # the first is a warm-up


def _plots(series: np.ndarray, dimension: int, delay: int, threshold: float | None) -> None:
    """Both sides draw batches, as an encoder does, and each gets its best batch size."""
    peer = RecurrencePlot(dimension, delay, threshold)

    def ours(size: int) -> None:
        for batch in torch.from_numpy(series).float().split(size):
            recurrence_plots(batch, dimension, delay, threshold)

    def theirs(size: int) -> None:
        for start in range(0, len(series), size):
            peer.transform(series[start : start + size])

    ours_s, theirs_s = (
        min(_best(partial(side, size), 3) for size in (24, 96, 384)) for side in (ours, theirs)
    )
    kind = f"dimension {dimension}, delay {delay}, {'binary' if threshold else 'distances'}"
    print(f"{kind}: {ours_s:.3f} s, pyts {theirs_s:.3f} s: {theirs_s / ours_s:.1f}x", flush=True)


def _prediction(folder: Path, trip: Path) -> None:
    estimator = json.loads((folder / "manifest.json").read_text())["estimator"]
    params = estimator["children"][0]["params"]
    backbone = timm.create_model(params["network"]["name"], num_classes=2).eval()
    side = params["encoder"]["recurrence"]["samples"]

    @torch.no_grad()
    def plain(frame: pd.DataFrame, seconds: int) -> None:
        """The same image size. It skips the orientation-free parts and the stacking."""
        table = frame.to_numpy()
        clock = table[0, 0] + np.arange(100 * seconds) / 100
        signals = np.stack([np.interp(clock, table[:, 0], column) for column in table.T[1:]])
        windows = torch.from_numpy(signals.reshape(6, -1, 100).swapaxes(0, 1).copy())
        for batch in torch.nn.functional.adaptive_avg_pool1d(windows, side).split(64):
            plots = (
                RecurrencePlot().transform(batch.flatten(0, 1).numpy()).reshape(-1, 6, side, side)
            )
            images = np.log(np.concatenate([plots[:, :3], plots[:, 3:]], axis=3) + 0.01)
            backbone(torch.from_numpy(images).float()).softmax(dim=1)

    model, rows = zoo.load(folder, "cpu"), pd.read_csv(trip)
    seconds = [own.copy() for _, own in rows[rows["time_s"] < 400].groupby(rows["time_s"] // 1)]
    stream = model.stream()
    times: list[tuple[float, float]] = []
    for lot in np.array_split(np.arange(len(seconds)), 8):  # in turns, so that drift hits both
        ours = [timeit.timeit(partial(stream.push, seconds[n]), number=1) for n in lot]
        theirs = [timeit.timeit(partial(plain, seconds[n], 1), number=1) for n in lot]
        times += zip(ours, theirs, strict=True)
    ours_ms, plain_ms = 1000 * np.median(times, axis=0)
    print(f"a streamed window: {ours_ms:.2f} ms, peer {plain_ms:.2f} ms: {plain_ms / ours_ms:.1f}x")

    plain_s = _best(lambda: plain(pd.read_csv(trip), 3600), 2)
    python_s = _best(lambda: model.predict(trip), 2)
    print(f"an hour, pyts and timm: {plain_s:.2f} s")
    print(f"an hour, model.predict: {python_s:.2f} s: {plain_s / python_s:.1f}x")
    prepare_process()
    tuned_s = _best(lambda: model.predict(trip), 2)
    print(f"the same in the command's process: {tuned_s:.2f} s: {plain_s / tuned_s:.1f}x")
    print(f"the whole command: {command('predict', folder, trip, '--device', 'cpu').seconds:.1f} s")


if __name__ == "__main__":
    main()
