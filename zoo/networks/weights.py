"""The image networks that can be named, and where their ImageNet weights come from."""

from pathlib import Path
from typing import Any

import torch

from datamodules.errors import UserError
from zoo.networks import resnet
from zoo.networks.weight_files import from_hub, local_file, unreachable
from zoo.runtime.process import without

# timm lacks these. Each is torchvision's network of that name, with these weights.
TORCHVISION = dict.fromkeys(["alexnet", "squeezenet1_1", "shufflenet_v2_x1_0"], "IMAGENET1K_V1")


def imported_timm() -> Any:
    """Only when it is needed, since that takes as long as importing torch."""
    with without("wandb"):  # which timm looks for
        import timm
    return timm


def check_name(name: str) -> None:
    """timm would follow a name such as `hf-hub:...` to a stranger's config."""
    if name == resnet.NAME:
        return
    timm, (architecture, _, tag) = imported_timm(), name.partition(".")
    known = timm.is_model(architecture) and (not tag or name in timm.list_pretrained(name))
    if not known and name not in TORCHVISION:
        raise UserError(f"timm has no network {name!r}. See timm.list_pretrained().")


def licence(name: str, published: bool) -> str:
    if not published:
        return f"{name} started from a file of the author's, whose licence is not known here."
    if name in TORCHVISION:
        terms = "torchvision, whose code is under BSD-3-Clause"
    else:
        stated = getattr(imported_timm().get_pretrained_cfg(name), "license", None)
        terms = f"timm, which gives their licence as {stated or 'not stated'}"
    return f"The weights of {name} come from {terms}. ImageNet's own terms allow research use."


def find_weights(name: str, weights: str) -> Path:
    """`weights` is `imagenet`, a file, or a folder with a file named after each network."""
    if weights != "imagenet":
        return local_file(name, weights, "imagenet")
    if name in TORCHVISION:
        return _from_torchvision(name)
    if name == resnet.NAME:
        return from_hub(name, f"timm/{name}")
    if not (repository := getattr(imported_timm().get_pretrained_cfg(name), "hf_hub_id", None)):
        raise UserError(f"timm has no weights for {name}. Set model.weights=FILE or none.")
    return from_hub(name, repository)


def _from_torchvision(name: str) -> Path:
    import torchvision

    url = torchvision.models.get_model_weights(name)[TORCHVISION[name]].url
    try:
        torch.hub.load_state_dict_from_url(url, progress=False, check_hash=True, weights_only=True)
    except (OSError, RuntimeError) as error:
        raise unreachable(name, url, error) from None
    return Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
