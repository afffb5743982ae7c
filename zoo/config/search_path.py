"""Where Hydra looks for config files: `--config-path`, `--config-dir` and `hydra.searchpath`."""

import argparse
import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import JobRuntime
from hydra.version import VersionBase
from omegaconf import OmegaConf

from datamodules.errors import UserError
from zoo.config.quoting import for_hydra

KEY, _PACKAGE = "hydra.searchpath", "pkg://"


@dataclass(frozen=True)
class SearchPath:
    main: str  # an absolute path, or pkg://MODULE
    name: str  # of the main file
    others: tuple[str, ...]

    @classmethod
    def split(cls, arguments: Sequence[str], default: Path) -> tuple[Self, list[str]]:
        """The search path that the arguments name, and all the other arguments."""
        parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
        parser.add_argument("--config-path", "-cp", default=str(default))
        parser.add_argument("--config-name", "-cn", default="config")
        parser.add_argument("--config-dir", "-cd")
        parser.add_argument("--cfg", "-c")  # so that it is not taken for the start of the others
        try:
            flags, rest = parser.parse_known_args(list(map(for_hydra, arguments)))
        except argparse.ArgumentError as error:
            raise UserError(str(error)) from None
        main, name = flags.config_path, flags.config_name.removesuffix(".yaml")
        main = main if main.startswith(_PACKAGE) else _folder(main)
        given = [word for word in rest if word.lstrip("+").startswith(f"{KEY}=")]
        others: Any = OverridesParser.create().parse_override(given[0]).value() if given else []
        if not isinstance(others, list):
            raise UserError(f"{KEY} takes a list, as in '{KEY}=[file://my_conf]'.")
        if flags.config_dir:
            # An override takes the place of the main file's own search path, so repeat that.
            if not given and (file := Path(main, f"{name}.yaml")).is_file():
                others = OmegaConf.select(OmegaConf.load(file), KEY, default=[])
            others = [f"file://{_folder(flags.config_dir)}", *others]
        rest = [word for word in rest if word not in given]
        shown = ["--cfg", flags.cfg] if flags.cfg else []
        return cls(main, name, tuple(map(str, others))), rest + shown

    @property
    def overrides(self) -> list[str]:
        """What tells Hydra of the other folders."""
        quoted = (QuotedString(folder, Quote.double).with_quotes() for folder in self.others)
        return [f"{KEY}=[{','.join(quoted)}]"] if self.others else []

    @property
    def arguments(self) -> list[str]:
        """The same search path, for a command line."""
        return [f"--config-path={self.main}", f"--config-name={self.name}", *self.overrides]

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Hydra on the main folder. A program that uses Hydra itself gets its own state back."""
        with ExitStack() as stack:
            for singleton in (GlobalHydra, VersionBase):
                callers: Any = singleton.instance()
                stack.callback(singleton.set_instance, callers)
                singleton.set_instance(copy.copy(callers))
            stack.callback(JobRuntime().set, "name", JobRuntime().get("name"))
            GlobalHydra.instance().clear()
            if self.main.startswith(_PACKAGE):
                hydra.initialize_config_module(self.main.removeprefix(_PACKAGE), version_base="1.3")
            else:
                hydra.initialize_config_dir(self.main, version_base="1.3")
            yield


def _folder(given: str) -> str:
    if not (path := Path(given.removeprefix("file://")).expanduser()).is_dir():
        raise UserError(f"The config folder {given} does not exist.")
    return str(path.absolute())
