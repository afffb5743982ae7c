"""The encoder of a Chronos forecasting model, as a backbone for patches of signals."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from pydantic import field_validator
from torch import nn

from datamodules.errors import UserError
from zoo.encoders import MapEncoder
from zoo.encoders.patches import PATCH
from zoo.networks.transfer import Transfer
from zoo.networks.weight_files import from_hub, local_file, read_weights

try:
    from chronos.chronos2.config import Chronos2CoreConfig
    from chronos.chronos2.model import Chronos2Model
    from chronos.chronos_bolt import ChronosBoltModelForForecasting
    from transformers import T5Config
except ImportError:
    raise UserError("model=chronos needs an extra: pip install 'roadzoo[chronos]'") from None


class Size(NamedTuple):
    d_model: int
    d_ff: int
    num_heads: int
    num_layers: int


_SECOND = "chronos-2"
# From each model's config.json, so that a model folder opens without the Hub.
SIZES = {
    "chronos-bolt-tiny": Size(256, 1024, 4, 4),
    "chronos-bolt-mini": Size(384, 1536, 8, 4),
    "chronos-bolt-small": Size(512, 2048, 8, 6),
    "chronos-bolt-base": Size(768, 3072, 12, 12),
    _SECOND: Size(768, 3072, 12, 12),
}
_SECOND_CONTEXT = 8192  # samples; the time that Chronos-2 is given is a share of it
_LEVELS = 2  # the planes with a signal's mean and deviation, which pass by every block
_REPEATS = 32


class Chronos(Transfer):
    reads = ("patches",)
    published = origin = "pretrained"

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if (name := name.removeprefix("amazon/")) not in SIZES:
            raise UserError(f"There is no Chronos model {name!r}. Choose from: {', '.join(SIZES)}.")
        return name

    def kept(self, encoder: MapEncoder) -> KeptChronos:
        return KeptChronos(self, *encoder.size)

    def weights_file(self) -> Path:
        if self.weights == self.published:
            return from_hub(self.name, f"amazon/{self.name}")
        return local_file(self.name, self.weights, self.published)

    def licences(self) -> list[str]:
        if self.weights == "none":
            return []
        return [f"The weights of {self.name} are Amazon's, under the Apache 2.0 licence."]


class KeptChronos:
    """The embedding, then a block for each kept layer. Maps are (n, planes, signals, tokens)."""

    plain = False

    def __init__(self, settings: Chronos, signals: int, patches: int) -> None:
        size, second = SIZES[settings.name], settings.name == _SECOND
        if (count := settings.stages or size.num_layers) > size.num_layers:
            raise UserError(f"model.stages={count}: {settings.name} has {size.num_layers} stages.")
        self._settings = settings
        self._whole = model = whole_model(size._replace(num_layers=count), second)
        layers: list[nn.Module] = [
            _SecondLayer(block) if second else _BoltLayer(block, size.num_heads, patches + 1)
            for block in model.encoder.block
        ]
        self.blocks = [_Embedding(model, second), *map(_OnTokens, layers)]
        self.blocks[-1] = nn.Sequential(self.blocks[-1], _Ending(model.encoder.final_layer_norm))
        self.shape = torch.Size([size.d_model + _LEVELS * _REPEATS, signals, patches])
        self.largest_map = size.d_ff * signals * (patches + 1)
        self._biased = [layer for layer in layers if isinstance(layer, _BoltLayer)]
        self._spread_bias()

    def __deepcopy__(self, _: object) -> Self:
        """A network's copy for inference loads nothing."""
        return self

    def load(self, weights: str) -> None:
        if weights == "none":
            return
        published = read_weights(path := self._settings.weights_file())
        for key, value in self._whole.state_dict().items():
            if key.startswith(("shared.", "input_patch", "encoder.block", "encoder.final")):
                if key not in published or published[key].shape != value.shape:
                    name = self._settings.name
                    raise UserError(f"{path} does not hold weights of {name}: {key} does not fit.")
                value.copy_(published[key])
        self._spread_bias()

    @torch.no_grad()
    def _spread_bias(self) -> None:
        """In T5, every layer uses the first one's bias for the distance between two tokens."""
        for layer in self._biased:
            first = self._whole.encoder.block[0].layer[0].SelfAttention
            first.relative_attention_bias.requires_grad_(False)
            layer.bias.copy_(first.compute_bias(*layer.bias.shape[2:]))


