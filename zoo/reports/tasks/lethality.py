"""What goes with a fatal outcome: tests of independence, importance, rates, and places."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter
from scipy import stats
from sklearn.metrics import average_precision_score

from datamodules.readers.accident_settings import PLACE
from datamodules.samplers.clusters import CLUSTER
from datamodules.windows import Windows
from zoo.inference.accidents.factors import named_levels
from zoo.reports.accidents import AccidentPage
from zoo.reports.figures import COLOURS, WRONG, Evidence, Figure, new_plot, plain_text, ranking
from zoo.reports.tasks import binary
from zoo.reports.tasks.binary import wilson
from zoo.tasks.lethality import Lethality

PAGE = AccidentPage

_MOST_LEVELS, _LEAST_ROWS, _BINS = 31, 10, 10
_FACTORS, _SHOWN_LEVELS, _MOST_BARS = 6, 24, 40
_PERMUTED_ROWS, _MOST_REPEATS = 10_000, 3
# Shuffled one by one, these would make rows that cannot be, or stand in for each other.
_TOGETHER = {
    **dict.fromkeys([*PLACE, CLUSTER], "place"),
    **dict.fromkeys(["hour", "half_day"], "hour"),
    **dict.fromkeys(["people", "vehicles", "people_per_vehicle"], "people and vehicles"),
}


def figures(task: Lethality, evidence: Evidence) -> list[Figure]:
    known = evidence.data.train.join(evidence.data.validation)
    tests = chi_squares(known)
    return [
        binary.precision_against_recall(evidence.predictions),
        binary.reliability(evidence.of_model),
        binary.outcomes(task, evidence.of_model),
        chi_square_ranking(tests),
        permutation_importance(evidence.data.test, evidence.predict),
        rates_by_factor(known, list(tests.index)),
        *cluster_map(known, getattr(evidence.data.sampler, "centres", ())),
    ]


def outcomes_by_level(windows: Windows, number: int) -> pd.DataFrame:
    """Rows and fatal rows for each level of a factor. Rare categories are pooled."""
    channel, values = windows.signals.channels[number], windows.values[windows.ends, number]
    level, names = named_levels(channel, values, _MOST_LEVELS, _BINS, _LEAST_ROWS)
    table = pd.Series(windows.target).groupby(level).agg(rows="size", fatal="sum")
    return table.set_axis(names)


def chi_squares(windows: Windows) -> pd.DataFrame:
    """Pearson's test of each factor against the outcome, highest first."""
    found = {}
    for number, channel in enumerate(windows.signals.channels):
        table = outcomes_by_level(windows, number)
        if len(table) > 1:
            test = stats.chi2_contingency([table["fatal"], table["rows"] - table["fatal"]], False)
            found[channel.name] = test.statistic, stats.chi2.ppf(0.95, test.dof)
    frame = pd.DataFrame(list(found.values()), list(found), ["chi_square", "critical"])
    return frame.sort_values("chi_square", ascending=False)


def chi_square_ranking(table: pd.DataFrame) -> Figure:
    below = ", ".join(table.index[table["chi_square"] <= table["critical"]]) or "none"
    caption = (
        "Each factor against the outcome, in the training data. A red mark is the critical value "
        f"at 5%. Not beyond theirs: {below}. A factor with more levels tends to score higher."
    )
    figure = ranking("Chi-square ranking", caption, dict(table["chi_square"]), "chi-square")
    axes, critical = figure.drawing.axes[0], table["critical"][:_MOST_BARS]
    axes.plot(critical, range(len(critical)), "|", color=WRONG, markersize=9, markeredgewidth=2)
    axes.set_xscale("symlog", linthresh=10)
    axes.set_xlim(0, 4 * table.to_numpy(float).max(initial=10))
    return figure


