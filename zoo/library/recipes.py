"""From a composed config to an estimator, with all that it refers to."""

from collections.abc import Mapping
from typing import Any

from zoo.artifacts.folder import load_model
from zoo.config import with_recipes
from zoo.estimators import Estimator, build_estimator


def estimator_for(config: Mapping[str, Any]) -> Estimator:
    """Estimators compose no config and open no model folder, so both are done for them here."""
    resolved = dict(config) if "recipes" in config else with_recipes(config)
    if source := config["model"].get("source"):
        resolved["source"] = load_model(str(source), "cpu")
    return build_estimator(resolved)
