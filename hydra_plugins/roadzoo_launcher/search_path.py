"""Adds the config folders of installed packages to Hydra's search path."""

from hydra.core.config_search_path import ConfigSearchPath
from hydra.plugins.search_path_plugin import SearchPathPlugin


class PluginConfigs(SearchPathPlugin):
    """Hydra calls this in every program, so it acts only when roadzoo's config is loaded."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        import sys

        if groups := sys.modules.get("zoo.config.groups"):
            for folder in groups.plugin_dirs():
                search_path.append("roadzoo", f"file://{folder}")
