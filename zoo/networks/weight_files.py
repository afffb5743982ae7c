"""Files of published weights: on the Hub, or given by the user."""

import pickle
from pathlib import Path

import safetensors.torch
import torch

from datamodules.errors import UserError

_HUB_FILE = "model.safetensors"
_PICKLES = (".pt", ".pth", ".bin", ".ckpt")


def local_file(name: str, weights: str, published: str) -> Path:
    """`weights` is a file, or a folder with a file named after each network."""
    path = Path(weights).expanduser()
    if path.is_dir():
        named = [path / f"{name}{suffix}" for suffix in (".safetensors", *_PICKLES)]
        path = next(filter(Path.is_file, named), named[0])
    if not path.is_file():
        raise UserError(f"model.weights={path} is no file. Give a file, {published} or none.")
    return path


def from_hub(name: str, repository: str) -> Path:
    import huggingface_hub

    # A published checkpoint does not change, so a cached one needs no connection.
    if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, _HUB_FILE), str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, _HUB_FILE))
    except Exception as error:  # the Hub's client raises those of its HTTP library too
        url = f"https://huggingface.co/{repository}/resolve/main/{_HUB_FILE}"
        raise unreachable(name, url, error) from None


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        if path.suffix in _PICKLES:
            state = torch.load(path, map_location="cpu", weights_only=True)
            return dict(state.get("state_dict", state))
        return safetensors.torch.load_file(path)
    except safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError:
        raise UserError(f"{path} is neither a whole safetensors file nor a state dict.") from None


def unreachable(name: str, url: str, error: Exception) -> UserError:
    return UserError(
        f"The pretrained weights of {name} cannot be downloaded ({type(error).__name__}). Fetch "
        f"{url} elsewhere and set model.weights=FILE, or set model.weights=none to start from "
        "random weights."
    )
