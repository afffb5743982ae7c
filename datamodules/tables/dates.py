"""Dates and times of day as people write them, in logs and in tables of records alike."""

import contextlib
import datetime
import re
import unicodedata
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import UserError
from datamodules.recordings import DAY_S, Categories
from datamodules.tables.cells import Table, without_missing

DateOrder = Literal["day_first", "month_first"]

SERIAL_DAYS = 20_000, 70_000  # a spreadsheet's day numbers, from 1954 to 2091
SERIAL_1970 = 25_569
_SERIAL = r"^(?P<days>[2-6]\d{4})(?:[.,](?P<fraction>\d+))?$"
_COMPACT = r"^((?:19|20)\d{6})[T_ ]?"  # starts 2019110711 and 20191107T112800
_CLOCK = (
    r"(?i)^(?:(?P<date>.*?\d.*?)[\sT,_]+)??(?P<half_before>오[전후]|[上下]午|午[前後])? ?"
    r"(?P<hour>\d\d?)(?:(?P<mark>[:h]|[시時时] ?)(?:(?P<minute>\d\d?)(?:(?:[:m]|[분分] ?)"
    r"(?:(?P<second>\d\d?)(?:[.,:_](?P<fraction>\d*))?[s초秒]?)?)?)?)?"
    r" ?(?P<half>[ap]\.? ?m\.?)? ?(?:z|[a-z]{2,4}t|utc)?"
    r"(?:(?P<sign>[-+])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?(?P<year> \d{4})?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年년]? ?(\d\d?)[-/.月월]? ?(\d\d?)(?:[日일].*|\.0?)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)")
# Apps write month names in the language of the phone.
_MONTHS = [
    re.compile(rf"\b(?:{starts})|(?<!\d)0?{number}[月월]")
    for number, starts in enumerate(
        (
            *("jan|ene|gen|янв", "f[eé][bv]|фев", "m[aä]r(?!r)|mr[zt]|maa|мар", "a[pbv]r|апр"),
            *("ma[yigj]|mei|ма[йя]", "jun|juin|giu|июн", "jul|juil|lug|июл", "aug|ago|ao[uû]|авг"),
            *("se[pt]|сен", "o[ckut]t|окт", "nov|ноя", "d[eé][cz]|dic|дек"),
        ),
        start=1,
    )
]
_A_NUMBER = re.compile(r"\d*[.,]?\d+")
_1970 = datetime.date(1970, 1, 1)


class UnclearDates(UserError):
    """Nothing shows whether the day or the month comes first."""


class Moments(NamedTuple):
    """A column of dates, of times of day, or of both. Each field has a value for each row."""

    dates: Categories  # as they are written; for a cell that cannot be read, the whole cell
    seconds: np.ndarray  # since midnight, as written; NaN without a time of day
    has_seconds: np.ndarray  # whether more than hours and minutes is written
    zone_s: np.ndarray  # ahead of UTC; 0 where no offset is written


def split(cells: pa.ChunkedArray | pa.Array) -> Moments:
    """Each different cell is read once."""
    encoded = pa.chunked_array(cells if isinstance(cells, pa.ChunkedArray) else [cells])
    encoded = encoded.dictionary_encode().combine_chunks()
    texts, rows = _tidy(encoded.dictionary), encoded.indices.to_numpy()
    parts = pc.extract_regex(texts, _CLOCK)

    def text(name: str) -> pa.Array:
        return pc.struct_field(parts, name).fill_null("")

    def written(name: str, pattern: str = "") -> np.ndarray:
        some = np.asarray(pc.binary_length(text(name))) > 0
        if pattern and some.any():
            return np.asarray(pc.match_substring_regex(text(name), pattern))
        return np.asarray(some)

    def number(name: str, prefix: str = "0") -> np.ndarray:
        if not written(name).any():
            return np.zeros(len(texts))
        return np.asarray(pc.binary_join_element_wise(prefix, text(name), "").cast(pa.float64()))

    timed = written("mark") | written("half")  # a bare number is a day or a year
    hour, minute = number("hour"), number("minute")
    afternoon = written("half", "(?i)p") | written("half_before", "[후下後]")
    twelve = (written("half") | written("half_before")) & (hour <= 12)
    hour = np.where(twelve, hour % 12 + 12 * afternoon, hour)
    second = number("second") + number("fraction", "0.")
    possible = timed & (hour <= 24) & (minute < 60) & (second < 61)
    seconds = np.where(possible, 3600 * hour + 60 * minute + second, np.nan)
    has_seconds = written("second")
    zone_s = 3600 * number("zone_hours") + 60 * number("zone_minutes")
    zone_s = np.where(written("sign", "-"), -zone_s, zone_s)
    dates = pc.if_else(timed, pc.binary_join_element_wise(text("date"), text("year"), ""), texts)

    parts = pc.extract_regex(texts, _SERIAL)
    if (serial := written("days")).any():
        # Rounded to what the digits can tell, so that .45833 is 11:00 and not 10:59:59.7.
        digits = np.asarray(pc.utf8_length(text("fraction")))
        step_s = np.select([digits <= 4, digits <= 6], [60, 1], 1e-3)
        of_day = np.round(number("fraction", "0.") * DAY_S / step_s) * step_s
        seconds, has_seconds = np.where(serial, of_day, seconds), has_seconds | serial
        dates = pc.if_else(serial, text("days"), dates)
    names = Table("", pa.table({"date": dates})).categories("date")
    return Moments(names[rows], seconds[rows], has_seconds[rows], zone_s[rows])


