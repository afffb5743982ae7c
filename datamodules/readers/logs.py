"""One log of a user's: a plain table, an app's table, or a bus log."""

import functools
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from datamodules import units
from datamodules.errors import UserError
from datamodules.readers import apps, parts
from datamodules.readers.apps import LABEL, ROLES, App, Platform, Spellings
from datamodules.recordings import (
    CATEGORY,
    READ_WITH,
    Categories,
    Notes,
    Recording,
    row_hashes,
    time_order,
)
from datamodules.resampling import true_rate_hz
from datamodules.signals import AXES, KNOWN, SENSORS, TIME, quantity_of, require_unit, sensor_of
from datamodules.sources import Reader
from datamodules.tables import clocks
from datamodules.tables.bus import BusLog
from datamodules.tables.cells import Table
from datamodules.tables.dates import DateOrder
from datamodules.tables.files import InputFile, is_bus_log
from datamodules.tables.grids import Grid, Pivot
from datamodules.tables.headers import plain, without_unit
from datamodules.tables.parsing import TableSource, headers_of, is_parquet, read_named
from datamodules.tables.text import LayoutError, Text, decoded, without_cut_line
from datamodules.units import AS_RECORDED

# Apple's Core Motion gives acceleration the opposite sign.
CORE_MOTION = re.compile(r"accelerometerAcceleration|(motion)?UserAcceleration", re.IGNORECASE)
SPELLINGS = {TIME: clocks.HEADERS, **{axis: [axis] for axis in AXES}}
COLUMNS = "columns"
_NO_APP = App()


class _Mapped(NamedTuple):
    """A table under our names, with what is set for its kind."""

    table: Table
    units: Mapping[str, str | None]
    platform: Platform | None
    app: App
    by_app: frozenset[str]  # the columns that no setting names, so that the app's units apply
    interleaved: bool


