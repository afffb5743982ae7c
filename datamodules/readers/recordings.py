"""A user's own recordings: an index table, app exports, or plain tables with a time column."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from datamodules import units
from datamodules.errors import Refuse, UserError, stop
from datamodules.readers import apps, exports, listing, log_headers
from datamodules.readers.apps import ROLES, App
from datamodules.readers.discovery import find_channels
from datamodules.readers.logs import COLUMNS, SPELLINGS, Logs
from datamodules.recognition import Fit, Guess
from datamodules.recordings import CATEGORY, READ_WITH, Notes, Recording
from datamodules.signals import CONTROLS, KNOWN, SENSORS, TIME, require_unit, sensor_of
from datamodules.sources import Piece, Reader
from datamodules.tables.blocks import is_long
from datamodules.tables.bus import databases_for
from datamodules.tables.files import InputFile, is_bus_log, list_tables, tables_beside
from datamodules.tables.headers import plain
from datamodules.tables.heads import Head
from datamodules.tables.prefetch import prefetched
from datamodules.tables.text import LayoutError
from datamodules.units import AS_RECORDED

# Settings that describe one user's files, and that a model therefore forgets.
_NOT_REMEMBERED: dict[str, Any] = {"platform": None, "encoding": None, "dbc": (), "bus": None}
_SINGLE = (*_NOT_REMEMBERED, "rate_hz", "date_order", "app")


class Recordings(Logs):
    """Logs and exports: one, a folder of them, or those that an index table lists."""

    labels_from = (
        "a recordings.csv with path, group and label, or data.columns.group and data.columns.label"
    )
    all_columns: ClassVar[Mapping[str, Any]] = {"other_columns": True}

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        index = next((head.file.path for head in heads if "path" in map(plain, head.headers)), None)
        if index and listing.find_index(index):
            listed = (entry.path for entry in listing.entries(index) if entry.path.exists())
            heads = [Head.of(f) for path in islice(listed, 1) for f in list_tables(path)]
        app = given.get("app") and App.check(given["app"], "data.preset")
        for head in heads:
            known = apps.recognised(tuple(head.headers)) or (app and app.fits(head.headers))
            if known or is_bus_log(head.file.path):
                return Guess(Fit.SURE)
        if exports.is_export([head.file for head in heads]):
            return Guess(Fit.SURE)
        columns = max(map(log_headers.guess, heads), key=len, default={})
        if not index and heads:
            columns |= log_headers.guess_roles(heads[0])
        named = given.get(COLUMNS, {}).values()
        columns = {name: header for name, header in columns.items() if header not in named}
        if given.get("rate_hz"):
            columns.pop(TIME, None)
        ours = any("accx" in map(plain, head.headers) for head in heads)
        fit = Fit.SURE if index or ours or "acc_x" in columns else Fit.FALLBACK
        return Guess(fit, {COLUMNS: columns})

    @classmethod
    def from_preset(cls, preset: Mapping[str, Any]) -> dict[str, Any]:
        """Its columns and units serve the tables that have its headers, and need not be used."""
        app = {key: value for key, value in preset.items() if key in App.model_fields}
        settings = {key: value for key, value in preset.items() if key not in app}
        return settings | ({"app": App.check(app, "data.preset").plain()} if app else {})

    @property
    def in_blocks(self) -> bool:
        """A piece of a table does not show which rows belong together."""
        return not any(self.columns.get(r) or (self.app and r in self.app.columns) for r in ROLES)

    def describe(self) -> str:
        taken = [f"{name} in {u}" for name, u in self.units.items() if u and u != CATEGORY]
        taken += ["acceleration with iOS's sign"] if self.table_platform == "ios" else []
        if not taken:
            return ""
        return (
            f"Unless a plain table states otherwise, it is read as in training: {', '.join(taken)}."
        )

    def require_settings_used(self, notes: Notes) -> None:
        reasons = {
            COLUMNS: "no plain table has those headers",
            "rate_hz": "every table has a time column",
            "platform": "no file holds acceleration whose sign is in doubt",
            "preset": "no table has its headers",
            **dict.fromkeys(["dbc", "bus"], "no file holds raw CAN frames"),
            **{f"{COLUMNS}.{role}": "no plain table has that header" for role in ROLES},
        }
        for key in filter(self._is_given, self._settings):
            if not notes[f"{READ_WITH} {self._spelt(key)}"]:
                name = key.removeprefix("units.")
                reason = reasons.get(key, f"no plain table has numbers that are read as {name}")
                raise UserError(f"{self._spelt(key)} has no effect: {reason}. Leave it out.")

    def reader(self) -> Reader:
        kept = {"path": None, **_NOT_REMEMBERED}
        return self.model_copy(update=kept | {"remembered": frozenset(self._settings) - {*kept}})

    def with_settings(self, changes: Mapping[str, Any]) -> Reader:
        """A new mapping replaces that of the time and the motion sensors, with their units."""
        if not changes:
            return self
        if unknown := changes.keys() - {COLUMNS, "units", *_SINGLE}:
            raise UserError(f"There is no setting data.{min(unknown)} for a trained model.")
        new, kept = self.check({"kind": self.kind, **changes}, "data"), self
        if new.columns.keys() & SPELLINGS.keys():
            columns = {name: self.columns[name] for name in self._added}
            own_units = {name: unit for name, unit in self.units.items() if name in columns}
            kept = self.model_copy(
                update={COLUMNS: columns, "units": own_units, "table_platform": None}
            )
        replaced = {axis: None for sensor in new.units for axis in SENSORS.get(sensor, ())}
        merged = {
            COLUMNS: kept.columns | new.columns,
            "units": kept.units | replaced | new.units,
            **{key: getattr(new, key) or getattr(self, key) for key in _SINGLE},
            "remembered": self.remembered - new._settings.keys(),
        }
        new._check_units()
        return kept.model_copy(update=merged)

    def _check_units(self) -> None:
        for name, unit in self.units.items():
            if unit and unit not in (CATEGORY, AS_RECORDED):
                require_unit(name, unit, "The setting")

    def settled(self, notes: Notes) -> Reader:
        self._check_units()
        found: dict[str, Any] = {}
        if self.platform and any(self._plain_files()):
            found["table_platform"] = self.platform
        if self.other_columns:
            channels = find_channels(
                map(self._other_columns, self._plain_files()),
                notes,
                [*KNOWN, *CONTROLS] if self.channels_may_differ else [],
            )
            texts = {name: CATEGORY for name, text in channels.items() if text}
            found[COLUMNS] = self.columns | dict.fromkeys(channels)
            found["units"] = texts | {name: unit for name, unit in self.units.items() if unit}
            found["remembered"] = frozenset(f"units.{name}" for name in texts)
        return self.model_copy(update=found)

    def _plain_files(self) -> Iterator[InputFile]:
        for files in (
            list_tables(entry.path, self.encoding)
            for entry in listing.entries(self.location, self.encoding)
        ):
            if len(files) == 1 and not exports.is_export(files):
                yield files[0]

    def files(self, path: Path) -> list[InputFile]:
        if (index := listing.find_index(path)) is None:
            files = list_tables(path)
        else:
            listed = [
                entry.path for entry in listing.entries(path, self.encoding) if entry.path.exists()
            ]
            files = [InputFile.at(index[0]), *tables_beside(index[0], "^(events|folds)$")]
            files += [file for path in listed for file in list_tables(path)]
        logs = [file.path for file in files if is_bus_log(file.path)]
        databases = {path for log in logs for path in databases_for(log, self.dbc)}
        return files + [InputFile.at(path) for path in databases if path.is_file()]

    def read(self, path: Path, notes: Notes, refuse: Refuse = stop) -> Iterator[Recording]:
        yield from self.read_pieces(list(listing.entries(path, self.encoding)), notes, refuse)

    def pieces(self, path: Path) -> list[Piece]:
        entries = list(listing.entries(path, self.encoding))
        if [entry.path for entry in entries] == [path]:
            return []
        if len({entry.path for entry in entries}) < len(entries):  # reading says what is wrong
            return []
        # As an input of its own, a long table is read a block at a time.
        return [
            Piece.of(str(entry.path), entry if entry.index or not is_long(entry.path) else None)
            for entry in entries
        ]

    def read_pieces(
        self, items: Sequence[Any], notes: Notes, refuse: Refuse
    ) -> Iterator[Recording]:
        def read(entry: listing.Listed) -> tuple[list[Recording] | UserError, Notes]:
            its_notes: Notes = Counter()
            try:
                return _labelled(
                    self._one(entry.name, entry.path, its_notes), entry, its_notes
                ), its_notes
            except UserError as error:
                return error, Counter()

        def size(entry: listing.Listed) -> float:
            return entry.path.stat().st_size if entry.path.is_file() else np.inf

        seen: dict[tuple[Path, str], str] = {}
        for entry, (found, its_notes) in zip(items, prefetched(read, items, size), strict=True):
            notes.update(its_notes)
            if isinstance(found, UserError):
                refuse(found)
                continue
            for recording in found:
                if entry.index:
                    if twin := seen.get(key := (entry.index, recording.fingerprint())):
                        raise UserError(
                            f"{entry.index} lists one recording twice: {twin} and "
                            f"{recording.name}. Keep one."
                        )
                    seen[key] = recording.name
                yield recording

    def read_table(
        self, source: InputFile | pd.DataFrame, notes: Notes, whole: bool = True
    ) -> Iterator[Recording]:
        return iter(self._log("DataFrame", source, notes, whole))

    def _one(self, name: str, path: Path, notes: Notes) -> list[Recording]:
        files = list_tables(path, self.encoding)
        if len(files) == 1:
            try:
                found = self._log(name, files[0], notes)
                if found[0].signals or not exports.is_export(files):
                    return found
            except UserError as error:
                other = isinstance(error, LayoutError) and exports.is_export(files)
                if not other and not exports.is_side_by_side(files[0]):
                    raise
        if not exports.is_export(files):
            raise UserError(
                f"{path} holds {len(files)} tables, and is not one export of phyphox or Sensor "
                "Logger. Give one table, one export, or a folder of such."
            )
        recording, ios = exports.read_export(name, files, self.platform, notes)
        # An export states its units and its sign. A setting that agrees with them is no mistake.
        if ios == (self.platform == "ios"):
            self._used("platform", notes)
        for key, unit in {**recording.units, TIME: "s"}.items():
            if units.factor(self.units.get(sensor_of(key)) or "", unit) == 1:
                self._used(f"units.{sensor_of(key)}", notes)
        return [recording]


def _labelled(recordings: list[Recording], entry: listing.Listed, notes: Notes) -> list[Recording]:
    if entry.events and len(recordings) > 1:
        raise UserError(
            f"The clock of {entry.name} starts again, so the times of its events are ambiguous. "
            "Give each recording a file of its own."
        )
    end_s = recordings[0].time_s[-1]
    outside = [event for event in entry.events or () if event.start_s > end_s or event.end_s < 0]
    notes["events outside their recording"] += len(outside)
    listed = {"group": entry.group, "label": entry.label, "events": entry.events}
    stated: dict[str, Any] = {key: value for key, value in listed.items() if value is not None}
    return [replace(recording, **stated) for recording in recordings] if stated else recordings


COMPONENT = Recordings
