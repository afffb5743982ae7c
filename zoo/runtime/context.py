"""What a run passes to each estimator that it fits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo.runtime.cache import Cache
from zoo.runtime.progress import Progress

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger


@dataclass(frozen=True)
class Context:
    """The folder, seed and services that an estimator uses while it fits."""

    folder: Path  # for checkpoints; what an unfinished fit left here is picked up
    seed: int
    progress: Progress = field(default_factory=lambda: Progress(quiet=True))
    logger: "Logger | None" = None
    cache: Cache = field(default_factory=Cache)
    report: Callable[[int, float], None] | None = None  # called with each validation loss
    final: bool = True  # False: only the validation scores are wanted, so nothing is refitted
    # Makes the user's Lightning callbacks anew for a training that saves in the given folder.
    callbacks: Callable[[Path], list[Any]] = lambda _: []
    lightning_classes: tuple[Any, Any] | None = None  # of the module and its data; None: the bases
    use_all_groups: bool = False  # learn from the validation groups too, whatever the recipe says

    def refits(self, by_recipe: bool) -> bool:
        """Whether a part learns again, with the validation groups, once they have tuned it."""
        return self.final and (by_recipe or self.use_all_groups)

    def child(self, name: str, first: bool) -> "Context":
        """For a part of an estimator. Curves and pruning follow the first part alone."""
        inner = replace(self, folder=self.folder / name)
        return inner if first else replace(inner, logger=None, report=None)
