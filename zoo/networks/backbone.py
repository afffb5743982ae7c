"""A window drawn as an image, read by the early stages of an ImageNet network."""

from pathlib import Path

from pydantic import PositiveInt, field_validator

from zoo.encoders import MapEncoder
from zoo.networks.pretrained import Pretrained
from zoo.networks.transfer import Transfer
from zoo.networks.weights import check_name, find_weights, licence


class Backbone(Transfer):
    published, origin = "imagenet", "ImageNet"

    blocks: PositiveInt | None

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        check_name(name)
        return name

    def kept(self, encoder: MapEncoder) -> Pretrained:
        return Pretrained(self.name, self.stages, encoder.size, self.blocks)

    def weights_file(self) -> Path:
        return find_weights(self.name, self.weights)

    def licences(self) -> list[str]:
        return [] if self.weights == "none" else [licence(self.name, self.weights == "imagenet")]


COMPONENT = Backbone
