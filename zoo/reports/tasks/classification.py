"""The figures of a task with any labels."""

from zoo.reports.figures import Evidence, Figure
from zoo.reports.tasks.classes import confusion
from zoo.tasks.classification import Classification

_MOST_CLASSES = 40  # a larger matrix cannot be read


def figures(task: Classification, evidence: Evidence) -> list[Figure]:
    return [confusion(evidence.of_model, task.names)] if len(task.names) <= _MOST_CLASSES else []