class Logs(Reader):
    """The settings are those of `conf/data/recordings.yaml`.

    A model remembers the settings of its training data. They are defaults, and what a file states
    wins. A setting that the user gives now must agree with the file, and must have an effect.
    """

    columns: dict[str, str | None] = Field(default_factory=dict)
    units: dict[str, str | None] = Field(default_factory=dict)
    platform: Platform | None = None
    other_columns: bool = False
    channels_may_differ: bool = False
    rate_hz: PositiveFloat | None = None
    date_order: DateOrder | None = None
    dbc: Spellings = ()
    bus: str | None = None
    app: App | None = None  # what `data.preset` holds
    table_platform: Platform | None = None  # remembered: that of the plain tables in training
    remembered: frozenset[str] = Field(default=frozenset(), exclude=True)  # such as `units.acc`

    @property
    def _added(self) -> list[str]:
        """Channels beyond the motion sensors. Other columns are not read."""
        return [name for name in self.columns if name not in SPELLINGS and name not in ROLES]

    @property
    def _settings(self) -> dict[str, object]:
        found: dict[str, object] = {f"units.{name}": unit for name, unit in self.units.items()}
        found |= {f"{COLUMNS}.{role}": self.columns.get(role) for role in ROLES}
        found |= {"platform": self.platform, "rate_hz": self.rate_hz, "preset": self.app}
        found |= {"dbc": ",".join(self.dbc), "bus": self.bus}
        found[COLUMNS] = any(header for name, header in self.columns.items() if name not in ROLES)
        return {key: value for key, value in found.items() if value}

    def _is_given(self, key: str) -> bool:
        return key not in self.remembered and key in self._settings

    def _used(self, key: str, notes: Notes) -> None:
        if self._is_given(key):
            notes[f"{READ_WITH} {self._spelt(key)}"] = 1

    def _spelt(self, key: str) -> str:
        return f"data.{key}" if key in (COLUMNS, "preset") else f"data.{key}={self._settings[key]}"

    def _log(
        self, name: str, source: TableSource, notes: Notes, whole: bool = True
    ) -> list[Recording]:
        mapped = self._mapped(source, notes, whole)
        table = mapped.table
        notes.update(table.notes)
        signals, stated, assumed = self._signals(mapped, notes)
        if self._has_ios_signs(mapped, notes):
            signals |= {a: -np.asarray(signals[a]) for a in SENSORS["acc"] if a in signals}
        times = self._times(mapped, whole, notes)
        given = self.units.get(TIME) and self._is_given("units.time")
        if TIME in table and not (times.dated or given or times.unit_s != 1):
            assumed.append(TIME)
        hashes = functools.cache(lambda: row_hashes(signals.values(), len(table)))
        labels = table.categories(LABEL, str.casefold) if LABEL in table else None

        def recording(names: list[str], group: str | None, part: clocks.TimedRows) -> Recording:
            # In a stream, a row that repeats a time is counted and skipped.
            lost = (lambda: hashes()[part.rows]) if whole and not mapped.app.shared_times else None
            order = time_order(part.ticks, notes, lost, table.where)
            if not len(order):
                raise UserError(f"{table.where} has no row with a time.")
            kept, first = part.rows[order], part.ticks[order[0]]
            time_s = ((part.ticks[order] - first) * times.unit_s).round(9)
            channels = {channel: values[kept] for channel, values in signals.items()}
            label, events = parts.labelled(labels[kept], time_s) if labels else (None, None)
            return Recording(
                "#".join([name, *names]),
                time_s,
                channels,
                stated,
                _rate_hz(time_s, channels) if TIME in table else 1 / times.unit_s,
                group,
                events,
                label,
                start_s=float(first * times.unit_s) if TIME in table else np.nan,
                daily=times.daily,
                zone_s=times.zone_s,
                assumed=tuple(assumed),
                added=tuple(self._added),
                restarted=part.restarted,
                interleaved=mapped.interleaved,
            )

        found = []
        for names, group, rows in parts.named_rows(table):
            some = clocks.parts_of(times, rows, signals, hashes, whole, notes)
            numbered = whole and len(some) > 1
            for number, part in enumerate(some, start=1):
                found.append(recording([*names, str(number)] if numbered else names, group, part))
        return found

    def _other_columns(self, file: InputFile) -> tuple[Table, list[str], list[np.ndarray]]:
        """A table with all its columns, the names of the others, and each recording's rows."""
        unheard: Notes = Counter()
        mapped = self._mapped(file, unheard, whole=True, others=True)
        table, times = mapped.table, self._times(mapped, True, unheard)
        names = [name for name in table.names if name not in (*SPELLINGS, *self._added, *ROLES)]
        # Rows that repeat exactly are no matter here, so each row is taken as different.
        different = functools.partial(np.arange, len(table), dtype=np.uint64)

        def in_order() -> Iterator[np.ndarray]:
            for *_, rows in parts.named_rows(table):
                for part in clocks.parts_of(times, rows, {}, different, True, unheard):
                    yield part.rows[time_order(part.ticks, unheard)]

        return table, names, list(in_order())

    def _opened(self, source: TableSource, notes: Notes) -> tuple[TableSource, App]:
        """Something with a column for each signal, and the preset that fits it."""
        if isinstance(source, InputFile) and is_bus_log(source.path):
            source = BusLog(source.path, self.dbc, self.bus)
            for key in ("dbc", "bus") if source.has_frames else ():
                self._used(key, notes)
        elif isinstance(source, InputFile) and not is_parquet(source):
            source = decoded(source.written_in(self.encoding))
        if not self.app and isinstance(source, Text) and source.content.startswith(b"time_s,acc_x"):
            return source, _NO_APP  # our own names, which short logs should not pay a search for
        headers = headers_of(source)
        if self.app and self.app.fits(headers):
            app = self.app
            self._used("preset", notes)
        elif not isinstance(source, Grid) and (known := apps.recognised(tuple(headers))):
            app = known
            notes[f"files read as {app.name}"] = 1
        else:
            return source, _NO_APP
        if isinstance(source, Text):
            source = without_cut_line(source)  # an app may be killed while it writes
        if app.readings:
            wanted = {key: apps.among(spellings, headers) for key, spellings in app.readings}
            named = [header] if (header := self.columns.get(TIME)) else []
            wanted[TIME] = [*named, *app.mapping(headers).get(TIME, []), *SPELLINGS[TIME]]
            optional = {"unit": wanted.pop("unit")}
            readings = read_named(source, wanted, optional, [TIME], False, quantities={TIME: TIME})
            times = clocks.read_times(readings, "s", self.date_order, True, Counter())
            source = Pivot(readings, times.ticks)
        return source, app

    def _mapped(
        self, source: TableSource, notes: Notes, whole: bool, others: bool = False
    ) -> _Mapped:
        source, app = self._opened(source, notes)
        columns, settings = self.columns, self.units
        platform = self.platform or self.table_platform
        try:
            table = self._table(source, columns, app, whole, others)
            if any(columns.values()):
                self._used(COLUMNS, notes)
        except LayoutError as error:
            # A table in our own names needs no mapping, and the mapping's units are not its own.
            columns = dict.fromkeys(self._added) | {r: self.columns.get(r) for r in ROLES}
            apart = not self._is_given(COLUMNS)
            try:
                if app is not _NO_APP and not apart:
                    raise
                table = self._table(source, columns, app, whole, others)
            except LayoutError:
                raise self._with_advice(error, app) from None
            settings = {
                name: unit
                for name, unit in self.units.items()
                if unit == CATEGORY or (apart and self._is_given(f"units.{name}"))
            }
            platform = self.platform if apart else None
        for role in (role for role in ROLES if role in table):
            self._used(f"{COLUMNS}.{role}", notes)
        by_app = frozenset(name for name in table.names if not columns.get(name))
        return _Mapped(table, settings, platform, app, by_app, isinstance(source, Grid))

    def _table(
        self,
        source: TableSource,
        columns: Mapping[str, str | None],
        app: App,
        whole: bool,
        others: bool,
    ) -> Table:
        named = {name: [header] for name, header in columns.items() if header}
        roles = {role: named.pop(role) for role in ROLES if role in named}
        # A header that a setting names, or that is a channel itself, is not the app's to rename.
        taken = {plain(without_unit(h)) for h in (*columns.values(), *self._added) if h}
        theirs = {
            name: [h for h in headers if name in columns or plain(without_unit(h)) not in taken]
            for name, headers in (app.mapping(headers_of(source)) if app.columns else {}).items()
        }
        roles = {role: theirs.pop(role) for role in ROLES if role in theirs} | roles
        while True:
            table = self._columns(source, named, theirs, roles if whole else {}, others, app)
            # An app writes a column for a reading that the vehicle never gave. Try its next.
            empty = [
                name
                for name, headers in theirs.items()
                if whole and len(headers) > 1 and name not in named and table.is_empty(name)
            ]
            if not empty:
                return table
            theirs |= {name: theirs[name][1:] for name in empty}

    def _columns(
        self,
        source: TableSource,
        named: Mapping[str, list[str]],
        theirs: Mapping[str, list[str]],
        roles: Mapping[str, list[str]],
        others: bool,
        app: App,
    ) -> Table:
        def spelt(names: list[str]) -> dict[str, list[str]]:
            return {name: [*theirs.get(name, ()), *SPELLINGS.get(name, [name])] for name in names}

        names = [] if self.rate_hz else [TIME]
        names += SENSORS["acc"] if not self._added and not self.other_columns else []
        needed = spelt([*names, *([] if self.channels_may_differ else self._added)]) | dict(named)
        optional = spelt([name for name in (*SPELLINGS, *self._added) if name not in needed])
        numeric = [name for name in (*needed, *optional) if self.units.get(name) != CATEGORY]
        if others:
            optional |= spelt([name for name in (*theirs, *KNOWN) if name not in needed])
        quantities = {name: quantity_of(name) for name in (*needed, *optional)}
        texts = [name for name in (*needed, *self._added) if self.units.get(name) == CATEGORY]
        return read_named(
            source,
            needed,
            optional | dict(roles),
            numeric,
            own_names=False,
            others=others,
            quantities=quantities,
            texts=texts,
            may_repeat=app is not _NO_APP,
        )

    def _with_advice(self, error: LayoutError, app: App) -> LayoutError:
        if not error.missing:
            return error
        words = [f"{'+' * (n not in SPELLINGS)}data.columns.{n}=HEADER" for n in error.missing]
        advice = f"name the right ones: {shlex.join(words[:3])}{' ...' if words[3:] else ''}"
        if TIME in error.missing:
            advice = f"Without times, state data.rate_hz. Otherwise {advice}"
        advice = advice[0].upper() + advice[1:]
        if self.app and app is not self.app and self._is_given("preset"):
            marks = ", ".join(spellings[0] for spellings in self.app.marks)
            advice = f"data.preset is for tables with the headers {marks[:200]}."
        return LayoutError(f"{error} {advice}")

    def _signals(
        self, mapped: _Mapped, notes: Notes
    ) -> tuple[dict[str, np.ndarray | Categories], dict[str, str], list[str]]:
        """The channels as the table has them, their units, and those whose unit nothing states."""
        table, found = mapped.table, dict.fromkeys([*AXES, *self._added], AS_RECORDED)
        numeric = [name for name in found if name in table and mapped.units.get(name) != CATEGORY]
        signals: dict[str, np.ndarray | Categories] = {}
        assumed = []
        for name, values in zip(numeric, table.numbers(numeric), strict=True):
            unit, stated = self._unit(mapped, name, notes)
            found[name] = unit or AS_RECORDED
            assumed += [] if stated else [name]
            if name not in AXES or not np.isnan(values).all():
                signals[name] = (-values if self._is_reversed(mapped, name) else values).astype(
                    "f4"
                )
        for name in (name for name in self._added if name in table and name not in numeric):
            signals[name], found[name] = table.categories(name, str.casefold), CATEGORY
            self._used(f"units.{name}", notes)
        return signals, found, assumed

    def _is_reversed(self, mapped: _Mapped, name: str) -> bool:
        """A minus before a header reverses the sign of its values."""
        header = mapped.table.headers[name]
        if name in mapped.by_app:
            spellings = (s for s in mapped.app.columns.get(name, ()) if apps.among([s], [header]))
            named = next(spellings, "")
        else:
            named = self.columns[name] or ""
        return named.startswith("-") and not header.startswith("-")

    def _unit(self, mapped: _Mapped, name: str, notes: Notes) -> tuple[str | None, bool]:
        """A column's unit, and whether the file, its app or the user states it."""
        table, quantity = mapped.table, quantity_of(name)
        key = name if mapped.units.get(name) else sensor_of(name)
        setting, stated = mapped.units.get(key), table.stated_unit(name, quantity)
        if (
            name == TIME
            and table.headers[TIME] == "time_s"
            and setting
            and self._is_given("units.time")
        ):
            stated = table.units.get(TIME)  # our name for the column, whatever its unit
        given = bool(setting) and self._is_given(f"units.{key}")
        if setting and stated and (setting == AS_RECORDED or not units.is_unit(stated)):
            stated = None  # such as the OBD in `Speed (OBD)`
        usual = mapped.app.unit(name) if name in mapped.by_app else None
        if usual and not given and not (stated and units.factor(stated, usual)):
            return usual, mapped.app is not self.app or self._is_given("preset")
        if given:
            if stated and units.factor(stated, str(setting)) != 1:
                raise UserError(
                    f"{table.where} states {name} in {stated}, but data.units.{key} is {setting}. "
                    "Leave the setting out, or correct the file."
                )
            self._used(f"units.{key}", notes)
        return stated or setting, bool(stated) or given

    def _has_ios_signs(self, mapped: _Mapped, notes: Notes) -> bool:
        table, platform = mapped.table, mapped.platform
        if not (headers := [table.headers[axis] for axis in SENSORS["acc"] if axis in table]):
            return False
        shown = "ios" if any(map(CORE_MOTION.search, headers)) else mapped.app.platform
        if shown and self.platform not in (None, shown):
            raise UserError(
                f"{table.where} has {'iOS' if shown == 'ios' else 'Android'}'s headers, but "
                f"data.platform is {self.platform}."
            )
        if platform and platform == self.platform:
            self._used("platform", notes)
        # A model that was trained through a mapping keeps the signs that it learned.
        return ((shown or platform) if "acc_x" in mapped.by_app else (platform or shown)) == "ios"

    def _times(self, mapped: _Mapped, whole: bool, notes: Notes) -> clocks.Times:
        if TIME not in (table := mapped.table):
            assert self.rate_hz
            self._used("rate_hz", notes)
            return clocks.Times(np.arange(len(table), dtype=float), 1 / self.rate_hz)
        unit = None if table.holds_times(TIME) else self._unit(mapped, TIME, notes)[0]
        if unit:
            require_unit(TIME, unit, table.where)
        return clocks.read_times(table, unit, self.date_order, whole, notes)


def _rate_hz(time_s: np.ndarray, channels: Mapping[str, np.ndarray | Categories]) -> float:
    """That of the rows or, if each channel has rows of its own, that of the fastest channel."""
    rates_hz = []
    for values in channels.values():
        present = values.codes >= 0 if isinstance(values, Categories) else ~np.isnan(values)
        if np.count_nonzero(present) > 0.9 * len(present):
            return true_rate_hz(time_s)
        if present.sum() > 0.02 * len(time_s):
            rates_hz.append(true_rate_hz(time_s[present]))
    return max(rates_hz, default=0) or true_rate_hz(time_s)
