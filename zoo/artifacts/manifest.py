"""The manifest: what a model folder holds, as JSON."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from pydantic import Field

from datamodules.errors import UserError
from datamodules.settings import Settings
from zoo.artifacts import ready
from zoo.artifacts.migrations import FORMAT_VERSION, migrate
from zoo.estimators import Node

MANIFEST, CARD, HUB = "manifest.json", "README.md", "hf://"


class Borrowed(Settings):
    """Tensors that one of a model's files lacks, since a published network has them."""

    file: str
    backbone: str  # with its tag on the Hub
    tensors: dict[str, str]  # for each of ours, its published name
    sha256: str  # of those tensors


class Manifest(Settings):
    format_version: int
    roadzoo_version: str
    simulated: bool  # whether the training data was
    context_s: float  # how far back a prediction looks
    reader: dict[str, Any]
    sampler: dict[str, Any]
    task: dict[str, Any]
    estimator: Node
    plain_input: bool = False  # whether it reads our own names and units, beside `reader`'s format
    borrowed: tuple[Borrowed, ...] = ()
    sha256: dict[str, str]  # of each of the estimator's files
    packages: dict[str, str] = Field(default_factory=dict)  # for each kind that a package adds


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        inner = folder / "model"
        others = f", or a ready model: {', '.join(ready.names())}" if ready.names() else ""
        advice = f"Give a run's model/ folder{others}."
        advice = f"Give {inner}." if (inner / MANIFEST).is_file() else advice
        raise UserError(f"{folder} is no model folder: it has no {MANIFEST}. {advice}")
    try:
        content = json.loads(path.read_text("utf-8"))
        newer = content["format_version"] > FORMAT_VERSION
        content = migrate(content)
    except AttributeError, ValueError, KeyError, TypeError:
        raise UserError(f"{path} is damaged, or was not written by roadzoo.") from None
    if newer:
        raise UserError(
            f"{folder} has format version {content['format_version']}, and this release reads up "
            f"to {FORMAT_VERSION}. Upgrade roadzoo."
        )
    manifest = Manifest.check(content, "manifest")
    files = [*manifest.sha256, *(borrowed.file for borrowed in manifest.borrowed)]
    if not all(re.fullmatch(r"(\w+/)*\w+\.\w+", name) for name in files):
        raise UserError(f"{path} is damaged: it lists a file outside its folder.")
    return manifest


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
