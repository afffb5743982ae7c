"""Where a vehicle was hit, what each kind of impact looks like, and what the detector saw."""

from collections.abc import Sequence

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from datamodules.segments import SEGMENTS
from datamodules.windows import Windows
from zoo.reports.figures import COLOURS, WRONG, Evidence, Figure, plain_text
from zoo.reports.tasks.classes import confusion
from zoo.tasks.impact import Impact

_HALF = np.array([0.9, 2.0])  # of the drawn car
_ACROSS, _MOST_CLASSES = 6, 24
_TRACE_S = 30


def figures(task: Impact, evidence: Evidence) -> list[Figure]:
    predictions = evidence.of_model.assign(
        prediction=evidence.of_model["prediction"].fillna("(missed)")
    )
    labelled = predictions.dropna(subset="target").astype({"target": "str"})
    others = sorted(set(labelled["prediction"]) - set(task.names))
    figures = [vehicle(labelled, task.names), confusion(labelled, [*task.names, *others])]
    return [
        *(figures if len(labelled) else []),
        typical_frames(evidence.data.train, task.names),
        trace(evidence.data.test, predictions),
    ]


def vehicle(predictions: pd.DataFrame, names: Sequence[str]) -> Figure:
    known = {key.lower(): s for name, s in SEGMENTS.items() for key in (name, s.code)}
    drawing = matplotlib.figure.Figure(figsize=(5.6, 5.6), layout="constrained")
    axes = drawing.add_subplot(xlim=(-3.8, 3.8), ylim=(-3.8, 3.8), aspect="equal")
    axes.axis("off")
    for width, back, front, shade in ((0.9, -2, 2, "#dde1e6"), (0.65, -1.2, 0.7, "#aeb6c0")):
        rounded = "round,pad=0,rounding_size=0.35"
        axes.add_patch(
            FancyBboxPatch((-width, back), 2 * width, front - back, rounded, fc=shade, ec="none")
        )
    on_car = set(names) <= known.keys()
    spots = {}
    for number, name in enumerate(names):
        if on_car:
            direction = np.array(known[name].direction) / np.hypot(*known[name].direction)
            tip = _HALF * known[name].place
        else:
            angle = 2 * np.pi * number / len(names)
            direction = -np.array([np.sin(angle), np.cos(angle)])
            tip = -2.0 * direction
        spots[name] = tip - 1.1 * direction
        if on_car:
            axes.annotate("", tip, tip - 0.7 * direction, arrowprops={"arrowstyle": "-|>"})
    counts = predictions.groupby(["target", "prediction"]).size()
    for (target, said), count in counts.items():
        if target != said and {target, said} <= spots.keys():
            width = 0.6 + 12 * count / counts[target].sum()
            style = {"connectionstyle": "arc3,rad=0.25", "arrowstyle": "-|>", "mutation_scale": 12}
            arrow = FancyArrowPatch(spots[target], spots[said], shrinkA=20, shrinkB=20, **style)  # type: ignore[arg-type]
            arrow.set(color=WRONG, linewidth=width, alpha=0.7)
            axes.add_patch(arrow)
    for name, spot in spots.items():
        total = (predictions["target"] == name).sum()
        label = known[name].code if on_car else plain_text(name[:20])
        frame = {"boxstyle": "round", "fc": "white", "ec": COLOURS[0]}
        text = f"{label}\n{counts.get((name, name), 0)}/{total}"
        axes.text(*spot, text, ha="center", va="center", fontsize=8, bbox=frame)  # type: ignore[call-arg]
    layout = (
        "The front is up, and black arrows are the pushes."
        if on_car
        else "Your classes stand in a ring, not at their true places."
    )
    caption = (
        f"Right answers of all impacts in each class. Red arrows lead from the true class to the "
        f"one that was predicted instead. {layout}"
    )
    return Figure("Hits and confusions", caption, drawing)


def typical_frames(train: Windows, names: Sequence[str]) -> Figure:
    frames = train[:]
    medians = {name: np.median(frames[train.target == n], axis=0) for n, name in enumerate(names)}
    channels = [channel.name for channel in train.signals.channels]
    caption = "The median of each class's training frames."
    return templates("Templates", caption, medians, channels, train.signals.rate_hz)


