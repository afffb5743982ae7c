"""A finished run: `metrics.json` holds a checksum of each result, so that damage is found."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from datamodules.errors import UserError
from zoo.artifacts.manifest import CARD, MANIFEST, file_sha256, read_manifest
from zoo.reports.summary import Summary
from zoo.runs.run_folder import METRICS, MISSED, MODEL, OUT_OF_FOLD, PREDICTIONS, REPORT
from zoo.runtime.progress import Progress
from zoo.runtime.writing import write_json

_EARLIER_CARD = "earlier_card.md"
_MANIFEST, _CARD = f"{MODEL}/{MANIFEST}", f"{MODEL}/{CARD}"


def finish(folder: Path, summary: Summary) -> None:
    """The manifest has the checksums of the model's other files. The card may be edited."""
    results = _MANIFEST, PREDICTIONS, MISSED, OUT_OF_FOLD, REPORT
    names = [name for name in results if (folder / name).is_file()]
    content = summary.plain() | {"sha256": {name: file_sha256(folder / name) for name in names}}
    content["sha256"][METRICS] = _own_sha256(content)
    write_json(content, folder / METRICS)


def is_finished(folder: Path) -> bool:
    return (folder / METRICS).is_file() and not damaged_files(folder)


def damaged_files(folder: Path) -> list[Path]:
    """The results that are missing, or not as the run wrote them."""
    try:
        content = json.loads((folder / METRICS).read_bytes())
        recorded = Summary.model_validate(content).sha256
    except OSError, ValueError:
        return [folder / METRICS]
    if recorded and recorded.pop(METRICS, None) != _own_sha256(content | {"sha256": recorded}):
        return [folder / METRICS]
    if not (folder / MODEL).is_dir():
        return [folder / MODEL]
    try:
        weights = read_manifest(folder / MODEL).sha256
    except UserError:
        return [folder / _MANIFEST]
    recorded |= {f"{MODEL}/{name}": sha256 for name, sha256 in weights.items()}
    names = dict.fromkeys([*recorded, PREDICTIONS, REPORT, _CARD])
    return [folder / name for name in names if not _is_whole(folder / name, recorded.get(name))]


def reopen_if_damaged(folder: Path, progress: Progress) -> None:
    """Make a damaged run unfinished, so that it goes on from its checkpoints."""
    if (folder / METRICS).exists() and (damaged := damaged_files(folder)):
        progress.say(f"{damaged[0]} is missing or damaged, so the run's results are made again.")
        if (folder / _CARD).is_file():  # it may hold the user's own text
            shutil.copyfile(folder / _CARD, folder / _EARLIER_CARD)
        (folder / METRICS).unlink()


def _is_whole(path: Path, sha256: str | None) -> bool:
    if not path.is_file():
        return False
    if sha256:
        return file_sha256(path) == sha256
    # The card, and the results of releases before 0.3.0: text must not be cut, or hold zeros.
    text = path.read_bytes().replace(b"\r", b"")
    ending = {PREDICTIONS: b"\n", REPORT: b"</html>\n"}.get(path.name, b"")
    return bool(text) and text.endswith(ending) and b"\0" not in text


def _own_sha256(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
