"""Features into a classifier. They come from an encoder, a network, or several side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from datamodules.errors import UserError
from datamodules.windows import InputSpec, Windows
from zoo.classifiers import FeatureModel, Labelled, build_classifier
from zoo.estimators import (
    Estimator,
    Extractor,
    FeatureSelection,
    Node,
    find_part,
    model_section,
    with_model,
)
from zoo.estimators.encoded import Encoded
from zoo.runtime.context import Context

_WINDOWS_AT_ONCE = 16_384


class Tabular(Estimator):
    classes: int

    def __init__(self, classifier: FeatureModel, sources: Sequence[Extractor]) -> None:
        self.classifier, self.sources = classifier, sources

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        if config["classifier"]["kind"] == "none":
            classifier = build_classifier(model_section(config), "model")
        elif config["model"]["estimator"] == "tabular":
            raise UserError(
                "This model is a classifier itself. classifier= takes the features of a network, "
                "or of model=handcrafted."
            )
        else:
            classifier = build_classifier(config["classifier"], "classifier")
        others = FeatureSelection.check(config["features"], "features").others
        shared = {"features": config["features"]}
        configs = [config, *(with_model(config, name) | shared for name in others)]
        if config["features"]["keep"] and all(c["model"]["estimator"] == "neural" for c in configs):
            raise UserError("features.keep thins an encoder's features, not those of a network.")
        return cls(classifier, [_extractor(source) for source in configs])

    @property
    def name(self) -> str:
        return str(self.classifier.settings.kind)

    @property
    def children(self) -> Sequence[Extractor]:
        return self.sources

    @property
    def needs_validation(self) -> bool:
        networks = any(not isinstance(source, Encoded) for source in self.sources)
        return networks or self.classifier.needs_validation

    def training_samples(self) -> list[str]:
        return self.classifier.training_samples()

    @property
    def device(self) -> str:
        return self.sources[0].device

    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        self.classes = train.classes
        sources = {s: context.child(f"source{n}", not n) for n, s in enumerate(self.sources)}
        for source, inner in sources.items():
            source.fit_features(train, validation, inner)
        with context.progress.bar("Features"):
            known, unseen = self._known(train), Labelled(self.embed(validation), validation)
        alone = all(isinstance(source, Encoded) for source in self.sources)
        scores = self.classifier.fit(known, unseen, context.child("classifier", alone))
        if context.refits(getattr(self.classifier.settings, "refit", False)):
            if [s for s, inner in sources.items() if s.refit_features(train, validation, inner)]:
                del known, unseen
                self.classifier.refit(self._known(train.join(validation)), context)
            else:
                self.classifier.refit(known.join(unseen), context)
        return scores

    def _known(self, train: Windows) -> Labelled:
        return Labelled(
            _beside([source.training_features(train) for source in self.sources]), train
        )

    def predict(self, windows: Windows) -> np.ndarray:
        parts = windows.parts(_WINDOWS_AT_ONCE)
        return np.concatenate([self.classifier.predict(self.embed(part)) for part in parts])

    def save(self, folder: Path) -> Node:
        self.classifier.save(folder)
        children = []
        for number, source in enumerate(self.sources):
            _folder(folder, number).mkdir(exist_ok=True)
            children.append(source.save(_folder(folder, number)))
        params = {"classifier": self.classifier.settings.plain(), "classes": self.classes}
        return Node(kind="tabular", params=params, children=tuple(children))

    @classmethod
    def load(cls, node: Node, folder: Path, signals: InputSpec, device: str) -> Self:
        sources = [
            find_part(child.kind, Extractor).load(child, _folder(folder, number), signals, device)
            for number, child in enumerate(node.children)
        ]
        estimator = cls(build_classifier(node.params["classifier"], "classifier"), sources)
        estimator.classes = node.params["classes"]
        estimator.classifier.load(folder, estimator.classes)
        return estimator

    def describe(self) -> str:
        sources = " Also ".join(source.describe_features() for source in self.sources)
        return f"{self.classifier.describe()} on {sources}"

    def embed(self, windows: Windows) -> np.ndarray:
        return _beside([source.features(windows) for source in self.sources])


def _beside(features: list[np.ndarray]) -> np.ndarray:
    return features[0] if len(features) == 1 else np.concatenate(features, axis=1)


def _extractor(config: Mapping[str, Any]) -> Extractor:
    """Of a model that is a classifier on an encoder, only the encoder is used."""
    kind = config["model"]["estimator"]
    extractor: Extractor = find_part(
        "encoded" if kind == "tabular" else kind, Extractor
    ).from_config(config)
    return extractor


def _folder(folder: Path, number: int) -> Path:
    return folder / f"source{number}" if number else folder


COMPONENT = Tabular