def templates(
    title: str, caption: str, frames: dict[str, np.ndarray], channels: Sequence[str], rate_hz: float
) -> Figure:
    """`frames` are (channels, samples), or (count, channels, samples), for each class."""
    shown = dict(list(frames.items())[:_MOST_CLASSES])
    drawn = [i for i, name in enumerate(channels) if name in ("acc_x", "acc_y", "gyro_z")]
    drawn = drawn or list(range(min(3, len(channels))))
    sensors = np.array([name.partition("_")[0] for name in channels])
    tops = np.max(
        [abs(f).reshape(-1, *f.shape[-2:]).max(axis=(0, 2)) for f in shown.values()], axis=0
    )
    across = min(_ACROSS, len(shown))
    rows = -(-len(shown) // across)
    drawing = matplotlib.figure.Figure(figsize=(10, 0.9 + 1.5 * rows), layout="constrained")
    for number, (name, frame) in enumerate(shown.items()):
        axes = drawing.add_subplot(rows, across, number + 1, ylim=(-1.1, 1.1), yticks=[])
        time_ms = 1000 * np.arange(frame.shape[-1]) / rate_hz
        for colour, channel in zip(COLOURS, drawn, strict=False):
            scaled = frame[..., channel, :].T / (tops[sensors == sensors[channel]].max() or 1)
            lines = axes.plot(
                time_ms, scaled, color=colour, linewidth=1.2 if frame.ndim == 2 else 0.5
            )
            lines[0].set_label(plain_text(channels[channel]) if not number else "")
        axes.set_title(plain_text(name[:24]), fontsize=9)
        axes.tick_params(labelsize=8)
    drawing.legend(loc="outside upper center", ncols=3, frameon=False)
    drawing.supxlabel("time in the frame (ms)", fontsize=10)
    return Figure(
        title, f"{caption} Each sensor is scaled to its largest value.", drawing, wide=True
    )


def trace(test: Windows, predictions: pd.DataFrame) -> Figure:
    """The half minute around the first error, or else the first impact."""
    detections = predictions.iloc[: len(test)]
    wrong = (detections["target"].astype(str) != detections["prediction"]).to_numpy()
    centre, rate_hz = int(wrong.argmax()), test.signals.rate_hz
    name, centre_s = detections[["recording", "time_s"]].iloc[centre]
    # Those of the same stretch lie as many rows apart as their times say.
    apart_s = (test.ends - test.ends[centre]) / rate_hz
    near = (detections["recording"] == name) & np.isclose(
        detections["time_s"] - centre_s, apart_s, atol=1e-3
    )
    near &= abs(apart_s) <= _TRACE_S / 2
    rows = np.arange(test.ends[near].min() - test.length + 1, test.ends[near].max() + 1)
    names = [channel.name for channel in test.signals.channels]
    values = test.values[rows][:, [names.index("acc_x"), names.index("acc_y")]]
    frame = test[np.array([centre])][0, [names.index("acc_x"), names.index("acc_y")]]
    peak_row = test.ends[centre] - test.length + 1 + np.hypot(*frame).argmax()
    drawing = matplotlib.figure.Figure(figsize=(10, 3.6), layout="constrained")
    axes = drawing.add_subplot(xlabel="time (s)", ylabel="m/s², less the mean at rest")
    for column, channel, colour in zip(values.T, ("acc_x", "acc_y"), COLOURS, strict=False):
        axes.plot(
            centre_s + (rows - peak_row) / rate_hz,
            column,
            color=colour,
            linewidth=0.7,
            label=channel,
        )
    top = abs(values).max()
    for row, error in zip(detections[near].itertuples(), wrong[near], strict=True):
        colour = WRONG if error else "black"
        truth = "false" if pd.isna(row.target) else f"is {row.target}"
        text = f"{row.prediction}\n({truth})" if error else row.prediction
        axes.plot(row.time_s, 1.1 * top, "v", color=colour, markersize=4)
        axes.text(
            row.time_s,
            1.25 * top,
            plain_text(text),
            rotation=90,
            ha="center",
            fontsize=7,
            color=colour,
        )
    axes.set_ylim(-1.1 * top, 3 * top)
    axes.set_yticks([tick for tick in axes.get_yticks() if abs(tick) <= 1.1 * top])
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 0.5))
    caption = f"Part of {name}, around a test fold's first error if it has one. Errors are red."
    return Figure("A trace with its detections", caption, drawing, wide=True)
