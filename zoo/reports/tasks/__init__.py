"""Each task's `figures` and its `PAGE` of predictions, in the module named after its `kind`."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from zoo.reports.figures import Evidence, Figure
from zoo.tasks import Task


def defined_for(task: Task, what: str) -> Any:
    """A task that defines none gets that of the task which it extends; else None."""
    for kind in type(task).__mro__:
        name = kind.__module__.replace("zoo.tasks.", f"{__name__}.")
        module = name.startswith(__name__) and find_spec(name) and import_module(name)
        if found := getattr(module, what, None):
            return found
    return None


def task_figures(task: Task, evidence: Evidence) -> list[Figure]:
    draw = defined_for(task, "figures")
    return list(draw(task, evidence)) if draw else []
