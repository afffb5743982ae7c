"""A row for each accident, with all that its effects, hot spots and page are made from."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from datamodules.readers.accident_settings import ACCIDENT, CARRIED, DATE, DEATHS, KM, PLACE, ROUTE
from datamodules.recordings import Categories, Recording
from zoo.inference.accidents.reasons import WITHOUT_PLACE
from zoo.inference.pipeline import Pipeline

INPUT = "input "  # starts the name of a column that holds a channel, as the model reads it
_IDENTITY = "identity"


def records(model: Pipeline, table: Recording, predictions: pd.DataFrame) -> pd.DataFrame:
    """`score`, `score_without_place`, `fatal`, `deaths`, the date, the place, and the inputs."""
    rows, signals = len(table.time_s), table.signals
    found = predictions.set_index("row").reindex(range(rows))
    scores = found.get("score", np.nan)
    columns = {"score": scores, WITHOUT_PLACE: found.get(WITHOUT_PLACE, scores)}
    columns |= {"fatal": found.get("target", np.nan), "deaths": signals.get(DEATHS, np.nan)}
    columns |= {name: signals.get(name, np.nan) for name in (DATE, *PLACE, KM)}
    channels, values = model.sampler.fitted.channels, model.sampler([table], Counter()).values
    columns |= {INPUT + c.name: column for c, column in zip(channels, values.T, strict=True)}
    frame = pd.DataFrame(columns, range(rows))
    frame[ROUTE] = _text(signals.get(ROUTE), rows)
    # Two inputs may overlap. An id alone will not do: in some tables it starts again each year.
    frame[_IDENTITY] = np.uint64(0)
    if carried := [values for name, values in signals.items() if name.startswith(CARRIED)]:
        same = frame.filter(regex=f"^({INPUT}|{DATE})").assign(id=_text(carried[0], rows))
        frame[_IDENTITY] = pd.util.hash_pandas_object(same, index=False)
    if ACCIDENT in signals:
        outcomes = ["fatal", "deaths"]
        frame[outcomes] = frame.groupby(np.asarray(signals[ACCIDENT]))[outcomes].transform("max")
        frame = frame.iloc[np.unique(np.asarray(signals[ACCIDENT]), return_index=True)[1]]
    return frame


def pooled(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Of several inputs. An accident that an earlier one holds is left out."""
    kept = list(parts[:1])
    for part in parts[1:]:
        earlier = np.concatenate([own[_IDENTITY] for own in kept])
        kept.append(part[~part[_IDENTITY].isin(earlier[earlier > 0])])
    return pd.concat(kept, ignore_index=True)


def _text(cells: np.ndarray | Categories | None, rows: int) -> pd.api.extensions.ExtensionArray:
    return (cells if isinstance(cells, Categories) else Categories(np.full(rows, -1), ())).text()
