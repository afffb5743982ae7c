"""Finds what the module in `tasks/` that is named after a task defines for it."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from zoo.tasks import Task

_PACKAGE = "zoo.reports.tasks."


def defined_for(task: Task, what: str) -> Any:
    """A task that defines none gets that of the task which it extends; else None."""
    for kind in type(task).__mro__:
        name = kind.__module__.replace("zoo.tasks.", _PACKAGE)
        module = name.startswith(_PACKAGE) and find_spec(name) and import_module(name)
        if found := getattr(module, what, None):
            return found
    return None
