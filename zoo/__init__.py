"""roadzoo: a transfer-learning model zoo for road safety."""

from os import PathLike
from typing import TYPE_CHECKING

from datamodules.errors import ResultWarning, UserError

if TYPE_CHECKING:
    from zoo.api import Result
    from zoo.model import Model

__all__ = ["ResultWarning", "UserError", "load", "train"]
__version__ = "0.2.0"


def load(folder: str | PathLike[str], device: str = "auto") -> "Model":
    """Open a model folder, or `hf://OWNER/NAME[@REVISION]`.

    `device` is `auto`, `cpu`, `cuda` or `cuda:N`.
    """
    from zoo.artifacts.folder import load_model

    return load_model(folder, device)


def train(*overrides: str, **settings: object) -> "Result":
    """One run of `roadzoo train`, as in `train("split.fold=1", task="vru", output_dir=folder)`."""
    from zoo import api

    return api.train(overrides, settings)
