"""Which columns of a table that nobody has described are the outcome, the date and the place."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import UserError
from datamodules.readers import outcomes, places
from datamodules.recognition import Fit, Guess
from datamodules.tables import dates
from datamodules.tables.cells import Table
from datamodules.tables.headers import column_name, words
from datamodules.tables.heads import Head
from datamodules.tables.parsing import read_named

# Patterns are searched in the `words` of a header.
_ACCIDENTS = r"accident|acidente|crash|collision|unfall|사고|事故|дтп"
_SOME_PEOPLE = r"pedestrian|\bpeds?\b|cycl|bike|motorist|driver|passenger|child"
_LATER = r"notif|report|updat|creat|enter|arriv|\b(not|arr|hosp|est|end)\b"
_ROLES = {
    "date": r"\b(date|datum|data|fecha|дата)|date\b|time|발생|일시|일자|発生|日時|日期|时间",
    "time": r"\b(time|hour|hr|hrmn|heure|hora|horario|ora|время)\b|zeit\b|stunde|시간|시각|時刻",
    "latitude": r"\b(lat|latitude?|breite|широта)\b|위도|緯度|纬度",
    "longitude": r"\b(lon|lng|long|longitude?|länge|долгота)\b|경도|経度|经度",
}


def guess(head: Head, given: Mapping[str, Any]) -> Guess:
    """`given` are the user's settings."""
    named = {column_name(h) for role, h in given.get("columns", {}).items() if h}
    if given.get("columns", {}).get("outcome"):
        fit, settings = Fit.SURE, dict[str, Any]()
    else:
        fit, settings = _outcome(head)
    roles = {"outcome": settings.pop("outcome")} if "outcome" in settings else {}
    for role, pattern in _ROLES.items():
        free = [h for h in _matching(head, pattern, _LATER) if column_name(h) not in named]
        free = [h for h in free if h not in roles.values()]
        if header := next((h for h in free if _HOLDS[role](head.table, h)), None):
            roles[role] = header
    points = (h for h in head.headers if _holds_points(head.table, h))
    if not roles.keys() >= {"latitude", "longitude"} and (point := next(points, None)):
        roles["point"] = point
    if not fit and len(_matching(head, _ACCIDENTS)) > 1:
        fit = Fit.POSSIBLE
    columns = {
        role: h
        for role, h in roles.items()
        if column_name(h) not in (role, "fatal") or role == "point"
    }
    return Guess(fit, {"columns": columns, **settings})


def _matching(head: Head, pattern: str, worse: str = "^$") -> list[str]:
    """The likeliest first: `HOUR` before `ARR_HOUR`."""
    found = [header for header in head.headers if re.search(pattern, words(header))]
    return sorted(found, key=lambda h: (bool(re.search(worse, words(h))), len(words(h).split())))


def _outcome(head: Head) -> tuple[Fit, dict[str, Any]]:
    deaths = _matching(head, outcomes.DEATHS, _SOME_PEOPLE)
    for header in deaths:
        values = head.table.categories(header, outcomes.spelling).names
        if 2 * len(outcomes.meanings(values, (), ())) > len(values):
            return Fit.LIKELY, {"outcome": header}
    grades = [*deaths, *_matching(head, outcomes.SEVERITY, "enhanced|adjusted")]
    for header in grades:
        # Deaths are rare, so the whole column is read.
        try:
            table = read_named(head.file, {"grade": [header]}, own_names=False)
        except UserError:
            continue
        values = table.categories("grade", outcomes.spelling).names
        if len(values) < 20 and (fatal := outcomes.doubtful(values, (), "")):
            return Fit.LIKELY, {"outcome": header, "fatal": fatal}
        british = "number of vehicles" in map(words, head.headers)  # STATS19, in which 1 is fatal
        if british and re.search("(accident|collision) severity$", words(header)):
            return Fit.LIKELY, {"outcome": header, "fatal": ["1"]}
    return (Fit.POSSIBLE, {"outcome": grades[0]}) if grades else (Fit.NO, {})


def _most(table: Table, header: str, good: np.ndarray) -> bool:
    return bool(2 * good.sum() > (table.categories(header).codes >= 0).sum())


def _holds_dates(table: Table, header: str) -> bool:
    written = dates.split(table.columns[header]).dates
    days = np.fmax(dates.days(written, "day_first"), dates.days(written, "month_first"))
    return _most(table, header, (days > 0) & (days < 40_000))


def _holds_hours(table: Table, header: str) -> bool:
    cells = table.categories(header)
    return _most(table, header, dates.hours(cells, dates.is_hhmm(cells)) >= 0)


def _holds_points(table: Table, header: str) -> bool:
    points = pc.match_substring_regex(table.columns[header], places.WKT_POINT)
    return _most(table, header, np.asarray(points))


def _holds_degrees(limit: float) -> Callable[[Table, str], bool]:
    def holds(table: Table, header: str) -> bool:
        cells = [cell.replace(",", ".") for cell in table.columns[header].to_pylist()]
        values = Table("", pa.table({"x": pa.array(cells, pa.string())})).numbers(["x"], True)[0]
        return bool((abs(values) <= limit).any() or np.isnan(values).all())

    return holds


_HOLDS = {
    "date": _holds_dates,
    "time": _holds_hours,
    "latitude": _holds_degrees(90),
    "longitude": _holds_degrees(180),
}
