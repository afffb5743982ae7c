"""Each task's figures, in the module that is named after its `kind`."""

from importlib import import_module
from importlib.util import find_spec

from zoo.reports.figures import Evidence, Figure
from zoo.tasks import Task


def task_figures(task: Task, evidence: Evidence) -> list[Figure]:
    """A task from another package gets the figures of the task that it extends, if any."""
    for kind in type(task).__mro__:
        name = kind.__module__.replace("zoo.tasks.", f"{__name__}.")
        module = name.startswith(__name__) and find_spec(name) and import_module(name)
        if draw := getattr(module, "figures", None):
            return list(draw(task, evidence))
    return []
