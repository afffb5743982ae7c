"""Dates and hours as people write them in a table of records. Each spelling is read only once."""

import re
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import UserError
from datamodules.recordings import Categories
from datamodules.tables.cells import Table

DateOrder = Literal["day_first", "month_first"]

_CLOCK = r"(?i)(?:^|[\sT,]+)(?P<clock>\d{1,2}[:h]\d{2}.*|\d{1,2} ?[ap]\.?m\.?)$"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年]?(\d{1,2})[-/.月]?(\d{1,2})日?")
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})")
_HOUR = re.compile(
    r"(\d{1,2})(?:[:h]\d{0,2}[\d:.,]*)? ?(?:([ap])\.? ?m\.?)? ?(?:z|utc|[-+][\d:]+)?"
)
_SERIAL_DAYS = 25_569  # a spreadsheet's number for 1 January 1970


def split_clock(table: Table, name: str) -> tuple[Categories, Categories]:
    """A column's dates, and the times of day that follow them."""
    encoded = table.columns[name].dictionary_encode().combine_chunks()
    cells, rows = pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()
    clock = pc.struct_field(pc.extract_regex(cells, _CLOCK), 0)
    parts = {"date": pc.replace_substring_regex(cells, _CLOCK, ""), "clock": clock.fill_null("")}
    both = Table(table.where, pa.table(parts))
    return both.categories("date")[rows], both.categories("clock")[rows]


def date_order(dates: Categories, given: DateOrder | None, where: str) -> DateOrder | None:
    """Whether dates with their year last start with the day. None: there are no such dates."""
    pairs = [(int(m[1]), int(m[2]), m[0]) for m in map(_YEAR_LAST.fullmatch, dates.names) if m]
    day_first = sum(first > 12 >= second for first, second, _ in pairs)
    month_first = sum(second > 12 >= first for first, second, _ in pairs)
    advice = "Set data.date_order=day_first or data.date_order=month_first."
    if min(day_first, month_first) > max(day_first, month_first) / 10:
        raise UserError(f"{where} mixes day-first and month-first dates. Save them in one order.")
    if day_first or month_first:
        found: DateOrder = "day_first" if day_first > month_first else "month_first"
        if given not in (None, found):
            raise UserError(f"{where} has dates that are {found}, not {given}. {advice}")
        return found
    unclear = next((text for first, second, text in pairs if first != second), None)
    if unclear and not given:
        raise UserError(f"{where} has dates such as {unclear}, day first or month first. {advice}")
    return given


def days(dates: Categories, order: DateOrder | None) -> np.ndarray:
    """Days since 1970; NaN for what is no date."""

    def iso(text: str) -> str | None:
        if match := _YEAR_LAST.fullmatch(text):
            day, month = (match[2], match[1]) if order == "month_first" else (match[1], match[2])
            century = "" if len(match[3]) == 4 else "20" if match[3] < "69" else "19"
            return f"{century}{match[3]}-{month}-{day}"
        if re.fullmatch(r"[2-6]\d{4}([.,]0+)?", text):
            return str(np.datetime64(int(text[:5]) - _SERIAL_DAYS, "D"))
        if match := _YEAR_FIRST.fullmatch(text.removesuffix(".0")):
            return "-".join(match.groups())
        return text if re.search(r"(?i)\d.*[a-z]{3}.*\d\d|[a-z]{3}.*\d.*\D\d{4}", text) else None

    texts = pd.Series([iso(text) for text in dates.names], dtype="str")
    found = pd.to_datetime(texts, format="%Y-%m-%d", errors="coerce")
    if (named := found.isna() & texts.str.contains("(?i)[a-z]")).any():
        spelt = pd.to_datetime(
            texts[named], format="mixed", errors="coerce", dayfirst=True, utc=True
        )
        found = found.astype("datetime64[us]").fillna(spelt.dt.tz_localize(None))
    count = (found - pd.Timestamp(0, unit="s").as_unit("s")).dt.days.to_numpy(
        float, na_value=np.nan
    )
    return np.append(count, np.nan)[dates.codes]


def is_hhmm(clocks: Categories) -> bool:
    """Whether plain numbers are hours and minutes run together, as in 620 for 06:20."""
    whole = [text for text in clocks.names if re.fullmatch(r"\d+(\.0)?", text)]
    return sum(len(text.removesuffix(".0")) > 2 for text in whole) > len(whole) / 2


def hours(clocks: Categories, hhmm: bool) -> np.ndarray:
    """The hour of the day, 0 to 23; NaN for what is no time."""
    numbers = [float(t.replace(",", ".")) for t in clocks.names if re.fullmatch(r"\d*[.,]?\d+", t)]
    of_a_day = bool(numbers) and 0 < max(numbers) < 1  # as spreadsheets keep times

    def hour(text: str) -> float:
        if re.fullmatch(r"\d*[.,]?\d+", text):
            number = float(text.replace(",", "."))
            found = int(number * 24 + 1e-6 if of_a_day else number / 100 if hhmm else number)
        elif match := _HOUR.fullmatch(text.casefold()):
            found = int(match[1])
            if match[2] and found <= 12:
                found = found % 12 + 12 * (match[2] == "p")
        else:
            return np.nan
        return found % 24 if found <= 24 else np.nan

    return np.array([*map(hour, clocks.names), np.nan])[clocks.codes]