def _tidy(cells: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        texts = (unicodedata.normalize("NFKC", cell) for cell in cells.to_pylist())
        cells = pa.array([re.sub(r"([日일])(?=\S)", r"\1 ", text) for text in texts])
    cells = without_missing(cells).fill_null("")
    if pc.any(pc.match_substring_regex(cells, _COMPACT + r"\d")).as_py():
        cells = pc.replace_substring_regex(cells, _COMPACT + r"(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4")
        cells = pc.replace_substring_regex(cells, _COMPACT + r"(\d\d)(\d\d)?(\.0)?$", r"\1 \2:\3")
    return cells


def date_order(dates: Categories, given: DateOrder | None, where: str) -> DateOrder | None:
    """Whether dates with their year last start with the day. None: nothing says, or needs to."""
    matches = [match for match in map(_YEAR_LAST.fullmatch, dates.names) if match]
    day_first = sum(int(match[1]) > 12 >= int(match[3]) for match in matches)
    month_first = sum(int(match[3]) > 12 >= int(match[1]) for match in matches)
    advice = "Set data.date_order=day_first or data.date_order=month_first."
    if min(day_first, month_first) > max(day_first, month_first) / 10:
        raise UserError(f"{where} mixes day-first and month-first dates. Save them in one order.")
    if day_first or month_first:
        found: DateOrder = "day_first" if day_first > month_first else "month_first"
        if given not in (None, found):
            raise UserError(f"{where} has dates that are {found}, not {given}. {advice}")
        return found
    # A date with points is day first.
    unclear = [match[0] for match in matches if int(match[1]) != int(match[3]) and match[2] != "."]
    if unclear and not given:
        raise UnclearDates(
            f"{where} has dates such as {unclear[0]}, day first or month first. {advice}"
        )
    return given


def days(dates: Categories, order: DateOrder | None) -> np.ndarray:
    """Days since 1970; NaN for what is no date."""
    return np.array([*(_day(text.casefold(), order) for text in dates.names), np.nan])[dates.codes]


def _day(text: str, order: DateOrder | None) -> float:
    if re.fullmatch(_SERIAL, text):
        return int(text[:5]) - SERIAL_1970
    if match := _YEAR_LAST.fullmatch(text):
        day, month = (match[3], match[1]) if order == "month_first" else (match[1], match[3])
        year = match[4]
    elif match := _YEAR_FIRST.fullmatch(text):
        year, month, day = match.groups()
    else:
        # Of several names the last is the month: `mar` is also a day of the week.
        named = [
            (found.start(), number)
            for number, pattern in enumerate(_MONTHS, start=1)
            for found in pattern.finditer(text)
        ]
        numbers = re.findall(r"\d+", re.sub(r"\d+[月월]", "", text))
        if not named or len(numbers) != 2:
            return np.nan
        month, (day, year) = str(max(named)[1]), sorted(numbers, key=lambda n: len(n) == 4)
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return (datetime.date(century + int(year), int(month), int(day)) - _1970).days
    except ValueError, OverflowError:
        return np.nan


def seconds(table: Table, name: str, order: DateOrder | None = None) -> np.ndarray:
    """Dates with times of day as seconds since 1970, UTC where an offset is given; or NaN."""
    cells = table.columns[name]
    if (pc.min(pc.binary_length(cells)).as_py() or 0) >= len("2000-01-01 00:00"):
        with contextlib.suppress(pa.ArrowInvalid):  # plain ISO times are usual, and quick
            return np.asarray(cells.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy() / 1e6)
    found = split(cells)
    day = days(found.dates, date_order(found.dates, order, table.where))
    times = DAY_S * day + found.seconds - found.zone_s
    readable = ~np.isnan(times) | np.asarray(without_missing(cells).is_null())
    table.require(name, readable, "is not a date with a time of day")
    return np.asarray(times)


def zone_s(text: str) -> float | None:
    """How far a written time is ahead of UTC. None: it does not say."""
    offset_s = float(split(pa.array([text])).zone_s[0])
    return offset_s if offset_s or re.search(r"(Z|UTC|GMT|[+-]00:?00)$", text) else None


def seconds_of_day(table: Table, name: str) -> np.ndarray:
    """Times such as 23:59:58.25 as seconds since midnight, or NaN. Dates are not looked at."""
    found = split(cells := table.columns[name])
    readable = found.has_seconds & ~np.isnan(found.seconds)
    table.require(
        name,
        readable | np.asarray(without_missing(cells).is_null()),
        "is not hours, minutes and seconds. Save it so, or as seconds",
    )
    return found.seconds


def is_hhmm(clocks: Categories) -> bool:
    """Whether plain numbers are hours and minutes run together, as in 620 for 06:20."""
    whole = [text for text in clocks.names if text.removesuffix(".0").isdecimal()]
    return sum(len(text.removesuffix(".0")) > 2 for text in whole) > len(whole) / 2


def hours(clocks: Categories, hhmm: bool) -> np.ndarray:
    """The hour of the day, 0 to 23, from times or from plain numbers; NaN for what is neither."""
    numbers = np.array(
        [float(t.replace(",", ".")) if _A_NUMBER.fullmatch(t) else np.nan for t in clocks.names]
    )
    of_a_day = 0 < np.nanmax(numbers, initial=0) < 1  # as spreadsheets keep times
    plain = np.floor(numbers * 24 + 1e-6 if of_a_day else numbers / 100 if hhmm else numbers)
    written = split(pa.array(clocks.names, pa.string())).seconds // 3600
    found = np.where(np.isnan(numbers) | (numbers % 1 > 0) & (plain > 24), written, plain)
    return np.append(np.where(found <= 24, found % 24, np.nan), np.nan)[clocks.codes]
