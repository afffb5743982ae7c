"""The ready models: beside this file, a recipe `NAME.yaml` and a model folder `NAME/` for each.

Imports nothing heavy.
"""

import json
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Self

FOLDER = Path(__file__).parent
LISTING = "listing.json"
MOST_BYTES = 10_000_000  # of all together


@dataclass(frozen=True)
class Listing:
    """What `roadzoo list` shows of a ready model, and what `roadzoo ready check` compares."""

    about: str
    input: str
    score: str
    recipe_sha256: str
    probe_scores: list[float]  # of made-up windows, when it was built

    @classmethod
    def read(cls, name: str) -> Self:
        return cls(**json.loads((FOLDER / name / LISTING).read_text("utf-8")))


def names() -> list[str]:
    return sorted(path.parent.name for path in FOLDER.glob(f"[!.]*/{LISTING}"))


def find(where: str | PathLike[str]) -> Path | None:
    """The ready model of this name, unless a model folder here has the name too."""
    name = fspath(where)
    if name in names() and not Path(name, "manifest.json").exists():
        return FOLDER / name
    return None


def size_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
