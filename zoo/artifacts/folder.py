"""The model folder: all that prediction needs, as data. Loading one runs none of its content."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, cast

from datamodules.errors import UserError
from datamodules.readers.plain import for_any_vehicle, with_plain_input
from datamodules.samplers import build_sampler
from datamodules.settings import plugins
from datamodules.sources import build_source
from zoo.artifacts import ready
from zoo.artifacts.manifest import CARD, HUB, MANIFEST, Manifest, file_sha256, read_manifest
from zoo.artifacts.migrations import FORMAT_VERSION
from zoo.estimators import Estimator, Node, load_estimator
from zoo.inference.model import Model
from zoo.runtime.progress import Progress
from zoo.runtime.writing import replacing, write_json, write_text
from zoo.tasks import Task, build_task
from zoo.version import __version__


def save_model(model: Model, folder: Path) -> None:
    folder.mkdir()
    node = model.estimator.save(folder)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        roadzoo_version=__version__,
        simulated=model.simulated,
        context_s=model.context_s,
        reader=model.reader.model_dump(mode="json", exclude={"path"}),
        sampler=model.sampler.plain(),
        task=model.task.plain(),
        estimator=node,
        sha256={path.relative_to(folder).as_posix(): file_sha256(path) for path in files},
    )
    content = manifest.plain()
    write_json(content | {"packages": _packages(content)}, folder / MANIFEST)


def _packages(content: dict[str, Any]) -> dict[str, str]:
    kinds = set(re.findall(r'"kind": "([^"]*)"', json.dumps(content)))
    added = {kind: point.dist for kind, point in plugins().items() if kind in kinds}
    return {kind: package.name for kind, package in added.items() if package}


def without_weights(folder: Path) -> Model:
    """A model that knows its input, but has no estimator. This needs no torch."""
    manifest = read_manifest(folder)
    for kind, package in manifest.packages.items():
        if kind not in plugins():
            raise UserError(f"{folder} needs the package {package[:80]}, for its {kind[:80]}.")
    sampler, none = build_sampler(manifest.sampler), cast(Estimator, None)
    reader = build_source(manifest.reader).reader()
    if manifest.plain_input:
        reader = with_plain_input(reader, sampler.measured, sampler.has_sensor_sets)
    elif sampler.has_sensor_sets:
        reader = for_any_vehicle(reader, sampler.measured)
    return Model(reader, sampler, build_task(manifest.task), none, manifest.simulated)


def load_model(where: str | PathLike[str], device: str, network: Any = None) -> Model:
    folder = locate(where)
    model, manifest = without_weights(folder), read_manifest(folder)
    _require_whole(folder, manifest)
    if device != "auto":  # which only a network needs to settle
        from zoo.runtime.devices import choose_device

        choose_device(device)
    node = manifest.estimator
    if network is not None:
        from zoo.networks.custom import with_module

        if '"kind":"custom"' not in node.model_dump_json():
            raise UserError(f"{folder} has no network of a user's own, so network= has no effect.")
        node = Node(**with_module(node.plain(), network))
    try:
        with _with_borrowed(folder, manifest) as whole:
            estimator = load_estimator(node, whole, model.sampler.fitted, device)
    except UserError:
        raise
    except Exception as error:  # each library has errors of its own for a file that is not its
        problem = f"{type(error).__name__}: {str(error)[:200]}"
        raise UserError(f"{folder / MANIFEST} does not fit its weights ({problem}).") from None
    return replace(model, estimator=estimator)


def copy_for_offline(folder: Path, out: Path) -> None:
    """A new, ordinary model folder, which borrows nothing."""
    from zoo.artifacts.borrowing import complete

    manifest = read_manifest(folder)
    _require_whole(folder, manifest)
    with replacing(out) as partial:
        partial.mkdir(parents=True)
        write_json(complete(folder, manifest, partial).plain(), partial / MANIFEST)
        shutil.copyfile(folder / CARD, partial / CARD)


def copy_with_task(folder: Path, task: Task, remark: str, out: Path) -> None:
    """As `copy_for_offline`, with another calibration, and a remark at the top of the card."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as partial:
        copy_for_offline(folder, partial)
        manifest = read_manifest(partial).model_copy(update={"task": task.plain()})
        write_json(manifest.plain(), partial / MANIFEST)
        write_text(remark + (partial / CARD).read_text("utf-8"), partial / CARD)


def locate(where: str | PathLike[str]) -> Path:
    # A Path has made hf:// into hf:/.
    if address := re.fullmatch(r"hf:/+(.*)", fspath(where)):
        from zoo.artifacts.hub import download

        return download(HUB + address[1])
    if (found := ready.find(where)) and Path(where, "model", MANIFEST).is_file():
        Progress().say(f"This is the ready model {where}. For your own run, give {where}/model.")
    return found or Path(where).expanduser()


def _require_whole(folder: Path, manifest: Manifest) -> None:
    for name, expected in manifest.sha256.items():
        if not (folder / name).is_file() or file_sha256(folder / name) != expected:
            raise UserError(f"{folder / name} is missing or damaged. Copy the model folder again.")


@contextmanager
def _with_borrowed(folder: Path, manifest: Manifest) -> Iterator[Path]:
    """The folder or, if it borrows weights, a complete copy for as long as loading takes."""
    if not manifest.borrowed:
        yield folder
        return
    from zoo.artifacts.borrowing import complete

    # Windows cannot delete a file that is still mapped.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as copy:
        complete(folder, manifest, Path(copy))
        yield Path(copy)
