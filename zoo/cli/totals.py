"""`roadzoo predict --format effects` and `hotspots`: one table of all the accidents together."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from zoo.inference.accidents.hot_spots import as_geojson
from zoo.inference.model import SIMULATED, Model
from zoo.runtime.progress import Progress
from zoo.runtime.writing import write_table, write_text


def write_totals(
    model: Model, method: str, inputs: Sequence[str], out: Path | None, report: Path | None
) -> None:
    """One bad input stops it, since totals of the others would mislead."""
    progress, notes, gatherer = Progress(), Counter[str](), None
    if report:
        from zoo.reports.predictions import Gatherer

        gatherer = Gatherer(model)
    with progress.bar("Predicting") as advance:
        observe = gatherer.observer("") if gatherer else None
        table = getattr(model, method)(*inputs, notes=notes, advance=advance, observe=observe)
    model.reader.require_settings_used(notes)
    progress.list_notes(notes)
    if out and method == "hot_spots" and out.suffix.lower() in (".geojson", ".json"):
        write_text(as_geojson(table), out)
    else:
        write_table(table, out or sys.stdout)
    said = f"Wrote {len(table):,} {method.replace('_', ' ')} to {out or 'stdout'}."
    progress.say(f"{said} {SIMULATED}" if model.simulated else said)
    if gatherer and report:
        write_text(gatherer.html([""], notes, []), report)
        progress.say(f"Wrote {report}.")
