"""What `roadzoo inspect` says and draws."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import matplotlib.figure
import numpy as np

from datamodules.readers.accident_settings import DATE, OUTCOME, is_input
from datamodules.recordings import Categories, Recording
from datamodules.resampling import true_rate_hz
from zoo.reports.examination import Found
from zoo.reports.figures import COLOURS, plain_text

_OVER_TIME = ["samples", "rate", "missing", "stuck"]
_GAP_STEPS, _STUCK_S = 5, 10.0
_MOST_NAMES, _MOST_PANELS, _MOST_POINTS = 12, 24, 4000


def overview(found: Found) -> list[str]:
    recordings = found.recordings
    if found.is_table:
        signals = recordings[0].signals
        lines = [f"rows: {len(recordings[0].time_s):,}"]
        if DATE in signals and len(days := _known(np.asarray(signals[DATE]))):
            lines.append(
                "dates: {} to {}".format(*np.array([days.min(), days.max()], int).astype("M8[D]"))
            )
        if not len(outcomes := _known(np.asarray(signals.get(OUTCOME, np.empty(0))))):
            return [*lines, "fatal: not known; list the values that mean a death in data.fatal"]
        lines.append(f"fatal: {outcomes.mean():.1%}")
        return (
            [*lines, "Training needs accidents without a death too."] if outcomes.all() else lines
        )
    rates = np.array([recording.rate_hz for recording in recordings])
    steps = [
        (np.diff(recording.time_s), max(0.25, _GAP_STEPS / (recording.rate_hz or 1)))
        for recording in recordings
    ]
    gaps = np.concatenate([step[step > least] for step, least in steps])
    seconds = sum(recording.time_s[-1] for recording in recordings) - gaps.sum()
    groups = {recording.group for recording in recordings} - {None}
    pauses = sum(
        0 < at < recording.time_s[-1] for recording in recordings for at in recording.pauses_s
    )
    return [
        f"recordings: {len(recordings):,}, with {sum(len(r.time_s) for r in recordings):,} rows",
        f"duration: {seconds / 60:,.1f} min, without the gaps",
        f"rate: {np.median(rates):.3g} Hz"
        + f" ({rates.min():.3g} to {rates.max():.3g})" * (len(rates) > 1),
        f"gaps: {len(gaps):,}"
        + f", the longest {gaps.max(initial=0):,.1f} s" * bool(len(gaps))
        + f"; pauses: {pauses}" * bool(pauses),
        f"labels: {_listed(found.labels) or 'none'}",
        f"groups: {len(groups) or 'none'}",
    ]


def notes(found: Found) -> list[str]:
    """A line for each. Columns that are left out for one reason share theirs."""
    lines, columns = [], defaultdict(list)
    for what, count in (+found.notes).items():
        if left_out := re.fullmatch(r"column (.*) left out: (.*)", what):
            columns[left_out[2]].append(left_out[1])
        else:
            lines.append(f"{what}: {count:,}")
    for reason, names in columns.items():
        more = f" and {len(names[_MOST_NAMES:]):,} more" if names[_MOST_NAMES:] else ""
        lines.append(f"left out, {reason}: {', '.join(names[:_MOST_NAMES])}{more}")
    return lines


def channels(found: Found) -> list[list[str]]:
    """A table, headings first. Stuck: at one value for 10 s or more."""
    table = found.is_table
    rows = [["channel", "unit", "values", *(["missing"] if table else _OVER_TIME)]]
    for name in dict.fromkeys(name for each in found.recordings for name in _shown(each, table)):
        having = [recording for recording in found.recordings if name in recording.signals]
        columns, total = (
            [recording.signals[name] for recording in having],
            sum(len(r.time_s) for r in found.recordings),
        )
        if isinstance(columns[0], Categories):
            counts: Counter[str] = Counter()
            for column in columns:
                assert isinstance(column, Categories)
                counts.update(
                    dict(
                        zip(column.names, np.bincount(column.codes + 1)[1:].tolist(), strict=False)
                    )
                )
            values, present, stuck = _listed(+counts, 4), counts.total(), ""
        else:
            known = _known(np.concatenate([np.asarray(column) for column in columns]))
            values = (
                f"{known.min():.4g} to {known.max():.4g}, median {np.median(known):.4g}"
                if len(known)
                else ""
            )
            held_s = sum(_stuck_s(recording, name) for recording in having)
            present, stuck = (
                len(known),
                f"{held_s / max(1e-9, sum(r.time_s[-1] for r in having)):.1%}",
            )
        missing = 1 - present / total
        cells = [f"{missing:z.1%}"]
        if not table:
            clocks = [recording.time_s[_present(recording, name)] for recording in having]
            whole_s = sum(_covered_s(recording.time_s) for recording in found.recordings)
            if present < total:
                missing = max(0, 1 - sum(map(_covered_s, clocks)) / max(1e-9, whole_s))
            rate_hz = np.median([true_rate_hz(time_s) for time_s in clocks])
            cells = [f"{present:,}", f"{rate_hz:.3g} Hz", f"{missing:z.1%}", stuck]
        rows.append([name, having[0].units[name], values, *cells])
    return rows


def plot(found: Found) -> matplotlib.figure.Figure:
    """The first recording that has an event, or else the first; for a table, histograms."""
    recording = next((r for r in found.recordings if r.events), found.recordings[0])
    names, table = _shown(recording, found.is_table)[:_MOST_PANELS], found.is_table
    drawing = matplotlib.figure.Figure(figsize=(11, 1 + 0.8 * len(names)), layout="constrained")
    panels = drawing.subplots(max(1, len(names)), sharex=not table, squeeze=False)[:, 0]
    starts = np.arange(0, len(recording.time_s), 1 + len(recording.time_s) // _MOST_POINTS)
    for axes, name in zip(panels, names, strict=False):
        values = recording.signals[name]
        values = (
            np.where(values.codes < 0, np.nan, values.codes)
            if isinstance(values, Categories)
            else values
        )
        if table:
            axes.hist(_known(values), 40, color=COLOURS[0])
        else:  # each point's extremes, so that no spike is lost
            extremes = np.stack(
                [np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)], 1
            )
            drawn = ~np.isnan(extremes.ravel())
            axes.plot(
                recording.time_s[starts].repeat(2)[drawn],
                extremes.ravel()[drawn],
                linewidth=0.6,
                color=COLOURS[0],
            )
            for event in (recording.events or ())[:200]:
                axes.axvspan(event.start_s, event.end_s, color=COLOURS[1], alpha=0.3)
        axes.set_ylabel(
            plain_text(f"{name[:28]}\n{recording.units[name]}"),
            rotation=0,
            ha="right",
            va="center",
            fontsize=8,
        )
        axes.tick_params(labelsize=8)
    panels[-1].set_xlabel("" if table else "time (s); events are orange")
    drawing.suptitle(plain_text(recording.name[-80:]), fontsize=10)
    return drawing


def _shown(recording: Recording, is_table: bool) -> list[str]:
    return [name for name in recording.signals if not is_table or is_input(name) or name == OUTCOME]


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)].astype(float)


def _present(recording: Recording, name: str) -> np.ndarray:
    values = recording.signals[name]
    return values.codes >= 0 if isinstance(values, Categories) else ~np.isnan(values)


def _covered_s(time_s: np.ndarray) -> float:
    """How long a channel runs. A slower sensor is not missing between its own samples."""
    steps = np.diff(time_s)
    return (
        float(steps[steps <= 1.9 * np.quantile(steps, 0.95, method="lower")].sum())
        if len(steps)
        else 0.0
    )


def _stuck_s(recording: Recording, name: str) -> float:
    values = np.asarray(recording.signals[name])
    time_s, values = recording.time_s[~np.isnan(values)], _known(values)
    if len(values) < 2:
        return 0.0
    starts = np.flatnonzero(np.diff(values, prepend=np.inf))
    spans_s = time_s[np.append(starts[1:], len(values)) - 1] - time_s[starts]
    return float(spans_s[spans_s >= _STUCK_S].sum())


def _listed(counts: Counter[str], most: int = _MOST_NAMES) -> str:
    shown: Sequence[str] = [f"{name[:24]} ({count:,})" for name, count in counts.most_common(most)]
    return ", ".join(shown) + f" and {len(counts) - most:,} more" * (len(counts) > most)
