"""Input in roadzoo's own names and units, for a model that was trained on another format."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.errors import Refuse, UserError, stop
from datamodules.readers.recordings import Recordings
from datamodules.recognition import Fit
from datamodules.recordings import CATEGORY, Notes, Recording
from datamodules.sources import Reader
from datamodules.tables.blocks import blocks
from datamodules.tables.files import InputFile
from datamodules.tables.heads import heads_of
from datamodules.tables.text import LayoutError
from datamodules.windows import InputSpec


def plain_reader(signals: InputSpec, may_differ: bool = False) -> Reader:
    """Of phone exports, and of tables with a column for each channel or, if they may, for some."""
    columns = dict.fromkeys(channel.name for channel in signals.channels)
    texts = {c.name: CATEGORY for c in signals.channels if c.categories is not None}
    return Recordings.check(
        {
            "kind": "recordings",
            "columns": columns,
            "units": texts,
            "channels_may_differ": may_differ,
        },
        "data",
    ).reader()


def with_plain_input(trained: Reader, signals: InputSpec, may_differ: bool = False) -> Reader:
    """What a ready model reads. It keeps no mapping or unit of its training files."""
    if not trained.over_time:
        return trained
    plain = plain_reader(signals, may_differ)
    if trained.kind == plain.kind:
        return plain
    return EitherFormat(kind=trained.kind, general=plain, trained=trained)


def for_any_vehicle(trained: Reader, signals: InputSpec) -> Reader:
    """Reads what `trained` does, and plain tables with any of the channels."""
    if not isinstance(trained, Recordings):
        return with_plain_input(trained, signals, may_differ=True)
    columns = dict.fromkeys(channel.name for channel in signals.channels) | trained.columns
    return trained.model_copy(update={"columns": columns, "channels_may_differ": True})


class EitherFormat(Reader):
    """Reads each input in the format of the training data if it has that, and else as plain."""

    general: Reader
    trained: Reader

    def read(self, path: Path, notes: Notes, refuse: Refuse = stop) -> Iterator[Recording]:
        return self.for_input(path).read(path, notes, refuse)

    def files(self, path: Path) -> list[InputFile]:
        return self.for_input(path).files(path)

    def read_table(
        self, source: InputFile | pd.DataFrame, notes: Notes, whole: bool = True
    ) -> Iterator[Recording]:
        try:
            return iter(list(self.general.read_table(source, notes, whole)))
        except LayoutError as error:
            try:
                return iter(list(self.trained.read_table(source, notes, whole)))
            except LayoutError:
                raise error from None

    def reads_in_blocks(self, source: Path | pd.DataFrame) -> bool:
        if not self.general.reads_in_blocks(source):
            return False
        try:
            return any(self.general.read_table(next(blocks(source)), Counter(), False))
        except UserError:
            return False

    def with_settings(self, changes: Mapping[str, Any]) -> Reader:
        plain = self.general.with_settings(changes)
        try:
            trained = self.trained.with_settings(changes)
        except UserError:  # such as a mapping, which only plain tables have
            return plain
        return self.model_copy(update={"general": plain, "trained": trained})

    def require_settings_used(self, notes: Notes) -> None:
        self.general.require_settings_used(notes)

    def for_input(self, path: Path) -> Reader:
        heads = heads_of(path, self.trained.encoding)
        return self.trained if self.trained.recognise(heads, {}).fit >= Fit.LIKELY else self.general
