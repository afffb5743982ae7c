"""Published networks: their shape as stages of blocks, and their weights."""

import pickle
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torch
from torch import nn

from datamodules.errors import UserError

_FILE = "model.safetensors"


class Pretrained:
    """The kept stages of a timm network, as blocks from the input side."""

    def __init__(self, name: str, stages: int | None) -> None:
        check_name(name)
        # Only the kept blocks are ever given memory.
        with torch.device("meta"):
            self._whole: Any = timm.create_model(name, num_classes=0)
        every = _stages(self._whole, name)
        if (stages or 0) > len(every):
            raise UserError(f"model.stages={stages}: {name} has {len(every)} stages.")
        self.name = name
        self.blocks = [block for stage in every[:stages] for block in stage]
        for module in nn.Sequential(*self.blocks).to_empty(device="cpu").modules():
            if reset := getattr(module, "reset_parameters", None):
                reset()

    def load(self, weights: str) -> None:
        """`weights` is `imagenet`, `none`, or a file in the publisher's layout."""
        if weights == "none":
            return
        path = self._download() if weights == "imagenet" else Path(weights).expanduser()
        published = _read_weights(path)
        kept = {key: value for key, value in self._whole.state_dict().items() if not value.is_meta}
        for key, value in kept.items():
            if key in published and published[key].shape == value.shape:
                value.copy_(published[key])
            elif not key.endswith("num_batches_tracked"):
                raise UserError(f"{path} does not hold weights of {self.name}: {key} does not fit.")

    def _download(self) -> Path:
        import huggingface_hub

        repository = self._whole.pretrained_cfg.get("hf_hub_id")
        if not repository:
            raise UserError(f"timm has no weights for {self.name}. Set model.weights=FILE or none.")
        # A tagged checkpoint does not change, so a cached one needs no connection.
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, _FILE), str):
            return Path(cached)
        try:
            return Path(huggingface_hub.hf_hub_download(repository, _FILE))
        except Exception as error:  # the Hub's client raises those of its HTTP library too
            raise UserError(
                f"The ImageNet weights of {self.name} cannot be downloaded "
                f"({type(error).__name__}). Fetch https://huggingface.co/{repository}/resolve/main/"
                f"{_FILE} elsewhere and set model.weights=FILE, or set model.weights=none to start "
                "from random weights."
            ) from None


def check_name(name: str) -> None:
    """timm would follow a name such as `hf-hub:...` to a stranger's config."""
    architecture, _, tag = name.partition(".")
    if not timm.is_model(architecture) or (tag and not timm.list_pretrained(name)):
        raise UserError(f"timm has no network {name!r}. See timm.list_pretrained().")


def _stages(network: nn.Module, name: str) -> list[list[nn.Module]]:
    if not isinstance(network, timm.models.EfficientNet):
        raise UserError(f"{name} is no EfficientNet, the family that roadzoo can cut into stages.")
    stages = [list(stage.children()) for stage in network.blocks]
    stages[0].insert(0, nn.Sequential(network.conv_stem, network.bn1))
    stages[-1].append(nn.Sequential(network.conv_head, network.bn2))
    return stages


def _read_weights(path: Path) -> dict[str, torch.Tensor]:
    if not path.is_file():
        raise UserError(f"model.weights={path} is no file. Give a file, imagenet or none.")
    try:
        if path.suffix in (".pt", ".pth", ".bin", ".ckpt"):
            state = torch.load(path, map_location="cpu", weights_only=True)
            return dict(state.get("state_dict", state))
        return safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError):
        raise UserError(f"{path} is neither a whole safetensors file nor a state dict.") from None
