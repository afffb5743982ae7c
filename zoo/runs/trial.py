"""One run, as plain data that can be sent to another process. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

from zoo.config import Config


@dataclass(frozen=True)
class Trial:
    config: Config
    names: dict[str, str]  # of the task, the model and the data
    folder: Path
    sweep: str | None = None  # the name of the sweep that it belongs to
    title: str = ""

    @property
    def has_folds(self) -> bool:
        """Whether it runs every fold, and then fits on everything."""
        return bool(self.config["split"]["fold"] == "all")

    @property
    def is_fold(self) -> bool:
        """Whether it is one fold of such a trial."""
        return bool(self.config["split"].get("pooled"))

    @property
    def devices(self) -> int:
        asked = self.config["trainer"]["devices"]
        return len(asked) if isinstance(asked, list) else asked if isinstance(asked, int) else 1

    @property
    def nodes(self) -> int:
        asked = self.config["trainer"]["num_nodes"]
        return asked if isinstance(asked, int) else 1
