"""The figures of a fitted model's parts: how each learned, and what it makes of the test fold."""

from dataclasses import replace
from functools import singledispatch

from datamodules.windows import Windows
from zoo.classifiers.boosting import Boosting
from zoo.encoders import ImageEncoder
from zoo.estimators import Part
from zoo.estimators.encoded import Encoded
from zoo.estimators.finetune import Finetune
from zoo.estimators.neural import Neural
from zoo.estimators.stacked import Stacked
from zoo.estimators.tabular import Tabular
from zoo.estimators.templates import Templates
from zoo.reports.figures import Figure, learning_curves, ranking
from zoo.reports.network import images, jacobian
from zoo.reports.tasks.impact import templates


@singledispatch
def part_figures(part: Part, test: Windows, examples: Windows) -> list[Figure]:
    """`examples` are a few windows of the test fold, each with a `caption`."""
    return []


@part_figures.register
def _(part: Neural, test: Windows, examples: Windows) -> list[Figure]:
    network = part.network
    figures = [learning_curves(part.history, "epoch", network.objective.name)]
    figures += jacobian(network, test)
    if isinstance(network.encoder, ImageEncoder) and len(examples):
        figures.append(images(network.encoder, examples))
    return figures


@part_figures.register
def _(part: Finetune, test: Windows, examples: Windows) -> list[Figure]:
    caption = (
        "Each move's squared error on validation data, as the percentage by which it lies below "
        "the worst. A move is made only if it gains more than its standard error."
    )
    worst = max(part.losses.values()) or 1
    gains = {move: 100 * (1 - loss / worst) for move, loss in part.losses.items()}
    return [ranking("How far fine-tuning could move", caption, gains, "% less error")]


@part_figures.register
def _(part: Stacked, test: Windows, examples: Windows) -> list[Figure]:
    return [
        replace(figure, title=f"{figure.title}: {name}") if part.settings.others else figure
        for name, base in zip(part.names, part.bases, strict=True)
        for figure in part_figures(base, test, examples)
    ]


@part_figures.register
def _(part: Tabular, test: Windows, examples: Windows) -> list[Figure]:
    figures = [figure for source in part.sources for figure in part_figures(source, test, examples)]
    if not isinstance(part.classifier, Boosting):
        return figures
    (metric,) = part.classifier.losses["training"]
    losses = {name: values[metric] for name, values in part.classifier.losses.items()}
    loss = "mean squared error" if metric == "l2" else "cross-entropy"
    return [learning_curves(losses, "round", loss), *figures]


@part_figures.register
def _(part: Encoded, test: Windows, examples: Windows) -> list[Figure]:
    if part.kept is None:
        return []
    names = [part.encoder.names[column] for column in part.kept]
    caption = (
        f"Recursive elimination by a random forest kept {len(names)} of "
        f"{len(part.encoder.names)} features on the training groups."
    )
    values = dict(zip(names, part.importance, strict=True))
    return [ranking("Features that elimination kept", caption, values, "importance")]


@part_figures.register
def _(part: Templates, test: Windows, examples: Windows) -> list[Figure]:
    names = test.index["target"].cat.categories[: test.classes]
    frames = {name: part.templates[part.labels == label] for label, name in enumerate(names)}
    title, caption = "The model's templates", "What each frame is compared with."
    return [templates(title, caption, frames, part.channels, test.signals.rate_hz)]
