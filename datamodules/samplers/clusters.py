"""The regions in which accidents lie, by k-means."""

from collections.abc import Sequence

import numpy as np

from datamodules.readers.accident_settings import LEAST_ACCIDENTS, PLACE
from datamodules.recordings import Categories, Recording

CLUSTER = "cluster"
CLUSTERED_ROWS = 20_000


def with_clusters(
    table: Recording, centres: Sequence[tuple[float, float]]
) -> dict[str, np.ndarray | Categories]:
    if not centres or not set(PLACE) <= table.signals.keys():
        return dict(table.signals)
    place = np.stack([np.asarray(table.signals[name]) for name in PLACE], axis=1)
    scale = _flattening(np.array(centres))
    distances = np.stack([np.square((place - centre) * scale).sum(axis=1) for centre in centres])
    codes = np.where(np.isnan(place).any(axis=1), -1, distances.argmin(axis=0))
    return {
        **table.signals,
        CLUSTER: Categories(codes, tuple(map(str, range(1, len(centres) + 1)))),
    }


def cluster_centres(
    table: Recording, rows: np.ndarray, count: int
) -> tuple[tuple[float, float], ...]:
    """By k-means, from north to south. The farthest places, often mistyped, get no say."""
    if not set(PLACE) <= table.signals.keys():
        return ()
    place = np.stack([np.asarray(table.signals[name], float)[rows] for name in PLACE], axis=1)
    if not len(place := place[~np.isnan(place).any(axis=1)]):
        return ()
    from sklearn.cluster import KMeans

    place = place[:: 1 + len(place) // CLUSTERED_ROWS]
    apart = np.square(place - np.median(place, axis=0)).sum(axis=1)
    place = place[apart <= np.quantile(apart, 0.99)]
    scale, count = _flattening(place), min(count, len(np.unique(place, axis=0)))
    fitted = KMeans(count, n_init=3, random_state=0).fit(place * scale)
    large = np.bincount(fitted.labels_, minlength=count) >= LEAST_ACCIDENTS
    found = fitted.cluster_centers_[large] / scale
    return tuple(sorted(map(tuple, found.round(4).tolist()), reverse=True))


def _flattening(places: np.ndarray) -> np.ndarray:
    """A degree of longitude is shorter than one of latitude."""
    return np.array([1, max(0.01, np.cos(np.radians(places[:, 0].mean())))])
