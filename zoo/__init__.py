"""roadzoo: a transfer-learning model zoo for road safety."""

from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

_found = getattr(find_spec("datamodules"), "origin", None)
if _found and not Path(_found).parent.samefile(Path(__file__).parents[1] / "datamodules"):
    raise ImportError(
        f"{_found} hides roadzoo's own package `datamodules`. Rename yours, or run from another "
        "folder."
    )

from datamodules.errors import ResultWarning, UserError  # noqa: E402
from zoo.version import __version__  # noqa: E402

if TYPE_CHECKING:
    from zoo.inference.model import Model
    from zoo.runs.api import Result

__all__ = ["ResultWarning", "UserError", "__version__", "load", "train"]


def load(folder: str | PathLike[str], device: str = "auto") -> "Model":
    """Open a model folder, or `hf://OWNER/NAME[@REVISION]`.

    `device` is `auto`, `cpu`, `cuda` or `cuda:N`.
    """
    from zoo.artifacts.folder import load_model

    return load_model(folder, device)


def train(*overrides: str, **settings: object) -> "Result":
    """One run of `roadzoo train`, as in `train("split.fold=1", task="vru", output_dir=folder)`."""
    from zoo.runtime.process import left_alone

    with left_alone():
        from zoo.runs import api

        return api.train(overrides, settings)
