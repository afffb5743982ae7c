"""What `hydra/launcher=local` and `slurm` name. Hydra takes launchers only from this package."""

from typing import Any

from hydra._internal.core_plugins.basic_launcher import BasicLauncher


class Collector(BasicLauncher):
    """Composes each trial here and now. `roadzoo train` gathers them, and starts them itself."""

    def __init__(self, **settings: Any) -> None:
        super().__init__()
