"""The vru default's predictions, beside pyts with the same backbone, whole, in eager timm."""

import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timm
import torch
from pyts.image import RecurrencePlot

import zoo
from benchmarks.common import Options, command, in_turns, machine, versus
from benchmarks.pages import Table


def measure(_: Options) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as temporary:
        run, trips = Path(temporary, "run"), Path(temporary, "trips")
        command("train", "task=vru", "data.people=5", "data.minutes=0.2", f"output_dir={run}")
        command("simulate", "task=vru", "data.people=1", "data.minutes=60", "--out", trips)
        yield Table("speed", _compare(run / "model", trips / "trips" / "p1_bike.csv"), machine())


def _compare(folder: Path, trip: Path) -> list[dict[str, str]]:
    model, rows = zoo.load(folder, "cpu"), pd.read_csv(trip)
    neural: Any = model.estimator.children[0]
    backbone = timm.create_model(neural.settings.name, num_classes=2).eval()
    side, count = neural.network.encoder.samples, len(neural.network.encoder.names)

    @torch.no_grad()
    def plain(frame: pd.DataFrame, seconds: int) -> None:
        """As many plots, of the same size. It skips the orientation-free parts and the stacking."""
        table = frame.to_numpy()
        clock = table[0, 0] + np.arange(100 * seconds) / 100
        signals = np.stack([np.interp(clock, table[:, 0], column) for column in table.T[1:]])
        windows = torch.from_numpy(
            signals.reshape(6, -1, 100).swapaxes(0, 1)[:, np.arange(count) % 6]
        )
        for batch in torch.nn.functional.adaptive_avg_pool1d(windows, side).split(64):
            plots = RecurrencePlot().transform(batch.flatten(0, 1).numpy())
            tiles = np.split(plots.reshape(-1, count, side, side), count // 3, axis=1)
            images = np.log(np.concatenate(tiles, axis=3) + 0.01)
            backbone(torch.from_numpy(images).float()).softmax(dim=1)

    seconds = [own.copy() for _, own in rows[rows["time_s"] < 400].groupby(rows["time_s"] // 1)]
    stream, pushed, given = model.stream(), iter(seconds), iter(seconds)
    lot = 50  # in a row, as either side runs in use
    lots = in_turns(
        lambda: [stream.push(next(pushed)) for _ in range(lot)],
        lambda: [plain(next(given), 1) for _ in range(lot)],
    )
    one = [own.per(lot) for own in lots]
    hour = in_turns(lambda: model.predict(trip), lambda: plain(pd.read_csv(trip), 3600), repeats=5)
    peer = f"pyts {version('pyts')}, timm {version('timm')}"
    return [
        versus("`model.predict` on an hour of phone data", hour[0], peer, hour[1]),
        versus("one streamed window, `stream.push`", one[0], peer, one[1]),
    ]
