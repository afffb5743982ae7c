"""The page and the table of `roadzoo report`."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from zoo.reports.figures import COLOURS, Figure, new_plot, plain_text
from zoo.reports.pages import render
from zoo.reports.summary import counted
from zoo.reports.tasks.classes import confusion
from zoo.runs.comparison import Entry, heading, sweeps, verdict
from zoo.tasks.scoring import cells

MARK = "Written by roadzoo report"  # in the first line of the Markdown and the LaTeX
_COSTS = ("fit (s)", "predict (ms)", "size (MB)")
_MOST_PAIRS = 16  # recipes, beyond which a table of all pairs cannot be read
_MOST_MATRICES = 6


def table(entries: Sequence[Entry]) -> pd.DataFrame:
    rows = []
    for rank, entry in enumerate(entries, 1):
        summary, difference = entry.runs[0].summary, entry.minus(entries[0])
        scores = {
            name + ("" if end == "value" else f"_{end}"): value
            for name, score in (*entry.scores.items(), ("difference", difference))
            for end, value in asdict(score).items()
        }
        rows.append(
            {"rank": rank, "model": entry.name, **scores}
            | {"against_first": verdict(difference) if rank > 1 else "first", **entry.costs}
            | {"task": summary.task + summary.caveat, "data": summary.data}
            | {"folds": " ".join(map(str, entry.folds)), "seeds": len(entry.seeds)}
            | {f"{name}_sd": spread for name, spread in entry.spread.items()}
        )
    return pd.DataFrame(rows)


def rows(entries: Sequence[Entry]) -> list[list[str]]:
    """The ranking as text, headings first."""
    headings = {key: entries[0].runs[0].task.headings[key] for key in entries[0].scores}
    main, *others = headings.values()
    seeds = ["SD over seeds"] if _has_seeds(entries) else []
    found = [["", main, *seeds, "less the first", "", *others, *_COSTS]]
    for entry in entries:
        difference = entry.minus(entries[0])
        against = [f"{difference:+}", verdict(difference)] if len(found) > 1 else ["", "first"]
        scores = cells(entry.scores, headings)
        costs = ["" if np.isnan(cost) else f"{cost:.3g}" for cost in entry.costs.values()]
        spread = [_spread(entry)] if seeds else []
        found.append([entry.name, scores[0], *spread, *against, *scores[1:], *costs])
    return found


def brief_rows(entries: Sequence[Entry]) -> list[list[str]]:
    """Without the task's other scores."""
    return _in_two(entries)[0]


def markdown(entries: Sequence[Entry]) -> str:
    return render("comparison.md", rows=rows(entries), caption=_title(entries), mark=MARK)


def latex(entries: Sequence[Entry]) -> str:
    tables = [table for table in _in_two(entries) if len(table[0]) > 1]
    return render("comparison.tex", tables=tables, caption=_title(entries), mark=MARK)


def _in_two(entries: Sequence[Entry]) -> tuple[list[list[str]], list[list[str]]]:
    """The ranking and its costs, then the other scores: together they are wider than a page."""
    end, whole = -len(_COSTS), rows(entries)
    start = end - (len(entries[0].scores) - 1)
    return [row[:start] + row[end:] for row in whole], [row[:1] + row[start:end] for row in whole]


def _title(entries: Sequence[Entry]) -> str:
    return f"{heading(entries).title()}. {caption(entries)}"


def _has_seeds(entries: Sequence[Entry]) -> bool:
    return any(len(entry.seeds) > 1 for entry in entries)


def _spread(entry: Entry) -> str:
    if len(entry.seeds) == 1:
        return "one seed"
    return f"{next(iter(entry.spread.values())):.4f} ({len(entry.seeds)} seeds)"


