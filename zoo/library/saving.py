"""Saving a model that was trained outside a run."""

from os import PathLike
from pathlib import Path

from datamodules.errors import UserError
from zoo.artifacts.folder import save_model
from zoo.artifacts.manifest import CARD, MANIFEST, read_manifest
from zoo.inference.model import Model
from zoo.reports.pages import render
from zoo.runtime.writing import replacing, write_text


def save_with_card(model: Model, where: str | PathLike[str]) -> None:
    """An earlier model folder is replaced whole. A folder with anything else is refused."""
    folder = Path(where).expanduser().resolve()
    present = {path for path in folder.rglob("*") if path.is_file()}
    if (folder / MANIFEST).is_file():
        present -= {folder / name for name in (MANIFEST, CARD, *read_manifest(folder).sha256)}
    if present or folder.is_file() or folder == Path.cwd():
        raise UserError(f"{where} holds other files, or is in use. Name a new folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as partial:
        save_model(model, partial)
        write_text(render("unscored_card.md", model=model), partial / CARD)
