"""The kept part of a published network, for images of one size."""

from typing import Any, Self

import torch
from torch import nn

from datamodules.errors import UserError
from zoo.networks import resnet
from zoo.networks.stages import PLAIN_FAMILIES, other_blocks
from zoo.networks.weight_files import read_weights
from zoo.networks.weights import TORCHVISION, check_name, find_weights, imported_timm

_ENLARGEMENTS = (1, 2, 4, 8)


class _Undrawn(torch.overrides.TorchFunctionMode):
    """Layers draw no weights. On the meta device that would only import sympy, which is slow."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> object:
        if func is nn.init.kaiming_uniform_:
            return kwargs["tensor"]
        return func(*args, **kwargs or {})


class Pretrained:
    """`blocks` run from the input side and end in feature maps of `shape`, for one image."""

    def __init__(
        self, name: str, stages: int | None, size: tuple[int, int], blocks: int | None = None
    ) -> None:
        check_name(name)
        self.name, self._options = name, dict[str, Any]()
        with torch.device("meta"), _Undrawn():
            self._whole = self._create()
        family = PLAIN_FAMILIES.get(type(self._whole).__name__)
        self.plain = family is not None and all(map(_is_plain, self._whole.modules()))
        try:
            if family:
                if not self.plain:
                    self._whole = self._create()
                every = family(self._whole)
                self.blocks, count = [b for stage in every[:stages] for b in stage], len(every)
            else:
                self._options = _size_options(self._whole, size)
                self._whole = self._create()
                self.blocks, count = other_blocks(self._whole, stages, size)
            if (stages or 0) > count:
                raise UserError(f"model.stages={stages}: {name} has {count} stages.")
            if blocks and not family:
                raise UserError(f"{name} can be cut only after a stage: set model.blocks=null.")
            self.blocks = self.blocks[:blocks]
            if self.plain:
                _materialise(nn.Sequential(*self.blocks))
            self.shape, self.largest_map = self._fit_to(size)
        except (AssertionError, AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(
                f"{name} cannot be cut into stages for a {size[0]} x {size[1]} image: "
                f"{str(error)[:150]}. Try the encoder's image_side=224, or another network."
            ) from None

    def __deepcopy__(self, _: object) -> Self:
        """A network's copy for inference loads nothing, so it needs no second whole network."""
        return self

    def load(self, weights: str) -> None:
        """`weights` is `none`, or whatever `find_weights` takes, in the publisher's layout."""
        if weights == "none":
            return
        path = find_weights(self.name, weights)
        published = read_weights(path)
        if not self.plain:  # timm renames keys and resizes position embeddings
            try:
                source = {"state_dict": published}
                published = self._create(
                    pretrained=True, pretrained_cfg_overlay=source
                ).state_dict()
            except RuntimeError, KeyError:
                published = {}
        for key, value in self._whole.state_dict().items():
            if key in published and published[key].shape == value.shape:
                value.copy_(published[key])
            elif not value.is_meta and not key.endswith("num_batches_tracked"):
                raise UserError(f"{path} does not hold weights of {self.name}: {key} does not fit.")

    def _create(self, **options: Any) -> Any:
        if self.name in TORCHVISION:
            import torchvision

            return torchvision.models.get_model(self.name)
        if self.name == resnet.NAME:
            return resnet.ResNet()
        return imported_timm().create_model(self.name, num_classes=0, **self._options, **options)

    @torch.no_grad()
    def _fit_to(self, size: tuple[int, int]) -> tuple[torch.Size, int]:
        """Enlarge an image that is too small for the poolings. Also finds the largest map."""
        chain, sizes = nn.Sequential(*self.blocks).eval(), [3 * size[0] * size[1]]
        hooks = [
            module.register_forward_hook(lambda _, __, output: sizes.append(output.numel()))
            for module in chain.modules()
            if isinstance(module, nn.Conv2d | nn.Linear)
        ]
        for factor in _ENLARGEMENTS:
            enlarged = (max(size[0], factor * min(size)), max(size[1], factor * min(size)))
            try:
                shape = chain(torch.zeros(1, 3, *enlarged)).shape[1:]
                break
            except RuntimeError:
                if factor == _ENLARGEMENTS[-1]:
                    raise
        for hook in hooks:
            hook.remove()
        if factor > 1:
            self.blocks[0] = nn.Sequential(nn.Upsample(enlarged), self.blocks[0])
        return shape, max(sizes)


def _is_plain(module: nn.Module) -> bool:
    """Whether its parameters and buffers can all be initialised again."""
    holds = [*module.parameters(recurse=False), *module.buffers(recurse=False)]
    return not holds or isinstance(module, nn.Conv2d | nn.BatchNorm2d | nn.Linear)


def _materialise(kept: nn.Module) -> None:
    """Only the kept blocks are ever given memory: VGG's dense layers alone are half a gigabyte."""
    # `to_empty` would do, but from the meta device it imports SymPy, which takes half a second.
    for module in kept._apply(lambda own: torch.empty(own.shape, dtype=own.dtype)).modules():
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d | nn.Linear):
            module.reset_parameters()


def _size_options(network: Any, size: tuple[int, int]) -> dict[str, Any]:
    if type(network) is imported_timm().models.VisionTransformer:
        return {"dynamic_img_size": True, "dynamic_img_pad": True}
    return {"img_size": size} if network.pretrained_cfg.get("fixed_input_size") else {}