def caption(entries: Sequence[Entry]) -> str:
    first = entries[0]
    folds = ", ".join(map(str, first.folds))
    which = f"Test folds {folds}, pooled" if len(first.folds) > 1 else f"Test fold {folds}"
    size = " and ".join(
        counted(count, unit) for unit, count in first.runs[0].task.sizes(first.predictions).items()
    )
    how = "Brackets are 95% intervals. A tie is a paired difference whose interval holds 0."
    sentences = [f"{which}: {size}."]
    sentences += ["Scores are means over seeds."] if _has_seeds(entries) else []
    return " ".join([*sentences, "Too few for intervals." if first.score.low is None else how])


def page(entries: Sequence[Entry]) -> str:
    pairs = [
        [
            (f"{(d := one.minus(other)):+}", verdict(d)) if one is not other else ("", "")
            for other in entries
        ]
        for one in (entries if 2 < len(entries) <= _MOST_PAIRS else ())
    ]
    figures = [_curve(key, lines) for key, lines in sweeps(entries).items()]
    return render(
        "comparison.html",
        summary=heading(entries),
        entries=entries,
        rows=rows(entries),
        caption=caption(entries),
        pairs=pairs,
        figures=[_differences(entries)] * (len(entries) > 1) + figures + _matrices(entries),
    )


def _matrices(entries: Sequence[Entry]) -> list[Figure]:
    """The confusion matrices of the first few recipes, if the task has classes."""
    figures = []
    for entry in entries[:_MOST_MATRICES]:
        predictions = pd.concat(entry.by_seed.values(), ignore_index=True)
        if (outcomes := entry.runs[0].task.outcomes(predictions)) is None:
            return []
        classes = sorted(set(outcomes["target"]))
        classes += sorted(set(outcomes["prediction"]) - set(classes))
        figure = confusion(outcomes, classes, len(entry.seeds))
        mean = f", as a mean over {len(entry.seeds)} seeds" if len(entry.seeds) > 1 else ""
        text = f"Counts summed over the folds{mean}. Shaded by share of the row."
        figures.append(replace(figure, title=f"{figure.title}: {entry.name}", caption=text))
    return figures


def _heading(entry: Entry) -> str:
    return entry.runs[0].task.headings[next(iter(entry.scores))]


def _differences(entries: Sequence[Entry]) -> Figure:
    drawing, axes = new_plot(f"{_heading(entries[0])}, less that of the first", "")
    drawing.set_size_inches(10, 0.9 + 0.28 * len(entries))
    for row, entry in enumerate(entries):
        difference = entry.minus(entries[0])
        colour = COLOURS[verdict(difference) == "worse"]
        axes.plot(difference.value, row, "o", color=colour)
        if difference.low is not None:
            axes.plot(np.array([difference.low, difference.high]), [row, row], color=colour)
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set_yticks(range(len(entries)), [plain_text(e.name[:70]) for e in entries], fontsize=9)
    axes.set_ylim(len(entries) - 0.5, -0.5)
    text = "With 95% intervals, where there are enough groups. Orange is worse than the first."
    return Figure("Paired differences", text, drawing, wide=True)


def _curve(key: str, lines: Sequence[Sequence[Entry]]) -> Figure:
    drawing, axes = new_plot(key, _heading(lines[0][0]))
    for line in lines:
        values = [entry.settings[key] for entry in line]
        middle, low, high = np.array([list(asdict(e.score).values()) for e in line], float).T
        name = " ".join(word for word in line[0].name.split() if not word.startswith(f"{key}="))
        (drawn,) = axes.plot(values, middle, "o-", label=plain_text(name[:60]))
        axes.fill_between(values, low, high, color=drawn.get_color(), alpha=0.12, linewidth=0)
    values = sorted({entry.settings[key] for line in lines for entry in line})
    if values[0] > 0 and values[-1] >= 10 * values[0]:
        axes.set_xscale("log")
    if len(values) <= 8:
        axes.set_xticks(values, [f"{value:g}" for value in values])
        axes.minorticks_off()
    axes.legend(frameon=False, fontsize=8)
    text = "Bands are each score's own 95% interval; the paired differences are tighter."
    return Figure(f"Sweep over {key}", text, drawing)
