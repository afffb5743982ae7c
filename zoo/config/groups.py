"""Where the config lives, what its groups offer, and which choices go together."""

import functools
import re
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from datamodules.errors import UserError
from zoo.config.quoting import quoted as quoted


def conf_dir() -> Path:
    """`conf/` is inside the package when installed, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


@functools.cache
def plugin_dirs() -> list[Path]:
    """The config folders of installed packages: each entry point `roadzoo.conf` names one."""
    from importlib.metadata import entry_points
    from importlib.util import find_spec

    specs = (find_spec(point.module) for point in entry_points(group="roadzoo.conf"))
    return [Path(p) for spec in specs if spec for p in spec.submodule_search_locations or ()]


def choices(group: str) -> dict[str, str]:
    """Each option of a config group, with the first comment of its file."""
    found = {}
    for path in (
        p for d in (conf_dir(), *plugin_dirs()) for p in sorted((d / group).glob("*.yaml"))
    ):
        comment = re.search(r"^# (?!@package)(.*)", path.read_text("utf-8"), re.MULTILINE)
        found[path.stem] = comment[1] if comment else ""
    return found


def check_pair(task: str, data: str) -> None:
    """A built-in task reads the built-in sources for which it has a protocol."""
    able = choices(f"protocol/{task}")
    if able and data in choices("data") and data not in able:
        raise UserError(f"task={task} cannot use data={data}. Choose from: {', '.join(able)}.")


def models_for(task: str) -> list[str]:
    limits: Any = OmegaConf.load(conf_dir() / "serves.yaml")
    return list(limits.tasks.get(task, [])) or [
        name for name in choices("model") if task in limits.models.get(name, [task])
    ]


def check_model(task: str, model: str) -> None:
    if model in choices("model") and model not in (able := models_for(task)):
        raise UserError(f"model={model} cannot serve task={task}. Choose from: {', '.join(able)}.")