def whole_model(size: Size, second: bool) -> Any:
    """The library's model, with random weights."""
    forecast = {"input_patch_size": PATCH, "input_patch_stride": PATCH, "use_reg_token": True}
    forecast |= {"context_length": _SECOND_CONTEXT}
    config: dict[str, Any] = size._asdict() | {"d_kv": 64, "initializer_factor": 0.05}
    if second:
        outputs = {"output_patch_size": PATCH, "quantiles": [0.5], "use_arcsinh": True}
        return Chronos2Model(Chronos2CoreConfig(**config, chronos_config=forecast | outputs))
    config |= {"num_decoder_layers": 1, "decoder_start_token_id": 0}
    config["chronos_config"] = forecast | {"prediction_length": 1, "quantiles": [0.5]}
    return ChronosBoltModelForForecasting(T5Config(**config))


class _Embedding(nn.Module):
    """Patches to tokens. The model's register token follows the last."""

    def __init__(self, model: Any, second: bool) -> None:
        super().__init__()
        self.patches, self.special, self.second = model.input_patch_embedding, model.shared, second

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        values, present, levels = maps.movedim(1, 3).split([PATCH, PATCH, _LEVELS], dim=3)
        parts = [values, present]
        if self.second:
            time = torch.arange(-PATCH * values.shape[2], 0, device=maps.device) / _SECOND_CONTEXT
            parts = [time.view(-1, PATCH).expand_as(values), values.asinh(), present]
        tokens = self.patches(torch.cat(parts, dim=3))
        register = self.special.weight[1].expand_as(tokens[:, :, :1])
        tokens = torch.cat([tokens, register], dim=2)
        return torch.cat([tokens, torch.cat([levels, levels[:, :, :1]], dim=2)], 3).movedim(3, 1)


class _OnTokens(nn.Module):
    """Runs a layer on (n, signals, tokens, features)."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        tokens, levels = maps.movedim(1, 3).split([maps.shape[1] - _LEVELS, _LEVELS], dim=3)
        return torch.cat([self.layer(tokens), levels], dim=3).movedim(3, 1)


class _Ending(_OnTokens):
    """The last norm, without the register token. Repeated, the levels count beside the tokens."""

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        maps = super().forward(maps[..., :-1])
        return torch.cat([maps, maps[:, -_LEVELS:].repeat(1, _REPEATS - 1, 1, 1)], dim=1)


class _BoltLayer(nn.Module):
    """Attention within each signal."""

    bias: torch.Tensor

    def __init__(self, block: nn.Module, heads: int, tokens: int) -> None:
        super().__init__()
        self.block = block
        self.register_buffer("bias", torch.zeros(1, heads, tokens, tokens))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        series: torch.Tensor = self.block(tokens.flatten(0, 1), position_bias=self.bias)[0]
        return series.view_as(tokens)


class _SecondLayer(nn.Module):
    """Attention within each signal, then between the signals of one window."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.along, self.between, self.dense = block.layer

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        no_mask = tokens.new_zeros(1, 1, 1, 1)
        positions = torch.arange(tokens.shape[2], device=tokens.device)[None]
        series = self.along(tokens.flatten(0, 1), no_mask, positions)[0]
        # The library attends along the first axis, so the windows are laid end to end in time.
        by_signal = series.view_as(tokens).transpose(0, 1)
        mixed = self.between(by_signal.flatten(1, 2), no_mask)[0].reshape_as(by_signal)
        output: torch.Tensor = self.dense(mixed.transpose(0, 1))
        return output


COMPONENT = Chronos
