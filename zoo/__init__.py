"""roadzoo: a transfer-learning model zoo for road safety."""

from importlib import import_module
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

_found = getattr(find_spec("datamodules"), "origin", None)
if _found and not Path(_found).parent.samefile(Path(__file__).parents[1] / "datamodules"):
    raise ImportError(
        f"{_found} hides roadzoo's own package `datamodules`. Rename yours, or run from another "
        "folder."
    )

from datamodules.errors import ResultWarning, UserError  # noqa: E402
from zoo.version import __version__  # noqa: E402

if TYPE_CHECKING:
    from torch import nn

    from zoo.inference.model import Model
    from zoo.library.arrays import Classifier, Regressor
    from zoo.library.datamodule import DataModule
    from zoo.library.module import Module
    from zoo.runs.api import Result

__all__ = [
    "Classifier",
    "DataModule",
    "Module",
    "Regressor",
    "ResultWarning",
    "UserError",
    "__version__",
    "load",
    "train",
]
_CLASSES = {
    "Classifier": "arrays",
    "Regressor": "arrays",
    "DataModule": "datamodule",
    "Module": "module",
}


def __getattr__(name: str) -> Any:
    """The classes are imported when first used, since torch and Lightning take seconds."""
    if name not in _CLASSES:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    return getattr(import_module(f"zoo.library.{_CLASSES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load(
    folder: str | PathLike[str], device: str = "auto", network: "nn.Module | None" = None
) -> "Model":
    """Open a trained model.

    Args:
        folder: a ready model's name, a model folder, or `hf://OWNER/NAME[@REVISION]`.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        network: for a model of your own torch network, one of its class; a copy gets the weights.
    """
    from zoo.artifacts.folder import load_model

    return load_model(folder, device, network)


def train(*overrides: str, **settings: object) -> "Result":
    """One run of `roadzoo train`, as in `train("split.fold=1", task="vru", output_dir=folder)`."""
    from zoo.runtime.process import left_alone

    with left_alone():
        from zoo.runs import api

        return api.train(overrides, settings)
