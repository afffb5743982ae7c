"""The health of a table of accidents: its rows, its columns and its places."""

from collections.abc import Mapping, Sequence

import numpy as np

from datamodules.errors import UserError
from datamodules.health.profile import ChannelProfile, Profile, outer_range
from datamodules.recordings import Notes
from datamodules.windows import COUNT, PART, Channel

_LEAST_ROWS = 20  # with fewer, a column can be empty or unusual by chance
_CLOSED_VOCABULARY = 64
_CALENDAR = ("month", "day", "hour")


def record(channels: Sequence[Channel], values: np.ndarray) -> Profile:
    """`values` is (accidents, channels). Ranges leave out the farthest few accidents."""
    found = {}
    for channel, column in zip(channels, values.T, strict=True):
        known = np.sort(column[~np.isnan(column)])
        tail = max(2, len(known) // 100)
        numeric = channel.categories is None and len(known) > 2 * tail
        found[channel.name] = ChannelProfile(
            empty=round(1 - len(known) / len(column), 3),
            unseen=0 if numeric or not len(known) else round(float((known < 0).mean()), 3),
            **(outer_range(float(known[tail]), float(known[-1 - tail])) if numeric else {}),
        )
    return Profile(channels=found)


def within_region(place: np.ndarray, region: np.ndarray, where: str, notes: Notes) -> np.ndarray:
    """(2, rows) latitudes and longitudes, less those that lie far from the training data.

    `region` is (2, 2): the lowest and the highest of each in training.
    """

    def inside(place: np.ndarray, share: float, degrees: float) -> np.ndarray:
        margin = share * (region[:, 1:] - region[:, :1]) + degrees
        return np.asarray(
            ((place >= region[:, :1] - margin) & (place <= region[:, 1:] + margin)).all(axis=0)
        )

    if not (known := ~np.isnan(place).any(axis=0)).any():
        return place
    near, swapped = (inside(order[:, known], 0.25, 1).mean() for order in (place, place[::-1]))
    far = known & ~inside(place, 0.5, 2)
    if swapped > max(0.5, near + 0.3):
        raise UserError(
            f"{where} has latitude and longitude swapped, by the look of its places. Swap their "
            "headers, or name them: data.columns.latitude=HEADER data.columns.longitude=HEADER."
        )
    if far.sum() > known.sum() / 2 or (near < 0.5 and known.sum() >= _LEAST_ROWS):
        latitude, longitude = np.median(place[:, known], axis=1)
        raise UserError(
            f"{where} has places around {latitude:.0f}, {longitude:.0f}, and the model knows "
            "latitudes {:.3g} to {:.3g} and longitudes {:.3g} to {:.3g}. ".format(*region.ravel())
            + "Train one on this region."
        )
    notes["places far from the training data taken as missing"] += int(far.sum())
    return np.where(far, np.nan, place)


def require_sound(
    channels: Sequence[Channel], values: np.ndarray, profile: Profile, where: str
) -> None:
    """Refuse a table with a column that is empty, in other words, or on another scale."""
    for channel, column in zip(channels, values.T, strict=True):
        if len(column) < _LEAST_ROWS or not (seen := profile.channels.get(channel.name)):
            continue
        known = column[~np.isnan(column)]
        if not len(known) and seen.empty < 0.1:
            raise UserError(f"{where} has no value of {channel.name}, which the model needs.")
        if len(known) < _LEAST_ROWS or channel.name in _CALENDAR:
            continue
        if channel.categories is not None:
            closed = seen.unseen < (0.1 if len(channel.categories) <= _CLOSED_VOCABULARY else 0.01)
            if closed and (known < 0).mean() > 0.8:
                raise UserError(
                    f"{where} writes {channel.name} in other words or codes than the training "
                    f"data, which has {', '.join(channel.categories[:4])[:150]}. Use those."
                )
        elif channel.unit not in ("degrees", COUNT):
            usual = np.median(abs(known))
            if 0 < 1.5 * max(abs(seen.low), abs(seen.high)) < usual:
                raise UserError(
                    f"{where} has {channel.name} around {usual:.4g}, and training had "
                    f"{seen.low:g} to {seen.high:g}: it looks like another unit. Convert it."
                )


def require_known_codes(
    known: Sequence[str], rows: Mapping[str, int], where: str, notes: Notes
) -> None:
    """Of one column of a linked table: the model's channels, and the rows that have each code."""
    column, total = known[0].partition(PART)[0], sum(rows.values())
    unknown = total - sum(rows.get(name, 0) for name in known)
    if not total or (total >= _LEAST_ROWS and unknown > 0.8 * total):
        codes = ", ".join(name.partition(PART)[2] for name in known[:4])
        raise UserError(
            f"{where} has {column} empty, or in other words or codes than the training data, "
            f"which has {codes[:150]}. Use those."
        )
    notes[f"values of {column} rare or not seen in training"] += unknown


def problems(
    channels: Sequence[Channel], values: np.ndarray, profile: Profile | None
) -> np.ndarray | None:
    """For each row, why it gets no score, or None. None: all are fine."""
    seen = profile.channels if profile else {}
    usual = np.array([seen.get(c.name, ChannelProfile()).empty < 0.5 for c in channels])
    present = ~np.isnan(values)
    bad = (3 * present[:, usual].sum(axis=1) < usual.sum()) | ~present.any(axis=1)
    linked = [c.unit == COUNT and c.name in seen and seen[c.name].empty < 0.01 for c in channels]
    problem = np.where(bad, 1, 2 * ~present[:, linked].all(axis=1))
    texts = np.array([None, "most inputs are empty", "a linked table has no row of it"])
    return texts[problem] if problem.any() else None
