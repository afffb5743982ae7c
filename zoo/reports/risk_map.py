"""A map of accidents that needs no network: the accidents themselves draw the roads."""

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from datamodules.readers.accident_settings import PLACE
from datamodules.samplers.rows import KM_PER_DEGREE
from zoo.reports.figures import Figure

_MOST_POINTS = 80_000
_CELLS_ACROSS, _PRIOR_ACCIDENTS = 120, 3  # over which the colours are averaged, and shrunk by
_LABEL_SPACE = 0.04  # of the map's longer side


def risk_map(accidents: pd.DataFrame, spots: pd.DataFrame) -> Figure | None:
    """`spots` get their rank on it. None: no scored accident has a place."""
    rows = accidents[[*PLACE, "score"]].dropna().astype(float)
    if rows.empty:
        return None
    squeeze = max(0.1, np.cos(np.radians(rows["latitude"].median())))
    rows = rows[_main_region(rows["longitude"].to_numpy() * squeeze, rows["latitude"].to_numpy())]
    (south, west), (north, east) = (rows[list(PLACE)].agg(end) for end in ("min", "max"))
    side = max(north - south, (east - west) * squeeze, 0.01)
    cell = [
        rows["latitude"] * _CELLS_ACROSS // side,
        rows["longitude"] * squeeze * _CELLS_ACROSS // side,
    ]
    near, usual = rows["score"].groupby(cell), rows["score"].mean()
    rows["risk"] = (near.transform("sum") + _PRIOR_ACCIDENTS * usual) / (
        near.transform("size") + _PRIOR_ACCIDENTS
    )
    drawn = rows[:: 1 + len(rows) // _MOST_POINTS].sort_values("risk")

    shape = np.clip(
        (north - south + 0.1 * side) / ((east - west) * squeeze + 0.1 * side), 0.4, 0.85
    )
    drawing = matplotlib.figure.Figure(figsize=(9, 8 * shape), layout="compressed")
    axes = drawing.add_subplot(aspect=1 / squeeze)
    points = axes.scatter(
        drawn["longitude"],
        drawn["latitude"],
        s=np.clip(60_000 / len(drawn), 2.5, 25),
        c=drawn["risk"],
        cmap=colors.ListedColormap(colormaps["magma_r"](np.linspace(0.08, 0.9, 64))),
        norm=colors.Normalize(0, max(1.5 * usual, drawn["risk"].quantile(0.98))),
        linewidths=0,
    )
    bar = drawing.colorbar(points, shrink=0.6, extend="max", format=PercentFormatter(1))
    bar.set_label("risk that an accident here is fatal")
    margin = 0.06 * side
    axes.set_xlim(west - margin / squeeze, east + margin / squeeze)
    axes.set_ylim(south - margin, north + margin)
    axes.tick_params(labelsize=8, colors="#565f6b")
    axes.xaxis.set_major_formatter(lambda x, _: f"{abs(x):g}°{'W' if x < 0 else 'E'}")
    axes.yaxis.set_major_formatter(lambda y, _: f"{abs(y):g}°{'S' if y < 0 else 'N'}")
    axes.spines[:].set_color("#dde1e6")
    _scale_bar(axes, west, south - margin / 2, side, squeeze)
    on_map = spots["latitude"].between(south, north) & spots["longitude"].between(west, east)
    _number(axes, spots[on_map], side, squeeze)

    caption = "Each dot is an accident, coloured by the model's mean risk around it."
    caption += " The numbers are the hot spots below." * bool(on_map.any())
    if left_off := len(accidents) - len(rows):
        caption += f" Not drawn: {left_off:,} without a place or a score, or far from the others."
    return Figure("Map of the risk", caption, drawing, wide=True)


def _main_region(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which places lie with most others. Overseas parts and typing errors would shrink the rest."""
    far = np.hypot(x - np.median(x), y - np.median(y))
    return np.asarray(far <= 2.5 * np.quantile(far, 0.85, method="higher"))


def _scale_bar(axes: Axes, x: float, y: float, side: float, squeeze: float) -> None:
    most_km = side * KM_PER_DEGREE / 4
    power = 10 ** np.floor(np.log10(most_km))
    km = max(step * power for step in (1, 2, 5) if step * power <= most_km)
    end = x + km / KM_PER_DEGREE / squeeze
    axes.plot([x, end], [y, y], color="black", linewidth=2)
    axes.annotate(f"{km:g} km", (end, y), (5, 0), textcoords="offset points", va="center", size=8)


def _number(axes: Axes, spots: pd.DataFrame, side: float, squeeze: float) -> None:
    """Each label takes the nearest free position on a spiral, and points at its spot."""
    places = spots["longitude"].to_numpy() * squeeze + 1j * spots["latitude"].to_numpy()
    turns = np.arange(200)
    spiral = _LABEL_SPACE * side * (1.1 + turns / 16) * np.exp(-1j * np.pi / 4 * (1 + turns))
    taken = list(places)
    for rank, place in zip(spots["rank"], places, strict=True):
        free = abs((place + spiral)[:, None] - taken).min(axis=1) >= _LABEL_SPACE * side
        taken.append(label := place + spiral[free.argmax()])
        axes.annotate(
            str(rank),
            (place.real / squeeze, place.imag),
            (label.real / squeeze, label.imag),
            ha="center",
            va="center",
            size=8,
            color="white",
            weight="bold",
            bbox={"boxstyle": "circle,pad=0.25", "fc": "#0b5394", "ec": "white"},
            arrowprops={"arrowstyle": "-", "color": "#0b5394", "shrinkA": 0, "shrinkB": 0},
        )
    axes.plot(spots["longitude"], spots["latitude"], "o", color="#0b5394", mec="white", ms=5)
