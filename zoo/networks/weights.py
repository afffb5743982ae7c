"""Where a published network's weights come from."""

import pickle
from pathlib import Path

import safetensors.torch
import timm
import torch

from datamodules.errors import UserError

# timm lacks these. Each is torchvision's network of that name, with these weights.
TORCHVISION = dict.fromkeys(["alexnet", "squeezenet1_1", "shufflenet_v2_x1_0"], "IMAGENET1K_V1")

_HUB_FILE = "model.safetensors"
_PICKLES = (".pt", ".pth", ".bin", ".ckpt")


def check_name(name: str) -> None:
    """timm would follow a name such as `hf-hub:...` to a stranger's config."""
    architecture, _, tag = name.partition(".")
    known = timm.is_model(architecture) and (not tag or name in timm.list_pretrained(name))
    if not known and name not in TORCHVISION:
        raise UserError(f"timm has no network {name!r}. See timm.list_pretrained().")


def licence(name: str, published: bool) -> str:
    if not published:
        return f"{name} started from a file of the author's, whose licence is not known here."
    if name in TORCHVISION:
        terms = "torchvision, whose code is under BSD-3-Clause"
    else:
        stated = getattr(timm.get_pretrained_cfg(name), "license", None)
        terms = f"timm, which gives their licence as {stated or 'not stated'}"
    return f"The weights of {name} come from {terms}. ImageNet's own terms allow research use."


def find_weights(name: str, weights: str) -> Path:
    """`weights` is `imagenet`, a file, or a folder with a file named after each network."""
    if weights == "imagenet":
        return _from_torchvision(name) if name in TORCHVISION else _from_hub(name)
    path = Path(weights).expanduser()
    if path.is_dir():
        named = [path / f"{name}{suffix}" for suffix in (".safetensors", *_PICKLES)]
        path = next(filter(Path.is_file, named), named[0])
    if not path.is_file():
        raise UserError(f"model.weights={path} is no file. Give a file, imagenet or none.")
    return path


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        if path.suffix in _PICKLES:
            state = torch.load(path, map_location="cpu", weights_only=True)
            return dict(state.get("state_dict", state))
        return safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError):
        raise UserError(f"{path} is neither a whole safetensors file nor a state dict.") from None


def _from_hub(name: str) -> Path:
    import huggingface_hub

    repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    if not repository:
        raise UserError(f"timm has no weights for {name}. Set model.weights=FILE or none.")
    # A tagged checkpoint does not change, so a cached one needs no connection.
    if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, _HUB_FILE), str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, _HUB_FILE))
    except Exception as error:  # the Hub's client raises those of its HTTP library too
        url = f"https://huggingface.co/{repository}/resolve/main/{_HUB_FILE}"
        raise _unreachable(name, url, error) from None


def _from_torchvision(name: str) -> Path:
    import torchvision

    url = torchvision.models.get_model_weights(name)[TORCHVISION[name]].url
    try:
        torch.hub.load_state_dict_from_url(url, progress=False, check_hash=True, weights_only=True)
    except (OSError, RuntimeError) as error:
        raise _unreachable(name, url, error) from None
    return Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])


def _unreachable(name: str, url: str, error: Exception) -> UserError:
    return UserError(
        f"The ImageNet weights of {name} cannot be downloaded ({type(error).__name__}). Fetch "
        f"{url} elsewhere and set model.weights=FILE, or set model.weights=none to start from "
        "random weights."
    )
