"""Where recordings come from: readers of a file format, and simulators."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import pandas as pd
from pydantic import NonNegativeInt

from datamodules.errors import Refuse, UserError, stop
from datamodules.recognition import Guess
from datamodules.recordings import Dataset, Notes, Recording
from datamodules.settings import Component, build_component, find_component
from datamodules.tables.blocks import is_long
from datamodules.tables.files import InputFile, natural_order
from datamodules.tables.heads import Head

ORDINARY = "ordinary"  # a key of the `data` section: a second folder, beside the source


class Source(Component):
    """The `data` section of the config."""

    simulated: ClassVar[bool] = False

    def settled(self, notes: Notes) -> Source:
        """This source with whatever it leaves open, such as its columns, settled by its files."""
        return self

    @abstractmethod
    def load(self, notes: Notes) -> Dataset:
        """The labelled recordings to train and test on."""

    @abstractmethod
    def reader(self) -> Reader:
        """What reads the input of a model trained on this source. It holds no path."""


class Piece(NamedTuple):
    """A file or an export that can be predicted apart from the rest of its input."""

    name: str
    size: int  # in bytes
    stamp: str  # which changes with the files, or with what `item` says of them
    item: Any  # plain data for `Reader.read_pieces`. None: `name` is read as an input

    @classmethod
    def of(cls, name: str, item: Any = None, *also: Path) -> Self:
        path = Path(name).expanduser()
        files = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
        states = [file.stat() for file in (*files, *also) if file.is_file()]
        stamp = repr([item, *((state.st_size, state.st_mtime_ns) for state in states)])
        size = sum(state.st_size for state in states)
        return cls(name, size, hashlib.sha256(stamp.encode()).hexdigest()[:16], item)


class Share(NamedTuple):
    """Some of the pieces of one input."""

    reader: Reader
    input: str  # as the user wrote it
    pieces: Sequence[Piece]

    @classmethod
    def of(cls, reader: Reader, name: str) -> Self:
        """All of them."""
        reader = reader.for_input(path := Path(name).expanduser())
        return cls(reader, name, reader.pieces(path) or [Piece.of(name)])


class Reader(Source):
    """A file format.

    Args:
        path: a file, a zip or a folder.
        encoding: of its text files, as Python names it. None: it is detected.
    """

    over_time: ClassVar[bool] = True  # whether rows are samples, as opposed to records
    labels_from: ClassVar[str] = "its labels"  # what training needs beside the data, for messages
    all_columns: ClassVar[Mapping[str, Any]] = {}  # the settings with which it reads all it can

    path: str | None = None
    encoding: str | None = None

    @classmethod
    def recognise(cls, heads: Sequence[Head], given: Mapping[str, Any]) -> Guess:
        """Whether some of these tables have this format. `given` are the user's own settings."""
        return Guess()

    @classmethod
    def from_preset(cls, preset: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that the content of a preset file stands for."""
        return dict(preset)

    @property
    def in_blocks(self) -> bool:
        """Whether a long table may be read a piece at a time."""
        return False

    @abstractmethod
    def read(self, path: Path, notes: Notes, refuse: Refuse = stop) -> Iterator[Recording]:
        """The recordings in a folder, a zip or a file, with their labels if those are at hand."""

    @abstractmethod
    def read_table(
        self, source: InputFile | pd.DataFrame, notes: Notes, whole: bool = True
    ) -> Iterator[Recording]:
        """The recordings in one table, or in a DataFrame that has the columns of the files.

        Unless `whole`, the rows are a part of a stream.
        """

    @abstractmethod
    def files(self, path: Path) -> list[InputFile]:
        """Every file that `read` may open."""

    def for_input(self, path: Path) -> Reader:
        """The one that reads this input, if it knows several formats."""
        return self

    def pieces(self, path: Path) -> list[Piece]:
        """What an input holds, without reading it. None: it must be read as a whole."""
        return []

    def read_pieces(
        self, items: Sequence[Any], notes: Notes, refuse: Refuse
    ) -> Iterator[Recording]:
        """What `read` gives of the pieces with these items."""
        raise NotImplementedError

    def reads_in_blocks(self, source: Path | pd.DataFrame) -> bool:
        """Whether this is a long table that it can read a piece at a time."""
        return self.in_blocks and is_long(source)

    def reader(self) -> Reader:
        return self.model_copy(update={"path": None, "encoding": None})

    def with_settings(self, changes: Mapping[str, Any]) -> Reader:
        """This format with other settings, such as a column mapping, in place of the saved ones."""
        return self.check({"kind": self.kind, **changes}, "data") if changes else self

    def describe(self) -> str:
        """For the model card: what it assumes of a file that does not say."""
        return ""

    def require_settings_used(self, notes: Notes) -> None:
        """After reading, with the notes that it left: refuse a setting that had no effect."""

    @property
    def location(self) -> Path:
        if self.path is None:
            raise UserError(f"data={self.kind} needs its files: add data.path=FOLDER.")
        return Path(self.path).expanduser()

    @property
    def folds_file(self) -> Path | None:
        folds = (self.location if self.location.is_dir() else self.location.parent) / "folds.csv"
        return folds if folds.is_file() else None

    def load(self, notes: Notes) -> Dataset:
        path = self.location
        found = list(self.read(path, notes))
        self.require_settings_used(notes)
        labelled = [recording for recording in found if recording.events is not None]
        if not labelled:
            raise UserError(
                f"None of the {len(found)} recordings in {path} has a label. Training needs "
                f"{self.labels_from} (see docs/data.md)."
            )
        if any(recording.group is None for recording in labelled):
            raise UserError(
                f"{path} needs a column group: the person or vehicle of each recording."
            )
        notes["recordings without labels left out"] += len(found) - len(labelled)
        labelled.sort(key=lambda recording: natural_order(recording.name))
        return Dataset(labelled, self.folds_file)


class Simulator(Source):
    """Seeded data that needs no download."""

    simulated: ClassVar[bool] = True
    seed: NonNegativeInt

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Write the data in the format of `reader()`."""


def merged(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings, of which the `changes` win."""
    found = dict(settings)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(found.get(key), Mapping)
        found[key] = merged(found[key], value) if nested else value
    return found


def read_preset(path: Path) -> dict[str, Any]:
    import yaml

    try:
        preset = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except FileNotFoundError:
        raise UserError(f"{path} does not exist. Check data.preset.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not YAML: {' '.join(str(error).split())[:300]}.") from None
    if not isinstance(preset, dict):
        raise UserError(f"{path} holds no settings. `roadzoo inspect --save` writes an example.")
    return preset


def with_preset(values: Mapping[str, Any], kind: str) -> dict[str, Any]:
    """The settings, over those of the file that `preset` names. `kind` is the default."""
    values = dict(values)
    if not (path := values.pop("preset", None)):
        return values
    preset = read_preset(Path(path).expanduser())
    kind = preset.pop("kind", values.get("kind", kind))
    if values.setdefault("kind", kind) != kind:
        raise UserError(f"{path} is a preset for data={kind}, not data={values['kind']}.")
    settings = find_component(kind, "data", "datamodules.readers").from_preset(preset)
    return merged(merged(values, settings), _stated(values))


def _stated(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without the settings that are left empty."""
    found = {key: value for key, value in values.items() if value not in (None, [], ())}
    return {key: _stated(v) if isinstance(v, Mapping) else v for key, v in found.items()}


def build_source(values: Mapping[str, Any]) -> Source:
    values = with_preset(values, "")
    values.pop(ORDINARY, None)
    source: Source = build_component(
        values, "data", "datamodules.readers", "datamodules.simulators"
    )
    return source
