"""Each task's `figures` and its `PAGE` of predictions, in the module named after its `kind`."""

from zoo.reports.figures import Evidence, Figure
from zoo.reports.lookup import defined_for
from zoo.tasks import Task


def task_figures(task: Task, evidence: Evidence) -> list[Figure]:
    draw = defined_for(task, "figures")
    return list(draw(task, evidence)) if draw else []
