"""Weights that training left as they were published: left out of a folder, and fetched again."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import safetensors.torch
import torch

from datamodules.errors import UserError
from zoo.artifacts.manifest import Borrowed, Manifest, file_sha256
from zoo.estimators import Node
from zoo.networks.weight_files import read_weights
from zoo.networks.weights import check_name, find_weights

Tensors = Mapping[str, torch.Tensor]


def backbones(node: Node) -> Iterator[tuple[str, str]]:
    """The name of each pretrained network in a model, and where its weights came from."""
    network = node.params.get("network", {})
    if network.get("weights", "none") != "none":
        yield network["name"], network["weights"]
    for child in node.children:
        yield from backbones(child)


def leave_out(folder: Path, manifest: Manifest) -> Manifest:
    """Take every published tensor out of the folder's files. Returns the manifest for that."""
    borrowed = []
    for backbone in dict(backbones(manifest.estimator)):
        published = {_sha256([t]): key for key, t in _published(backbone).items() if t.ndim}
        for file in (name for name in manifest.sha256 if name.endswith(".safetensors")):
            state = safetensors.torch.load((folder / file).read_bytes())
            found = {key: published.get(_sha256([state[key]])) for key in sorted(state)}
            if same := {key: theirs for key, theirs in found.items() if theirs}:
                sha256 = _sha256([state.pop(key) for key in same])
                borrowed.append(Borrowed(file=file, backbone=backbone, tensors=same, sha256=sha256))
                (folder / file).write_bytes(safetensors.torch.save(state))
    return _describing(folder, manifest, borrowed)


def complete(folder: Path, manifest: Manifest, out: Path) -> Manifest:
    """Copy a model's files into `out`, with the borrowed tensors. Returns the manifest for that."""
    for file in manifest.sha256:
        (out / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / file, out / file)
    for borrowed in manifest.borrowed:
        published = _published(borrowed.backbone)
        found = {
            k: published[theirs] for k, theirs in borrowed.tensors.items() if theirs in published
        }
        if _sha256([found[key] for key in sorted(found)]) != borrowed.sha256:
            raise UserError(
                f"{find_weights(borrowed.backbone, 'imagenet')} does not hold the weights that "
                "this model was trained with. Delete it, so that it is fetched again."
            )
        state = safetensors.torch.load((out / borrowed.file).read_bytes())
        state |= {key: tensor.clone() for key, tensor in found.items()}  # two may be one tensor
        (out / borrowed.file).write_bytes(safetensors.torch.save(state))
    return _describing(out, manifest, [])


def _describing(folder: Path, manifest: Manifest, borrowed: Sequence[Borrowed]) -> Manifest:
    sha256 = {file: file_sha256(folder / file) for file in manifest.sha256}
    return manifest.model_copy(update={"sha256": sha256, "borrowed": tuple(borrowed)})


def _published(backbone: str) -> Tensors:
    check_name(backbone)
    try:
        path = find_weights(backbone, "imagenet")
    except UserError:
        raise UserError(
            f"This model needs the published weights of {backbone}, which cannot be downloaded. "
            "On a machine with internet, `roadzoo fetch NAME --out FOLDER` writes a complete model."
        ) from None
    return read_weights(path)


def _sha256(tensors: Sequence[torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(f"{tensor.dtype}{list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