def permutation_importance(test: Windows, predict: Callable[[Windows], np.ndarray]) -> Figure:
    random = np.random.default_rng(0)
    test = test.take(random.permutation(len(test))[:_PERMUTED_ROWS])
    values, rows = test.values[test.ends], np.arange(len(test))

    def precision(inputs: np.ndarray) -> float:
        scores = predict(replace(test, values=inputs, ends=rows, firsts=rows))[:, 1]
        return float(average_precision_score(test.target, scores))

    factors = np.array([_TOGETHER.get(c.name, c.column) for c in test.signals.channels])
    whole, losses = precision(values), {}
    repeats = min(_MOST_REPEATS, _PERMUTED_ROWS // len(test))
    for factor in dict.fromkeys(factors.tolist()):
        shuffled = (
            np.where(factors == factor, random.permutation(values), values) for _ in range(repeats)
        )
        losses[factor] = whole - float(np.mean([precision(inputs) for inputs in shuffled]))
    caption = (
        "What a model loses on its test fold when a factor is shuffled. Factors that overlap "
        "cover for each other."
    )
    return ranking("Permutation importance", caption, losses, "loss of average precision")


def rates_by_factor(windows: Windows, ranked: Sequence[str]) -> Figure:
    names = [channel.name for channel in windows.signals.channels]
    shown = [name for name in ranked if name not in PLACE][:_FACTORS]
    tables = {name: outcomes_by_level(windows, names.index(name)) for name in shown}
    across, down = 3, max(1, -(-len(shown) // 3))
    drawing = matplotlib.figure.Figure(figsize=(11, 3.9 * down), layout="constrained")
    for number, (name, table) in enumerate(tables.items()):
        table = table[table["rows"].rank(method="first", ascending=False) <= _SHOWN_LEVELS]
        table = table.assign(rate=table["fatal"] / table["rows"])
        if windows.signals.channels[names.index(name)].categories:
            table = table.sort_values("rate", ascending=False)
        low, high = wilson(table["fatal"].to_numpy(), table["rows"].to_numpy())
        axes, rate = drawing.add_subplot(down, across, number + 1), table["rate"].to_numpy()
        axes.errorbar(
            rate,
            range(len(rate)),
            xerr=[rate - low, high - rate],
            fmt="o",
            markersize=3,
            color=COLOURS[0],
            linewidth=1,
        )
        axes.axvline(windows.target.mean(), color="grey", linestyle=":")
        axes.set_yticks(
            range(len(rate)), [plain_text(text[:24]) for text in table.index], fontsize=8
        )
        axes.set(ylim=(len(rate) - 0.5, -0.5), xlim=(0, None))
        axes.set_title(plain_text(name[:40]), fontsize=10)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.locator_params(axis="x", nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    caption = (
        "The share of accidents that were fatal, with 95% Wilson intervals, in the training data. "
        "The dotted line is the rate of all. These are associations, not causes."
    )
    return Figure("Fatal rates by factor", caption, drawing, wide=True)


def cluster_map(windows: Windows, centres: Sequence[tuple[float, float]]) -> list[Figure]:
    if not centres:
        return []
    names = [channel.name for channel in windows.signals.channels]
    rates = outcomes_by_level(windows, names.index(CLUSTER))
    drawing, axes = new_plot("longitude", "latitude")
    drawing.set_figheight(5)
    if set(PLACE) <= set(names):
        rows = windows.values[windows.ends[:: 1 + len(windows) // 30_000]]
        latitude, longitude, cluster = rows[:, [names.index(n) for n in (*PLACE, CLUSTER)]].T
        axes.scatter(
            longitude,
            latitude,
            s=2,
            c=cluster % 10,
            cmap="tab10",
            vmin=0,
            vmax=9,
            linewidths=0,
            alpha=0.5,
        )
        for limit, values in ((axes.set_xlim, longitude), (axes.set_ylim, latitude)):
            low, high = np.nanquantile(values, [0.005, 0.995])
            limit(low - 0.1 * (high - low) - 1e-3, high + 0.1 * (high - low) + 1e-3)
    else:
        axes.margins(0.15)
    for number, (north, east) in enumerate(centres, 1):
        if str(number) in rates.index:
            counts_of_cluster = rates.loc[str(number)]
            axes.plot(east, north, "k.")
            frame = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": "grey", "alpha": 0.85}
            text = f"{number}: {counts_of_cluster['fatal'] / counts_of_cluster['rows']:.1%}"
            axes.annotate(
                text,
                (east, north),
                (0, 5),
                textcoords="offset points",
                ha="center",
                fontsize=8,
                bbox=frame,
            )
    axes.set_aspect(1 / max(0.1, np.cos(np.radians(np.mean(centres, axis=0)[0]))))
    caption = "The clusters that k-means found among the training places, each with its fatal rate."
    return [Figure("Map of the clusters", caption, drawing)]
